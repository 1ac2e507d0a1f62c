"""Letting the threads, processes and machines that write to one folder take turns."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path
from weakref import WeakValueDictionary

from dfgraph_proto import locks, storage
from dfgraph_proto.paths import as_remote

_LOCAL_DISKS = ("apfs", "btrfs", "ext", "f2fs", "hfs", "overlay", "tmpfs", "xfs", "zfs")


class _Turn:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.is_taken = False


_turns: WeakValueDictionary[str, _Turn] = WeakValueDictionary()
_turns_lock = threading.RLock()


@lru_cache
def is_shared(folder: str) -> bool:
    """Whether other machines may write to a folder without seeing this one's locks.

    A network drive may grant a lock that holds on one machine only. Those of Windows never do.
    """
    if as_remote(folder) or sys.platform == "win32":
        return bool(as_remote(folder))
    import psutil  # Slow to import.

    kinds = {Path(each.mountpoint): each.fstype for each in psutil.disk_partitions(all=True)}
    for place in (Path(folder), *Path(folder).parents):
        if place in kinds:
            return not kinds[place].startswith(_LOCAL_DISKS)
    return True


@contextmanager
def taking_turns(
    job: str, path: str, tidy: Callable[[str], None] = lambda path: None
) -> Iterator[None]:
    """Work on `path` while nobody else does the same `job` in its folder.

    `tidy` is called with `path` afterwards. If this process is killed, the next one calls it.
    """
    folder, name = os.path.split(path)
    stem = os.path.join(storage.realpath(folder), f".dfgraph-{job}")
    with _turns_lock:
        turn = _turns.setdefault(stem, _Turn())
    with turn.lock:
        if turn.is_taken:  # By the code that a signal's handler interrupted, which cannot go on.
            yield
            return
        try:
            turn.is_taken = True
            with _excluding_processes(stem, name) as killed:
                for each in filter(None, map(os.path.basename, killed)):
                    tidy(os.path.join(folder, each))
                try:
                    yield
                finally:
                    tidy(path)
        finally:
            turn.is_taken = False


@contextmanager
def _excluding_processes(stem: str, name: str) -> Iterator[list[str]]:
    """Yield the names that killed processes were working on."""
    with ExitStack() as held:
        killed = []
        if is_shared(os.path.dirname(stem)):
            from dfgraph_proto.leases import leased  # Slow to import.

            killed += held.enter_context(leased(stem, name))
        if not as_remote(stem):  # To a network drive's server it is a local disk.
            killed += held.enter_context(locks.lock_file(f"{stem}.lock", name))
        yield killed


def _forget_in_child() -> None:
    global _turns_lock
    _turns_lock = threading.RLock()
    _turns.clear()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_forget_in_child)
