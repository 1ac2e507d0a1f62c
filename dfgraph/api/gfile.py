"""`tf.gfile` and `tf.io.gfile`: local and remote files, whose failures are `tf.errors`."""

from __future__ import annotations

import errno
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from stat import S_ISDIR
from typing import IO, Any, NamedTuple, Self

from dfgraph.api.compat import as_bytes
from dfgraph.core import errors
from dfgraph.ops.files.failures import as_op_errors, resolved
from dfgraph_proto import files, storage
from dfgraph_proto.paths import allow_urls as allow_urls
from dfgraph_proto.patterns import matching_paths

Path = str | bytes | os.PathLike[str]
Listing = tuple[str, list[str], list[str]]


def _target(path: Path, overwrite: bool) -> str:
    if not overwrite and exists(path):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), resolved(path))
    return resolved(path)


class GFile:
    """A file that opens on first use. Text is UTF-8, and line ends are left as they are."""

    def __init__(self, name: Path, mode: str = "r") -> None:
        self._access = mode.replace("b", "")
        if self._access not in ("r", "w", "a", "r+", "w+", "a+"):
            raise errors.InvalidArgumentError.of(
                f"The mode must be r, w, a, r+, w+ or a+, with or without b; got {mode!r}."
            )
        self.name = resolved(name)
        self.mode = mode
        # Until a seek, these modes write at the end and read from the start.
        self._reading_at = 0 if self._access in ("w+", "a+") else None

    @cached_property
    def _file(self) -> IO[bytes]:
        file: IO[bytes] = storage.open_path(self.name, self._access + "b")
        return file

    @contextmanager
    def _opened(self, to: str | None = None) -> Iterator[IO[bytes]]:
        if to == ("write" if self._access == "r" else "read") and "+" not in self._access:
            raise errors.PermissionDeniedError.of(f"{self.name} is not open to {to}.")
        with as_op_errors(self.name):
            if to != "read" or self._reading_at is None:
                yield self._file
                return
            self._file.seek(self._reading_at)
            yield self._file
            self._reading_at = self._file.tell()
            self._file.seek(0, os.SEEK_END)

    def _content(self, data: bytes) -> Any:
        return data if "b" in self.mode else data.decode()

    def read(self, n: int = -1) -> Any:
        with self._opened("read") as file:
            return self._content(file.read(n))

    def readline(self) -> Any:
        with self._opened("read") as file:
            return self._content(file.readline())

    def readlines(self) -> list[Any]:
        return list(self)

    def write(self, file_content: str | bytes | memoryview) -> int:
        data = file_content if isinstance(file_content, memoryview) else as_bytes(file_content)
        with self._opened("write") as file:
            return file.write(data)

    def seek(self, offset: int = 0, whence: int = os.SEEK_SET) -> int:
        with self._opened() as file:
            if self._reading_at:
                file.seek(self._reading_at)
            self._reading_at = None
            return file.seek(offset, whence)

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        with self._opened() as file:
            return self._reading_at or file.tell()

    def size(self) -> int:
        if "_file" not in vars(self):
            return stat(self.name).length
        with self._opened() as file:  # A remote file is not in its store yet.
            position, end = file.tell(), file.seek(0, os.SEEK_END)
            file.seek(position)
            return end

    @as_op_errors()
    def flush(self) -> None:
        if "_file" in vars(self):
            storage.flush(self._file)

    @as_op_errors()
    def close(self) -> None:
        if file := vars(self).pop("_file", None):
            file.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if line := self.readline():
            return line
        raise StopIteration

    next = __next__

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    __del__ = close  # Programs write `GFile(path).read()`, and never close it.


class FileStatistics(NamedTuple):
    length: int
    mtime_nsec: int
    is_directory: bool


@as_op_errors()
def exists(path: Path) -> bool:
    """Return whether there is a file or a directory at `path`."""
    return storage.exists(path)


@as_op_errors()
def isdir(path: Path) -> bool:
    """Return whether `path` is a directory."""
    return storage.isdir(path)


@as_op_errors()
def stat(path: Path) -> FileStatistics:
    """Return the size, time of last change and kind of `path`."""
    found = storage.stat(path)
    return FileStatistics(found.st_size, found.st_mtime_ns, S_ISDIR(found.st_mode))


@as_op_errors()
def glob(pattern: Path | Iterable[Path]) -> list[str]:
    """Return the paths that match a pattern, or each of several, sorted."""
    if isinstance(pattern, str | bytes | os.PathLike):
        return matching_paths(pattern)
    return [path for each in pattern for path in glob(each)]


@as_op_errors()
def listdir(path: Path) -> list[str]:
    """Return the names in a directory, sorted."""
    return sorted(storage.listdir(path))


def walk(
    top: Path, topdown: bool = True, onerror: Callable[[OSError], object] | None = None
) -> Iterator[Listing]:
    """Yield each directory of a tree, with the names of its directories and of its files."""
    return storage.walk(resolved(top), topdown, onerror)


@as_op_errors()
def mkdir(path: Path) -> None:
    """Create a directory whose parent exists, unless it is there already."""
    if not isdir(path):
        storage.mkdir(path)


@as_op_errors()
def makedirs(path: Path) -> None:
    """Create a directory and its parents, unless they are there already."""
    storage.makedirs(resolved(path) or ".", exist_ok=True)


@as_op_errors()
def copy(src: Path, dst: Path, overwrite: bool = False) -> None:
    """Copy a file, whole or not at all."""
    files.copy_whole(src, _target(dst, overwrite))


@as_op_errors()
def rename(src: Path, dst: Path, overwrite: bool = False) -> None:
    """Move a file or a directory."""
    files.rename(src, _target(dst, overwrite))


@as_op_errors()
def remove(path: Path) -> None:
    """Delete a file."""
    storage.remove(path)


@as_op_errors()
def rmtree(path: Path) -> None:
    """Delete a file, or a directory and all that is in it."""
    (storage.rmtree if isdir(path) else storage.remove)(path)


# The older spellings, whose arguments have other names.

FastGFile = Open = GFile


def Copy(oldpath: Path, newpath: Path, overwrite: bool = False) -> None:
    copy(oldpath, newpath, overwrite)


def DeleteRecursively(dirname: Path) -> None:
    rmtree(dirname)


def Exists(filename: Path) -> bool:
    return exists(filename)


def Glob(filename: Path | Iterable[Path]) -> list[str]:
    return glob(filename)


def IsDirectory(dirname: Path) -> bool:
    return isdir(dirname)


def ListDirectory(dirname: Path) -> list[str]:
    return listdir(dirname)


def MakeDirs(dirname: Path) -> None:
    makedirs(dirname)


def MkDir(dirname: Path) -> None:
    mkdir(dirname)


def Remove(filename: Path) -> None:
    remove(filename)


def Rename(oldname: Path, newname: Path, overwrite: bool = False) -> None:
    rename(oldname, newname, overwrite)


def Stat(filename: Path) -> FileStatistics:
    return stat(filename)


def Walk(top: Path, in_order: bool = True) -> Iterator[Listing]:
    return walk(top, in_order)
