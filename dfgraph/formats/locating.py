"""From whatever a user names, such as a folder or one file of a checkpoint, to a model's files.

Errors here are predicates, to which the caller adds the name that it was given.
"""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import NamedTuple

from dfgraph.formats import checkpoint_state
from dfgraph.formats.checkpoint_state import checkpoint_exists, meta_graph_path
from dfgraph_proto.checkpoints import checkpoint_files, index_path, is_table

SAVED_MODEL_FILES = ("saved_model.pb", "saved_model.pbtxt")
_BUNDLE_FILE = r"\.(index|data-\d{5}-of-\d{5})$"
_V1_SHARD = r"-\d{5}(?=-of-\d{5}$)"
_STATE_FILE = r"\s*model_checkpoint_path\s*:"
_STEP = r"-(\d+)$"


class Location(NamedTuple):
    """The file with a model's graph, or else a folder to search for logs, and its checkpoint."""

    source: Path
    checkpoint: str | None = None


def locate(path: Path) -> Location:
    """Return where the model that `path` stands for is."""
    if path.is_dir():
        return _in_folder(path)
    if checkpoint_exists(path) and not path.is_file():
        return _of_checkpoint(str(path))
    if not path.is_file():  # Opening it says what is wrong, or reads a pipe.
        return Location(path)
    prefix = re.sub(_BUNDLE_FILE, "", str(path))
    if prefix != str(path) and Path(index_path(prefix)).is_file():
        return _of_checkpoint(prefix)
    if re.search(r"\.data-\d{5}-of-\d{5}$", path.name):
        raise ValueError(
            f"is a checkpoint's data, but {index_path(prefix)} is missing. Copy it too."
        )
    if is_table(path):
        return _of_checkpoint(re.sub(_V1_SHARD, "-?????", str(path)))
    with path.open("rb") as file:
        head = file.read(128)
    if not re.match(_STATE_FILE, head.decode(json.detect_encoding(head), "replace")):
        return Location(path)
    if current := _current_checkpoint(path.parent, path.name):
        return _of_checkpoint(current)
    raise ValueError("lists checkpoints that are not in its folder. Copy them too.")


def saved_model_file(folder: Path) -> Path | None:
    """Return the file that makes a folder a SavedModel."""
    return next((folder / name for name in SAVED_MODEL_FILES if (folder / name).is_file()), None)


def variables_prefix(folder: Path) -> str:
    """Return where the SavedModel in `folder` keeps its variables."""
    return str(folder / "variables" / "variables")


def variables_beside(saved_model: Path) -> str | None:
    prefix = variables_prefix(saved_model.parent)
    return prefix if checkpoint_exists(prefix) else None


def checkpoint_beside(meta_graph: Path) -> str | None:
    """Return the checkpoint that was saved along with a meta graph."""
    base = str(meta_graph.with_suffix(""))
    found = [each for each in (base, f"{base}-?????-of-?????") if checkpoint_exists(each)]
    return found[0] if found and meta_graph.suffix == ".meta" else None


def files_of(checkpoint: str | None) -> list[Path]:
    return list(map(Path, checkpoint_files(checkpoint))) if checkpoint else []


def own_files(source: Path, checkpoint: str | None, is_saved_model: bool) -> list[Path]:
    """Return what belongs to the model whose graph is in `source`, with links resolved.

    That is its checkpoint's files, and a SavedModel's variables and assets. A link among them
    counts only if it leads to another checkpoint's file beside it or, as in a download cache, to
    the folder that `source` itself is a link into.
    """
    home, cache = source.parent.resolve(), source.resolve().parent
    is_folder = is_saved_model and source.name in SAVED_MODEL_FILES
    folders = [home / "variables", home / "assets"] if is_folder else []
    own = [each for each in folders if not each.is_symlink()]
    shards = files_of(checkpoint)
    if len(shards) == 1 and str(shards[0]) == checkpoint and not is_table(checkpoint):
        shards = []  # Any file that is named like the graph passes for a V1 checkpoint.
    beside = home / "variables" if is_saved_model else home
    for shard in shards:
        target = shard.resolve()
        if target.parent == beside and (target.suffix == shard.suffix or is_table(target)):
            own.append(target)
    if cache != home:
        links = [*shards, *(each for folder in folders for each in folder.rglob("*"))]
        own += [x for x in map(Path.resolve, links) if x.parent == cache and x.is_file()]
    return own


def _in_folder(folder: Path) -> Location:
    if found := saved_model_file(folder):
        return Location(found)
    if current := _current_checkpoint(folder):
        return _of_checkpoint(current)
    metas = [each for each in sorted(folder.glob("*.meta"), key=_step) if checkpoint_beside(each)]
    prefixes = metas or sorted(folder.glob("*.index"), key=_step)
    if len({_series(each) for each in prefixes}) > 1:
        listed = ", ".join(each.stem for each in prefixes[:8])
        raise ValueError(f"has several checkpoints, such as {listed}. Name one.")
    if prefixes:
        return locate(prefixes[-1])
    # A folder for TensorFlow Serving has a numbered SavedModel for each version.
    numbered = [each for each in folder.iterdir() if each.name.isdecimal()]
    versions = sorted(numbered, key=lambda each: int(each.name), reverse=True)
    return Location(next(filter(None, map(saved_model_file, versions)), folder))


def _current_checkpoint(folder: Path, state_name: str | None = None) -> str | None:
    """Only the folder's own files count, wherever its list says that they once were."""
    state = checkpoint_state.get_checkpoint_state(folder, state_name)
    prefix = state and str(folder / checkpoint_state.name_in_state(state.model_checkpoint_path))
    return prefix if prefix and checkpoint_exists(prefix) else None


def _of_checkpoint(prefix: str) -> Location:
    own, folder = Path(meta_graph_path(prefix)), Path(prefix).parent
    if own.is_file():
        return Location(own, prefix)
    if Path(prefix).name == "variables" and (found := saved_model_file(folder.resolve().parent)):
        return Location(found)
    # Training often writes the graph with its first checkpoint only.
    if others := [each for each in folder.glob("*.meta") if _series(each) == _series(own)]:
        return Location(max(others, key=_step), prefix)
    raise ValueError(
        f"is a checkpoint with no graph: {own.name} is missing. "
        "Copy that too, or read the values alone with dfgraph.train.load_checkpoint."
    )


def _series(path: Path) -> str:
    return re.sub(_STEP, "", path.stem)


def _step(path: Path) -> int:
    found = re.search(_STEP, path.stem)
    return int(found[1]) if found else -1
