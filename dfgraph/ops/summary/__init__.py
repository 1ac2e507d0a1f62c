"""Ops that make summaries for TensorBoard. `__all__` is what `tf` has at its top level."""

from dfgraph.ops.summary import tensors  # noqa: F401  Registers its op types.
from dfgraph.ops.summary.media import audio_summary, image_summary
from dfgraph.ops.summary.merging import merge_all_summaries, merge_summary
from dfgraph.ops.summary.numbers import histogram_summary, scalar_summary
from dfgraph_writer import SummaryWriter

__all__ = [
    "SummaryWriter",
    "audio_summary",
    "histogram_summary",
    "image_summary",
    "merge_all_summaries",
    "merge_summary",
    "scalar_summary",
]
