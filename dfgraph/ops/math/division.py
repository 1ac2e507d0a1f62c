"""Quotients and remainders, in each way of rounding them."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from dfgraph.core.channel_affine import ChannelAffine
from dfgraph.core.dtypes import INEXACT, INTEGER, NUMERIC, REAL, float32, float64
from dfgraph.core.operators import OVERLOADS
from dfgraph.ops.kit import (
    Array,
    Kernel,
    Tensor,
    TensorLike,
    apply,
    convert_alike,
    convert_to_tensor,
    name_scope,
)
from dfgraph.ops.math.casts import cast
from dfgraph.ops.math.complex_numbers import conj
from dfgraph.ops.math.elementwise import NO_GRADIENT, Special, binary, unary


def truncated_quotient(x: Array, y: Array | int) -> Any:
    """Divide integers, rounding toward zero."""
    return (x - np.fmod(x, y)) // y


def _for_integers(function: Kernel) -> Special:
    def checked(x: Array, y: Array) -> Any:
        if x.size and not y.all():
            raise ValueError("Integer division by zero")
        return function(x, y)

    return {INTEGER: checked}


def _reciprocal_gradient(g: Tensor, out: Tensor, x: Tensor) -> Tensor:
    return apply("ReciprocalGrad", out, g)


_TRUNCATING = _for_integers(truncated_quotient)
_QUOTIENT_GRADIENTS = (
    lambda g, out, x, y: realdiv(g, conj(y)),
    lambda g, out, x, y: -g * conj(realdiv(out, y)),
)

DIV = binary("Div", NUMERIC, np.divide, *_QUOTIENT_GRADIENTS, special=_TRUNCATING)
REAL_DIV = binary(
    "RealDiv",
    NUMERIC,
    np.divide,
    *_QUOTIENT_GRADIENTS,
    special=_TRUNCATING,
    affine=lambda vector, is_second: ChannelAffine(divisor=vector) if is_second else None,
)
DIV_NO_NAN = binary(
    "DivNoNan",
    INEXACT,
    lambda x, y: np.where(y == 0, 0, x / y),
    lambda g, out, x, y: div_no_nan(g, conj(y)),
    lambda g, out, x, y: -g * conj(div_no_nan(out, y)),
)
XDIVY = binary(
    "Xdivy",
    INEXACT,
    lambda x, y: np.where(x == 0, 0, x / y),
    lambda g, out, x, y: g * conj(xdivy(cast(apply("NotEqual", x, 0), x.dtype), y)),
    lambda g, out, x, y: -g * conj(xdivy(out, y)),
)
TRUNCATE_DIV = binary(
    "TruncateDiv", REAL, lambda x, y: np.trunc(x / y), NO_GRADIENT, NO_GRADIENT, special=_TRUNCATING
)
# For floats, NumPy's `//` allows for rounding in the quotient and TensorFlow's does not.
FLOOR_DIV = binary(
    "FloorDiv",
    REAL,
    lambda x, y: np.floor(x / y),
    NO_GRADIENT,
    NO_GRADIENT,
    special=_for_integers(np.floor_divide),
)
FLOOR_MOD = binary(
    "FloorMod",
    REAL,
    np.mod,
    lambda g, *_: g,
    lambda g, out, x, y: -g * (x // y),
    special=_for_integers(np.mod),
)
MOD = binary("Mod", REAL, np.fmod, special=_for_integers(np.fmod))
TRUNCATE_MOD = binary("TruncateMod", REAL, np.fmod, special=_for_integers(np.fmod))
RECIPROCAL = unary("Reciprocal", INEXACT, np.reciprocal, _reciprocal_gradient)
INV = unary("Inv", INEXACT, np.reciprocal, _reciprocal_gradient)


def realdiv(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x / y` for floats or complex numbers, elementwise."""
    return apply(REAL_DIV, x, y, name=name)


def truediv(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x / y`, elementwise. Integers of up to 16 bits give float32, and others float64."""
    if type(x) is Tensor and not x.dtype.is_integer:
        return apply(REAL_DIV, x, y, name=name or "truediv")
    with name_scope(name, "truediv", [x, y]) as scope:
        x, y = convert_alike(x, y)
        if x.dtype.is_integer and x.dtype.base_dtype is y.dtype.base_dtype:
            wide = float32 if x.dtype.size <= 2 else float64
            x, y = cast(x, wide), cast(y, wide)
        return apply(REAL_DIV, x, y, name=scope)


def divide(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x / y`, as `truediv` does."""
    return truediv(x, y, name)


def div(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x / y` as Python 2 did: a quotient of integers is rounded down."""
    with name_scope(name, "div", [x, y]) as scope:
        x, y = convert_alike(x, y)
        return apply(FLOOR_DIV if x.dtype.is_integer else REAL_DIV, x, y, name=scope)


def div_no_nan(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x / y`, with zero wherever `y` is zero."""
    return apply(DIV_NO_NAN, x, y, name=name or "div_no_nan")


def xdivy(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x / y`, with zero wherever `x` is zero."""
    return apply(XDIVY, x, y, name=name)


def floordiv(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x / y` rounded down, elementwise."""
    return apply(FLOOR_DIV, x, y, name=name or "floordiv")


def floor_div(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `floordiv(x, y)`, in a node that is named after its op type."""
    return apply(FLOOR_DIV, x, y, name=name)


def truncatediv(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x / y` rounded toward zero, elementwise."""
    return apply(TRUNCATE_DIV, x, y, name=name)


def floormod(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return the remainder of `floordiv`, which has the sign of `y`."""
    return apply(FLOOR_MOD, x, y, name=name)


def truncatemod(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return the remainder of `truncatediv`, which has the sign of `x`."""
    return apply(TRUNCATE_MOD, x, y, name=name)


def reciprocal(x: TensorLike, name: str | None = None) -> Tensor:
    """Return `1 / x`, elementwise."""
    return apply(RECIPROCAL, x, name=name)


def reciprocal_no_nan(x: TensorLike, name: str | None = None) -> Tensor:
    """Return `1 / x`, with zero wherever `x` is zero."""
    return div_no_nan(1, convert_to_tensor(x), name or "reciprocal_no_nan")


OVERLOADS.update(truediv=truediv, floordiv=floordiv, mod=partial(apply, FLOOR_MOD, name="mod"))
