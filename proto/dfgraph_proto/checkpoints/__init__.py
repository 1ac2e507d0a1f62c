"""Checkpoint files: V2 bundles (an index and data shards) and V1 tables (a file per shard)."""

from __future__ import annotations

import os
from collections.abc import Callable

from dfgraph_proto.checkpoints.bundle import (
    bundle_files,
    index_path,
    merge_bundles,
    open_bundle,
    write_bundle,
)
from dfgraph_proto.checkpoints.contents import Checkpoint, Saved
from dfgraph_proto.checkpoints.slices import Slice
from dfgraph_proto.checkpoints.table import CorruptCheckpointError, is_table
from dfgraph_proto.checkpoints.v1 import open_v1, v1_files, write_v1

__all__ = [
    "Checkpoint",
    "CorruptCheckpointError",
    "Saved",
    "Slice",
    "checkpoint_files",
    "index_path",
    "is_table",
    "merge_bundles",
    "open_checkpoint",
    "write_bundle",
    "write_v1",
]


def open_checkpoint(prefix: str, check: Callable[[str], None] = lambda path: None) -> Checkpoint:
    """Open a checkpoint of either format. `check` may refuse each file that it is in."""
    if os.path.isfile(index_path(prefix)):
        return open_bundle(prefix, check)
    paths = v1_files(prefix)
    if not paths:
        raise FileNotFoundError(f"Failed to find any matching files for the checkpoint {prefix}")
    for path in paths:
        check(path)
    return open_v1(paths)


def checkpoint_files(prefix: str) -> list[str]:
    """Return the files that hold a checkpoint's tensors, index first; none if it does not exist."""
    return bundle_files(prefix) if os.path.isfile(index_path(prefix)) else v1_files(prefix)
