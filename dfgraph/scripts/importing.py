"""Answering `import tensorflow` with dfgraph."""

from __future__ import annotations

import importlib
import pkgutil
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import dfgraph
from dfgraph.api.unsupported import refuse, why_left_out
from dfgraph.scripts.attributes import ATTRIBUTES
from dfgraph.scripts.bridges.installing import bridging
from dfgraph.scripts.bridges.lending import is_old, replacing
from dfgraph.scripts.internals import IMPORTED_BY_OTHERS, INTERNALS, PACKAGES

TENSORFLOW_VERSION = "1.15.5"
_PROBABILITY_VERSION = "0.8.0"


class _StandIn(ModuleType):
    """A module of TensorFlow whose names are found in modules of dfgraph."""

    def __init__(self, name: str, sources: Sequence[ModuleType]) -> None:
        super().__init__(name)
        self.__sources = sources
        if _plain(name) in ("tensorflow", "tensorflow.version"):
            self.__version__ = self.VERSION = TENSORFLOW_VERSION
            self.__file__ = dfgraph.__file__
        elif name == "tensorflow_probability":
            self.__version__ = _PROBABILITY_VERSION

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            return [each for each in dir(self) if not each.startswith("_")]
        if name.startswith("__"):
            refuse(self.__name__, name)
        setattr(self, name, value := self.__find(name))
        return value

    def __find(self, name: str) -> Any:
        path = f"{_plain(self.__name__)}.{name}"
        if _leads_to_internals(path) and not why_left_out(path):
            return importlib.import_module(path)
        holders = [source for source in self.__sources if hasattr(source, name)]
        if holders:
            return getattr(holders[0], name)
        if INTERNALS.get(self.__name__) == () and not why_left_out(path):
            raise AttributeError(f"dfgraph leaves out {path}.")
        if not (path.startswith("tensorflow.python.") and name in IMPORTED_BY_OTHERS):
            refuse(_plain(self.__name__), name)
        return importlib.import_module(IMPORTED_BY_OTHERS[name])

    @property
    def __dict__(self) -> dict[str, Any]:  # type: ignore[override]
        """Programs search this for a cell or an optimizer, so they must find every name."""
        if is_old(sys._getframe(1)):
            for name in self.__all__:
                getattr(self, name)
        return vars(ModuleType)["__dict__"].__get__(self)  # type: ignore[no-any-return]

    def __reduce__(self) -> tuple[Any, ...]:
        return importlib.import_module, (self.__name__,)

    def __dir__(self) -> list[str]:
        listed = (getattr(source, "__all__", dir(source)) for source in self.__sources)
        return list(set(vars(self)).union(*listed))


class _Shadowed(_StandIn):
    """A module that its package hides behind a function of the same name. Programs mean either."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return getattr(self, self.__name__.rpartition(".")[2])(*args, **kwargs)


class _Finder(MetaPathFinder, Loader):
    def find_spec(self, fullname: str, path: object, target: object = None) -> ModuleSpec | None:
        if not _is_tensorflow(fullname):
            return None
        sources = _sources(_plain(fullname))
        return ModuleSpec(fullname, self, loader_state=sources, is_package=True)

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        kind = _Shadowed if spec.name.endswith(".ops.arg_scope") else _StandIn
        return kind(spec.name, spec.loader_state)

    def exec_module(self, module: ModuleType) -> None:
        """There is no code to run: a stand-in finds each name when it is asked for."""


def _is_tensorflow(name: str) -> bool:
    return name.partition(".")[0] in ("tensorflow", "tensorflow_probability")


def _plain(name: str) -> str:
    """Return the name of something in `compat.v1` without that part."""
    return re.sub(r"^tensorflow(\.compat\.v1)+\b", "tensorflow", name)


def _leads_to_internals(name: str) -> bool:
    return name in INTERNALS or name in PACKAGES


def _sources(name: str) -> list[ModuleType]:
    if name in INTERNALS:
        return list(map(pkgutil.resolve_name, INTERNALS[name]))
    found: Any = dfgraph if name.partition(".")[0] == "tensorflow" else None
    for part in name.split(".")[1:]:
        found = getattr(found, part, None)
    if isinstance(found, ModuleType):
        return [found]
    if _leads_to_internals(name):
        return []
    if reason := why_left_out(name):
        raise ImportError(reason)  # No ModuleNotFoundError: `from x import y` drops its message.
    raise ModuleNotFoundError(f"dfgraph has nothing that stands in for {name}.", name=name)


def _take_modules() -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in list(sys.modules) if _is_tensorflow(name)}


@contextmanager
def answering_tensorflow() -> Iterator[None]:
    """Make `import tensorflow` give dfgraph in a block, whether or not TensorFlow is installed.

    Old code finds NumPy and the standard library as they were in its day, too.
    """
    finder, outer = _Finder(), _take_modules()
    sys.meta_path.insert(0, finder)
    try:
        with bridging(), ExitStack() as added:
            for owner, members in ATTRIBUTES.items():
                added.enter_context(replacing(owner, members))
            yield
    finally:
        sys.meta_path.remove(finder)
        _take_modules()
        sys.modules.update(outer)
