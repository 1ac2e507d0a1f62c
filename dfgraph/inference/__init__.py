"""Running a stored model by the names of its tensors, with values from and to files."""

from __future__ import annotations

from dfgraph.inference.batch import BatchError
from dfgraph.inference.feeds import feed_file, read_feed, read_feeds
from dfgraph.inference.model import Model, SignatureRunner, load
from dfgraph.inference.results import (
    check_results_path,
    save_results,
    split_composites,
    to_json_value,
)

__all__ = [
    "BatchError",
    "Model",
    "SignatureRunner",
    "check_results_path",
    "feed_file",
    "load",
    "read_feed",
    "read_feeds",
    "save_results",
    "split_composites",
    "to_json_value",
]
