"""Local copies of remote models and logs, for code that needs real files."""

from __future__ import annotations

import atexit
import os
import re
import shutil
import stat
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from dfgraph_proto.files import read_whole
from dfgraph_proto.paths import AnyPath, as_path, as_remote

if TYPE_CHECKING:
    from dfgraph_proto.remote import RemotePath

_PART = r"(\.(index|meta|data-\d{5}-of-\d{5})|-[\d?]{5}-of-[\d?]{5})$"
_SAVED_MODEL = r"saved_model\.pb(txt)?"
_SHOWN = r"tfevents|\.(tsv|bytes|png|jpe?g|pbtxt)$"  # Events, and the projector's files.


def local_copy(path: AnyPath) -> Path:
    """Return a local path as it is. Download a remote model, to last until this process ends.

    A file or a prefix comes with the files that belong to it. Of a folder's checkpoints, only the
    current one is fetched. The result is missing if the model is.
    """
    if not (remote := as_remote(path)):
        return as_path(path)
    top = Path(tempfile.mkdtemp(prefix="dfgraph-"))
    atexit.register(_remove, top, os.getpid())
    if remote.is_dir():
        _copy_model(remote, top / remote.name)
    else:
        _copy_with_companions(remote, top)
    return top / remote.name


def _remove(folder: Path, owner: int) -> None:
    if owner == os.getpid():  # A forked child inherits the exit handlers.
        shutil.rmtree(folder, ignore_errors=True)


def _copy_model(folder: RemotePath, local: Path) -> None:
    local.mkdir(exist_ok=True)
    names = folder.listdir()
    if saved := [name for name in names if re.fullmatch(_SAVED_MODEL, name)]:
        _copy_with_companions(folder / saved[0], local)
    elif "checkpoint" in names and f"{_current(folder / 'checkpoint')}.index" in names:
        _copy_with_companions(folder / "checkpoint", local)
    else:
        _update(folder, local, lambda name: True)


def _current(state: RemotePath) -> str:
    found = re.search(rb'(?m)^model_checkpoint_path: ".*?([^/\\"]+)"', read_whole(state))
    return os.fsdecode(found[1]) if found else ""


def _copy_with_companions(file: RemotePath, local: Path) -> None:
    folder, wanted = file.parent, {file.name}
    prefix = _current(file) if file.name == "checkpoint" else re.sub(_PART, "", file.name)
    with suppress(FileNotFoundError, PermissionError):  # One may read a file, and not list.
        # A web server has no folders.
        names = [] if str(file).startswith(("http:", "https:")) else folder.listdir()
        wanted |= {x for x in names if re.sub(rf"{_PART}|[._]data$", "", x) == prefix}
        if f"{prefix}.index" in names and f"{prefix}.meta" not in names:
            wanted |= {name for name in names if name.endswith(".meta")}
        if re.fullmatch(_SAVED_MODEL, file.name):
            for name in {"variables", "assets"}.intersection(names):
                _update(folder / name, local / name, lambda name: True)
    for name in wanted:
        if (folder / name).is_file():
            (folder / name).download(str(local / name))


def _update(folder: RemotePath, local: Path, wants: Callable[[str], object]) -> None:
    """Fetch the files whose size has changed. Event files only grow, and are followed in place."""
    local.mkdir(exist_ok=True)
    for name, found in folder.entries().items():
        copy = local / name
        size = copy.stat().st_size if copy.exists() else -1
        if stat.S_ISDIR(found.st_mode):
            _update(folder / name, copy, wants)
        elif size == found.st_size or not wants(name):
            continue
        elif "tfevents" in name and size >= 0:
            with copy.open("ab") as file:
                file.write((folder / name).read_range(size, found.st_size))
        else:
            (folder / name).download(str(copy))


@contextmanager
def following(log: AnyPath, seconds: float = 5) -> Iterator[Path]:
    """Yield a local log directory as it is, or a copy of a remote one that is kept up to date."""
    if not (remote := as_remote(log)):
        yield as_path(log)
        return
    has_ended = threading.Event()

    def update() -> None:
        with suppress(FileNotFoundError):  # Its first run may be yet to start.
            _update(remote, local, re.compile(_SHOWN).search)

    def follow() -> None:
        while not has_ended.wait(seconds):
            with suppress(OSError):  # The next round catches up.
                update()

    with tempfile.TemporaryDirectory(prefix="dfgraph-", ignore_cleanup_errors=True) as top:
        local = Path(top, remote.name)
        update()
        threading.Thread(target=follow, daemon=True).start()
        try:
            yield local
        finally:
            has_ended.set()
