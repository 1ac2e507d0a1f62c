"""`tf.train`: graph files and logs."""

from __future__ import annotations

from dfgraph.formats import write_graph
from dfgraph_writer import SummaryWriter, summary_iterator

__all__ = ["SummaryWriter", "summary_iterator", "write_graph"]
