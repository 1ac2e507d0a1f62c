"""Telling a live writer's files from a killed one's, and letting writers take turns.

A writer holds an advisory lock on its file, which the operating system drops when it dies.
"""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from weakref import WeakValueDictionary

from dfgraph_proto import storage
from dfgraph_proto.paths import as_remote

_FLAGS = os.O_RDWR | getattr(os, "O_BINARY", 0) | getattr(os, "O_NOFOLLOW", 0)
_NAME_BYTES = 4096
_LOCKED_BYTE = 1 << 40
_RETRY_SECONDS = 0.02

_claims: set[int] = set()


def _lock(descriptor: int, wait: bool) -> bool:
    """Return whether the file is now locked. Some network drives have no such locks."""
    with suppress(OSError):
        if sys.platform == "win32":
            return _lock_one_byte(descriptor, wait)
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        return True
    return False


if sys.platform == "win32":

    def _lock_one_byte(descriptor: int, wait: bool) -> bool:
        """Windows bars others from what is locked, so this byte lies far past the file's end."""
        import msvcrt

        os.lseek(descriptor, _LOCKED_BYTE, os.SEEK_SET)
        try:
            while True:
                with suppress(PermissionError):  # Its own way of waiting gives up after 10 s.
                    msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
                    return True
                if not wait:
                    return False
                time.sleep(_RETRY_SECONDS)
        finally:
            os.lseek(descriptor, 0, os.SEEK_SET)


def is_at(descriptor: int, path: str) -> bool:
    """Whether an open file is still the one that `path` names."""
    try:
        return os.path.samestat(os.fstat(descriptor), os.stat(path))
    except FileNotFoundError:
        return False


@contextmanager
def claimed(path: str, mode: int = 0o666) -> Iterator[int]:
    """Open or create a file, once nobody else has claimed it. Yield its descriptor."""
    while True:
        descriptor = os.open(path, _FLAGS | os.O_CREAT, mode)
        _claims.add(descriptor)
        try:
            _lock(descriptor, wait=True)
            if is_at(descriptor, path):  # Its last holder may have removed it.
                yield descriptor
                return
        finally:
            _claims.discard(descriptor)
            os.close(descriptor)


def remove_unclaimed(path: str) -> None:
    """Delete a file if whoever claimed it is dead."""
    with suppress(OSError):
        if sys.platform == "win32":
            os.remove(path)  # This fails while the file is open.
            return
        descriptor = os.open(path, _FLAGS)
        try:
            if _lock(descriptor, wait=False) and is_at(descriptor, path):
                os.remove(path)
        finally:
            os.close(descriptor)


class _Turn:
    """Threads queue here, so they take turns even where files cannot be locked."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.is_taken = False


_turns: WeakValueDictionary[str, _Turn] = WeakValueDictionary()
_turns_lock = threading.RLock()


@contextmanager
def taking_turns(job: str, path: str, tidy: Callable[[str], None]) -> Iterator[None]:
    """Work on `path` while no other thread or process does the same `job` in its folder.

    `tidy` is called with `path` afterwards. If this process is killed, the next one calls it.
    A remote store has no locks, so there only one user's processes on one machine take turns.
    """
    folder, name = os.path.split(path)
    lock_path = os.path.join(storage.realpath(folder), f".dfgraph-{job}.lock")
    with _turns_lock:
        turn = _turns.setdefault(lock_path, _Turn())
    with turn.lock:
        if turn.is_taken:  # By the code that a signal's handler interrupted, which cannot go on.
            yield
            return
        try:
            turn.is_taken = True
            if as_remote(path):
                with claimed_here(lock_path):
                    yield
                    tidy(path)
                return
            with _lock_file(lock_path) as descriptor:
                if killed := os.path.basename(os.fsdecode(os.read(descriptor, _NAME_BYTES))):
                    tidy(os.path.join(folder, killed))
                try:
                    _note(descriptor, name)
                    yield
                finally:
                    tidy(path)
        finally:
            turn.is_taken = False


@contextmanager
def claimed_here(url: str) -> Iterator[None]:
    """Claim a local file that stands for a URL."""
    import hashlib  # These two are slow to import.
    import tempfile

    name = hashlib.sha256(os.fsencode(os.path.expanduser("~") + url)).hexdigest()
    with _lock_file(os.path.join(tempfile.gettempdir(), f"dfgraph-{name}.lock"), 0o600):
        yield


@contextmanager
def _lock_file(path: str, mode: int = 0o666) -> Iterator[int]:
    """Claim a file for the length of a block, and then remove it."""
    try:
        with claimed(path, mode) as descriptor:
            try:
                yield descriptor
            finally:
                with suppress(OSError):
                    os.remove(path)
    finally:
        if sys.platform == "win32":  # It removes no open file, so the last to close it does.
            remove_unclaimed(path)


def _note(descriptor: int, name: str) -> None:
    if sys.platform != "win32":
        with suppress(OSError):  # Others who share the folder must be able to wait for the lock.
            os.fchmod(descriptor, 0o666)
    os.ftruncate(descriptor, 0)
    os.lseek(descriptor, 0, os.SEEK_SET)
    os.write(descriptor, os.fsencode(name))


def _forget_in_child() -> None:
    """A forked child shares its parent's locks, and would keep them after the parent let go."""
    global _turns_lock
    _turns_lock = threading.RLock()
    _turns.clear()
    for descriptor in _claims:
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), descriptor, inheritable=False)
    _claims.clear()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_forget_in_child)
