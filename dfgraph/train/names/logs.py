"""Event files."""

from dfgraph_writer import SummaryWriter, summary_iterator

__all__ = ["SummaryWriter", "summary_iterator"]
