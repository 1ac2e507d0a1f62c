"""NumPy 1.18, the last that TensorFlow 1.15 accepts, as far as functions can stand in for it."""

from __future__ import annotations

import builtins
import math
import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import partial, wraps
from typing import Any

import numpy as np

from dfgraph.core.building import operands_in
from dfgraph.core.operators import Operand

_Function = Callable[..., Any]

# By today's name: the names that it had as well.
_RENAMED = {
    "all": "alltrue",
    "any": "sometrue",
    "asmatrix": "mat",
    "bool_": "bool8",
    "bytes_": "string_ bytes0",
    "clongdouble": "clongfloat longcomplex",
    "complex64": "singlecomplex",
    "complex128": "cfloat complex_",
    "cumprod": "cumproduct",
    "float64": "float_",
    "inf": "Inf Infinity infty PINF",
    "intp": "int0",
    "longdouble": "longfloat",
    "nan": "NaN NAN",
    "ndim": "rank",
    "object_": "object0",
    "prod": "product",
    "round": "round_",
    "str_": "unicode_ str0",
    "trapezoid": "trapz",
    "uintp": "uint0",
    "vstack": "row_stack",
}
_BUILT_IN = {name: getattr(builtins, name) for name in ("complex", "float", "int", "object", "str")}
_MOVED = ("AxisError", "ComplexWarning", "RankWarning", "TooHardError", "VisibleDeprecationWarning")
_TAKE_RAGGED = (
    "append array_split asanyarray asarray copy delete expand_dims ndim ravel save savez "
    "savez_compressed shape size squeeze take transpose"
)


def _ragged(function: _Function) -> _Function:
    """Have a function take lists of unequal length, or of tensors, as an array of objects."""

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except (TypeError, ValueError) as error:
            if "inhomogeneous" not in str(error) and not any(True for _ in operands_in(args)):
                raise
        return function(*map(_as_objects, args), **{k: _as_objects(x) for k, x in kwargs.items()})

    return call


def _as_objects(value: Any) -> Any:
    if isinstance(value, Sequence):
        try:
            np.shape(value)
        except (TypeError, ValueError):
            has_tensors = any(True for _ in operands_in(value))
            return np.array(_boxed(value) if has_tensors else value, dtype=object)
    return value


def _boxed(value: Any) -> Any:
    """Put each tensor in an array without axes, so that NumPy does not ask for its value."""
    if isinstance(value, list | tuple):
        return list(map(_boxed, value))
    return np.fromiter([value], object).reshape(()) if isinstance(value, Operand) else value


def _array(object: Any, dtype: Any = None, copy: Any = True, *args: Any, **kwargs: Any) -> Any:
    kwargs |= zip(("order", "subok", "ndmin"), args, strict=False)
    return np.array(object, dtype, copy=True if copy else None, **kwargs)


def _listing(function: _Function) -> _Function:
    """Have a function that joins arrays take a generator, or the values of a dict."""

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if args and not hasattr(args[0], "__getitem__"):
            args = (list(args[0]), *args[1:])
        return function(*args, **kwargs)

    return call


def _keywords(function: _Function, **renamed: str) -> _Function:
    """Have a function take arguments by their old names."""

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **{renamed.get(name, name): x for name, x in kwargs.items()})

    return call


def _reshape(a: Any, newshape: Any = None, order: Any = "C", **kwargs: Any) -> Any:
    return np.reshape(a, kwargs.pop("shape", newshape), order=order, **kwargs)


def _sum(a: Any, *args: Any, **kwargs: Any) -> Any:
    is_generator = isinstance(a, Iterable) and hasattr(a, "send")
    return sum(a) if is_generator else np.sum(a, *args, **kwargs)


def _linspace(start: Any, stop: Any, num: float = 50, *args: Any, **kwargs: Any) -> Any:
    return np.linspace(start, stop, int(num), *args, **kwargs)


def _fromstring(string: Any, dtype: Any = float, count: int = -1, sep: str = "") -> Any:
    if sep:
        return np.fromstring(string, dtype, count, sep=sep)
    return np.frombuffer(
        string.encode() if isinstance(string, str) else string, dtype, count
    ).copy()


def _set_printoptions(
    precision: Any = None, threshold: Any = None, *args: Any, **rest: Any
) -> None:
    prints_all = threshold is not None and math.isnan(float(threshold))
    np.set_printoptions(precision, sys.maxsize if prints_all else threshold, *args, **rest)


def _asfarray(a: Any, dtype: Any = np.float64) -> Any:
    return np.asarray(a, dtype if np.issubdtype(dtype, np.inexact) else np.float64)


class _Casts:
    def __getitem__(self, dtype: Any) -> _Function:
        return partial(np.array, dtype=dtype)


_REMOVED = {
    **{old: getattr(np, new) for new, names in _RENAMED.items() for old in names.split()},
    **{name: getattr(np.exceptions, name) for name in _MOVED},
    "NINF": -np.inf,
    "NZERO": -0.0,
    "PZERO": 0.0,
    "alen": lambda a: len(np.atleast_1d(a)),
    "asfarray": _asfarray,
    "asscalar": lambda a: a.item(),
    "cast": _Casts(),
    "find_common_type": lambda arrays, scalars: np.result_type(*arrays, *scalars),
    "in1d": lambda ar1, ar2, *args, **kwargs: np.isin(ar1, ar2, *args, **kwargs).ravel(),
    "issubclass_": lambda cls, bases: isinstance(cls, type) and issubclass(cls, bases),
    "issubsctype": lambda a, b: np.issubdtype(getattr(a, "dtype", a), b),
    "math": math,
    "msort": partial(np.sort, axis=0),
    "sctypes": {
        "int": [np.int8, np.int16, np.int32, np.int64],
        "uint": [np.uint8, np.uint16, np.uint32, np.uint64],
        "float": [np.float16, np.float32, np.float64, np.longdouble],
        "complex": [np.complex64, np.complex128, np.clongdouble],
        "others": [bool, object, bytes, str, np.void],
    },
    "typeDict": np.sctypeDict,
}
_JOIN = ("column_stack", "dstack", "hstack", "stack", "vstack")
_QUANTILES = ("nanpercentile", "nanquantile", "percentile", "quantile")
_HISTOGRAMS = ("histogram", "histogram2d", "histogramdd")

NUMPY = {
    **_REMOVED,
    **_BUILT_IN,
    **{name: _ragged(getattr(np, name)) for name in _TAKE_RAGGED.split()},
    **{name: _listing(getattr(np, name)) for name in _JOIN},
    **{name: _keywords(getattr(np, name), interpolation="method") for name in _QUANTILES},
    **{name: _keywords(getattr(np, name), normed="density") for name in _HISTOGRAMS},
    "array": _ragged(_array),
    "fromstring": _fromstring,
    "linspace": _linspace,
    "reshape": _ragged(_reshape),
    "set_printoptions": _set_printoptions,
    "sum": _sum,
    "unicode": str,
    "warnings": warnings,
    # `from numpy import *` left these built-in functions alone.
    "__all__": sorted({*np.__all__, *_REMOVED} - {"abs", "bool", "max", "min", "pow", "round"}),
}
LIB = {"pad": np.pad}
RANDOM = {name: _ragged(getattr(np.random, name)) for name in ("choice", "permutation")}
