"""Checkpoint files: V2 bundles (an index and data shards) and V1 tables (a file per shard)."""

from __future__ import annotations

import re
from collections.abc import Callable

from dfgraph_proto import storage
from dfgraph_proto.checkpoints.bundle import (
    bundle_files,
    index_path,
    merge_bundles,
    open_bundle,
    remove_bundle,
    write_bundle,
)
from dfgraph_proto.checkpoints.contents import Checkpoint, Saved
from dfgraph_proto.checkpoints.slices import Slice
from dfgraph_proto.checkpoints.table import CorruptCheckpointError, is_table
from dfgraph_proto.checkpoints.v1 import open_v1, v1_files, write_v1
from dfgraph_proto.paths import AnyPath, as_path, as_remote, path_text

__all__ = [
    "Checkpoint",
    "CorruptCheckpointError",
    "Saved",
    "Slice",
    "checkpoint_files",
    "delete_checkpoint",
    "index_path",
    "is_checkpoint",
    "is_table",
    "merge_bundles",
    "open_checkpoint",
    "prefix_of",
    "write_bundle",
    "write_v1",
]


def open_checkpoint(name: AnyPath, check: Callable[[str], None] = lambda path: None) -> Checkpoint:
    """Open a checkpoint of either format. `check` may refuse each file that it is in."""
    if as_remote(name):
        check(path_text(name))  # Even to ask whether it exists would reach its store.
    prefix = prefix_of(name)
    if storage.isfile(index_path(prefix)):
        return open_bundle(prefix, check)
    paths = v1_files(prefix)
    for path in paths or [index_path(prefix)]:
        check(path)
    if not paths:
        raise FileNotFoundError(f"Failed to find any matching files for the checkpoint {prefix}")
    return open_v1(paths)


def prefix_of(name: AnyPath) -> str:
    """Return a checkpoint's prefix, given that or its `.index`, `.data` or `.meta` file."""
    path = path_text(name)
    found = re.fullmatch(r"(?s)(.*)\.(index|meta|data-\d{5}-of-\d{5})", path)
    if not found or storage.isfile(index_path(path)) or not storage.isfile(path):
        return path
    if found[2] != "index" and is_table(path):  # A V1 checkpoint can have any name.
        return path
    shards = f"{found[1]}-?????-of-?????"
    return shards if not is_checkpoint(found[1]) and v1_files(shards) else found[1]


def is_checkpoint(prefix: AnyPath) -> bool:
    """Whether there is a checkpoint of either format with this prefix."""
    path = path_text(prefix)
    return storage.isfile(index_path(path)) or bool(v1_files(path))


def checkpoint_files(prefix: AnyPath) -> list[str]:
    """Return the files that hold a checkpoint's tensors, index first; none if it does not exist."""
    path = path_text(prefix)
    return bundle_files(path) if storage.isfile(index_path(path)) else v1_files(path)


def delete_checkpoint(prefix: AnyPath) -> None:
    """Delete the files that hold a checkpoint's tensors."""
    if storage.isfile(index_path(path := path_text(prefix))):
        remove_bundle(path)
    else:
        for shard in v1_files(path):
            as_path(shard).unlink(missing_ok=True)
