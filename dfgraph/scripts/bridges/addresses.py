"""The old addresses of modules that other libraries have moved."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

# By package: its old modules, and where their names are now.
MOVED = {
    "scipy.sparse.linalg": {"eigen.arpack": "scipy.sparse.linalg"},
    "sklearn": {"grid_search": "sklearn.model_selection"},
    "sklearn.datasets": {"base": "sklearn.datasets", "samples_generator": "sklearn.datasets"},
    "sklearn.externals": {"joblib": "joblib", "six": "six"},
}


class _Forwarder(ModuleType):
    def __init__(self, name: str, address: str) -> None:
        super().__init__(name)
        self.__address = address

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # Code that looks through all modules must import nothing.
            raise AttributeError(name)
        return getattr(importlib.import_module(self.__address), name)


@contextmanager
def forwarding(package: ModuleType) -> Iterator[None]:
    """Let a package's old modules be imported for the length of a block."""
    moved = {f"{package.__name__}.{old}": new for old, new in MOVED[package.__name__].items()}
    sys.modules.update({old: _Forwarder(old, new) for old, new in moved.items()})
    try:
        yield
    finally:
        for old in moved:
            sys.modules.pop(old, None)
