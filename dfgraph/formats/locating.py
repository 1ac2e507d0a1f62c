"""The files of a checkpoint or a SavedModel, from its folder or from any one of them."""

from __future__ import annotations

import re
from pathlib import Path

from dfgraph.formats import checkpoint_state
from dfgraph.formats.checkpoint_state import checkpoint_exists, meta_graph_path
from dfgraph_proto.checkpoints import checkpoint_files, index_path, is_table
from dfgraph_proto.text import decode_text

SAVED_MODEL_FILES = ("saved_model.pb", "saved_model.pbtxt")
_TRAINING_GRAPHS = ("graph.pbtxt", "graph.pb")
_BUNDLE_FILE = r"\.(index|data-\d{5}-of-\d{5})$"
_V1_SHARD = r"-\d{5}(?=-of-\d{5}$)"
_STATE_FILE = r"\s*model_checkpoint_path\s*:"
_STEP = r"-(\d+)$"


def checkpoint_of(path: Path, head: bytes) -> Path | None:
    """Return the prefix of the checkpoint that `path` is the prefix, a file or the list of."""
    if not path.is_file():
        return path if checkpoint_exists(path) else None
    prefix = re.sub(_BUNDLE_FILE, "", str(path))
    if prefix != str(path) and Path(index_path(prefix)).is_file():
        return Path(prefix)
    if re.search(r"\.data-\d{5}-of-\d{5}$", path.name):
        raise ValueError(
            f"is a checkpoint's data, but {index_path(prefix)} is missing. Copy it too."
        )
    if is_table(path):
        return Path(re.sub(_V1_SHARD, "-?????", str(path)))
    if not re.match(_STATE_FILE, decode_text(head, "replace")):
        return None
    if current := _current_checkpoint(path.parent, path.name):
        return current
    raise ValueError("lists checkpoints that are not in its folder. Copy them too.")


def checkpoint_in(folder: Path) -> Path | None:
    """Return the prefix of a folder's current checkpoint, or else of its latest."""
    if current := _current_checkpoint(folder):
        return current
    metas = [each for each in sorted(folder.glob("*.meta"), key=_step) if checkpoint_beside(each)]
    found = metas or sorted(filter(Path.is_file, folder.glob("*.index")), key=_step)
    if len({_series(each) for each in found}) > 1:
        listed = ", ".join(each.stem for each in found[:8])
        raise ValueError(f"has several checkpoints, such as {listed}. Name one.")
    return Path(checkpoint_beside(found[-1]) or found[-1].with_suffix("")) if found else None


def graph_of(prefix: Path) -> Path | None:
    """Return the file with the graph of a checkpoint, if it has one."""
    own, folder = Path(meta_graph_path(str(prefix))), prefix.parent
    if own.is_file():
        return own
    if prefix.name == "variables" and (found := saved_model_file(folder.resolve().parent)):
        return found
    # Training often writes the graph with its first checkpoint only.
    if others := [each for each in folder.glob("*.meta") if _series(each) == _series(own)]:
        return max(others, key=_step)
    return next((folder / name for name in _TRAINING_GRAPHS if (folder / name).is_file()), None)


def newest_version(folder: Path) -> Path | None:
    """Return the last of the numbered SavedModels in a folder for TensorFlow Serving."""
    numbered = [each for each in folder.iterdir() if each.name.isdecimal()]
    versions = sorted(numbered, key=lambda each: int(each.name), reverse=True)
    return next(filter(None, map(saved_model_file, versions)), None)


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
    beside = home / "variables" if is_saved_model else Path(checkpoint or source).parent.resolve()
    for shard in shards:
        target = shard.resolve()
        if target.parent == beside and (target.suffix == shard.suffix or is_table(target)):
            own.append(target)
    if cache != home:
        links = [*shards, *(each for folder in folders for each in folder.rglob("*"))]
        own += [x for x in map(Path.resolve, links) if x.parent == cache and x.is_file()]
    return own


def _current_checkpoint(folder: Path, state_name: str | None = None) -> Path | None:
    """Only the folder's own files count, wherever its list says that they once were."""
    state = checkpoint_state.get_checkpoint_state(folder, state_name)
    prefix = state and str(folder / checkpoint_state.name_in_state(state.model_checkpoint_path))
    return Path(prefix) if prefix and checkpoint_exists(prefix) else None


def _series(path: Path) -> str:
    return re.sub(_STEP, "", path.stem)


def _step(path: Path) -> int:
    found = re.search(_STEP, path.stem)
    return int(found[1]) if found else -1
