"""Ops that make summaries for TensorBoard. `__all__` is what `tf` has at its top level."""

from dfgraph.ops.summary.merging import merge_all_summaries, merge_summary
from dfgraph.ops.summary.numbers import histogram_summary, scalar_summary
from dfgraph_writer import SummaryWriter

__all__ = [
    "SummaryWriter",
    "histogram_summary",
    "merge_all_summaries",
    "merge_summary",
    "scalar_summary",
]
