"""Reading a file within the limits, and writing one whole or not at all.

Every function here takes a user's path, which may be a URL.
"""

from __future__ import annotations

import errno
import io
import os
import re
import shutil
import sys
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, Protocol

from dfgraph_proto import locks, storage
from dfgraph_proto.limits import limits
from dfgraph_proto.paths import AnyPath, as_path, as_remote, local_path, path_text

StrPath = str | os.PathLike[str]

_CHUNK_BYTES = 1 << 24
_MOST_LINKS = 40
_TEMPORARY = r"\.dfgraph-[0-9a-f]+\.tmp"


class Readable(Protocol):
    """A binary file, or a decompressor around one."""

    def read(self, size: int, /) -> bytes: ...


def open_file(path: AnyPath) -> io.BufferedReader:
    """Open a file to read its bytes."""
    file: io.BufferedReader = storage.open_path(path, "rb")
    return file


def read_stream(stream: Readable, what: str) -> bytes:
    """Return all that is left in a stream of unknown length, up to `limits.file_bytes`."""
    data = io.BytesIO()
    while chunk := stream.read(_CHUNK_BYTES):
        limits.check("file_bytes", data.tell() + len(chunk), what)
        data.write(chunk)
    return data.getvalue()


def read_rest(file: BinaryIO, what: str) -> bytes:
    """Like `read_stream`, but a file that is too large is refused before it is read."""
    try:
        size = os.fstat(file.fileno()).st_size
    except io.UnsupportedOperation:  # It is remote.
        size = storage.stat(file.name).st_size
    limits.check("file_bytes", size, what)
    return file.read() if size else read_stream(file, what)  # A pipe or a device has no size.


def read_whole(path: AnyPath) -> bytes:
    """Return the content of a file, up to `limits.file_bytes`."""
    with open_file(path) as file:
        return read_rest(file, os.fsdecode(path))


class HeldFile:
    """A file to read in pieces, from any thread, even after it is replaced or deleted.

    Without `hold` it is opened anew for each piece. So it is on Windows, where an open file cannot
    be replaced, and in a remote store.
    """

    def __init__(self, path: AnyPath, hold: bool = True) -> None:
        self.path = path_text(path)
        self._remote = as_remote(path)
        self._version = self._remote and self._remote.version()
        self._descriptor: int | None = None
        if hold and not self._remote and sys.platform != "win32" and os.path.isfile(self.path):
            with suppress(FileNotFoundError):  # It has just gone, which a read will report.
                self._descriptor = os.open(self.path, os.O_RDONLY)
                weakref.finalize(self, os.close, self._descriptor).atexit = False

    @property
    def size(self) -> int:
        if self._descriptor is not None:
            return os.stat(self._descriptor).st_size
        return self._remote_size if self._remote else os.stat(self.path).st_size

    @cached_property
    def _remote_size(self) -> int:
        return storage.stat(self.path).st_size

    @property
    def is_current(self) -> bool:
        """Whether its path still names it."""
        if self._remote:
            return self._remote.version() == self._version
        return self._descriptor is None or locks.is_at(self._descriptor, self.path)

    def read(self, offset: int, size: int) -> bytes:
        """Return `size` bytes, or those before the file's end."""
        if self._remote:
            return self._remote.read_range(offset, min(offset + size, self.size))
        if self._descriptor is None:
            with open_file(self.path) as file:
                file.seek(offset)
                return file.read(size)
        pieces = []  # One call gives at most 2 GB.
        while size and (piece := os.pread(self._descriptor, min(size, (1 << 31) - 4096), offset)):
            pieces.append(piece)
            offset, size = offset + len(piece), size - len(piece)
        return b"".join(pieces)


def make_parent(path: AnyPath) -> None:
    """Create the folder that `path` is in, unless it is there."""
    if not as_remote(path):  # An upload makes its own.
        as_path(path).parent.mkdir(parents=True, exist_ok=True)


@contextmanager
def making_parent(path: AnyPath) -> Iterator[None]:
    """Like `make_parent`, but the new folders go again if the block fails."""
    new = [] if as_remote(path) else [x for x in as_path(path).parents if not x.exists()]
    try:
        make_parent(path)
        yield
    except BaseException:
        for folder in new:
            with suppress(OSError):
                folder.rmdir()
        raise


def is_stream(path: AnyPath) -> bool:
    """Whether `path` is a pipe, a device or an open descriptor, which cannot be replaced."""
    if as_remote(path):
        return False
    name = local_path(path)
    is_special = os.path.exists(name) and not (os.path.isfile(name) or os.path.isdir(name))
    return is_special or _descriptor_named(name) is not None


def _descriptor_named(path: str) -> int | None:
    """Return 1 for `/dev/stdout`, and so on. Such a link can lead to an ordinary file."""
    for _ in range(_MOST_LINKS):
        folder, name = os.path.split(path)
        if name.isdecimal() and os.path.realpath(folder) == os.path.realpath("/dev/fd"):
            return int(name)
        if not os.path.islink(path):
            break
        path = os.path.join(folder, os.readlink(path))
    return None


@contextmanager
def replacing(path: AnyPath) -> Iterator[BinaryIO]:
    """Open a temporary file that becomes the content of `path` if the block ends without an error.

    A file keeps its mode and owner. A link, a pipe or a device is written through.
    """
    if remote := as_remote(path):
        with remote.replacing() as upload:
            yield upload
        return
    name = local_path(path)
    try:
        with _sending(name) if is_stream(name) else _renaming(os.path.realpath(name)) as file:
            yield file
    except OSError as error:
        if error.errno and (not error.filename or _is_temporary(str(error.filename))):
            raise OSError(error.errno, error.strerror, name) from None
        raise


@contextmanager
def _sending(path: str) -> Iterator[BinaryIO]:
    import tempfile

    with tempfile.TemporaryFile() as file:  # Writers seek, and may fail half-way.
        yield file
        file.seek(0)
        descriptor = _descriptor_named(path)
        with open(path if descriptor is None else os.dup(descriptor), "wb") as stream:
            shutil.copyfileobj(file, stream)


@contextmanager
def _renaming(target: str) -> Iterator[BinaryIO]:
    if os.path.isdir(target):
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
    # TensorBoard reads any file with "tfevents" in its name, so the target's name stays out.
    temporary = os.path.join(os.path.dirname(target), f".dfgraph-{os.urandom(8).hex()}.tmp")
    try:
        with locks.claimed(temporary, 0o600 if os.path.exists(target) else 0o666) as descriptor:
            with open(descriptor, "wb", closefd=False) as file:
                yield file
            os.fsync(descriptor)
            if sys.platform != "win32":  # While it is claimed, nobody takes it for a leftover.
                _rename_over(temporary, target)
                return
        _rename_over(temporary, target)
    finally:
        Path(temporary).unlink(missing_ok=True)


def _rename_over(source: str, target: str) -> None:
    with suppress(OSError):  # The target may be new, or on a drive that has no modes.
        old = os.stat(target)
        for owner in ((-1, old.st_gid), (old.st_uid, -1)) if sys.platform != "win32" else ():
            with suppress(OSError):  # Only root can give a file away.
                os.chown(source, *owner)
        os.chmod(source, old.st_mode & 0o777)
    os.replace(source, target)


def write_whole(path: AnyPath, data: bytes) -> None:
    """Make `data` the content of `path`, or leave `path` as it was."""
    with replacing(path) as file:
        file.write(data)


def copy_whole(source: AnyPath, target: AnyPath) -> None:
    """Give `target` the content of `source`, as `replacing` does."""
    origin, destination = as_remote(source), as_remote(target)
    if origin and destination and origin.store == destination.store and origin.is_file():
        origin.copy_within_store(destination)
        return
    with open_file(source) as original, replacing(target) as copy:
        shutil.copyfileobj(original, copy)


def move_whole(source: AnyPath, target: AnyPath) -> None:
    """Like `copy_whole`, but `source` is used up, which saves copying it."""
    name = path_text(target)
    if as_remote(source) or as_remote(name) or os.path.islink(name) or is_stream(name):
        copy_whole(source, name)
        storage.remove(source)
    else:
        _rename_over(local_path(source), name)


def rename(source: AnyPath, target: AnyPath) -> None:
    """Like `os.replace`. To or from a remote store, files are copied and deleted one by one."""
    if not (as_remote(source) or as_remote(target)):
        os.replace(local_path(source), local_path(target))
    elif as_path(target).is_relative_to(as_path(source)):
        if as_path(target) != as_path(source):
            raise OSError(errno.EINVAL, "a folder cannot be moved into itself", path_text(source))
    elif storage.isdir(source):
        storage.makedirs(target, exist_ok=True)
        for name in storage.listdir(source):
            rename(as_path(source) / name, as_path(target) / name)
        storage.rmdir(source)
    else:
        move_whole(source, target)


def names_in(folder: AnyPath, pattern: str) -> list[str]:
    """Return the sorted paths in a folder whose names match a regular expression, if it exists."""
    name = path_text(folder)
    try:
        names = storage.listdir(name or os.curdir)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return []
    matching = filter(re.compile(pattern).fullmatch, names)
    return [os.path.join(name, each) for each in sorted(matching)]


def _is_temporary(path: str) -> bool:
    return bool(re.fullmatch(_TEMPORARY, os.path.basename(path)))


def remove_leftovers(folder: AnyPath) -> None:
    """Delete the temporary files that killed writers left in a folder."""
    for path in [] if as_remote(folder) else names_in(folder, _TEMPORARY):
        locks.remove_unclaimed(path)
