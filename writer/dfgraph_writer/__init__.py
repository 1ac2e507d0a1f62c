"""TensorBoard event files, written and read. Knows no Graph class."""

from dfgraph_writer.reader import summary_iterator
from dfgraph_writer.writer import SummaryWriter

__all__ = ["SummaryWriter", "summary_iterator"]
