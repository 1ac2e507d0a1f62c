"""Telling a live writer's files from a killed one's.

A writer holds an advisory lock on its file, which the operating system drops when it dies.
"""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_FLAGS = os.O_RDWR | getattr(os, "O_BINARY", 0) | getattr(os, "O_NOFOLLOW", 0)
_NOTE_BYTES = 1 << 16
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


@contextmanager
def lock_file(path: str, note: str, mode: int = 0o666) -> Iterator[list[str]]:
    """Claim a file for the length of a block, and then remove it.

    It holds `note` meanwhile. Yield the notes of holders that were killed.
    """
    try:
        with claimed(path, mode) as descriptor:
            try:
                if sys.platform != "win32":
                    with suppress(OSError):  # Whatever the umask, others may have to wait for it.
                        os.fchmod(descriptor, mode)
                killed = os.fsdecode(os.read(descriptor, _NOTE_BYTES)).split("\0")[:-1]
                os.write(descriptor, os.fsencode(note) + b"\0")
                yield killed
            finally:
                with suppress(OSError):
                    os.remove(path)
    finally:
        if sys.platform == "win32":  # It removes no open file, so the last to close it does.
            remove_unclaimed(path)


def _forget_in_child() -> None:
    """A forked child shares its parent's locks, and would keep them after the parent let go."""
    for descriptor in _claims:
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), descriptor, inheritable=False)
    _claims.clear()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_forget_in_child)
