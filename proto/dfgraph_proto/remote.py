"""Paths in remote stores. This is the only module that calls fsspec, and only a URL imports it.

It uses only the methods that take one path, because the others expand wildcards.
"""

from __future__ import annotations

import concurrent.futures.thread  # noqa: F401  Its exit handler must come after ours.
import errno
import io
import os
import re
import stat
import tempfile
import threading
import warnings
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path, PosixPath, WindowsPath
from typing import TYPE_CHECKING, Any, Self

from dfgraph_proto.errors import SchemeError

if TYPE_CHECKING:
    _Path = Path
else:
    _Path = WindowsPath if os.name == "nt" else PosixPath

# These wrap another store, unpickle, or follow addresses that they find in a file.
_REFUSED = re.compile(
    r".*cached?|async_?wrapper|dask|data|dir|generic|libarchive|local|reference|tar|zip"
)
_DRIVERS = {"s3": "s3fs", "s3a": "s3fs", "gs": "gcsfs", "gcs": "gcsfs"}
_DRIVERS |= dict.fromkeys(["abfs", "abfss", "adl", "az"], "adlfs")
_TIME_KEYS = ("mtime", "LastModified", "last_modified", "updated", "created")
_NO_HOST = "@"  # Pathlib would drop the empty host of `hdfs:///logs`.
_MARKER = ".dfgraph-folder"  # An object store has no empty folders.
_READ_AHEAD_BYTES = 1 << 22


def remote_path(scheme: str, host: str, rest: str) -> RemotePath:
    """Return the path of a URL, without a request to its store."""
    _driver(scheme := scheme.lower(), f"{scheme}://{host}{rest}")
    return RemotePath(f"{scheme}:", host or _NO_HOST, rest.lstrip("/"))


def _driver(scheme: str, url: str) -> Any:
    if _REFUSED.fullmatch(scheme):
        raise SchemeError(errno.ENOSYS, f"{scheme}:// names no store, and is not supported", url)
    try:
        import fsspec

        return fsspec.get_filesystem_class(scheme)
    except ValueError:
        problem = f"no file system is known for {scheme}://"
    except ImportError as error:
        package = _DRIVERS.get(scheme) or (error.name == "fsspec" and "fsspec")
        problem = f"{scheme}:// needs a driver: {f'pip install {package}' if package else error}"
    raise SchemeError(errno.ENOSYS, problem, url)


def before_exit(function: Callable[[], object]) -> None:
    """Have a function called while drivers still work: they need thread pools, unlike `atexit`."""
    with suppress(RuntimeError):  # That moment has passed.
        threading._register_atexit(function)  # type: ignore[attr-defined]


class RemotePath(_Path):
    """A `Path` whose text is a URL, and whose methods ask its store.

    Every failure is an `OSError`. A store that does not answer is never taken for an empty one.
    """

    def __str__(self) -> str:
        text = super().__str__().replace(os.sep, "/")
        return re.sub(rf"^([\w+.-]+):/(?:{_NO_HOST}(?![^/]))?", r"\1://", text)

    @property
    def store(self) -> str:
        """The scheme and the host or bucket."""
        return str(type(self)(*self.parts[:2]))

    @contextmanager
    def _asking(self) -> Iterator[tuple[Any, str]]:
        url = str(self)
        driver = _driver(self.parts[0].removesuffix(":"), url)
        try:
            system = driver(**driver._get_kwargs_from_urls(url))
            system.invalidate_cache()  # Other processes write there too.
            yield system, driver._strip_protocol(url)
        except FileNotFoundError:
            raise _error(errno.ENOENT, url) from None
        except FileExistsError:
            raise _error(errno.EEXIST, url) from None
        except Exception as error:  # Each driver has its own kinds.
            is_denied = isinstance(error, PermissionError) or "Credentials" in type(error).__name__
            code = errno.EACCES if is_denied else errno.EIO
            raise OSError(code, str(error) or type(error).__name__, url) from error

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        with self._asking() as (system, name):
            return _as_stat(system.info(name))

    def version(self) -> str | None:
        """Return text that changes when the file is replaced, or None if it is missing."""
        with suppress(FileNotFoundError), self._asking() as (system, name):
            return str(system.ukey(name))
        return None

    def _mode(self) -> int:
        with suppress(FileNotFoundError):
            return self.stat().st_mode
        return 0

    def exists(self, *, follow_symlinks: bool = True) -> bool:
        return bool(self._mode())

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return stat.S_ISDIR(self._mode())

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return stat.S_ISREG(self._mode())

    def is_symlink(self) -> bool:
        return False

    def absolute(self) -> Self:
        return self

    def resolve(self, strict: bool = False) -> Self:
        return self

    def entries(self) -> dict[str, os.stat_result]:
        """Return what is in a folder, by name and sorted, in one request."""
        with self._asking() as (system, name):
            listed = system.ls(name, detail=True)
        found = {}
        for info in listed:
            folder, _, last = info["name"].rstrip("/").rpartition("/")
            # A key may be anything, so it could lead out of a local copy.
            is_plain = last not in ("", "..", _MARKER) and Path(last).name == last
            if is_plain and folder.strip("/") == name.strip("/"):
                found[last] = _as_stat(info)
        return dict(sorted(found.items()))

    def listdir(self) -> list[str]:
        return list(self.entries())

    def iterdir(self) -> Any:
        return (self / name for name in self.entries())

    def tree(
        self, topdown: bool = True, onerror: Callable[[OSError], object] | None = None
    ) -> Iterator[tuple[str, list[str], list[str]]]:
        """Like `os.walk`."""
        try:
            entries = self.entries()
        except FileNotFoundError as error:
            if onerror:
                onerror(error)
            return
        folders = [name for name, found in entries.items() if stat.S_ISDIR(found.st_mode)]
        listing = str(self), folders, sorted(entries.keys() - folders)
        yield from [listing] if topdown else []
        for name in folders:
            yield from (self / name).tree(topdown, onerror)
        yield from [] if topdown else [listing]

    def mkdir(self, mode: int = 0o777, parents: bool = False, exist_ok: bool = False) -> None:
        """Make a folder and its parents. Of several processes that try at once, one succeeds."""
        try:
            if self.exists():
                raise _error(errno.EEXIST, str(self))
            with (self / _MARKER)._writing() as (system, name):
                system.pipe_file(name, b"", mode="create")
        except FileExistsError:
            if not (exist_ok and self.is_dir()):
                raise

    def makedirs(self, exist_ok: bool = False) -> None:
        self.mkdir(exist_ok=exist_ok)

    def rmdir(self) -> None:
        with suppress(FileNotFoundError):  # In an object store it goes with its last file.
            if self.entries():
                raise _error(errno.ENOTEMPTY, str(self))
            (self / _MARKER).unlink(missing_ok=True)
            with self._asking() as (system, name):
                if not system.async_impl:
                    system.rmdir(name)

    def rmtree(self) -> None:
        for folder, _, names in self.tree(topdown=False):
            here = self.joinpath(folder.removeprefix(str(self)).lstrip("/"))
            for name in names:
                (here / name).unlink(missing_ok=True)
            here.rmdir()

    def unlink(self, missing_ok: bool = False) -> None:
        if not missing_ok and stat.S_ISDIR(self.stat().st_mode):
            raise _error(errno.EISDIR, str(self))
        with suppress(FileNotFoundError), self._asking() as (system, name):
            system.rm_file(name)

    @contextmanager
    def _writing(self) -> Iterator[tuple[Any, str]]:
        with self._asking() as (system, name):
            # Object stores have the asynchronous drivers. Those would create a misspelled bucket.
            if not system.async_impl:
                system.makedirs(system._parent(name), exist_ok=True)
            yield system, name

    def write_bytes(self, data: Any) -> int:
        with self._writing() as (system, name):
            system.pipe_file(name, data)
        return len(data)

    def upload(self, local: str) -> None:
        with self._writing() as (system, name):
            system.put_file(local, name)

    def download(self, local: str) -> None:
        with self._asking() as (system, name):
            system.get_file(name, local)

    def copy_within_store(self, target: RemotePath) -> None:
        with target._writing() as (system, name):
            system.cp_file(system._strip_protocol(str(self)), name)

    def read_range(self, start: int, end: int) -> bytes:
        if start >= end:
            return b""
        with self._asking() as (system, name):
            data = bytes(system.cat_file(name, start=start, end=end))
        return data[start:end] if len(data) > end - start else data  # A web server may send it all.

    def open(
        self,
        mode: str = "r",
        buffering: int = -1,
        encoding: str | None = None,
        errors: str | None = None,
        newline: str | None = None,
    ) -> Any:
        """Open a file. What is written reaches the store at `storage.flush` or `close`."""
        access = mode.replace("b", "").replace("t", "")
        file: Any
        if access == "r":
            file = io.BufferedReader(_Download(self), _READ_AHEAD_BYTES)
        else:
            file = io.BufferedRandom(_Upload(self, access))
        file = file if "b" in mode else io.TextIOWrapper(file, encoding, errors, newline)
        if access != "r":
            self.close_before_exit(file)
        return file

    @staticmethod
    def close_before_exit(file: Any) -> None:
        """Programs leave files open, and no driver works by the time that those are collected."""
        _unsent[file] = None

    @contextmanager
    def replacing(self) -> Iterator[Any]:
        """Open a local file that is uploaded if the block ends without an error."""
        with tempfile.TemporaryDirectory(prefix="dfgraph-") as folder:
            with open(local := os.path.join(folder, "upload"), "wb") as file:
                yield file
            self.upload(local)

    def _unsupported(self, *arguments: Any, **options: Any) -> Any:
        raise SchemeError(errno.ENOSYS, "this needs a local path", str(self))

    glob = rglob = walk = rename = replace = touch = _unsupported  # They would use the local disk.


class _Download(io.RawIOBase):
    """A remote file up to the size that it had when it was opened."""

    def __init__(self, path: RemotePath) -> None:
        found = path.stat()
        if stat.S_ISDIR(found.st_mode):
            raise _error(errno.EISDIR, str(path))
        self.name, self._path, self._size, self._offset = str(path), path, found.st_size, 0

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._offset = (0, self._offset, self._size)[whence] + offset
        return self._offset

    def _take(self, count: int) -> bytes:
        data = self._path.read_range(self._offset, min(self._offset + count, self._size))
        self._offset += len(data)
        return data

    def readall(self) -> bytes:
        return self._take(self._size)

    def readinto(self, buffer: Any) -> int:
        data = self._take(len(buffer))
        buffer[: len(data)] = data
        return len(data)


class _Upload(io.FileIO):
    """A local file that replaces a remote one when sent or closed. If that fails, it is kept."""

    def __init__(self, path: RemotePath, access: str) -> None:
        if "x" in access and path.exists():
            raise _error(errno.EEXIST, str(path))
        is_kept = "r" in access or ("a" in access and path.exists())
        descriptor, self._local = tempfile.mkstemp(prefix="dfgraph-")
        os.close(descriptor)
        if is_kept:
            path.download(self._local)
        super().__init__(self._local, "a+" if "a" in access else "r+")
        self._path, self._process = path, os.getpid()

    def send(self) -> None:
        try:
            self._path.upload(self._local)
        except OSError as error:
            error.strerror = f"{error.strerror} (its content is kept in {self._local})"
            raise

    def close(self) -> None:
        was_open = not self.closed
        super().close()
        if was_open and self._process == os.getpid():
            self.send()
            os.remove(self._local)


_unsent: weakref.WeakKeyDictionary[Any, None] = weakref.WeakKeyDictionary()


def _close_unsent() -> None:
    for file in reversed(list(_unsent)):  # A wrapper before its file.
        try:
            file.close()
        except Exception as error:
            warnings.warn(str(error), RuntimeWarning, stacklevel=1)


before_exit(_close_unsent)


def _error(code: int, url: str) -> OSError:
    return OSError(code, os.strerror(code), url)


def _as_stat(info: dict[str, Any]) -> os.stat_result:
    when = next((info[key] for key in _TIME_KEYS if info.get(key)), 0)
    when = datetime.fromisoformat(when) if isinstance(when, str) else when
    seconds = when.timestamp() if isinstance(when, datetime) else float(when)
    mode = stat.S_IFDIR if info["type"] == "directory" else stat.S_IFREG
    times = {"st_mtime": seconds, "st_mtime_ns": int(seconds * 1e9)}
    return os.stat_result((mode, 0, 0, 1, 0, 0, info.get("size") or 0, 0, int(seconds), 0), times)
