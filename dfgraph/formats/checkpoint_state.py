"""The `checkpoint` file, which lists the checkpoints of a folder, and the files of each one."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Iterable, Sequence

from dfgraph.formats.encodings import Encoding, brief
from dfgraph.ops.files.failures import as_op_errors, resolved
from dfgraph_proto import CheckpointState, storage
from dfgraph_proto.checkpoints import checkpoint_files, delete_checkpoint, is_checkpoint
from dfgraph_proto.files import StrPath, read_whole, write_whole
from dfgraph_proto.paths import as_path, as_remote, is_url, path_text
from dfgraph_proto.text import decode_text


def state_path(folder: StrPath, latest_filename: str | None = None) -> str:
    return os.path.join(folder, latest_filename or "checkpoint")


def meta_graph_path(prefix: str, suffix: str = "meta") -> str:
    """Return where a checkpoint's graph is. All the shards of a V1 checkpoint share one."""
    return re.sub(r"-[\d?]{5}-of-[\d?]{5}$", "", prefix) + f".{suffix}"


def name_in_state(path: str) -> str:
    """Return the last part of a listed path, which any operating system may have written."""
    return re.split(r"[/\\]", path)[-1]


@as_op_errors()
def get_checkpoint_state(
    checkpoint_dir: StrPath, latest_filename: str | None = None
) -> CheckpointState | None:
    """Return the list of a folder's checkpoints, with usable paths, or None if it has none."""
    from google.protobuf import text_format

    folder = os.fsdecode(checkpoint_dir)
    path = as_path(state_path(folder, latest_filename))
    if not path.is_file():
        return None
    data = read_whole(path)
    try:
        state = text_format.Merge(decode_text(data), CheckpointState())
    except (text_format.ParseError, UnicodeDecodeError) as error:
        said = brief(error)
        warnings.warn(f"{path} is ignored, as it is no list of checkpoints: {said}", stacklevel=3)
        return None
    if not state.model_checkpoint_path:
        raise ValueError(f"Invalid checkpoint state loaded from {path}: it names no checkpoint.")
    state.model_checkpoint_path = _locate(folder, state.model_checkpoint_path)
    listed = state.all_model_checkpoint_paths
    listed[:] = [_locate(folder, each) for each in listed]
    return state


def _locate(folder: str, listed: str) -> str:
    """Paths are often absolute, and so go stale when their folder is moved."""
    if as_remote(folder):
        # The list may be a stranger's, so it leads to no URL and no file outside its folder.
        below = listed.removeprefix(f"{as_path(folder)}/")
        leads_out = is_url(below) or re.search(r"(?i)^/|\\|:/|(^|/)(\.|%2e){2}(/|$)", below)
        return str(as_path(folder) / (name_in_state(listed) if leads_out else below))
    as_listed = listed if is_url(listed) else os.path.join(folder, listed)
    moved = os.path.join(folder, name_in_state(listed))
    if _is_remote(as_listed):  # The folder was downloaded from a bucket.
        return moved
    return moved if not is_checkpoint(as_listed) and is_checkpoint(moved) else as_listed


def _is_remote(path: StrPath) -> bool:
    """Unlike `as_remote`, this loads no driver."""
    text = os.fsdecode(path)
    return is_url(text) and not re.match(r"(?i)file:(/(?!/)|//(localhost)?/|//[a-z]:)", text)


@as_op_errors()
def latest_checkpoint(checkpoint_dir: StrPath, latest_filename: str | None = None) -> str | None:
    """Return the prefix of a folder's current checkpoint, or None."""
    missing = None
    # A save may delete the current checkpoint just after the list is read, so look again.
    while (state := get_checkpoint_state(checkpoint_dir, latest_filename)) and state != missing:
        if is_checkpoint(state.model_checkpoint_path):
            return str(state.model_checkpoint_path)
        missing = state
    return None


@as_op_errors()
def checkpoint_exists(checkpoint_prefix: StrPath) -> bool:
    """Return whether there is a V1 or V2 checkpoint with this prefix."""
    return is_checkpoint(checkpoint_prefix)


@as_op_errors()
def get_checkpoint_mtimes(checkpoint_prefixes: Iterable[StrPath]) -> list[float]:
    """Return when each checkpoint was written, leaving out those that do not exist."""
    found = [checkpoint_files(prefix) for prefix in checkpoint_prefixes]
    return [storage.stat(files[0]).st_mtime for files in found if files]


def remove_checkpoint(
    checkpoint_prefix: StrPath, checkpoint_format_version: int = 2, meta_graph_suffix: str = "meta"
) -> None:
    """Delete a checkpoint's files and its meta graph. Its format is read from the files."""
    with as_op_errors():
        as_path(meta_graph_path(resolved(checkpoint_prefix), meta_graph_suffix)).unlink(
            missing_ok=True
        )
        delete_checkpoint(checkpoint_prefix)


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
    if _is_remote(path) or _is_remote(folder):  # A list may name checkpoints that are in a bucket.
        return path.removeprefix(f"{os.fsdecode(folder).rstrip('/')}/")
    return os.path.relpath(path_text(path), path_text(folder) or os.curdir)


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
    with as_op_errors():
        write_whole(path, Encoding.TEXT.encode(state))
