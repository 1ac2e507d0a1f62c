"""Showing old code other names in a module than everyone else sees there."""

from __future__ import annotations

import importlib
import re
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import FrameType, ModuleType
from typing import Any

# Installed packages of that day. Not all of their modules import TensorFlow.
_OLD_PACKAGES = re.compile(
    r"keras(_\w+)?|sonnet|tf_slim|tflearn|tensorlayer|tensorpack|tensor2tensor"
    r"|gym|(stable_)?baselines"
)
_INSTALLED = re.compile(r"^<frozen |[/\\](site|dist)-packages[/\\]")
_MISSING: Any = object()
_is_old: dict[str, bool] = {}


def is_old(frame: FrameType) -> bool:
    """Return whether code is the program's own, or is installed and was written for TensorFlow."""
    file = frame.f_code.co_filename
    if file not in _is_old:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package in ("dfgraph", "dfgraph_cli", "dfgraph_proto", "dfgraph_writer"):
            _is_old[file] = False
        elif _INSTALLED.search(file) or file.startswith(sysconfig.get_path("stdlib")):
            uses_tensorflow = any(map(_is_tensorflow, list(frame.f_globals.values())))
            _is_old[file] = uses_tensorflow or bool(_OLD_PACKAGES.fullmatch(package))
        else:
            _is_old[file] = True
    return _is_old[file]


def _is_tensorflow(value: object) -> bool:
    return type(value).__module__ == "dfgraph.scripts.importing"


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
    """Set attributes of a class for the length of a block, for all code."""
    outer = {name: vars(owner).get(name, _MISSING) for name in members}
    for name, value in members.items():
        setattr(owner, name, value)
    try:
        yield
    finally:
        for name, value in outer.items():
            delattr(owner, name) if value is _MISSING else setattr(owner, name, value)
