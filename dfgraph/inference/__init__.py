"""Running a stored graph by the names of its tensors, with values from and to files."""

from __future__ import annotations

from dfgraph.inference.feeds import feed_file, read_feed, read_feeds
from dfgraph.inference.results import check_results_path, save_results, to_json_value
from dfgraph.inference.running import run_graph

__all__ = [
    "check_results_path",
    "feed_file",
    "read_feed",
    "read_feeds",
    "run_graph",
    "save_results",
    "to_json_value",
]
