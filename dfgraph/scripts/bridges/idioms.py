"""What NumPy 1's arrays did themselves, for the program's own modules.

The array type cannot be changed, and should not be for other code. So those modules are compiled
with a call of this module around each operand that may be such an array. Files are left as they
are, and no bytecode is cached.
"""

from __future__ import annotations

import ast
import builtins
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.machinery import SourceFileLoader
from types import CodeType
from typing import Any

import numpy as np

from dfgraph.scripts.bridges.lending import is_own, replacing

_ALIAS = "__numpy_1__"
_MATH = "acos asin atan atan2 ceil cos exp fabs floor isinf isnan log log2 log10 pow sin sqrt tan"
_TAKE_NUMBERS = {
    **{f"{module}{kind.__name__}": kind for module in ("", "np.") for kind in (float, int)},
    **{f"math.{name}": getattr(math, name) for name in _MATH.split()},
}
_METHODS: dict[str, Callable[..., Any]] = {"ptp": np.ptp, "tostring": np.ndarray.tobytes}
# Numba compiles a function's bytecode. Keras and dill store it without its module's globals.
_USERS_OF_BYTECODE = (b"numba", b"Lambda(", b"import dill")


def _has_one_element(value: Any) -> bool:
    return type(value) in (np.ndarray, np.matrix) and value.size == 1 and value.ndim > 0


def number(value: Any, callee: Any) -> Any:
    """Return an argument of `float` or its kin, whose names a program may give to other things."""
    is_number = _has_one_element(value) and callee in _TAKE_NUMBERS.values()
    return value.item() if is_number else value


class _Field:
    """An array that is a number to `%f` and `%d`, and still an array to `%s` and `%r`."""

    def __init__(self, array: Any) -> None:
        self._array = array

    def __float__(self) -> float:
        return float(self._array.item())

    def __int__(self) -> int:
        return int(self._array.item())

    def __str__(self) -> str:
        return str(self._array)

    def __repr__(self) -> str:
        return repr(self._array)

    def __getitem__(self, name: str) -> Any:
        return self._array[name]


def fields(values: Any) -> Any:
    """Return the right side of a string's `%`."""
    if type(values) is tuple:
        return tuple(_Field(each) if _has_one_element(each) else each for each in values)
    return _Field(values) if _has_one_element(values) else values


class _Array:
    def __init__(self, array: Any) -> None:
        self._array = array

    def __getattr__(self, name: str) -> Any:
        return lambda *args, **kwargs: _METHODS[name](self._array, *args, **kwargs)

    def __getitem__(self, index: Any) -> Any:
        return self._array[index]

    def __setitem__(self, index: Any, value: Any) -> None:
        is_number = _has_one_element(value) and self._array.dtype.kind in "biufc"
        # Slices and masks still take arrays, and cast them by other rules than numbers.
        self._array[index] = value.flat[0] if is_number and np.isscalar(self[index]) else value


def array(value: Any) -> Any:
    """Return what has an item assigned, or a removed method called."""
    return _Array(value) if type(value) is np.ndarray else value


def _through(function: Callable[..., Any], operand: ast.expr, *others: ast.expr) -> ast.expr:
    module = ast.copy_location(ast.Name(_ALIAS, ast.Load()), operand)
    callee = ast.copy_location(ast.Attribute(module, function.__name__, ast.Load()), operand)
    return ast.copy_location(ast.Call(callee, [operand, *others], []), operand)


def _dotted(node: ast.expr) -> str | None:
    match node:
        case ast.Name(name):
            return name
        case ast.Attribute(ast.Name(module), name):
            return f"{module}.{name}"
    return None


def _rewrite(node: ast.AST) -> bool:
    match node:
        case ast.Call(callee, [_, *_] as args) if _dotted(callee) in _TAKE_NUMBERS:
            node.args = [
                x if isinstance(x, ast.Starred) else _through(number, x, callee) for x in args
            ]
        case ast.Call(ast.Attribute(owner, name) as method) if name in _METHODS:
            method.value = _through(array, owner)
        case ast.BinOp(ast.Constant(str()), ast.Mod(), values):
            node.right = _through(fields, values)
        case ast.Subscript(owner, _, ast.Store()):
            node.value = _through(array, owner)
        case _:
            return False
    return True


def _nodes(tree: ast.AST) -> list[ast.AST]:
    """List the nodes outside annotations, which a program may read as text."""
    nodes = [tree]
    for node in nodes:
        notes = getattr(node, "annotation", None), getattr(node, "returns", None)
        nodes.extend(child for child in ast.iter_child_nodes(node) if child not in notes)
    return nodes


def _must_lead(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Constant()) | ast.ImportFrom("__future__"):
            return True
    return False


def compile_old(source: bytes, path: str) -> CodeType:
    """Compile a module of the program."""
    if not any(word in source for word in _USERS_OF_BYTECODE):
        with suppress(RecursionError):  # Text may nest deeper than a tree may.
            tree = ast.parse(source, path)
            if sum(map(_rewrite, _nodes(tree))):
                start = next(i for i, each in enumerate(tree.body) if not _must_lead(each))
                tree.body[start:start] = ast.parse(f"import {__name__} as {_ALIAS}").body
            return compile(tree, path, "exec", dont_inherit=True)
    return compile(source, path, "exec", dont_inherit=True)


@contextmanager
def rewriting() -> Iterator[None]:
    """Compile the program's own modules with `compile_old` for the length of a block."""
    plain = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, fullname: str) -> CodeType | None:
        if type(loader) is SourceFileLoader and is_own(fullname, loader.path):
            return compile_old(loader.get_data(loader.path), loader.path)
        return plain(loader, fullname)

    with (
        replacing(SourceFileLoader, {"get_code": get_code}),
        # Keras rebuilds a stored function without the globals of its module.
        replacing(builtins, {_ALIAS: sys.modules[__name__]}),
    ):
        yield
