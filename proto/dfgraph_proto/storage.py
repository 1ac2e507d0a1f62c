"""The functions of `os` and `shutil`, for a path that may be a URL.

Each is the standard one for a local path, and a method of `RemotePath` for a URL.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from dfgraph_proto.paths import AnyPath, as_remote, local_path

_Result = TypeVar("_Result")
Listing = tuple[str, list[str], list[str]]


def _either(local: Callable[..., _Result], method: str) -> Callable[..., _Result]:
    def call(path: AnyPath, *arguments: Any, **options: Any) -> Any:
        if remote := as_remote(path):
            return getattr(remote, method)(*arguments, **options)
        return local(local_path(path), *arguments, **options)

    return call


exists = _either(os.path.exists, "exists")
lexists = _either(os.path.lexists, "exists")
isdir = _either(os.path.isdir, "is_dir")
isfile = _either(os.path.isfile, "is_file")
stat = _either(os.stat, "stat")
realpath: Callable[[AnyPath], str] = _either(os.path.realpath, "__str__")
abspath: Callable[[AnyPath], str] = _either(os.path.abspath, "__str__")
listdir: Callable[[AnyPath], list[str]] = _either(os.listdir, "listdir")
walk: Callable[..., Iterator[Listing]] = _either(os.walk, "tree")
open_path: Callable[..., Any] = _either(open, "open")
mkdir = _either(os.mkdir, "mkdir")
makedirs = _either(os.makedirs, "makedirs")
remove = _either(os.remove, "unlink")
rmdir = _either(os.rmdir, "rmdir")
rmtree: Callable[[AnyPath], None] = _either(shutil.rmtree, "rmtree")


def flush(file: Any) -> None:
    """Flush a binary file from `open_path` as far as its disk or its store."""
    file.flush()
    if send := getattr(file.raw, "send", None):
        send()
