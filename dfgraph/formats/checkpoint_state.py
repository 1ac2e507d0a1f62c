"""The `checkpoint` file, which lists the checkpoints of a folder, and the files of each one."""

from __future__ import annotations

import json
import os
import re
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path

from dfgraph.formats.encodings import Encoding, brief
from dfgraph_proto import CheckpointState
from dfgraph_proto.checkpoints import checkpoint_files
from dfgraph_proto.files import StrPath, read_whole, write_whole


def state_path(folder: StrPath, latest_filename: str | None = None) -> str:
    return os.path.join(folder, latest_filename or "checkpoint")


def meta_graph_path(prefix: str, suffix: str = "meta") -> str:
    """Return where a checkpoint's graph is. All the shards of a V1 checkpoint share one."""
    return re.sub(r"-[\d?]{5}-of-\d{5}$", "", prefix) + f".{suffix}"


def name_in_state(path: str) -> str:
    """Return the last part of a listed path, which any operating system may have written."""
    return re.split(r"[/\\]", path)[-1]


def get_checkpoint_state(
    checkpoint_dir: StrPath, latest_filename: str | None = None
) -> CheckpointState | None:
    """Return the list of a folder's checkpoints, with usable paths, or None if it has none."""
    from google.protobuf import text_format

    folder = os.fsdecode(checkpoint_dir)
    path = Path(state_path(folder, latest_filename))
    if not path.is_file():
        return None
    data = read_whole(path)
    try:
        state = text_format.Merge(data.decode(json.detect_encoding(data)), CheckpointState())
    except (text_format.ParseError, UnicodeDecodeError) as error:
        said = brief(error)
        warnings.warn(f"{path} is ignored, as it is no list of checkpoints: {said}", stacklevel=2)
        return None
    if not state.model_checkpoint_path:
        raise ValueError(f"Invalid checkpoint state loaded from {path}: it names no checkpoint.")
    state.model_checkpoint_path = _locate(folder, state.model_checkpoint_path)
    listed = state.all_model_checkpoint_paths
    listed[:] = [_locate(folder, each) for each in listed]
    return state


def _locate(folder: str, listed: str) -> str:
    """Paths are often absolute, and so go stale when their folder is moved."""
    as_listed, moved = os.path.join(folder, listed), os.path.join(folder, name_in_state(listed))
    return moved if checkpoint_exists(moved) and not checkpoint_exists(as_listed) else as_listed


def latest_checkpoint(checkpoint_dir: StrPath, latest_filename: str | None = None) -> str | None:
    """Return the prefix of a folder's current checkpoint, or None."""
    state = get_checkpoint_state(checkpoint_dir, latest_filename)
    if state and checkpoint_exists(state.model_checkpoint_path):
        return state.model_checkpoint_path
    return None


def checkpoint_exists(checkpoint_prefix: StrPath) -> bool:
    """Return whether there is a V1 or V2 checkpoint with this prefix."""
    return bool(checkpoint_files(os.fsdecode(checkpoint_prefix)))


def get_checkpoint_mtimes(checkpoint_prefixes: Iterable[StrPath]) -> list[float]:
    """Return when each checkpoint was written, leaving out those that do not exist."""
    found = [checkpoint_files(os.fsdecode(prefix)) for prefix in checkpoint_prefixes]
    return [os.path.getmtime(files[0]) for files in found if files]


def remove_checkpoint(
    checkpoint_prefix: StrPath, checkpoint_format_version: int = 2, meta_graph_suffix: str = "meta"
) -> None:
    """Delete a checkpoint's files and its meta graph. Its format is read from the files."""
    prefix = os.fsdecode(checkpoint_prefix)
    for path in [*checkpoint_files(prefix), meta_graph_path(prefix, meta_graph_suffix)]:
        Path(path).unlink(missing_ok=True)


def generate_checkpoint_state_proto(
    save_dir: StrPath,
    model_checkpoint_path: StrPath,
    all_model_checkpoint_paths: Sequence[StrPath] | None = None,
    all_model_checkpoint_timestamps: Sequence[float] | None = None,
    last_preserved_timestamp: float | None = None,
) -> CheckpointState:
    """Return the list of a folder's checkpoints. Relative paths become relative to `save_dir`."""
    paths = list(map(os.fsdecode, all_model_checkpoint_paths or ()))
    if paths[-1:] != [os.fsdecode(model_checkpoint_path)]:
        paths.append(os.fsdecode(model_checkpoint_path))
    if all_model_checkpoint_timestamps and len(all_model_checkpoint_timestamps) != len(paths):
        raise ValueError(f"Expected a timestamp for each of the checkpoints {paths}.")
    if not os.path.isabs(save_dir):
        paths = [each if os.path.isabs(each) else relative_to(save_dir, each) for each in paths]
    return CheckpointState(
        model_checkpoint_path=paths[-1],
        all_model_checkpoint_paths=paths,
        all_model_checkpoint_timestamps=all_model_checkpoint_timestamps,
        last_preserved_timestamp=last_preserved_timestamp,
    )


def relative_to(folder: StrPath, path: str) -> str:
    return os.path.relpath(path, folder or os.curdir)


def update_checkpoint_state(
    save_dir: StrPath,
    model_checkpoint_path: StrPath,
    all_model_checkpoint_paths: Sequence[StrPath] | None = None,
    latest_filename: str | None = None,
    all_model_checkpoint_timestamps: Sequence[float] | None = None,
    last_preserved_timestamp: float | None = None,
) -> None:
    """Rewrite a folder's `checkpoint` file, with `model_checkpoint_path` as the current one."""
    path = state_path(save_dir, latest_filename)
    if os.path.abspath(path) == os.path.abspath(model_checkpoint_path):
        raise RuntimeError(f"The checkpoint {path} has the name of the list of checkpoints.")
    state = generate_checkpoint_state_proto(
        save_dir,
        model_checkpoint_path,
        all_model_checkpoint_paths,
        all_model_checkpoint_timestamps,
        last_preserved_timestamp,
    )
    write_whole(path, Encoding.TEXT.encode(state))
