"""The records of LMDB databases."""

from __future__ import annotations

import importlib
import os
from collections.abc import Iterator
from typing import Any
from weakref import WeakValueDictionary

from dfgraph.core import errors, forks
from dfgraph.ops.files.failures import as_op_errors, resolved

# A process may open a database only once, and several readers may want it.
_open: WeakValueDictionary[tuple[int, int], Any] = WeakValueDictionary()
_lock = forks.lock()


def lmdb_paths(name: bytes) -> Iterator[bytes]:
    """Yield a database's path, and then its folder's file, which may be a link to elsewhere."""
    yield name
    if os.path.isdir(resolved(name)):
        yield os.path.join(name, b"data.mdb")


def lmdb_items(name: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Yield each key with its value. `name` is a database's folder, or its one file."""
    try:
        lmdb = importlib.import_module("lmdb")
    except ImportError:
        raise errors.UnimplementedError.of("To read LMDB, run: pip install lmdb") from None
    try:
        with as_op_errors(path := resolved(name)), _lock:
            status = os.stat(path)
            if (database := _open.get(key := (status.st_dev, status.st_ino))) is None:
                options = {"subdir": os.path.isdir(path), "readonly": True, "lock": False}
                database = _open[key] = lmdb.open(path, **options)
        with database.begin() as transaction:
            yield from transaction.cursor()
    except lmdb.Error as error:
        raise ValueError(f"cannot read {path} as an LMDB database: {error}") from None
