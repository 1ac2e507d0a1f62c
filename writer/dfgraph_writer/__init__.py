"""TensorBoard event files, written and read. Knows no Graph class.

`points` streams the values of a log, and `rewriting` merges and repairs logs.
"""

from dfgraph_writer.drop_in import install
from dfgraph_writer.global_writer import GlobalSummaryWriter
from dfgraph_writer.reader import Damage, read_events, summary_iterator
from dfgraph_writer.tables import run_table, scalar_table
from dfgraph_writer.writer import SummaryWriter

__all__ = [
    "Damage",
    "GlobalSummaryWriter",
    "SummaryWriter",
    "install",
    "read_events",
    "run_table",
    "scalar_table",
    "summary_iterator",
]
