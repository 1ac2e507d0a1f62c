"""`tf.summary`: the ops that make summaries, and the writer that logs them for TensorBoard."""

from dfgraph.api.importing import declare_namespace
from dfgraph.ops.summary.media import audio, image
from dfgraph.ops.summary.merging import merge, merge_all
from dfgraph.ops.summary.numbers import histogram, scalar
from dfgraph.ops.summary.tensors import tensor_summary, text
from dfgraph.ops.summary.writers import FileWriterCache
from dfgraph_proto import Event, SessionLog, Summary, SummaryDescription, TaggedRunMetadata
from dfgraph_writer import SummaryWriter

FileWriter = SummaryWriter

__all__ = [
    "Event",
    "FileWriter",
    "FileWriterCache",
    "SessionLog",
    "Summary",
    "SummaryDescription",
    "TaggedRunMetadata",
    "audio",
    "histogram",
    "image",
    "merge",
    "merge_all",
    "scalar",
    "tensor_summary",
    "text",
]


declare_namespace(__name__)
