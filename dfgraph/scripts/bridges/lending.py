"""Showing old code other names in a module than everyone else sees there."""

from __future__ import annotations

import importlib
import re
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from types import FrameType, ModuleType
from typing import Any

# Installed packages of that day. Not all of their modules import TensorFlow.
_OLD_PACKAGES = re.compile(
    r"keras(_\w+)?|sonnet|tf_slim|tflearn|tensorlayer|tensorpack|tensor2tensor"
    r"|gym|(stable_)?baselines"
)
_DFGRAPH = ("dfgraph", "dfgraph_cli", "dfgraph_proto", "dfgraph_writer")
_INSTALLED = re.compile(r"^<frozen |[/\\](site|dist)-packages[/\\]")
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_IMPORTS_TENSORFLOW = re.compile(rb"^(import|from) tensorflow\b", re.MULTILINE)
_MISSING: Any = object()


def is_old(frame: FrameType) -> bool:
    """Return whether code is the program's own, or is installed and was written for TensorFlow."""
    return _is_old_module(frame.f_globals.get("__name__", ""), frame.f_code.co_filename)


def is_own(name: str, file: str) -> bool:
    """Return whether a module is the program's own, and not Python's, dfgraph's or installed."""
    is_library = _INSTALLED.search(file) or file.startswith(_STANDARD_LIBRARY)
    return not is_library and name.partition(".")[0] not in _DFGRAPH


@cache
def _is_old_module(name: str, file: str) -> bool:
    package = name.partition(".")[0]
    if package in _DFGRAPH:
        return False
    if is_own(name, file) or _OLD_PACKAGES.fullmatch(package):
        return True
    try:
        with open(file, "rb") as source:
            return bool(_IMPORTS_TENSORFLOW.search(source.read()))
    except OSError:  # Frozen and compiled modules have no source.
        return False


class _Loan:
    """A name of a module whose value depends on who asks, until someone assigns to it."""

    def __init__(self, name: str, value: object, modern: object) -> None:
        self.name, self.value, self.modern = name, value, modern

    def __get__(self, module: ModuleType | None, owner: type) -> Any:
        if module is None:
            return self
        present = module.__dict__.get(self.name, _MISSING)
        if present is self.modern and is_old(sys._getframe(1)):
            return self.value
        if present is _MISSING:
            raise AttributeError(self.name)  # Python then has the module word its own refusal.
        return present

    def __set__(self, module: ModuleType, value: object) -> None:
        vars(module)[self.name] = value

    def __delete__(self, module: ModuleType) -> None:
        del vars(module)[self.name]


@contextmanager
def lending(module: ModuleType, names: Mapping[str, object]) -> Iterator[None]:
    """Have old code find `names` in a module for the length of a block."""
    members: dict[str, object] = {
        name: _Loan(name, value, vars(module).get(name, _MISSING)) for name, value in names.items()
    }
    # cloudpickle knows modules by their exact type.
    members["__reduce__"] = lambda self: (importlib.import_module, (self.__name__,))
    plain = type(module)
    module.__class__ = type(plain.__name__, (plain,), members)
    try:
        yield
    finally:
        module.__class__ = plain


@contextmanager
def replacing(owner: object, members: Mapping[str, object]) -> Iterator[None]:
    """Set attributes of a class or module for the length of a block, for all code."""
    outer = {name: vars(owner).get(name, _MISSING) for name in members}
    for name, value in members.items():
        setattr(owner, name, value)
    try:
        yield
    finally:
        for name, value in outer.items():
            delattr(owner, name) if value is _MISSING else setattr(owner, name, value)
