"""`tf.summary`: the ops that make summaries, and the writer that logs them for TensorBoard."""

from dfgraph.ops.summary.merging import merge, merge_all
from dfgraph.ops.summary.numbers import histogram, scalar
from dfgraph_proto import Event, SessionLog, Summary, TaggedRunMetadata
from dfgraph_writer import SummaryWriter

FileWriter = SummaryWriter

__all__ = [
    "Event",
    "FileWriter",
    "SessionLog",
    "Summary",
    "TaggedRunMetadata",
    "histogram",
    "merge",
    "merge_all",
    "scalar",
]
