"""Elementwise arithmetic, and the operators that stand for it."""

from __future__ import annotations

from functools import partial

import numpy as np

from dfgraph.core.dtypes import NUMERIC, string
from dfgraph.core.operators import OVERLOADS
from dfgraph.ops.kit import Tensor, TensorLike, apply
from dfgraph.ops.math.elementwise import binary, unary

# Op type, dtypes, kernel, gradient per input.
ADD = binary("Add", NUMERIC | {string}, np.add, lambda g, *_: g, lambda g, *_: g)
ADD_V2 = binary("AddV2", NUMERIC, np.add, lambda g, *_: g, lambda g, *_: g)
SUB = binary("Sub", NUMERIC, np.subtract, lambda g, *_: g, lambda g, *_: -g)
MUL = binary("Mul", NUMERIC, np.multiply)
NEG = unary("Neg", NUMERIC, np.negative, lambda g, *_: -g)


def add(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x + y`, elementwise. Strings are joined."""
    return apply(ADD, x, y, name=name)


def subtract(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x - y`, elementwise."""
    return apply(SUB, x, y, name=name)


def multiply(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x * y`, elementwise."""
    return apply(MUL, x, y, name=name)


def negative(x: TensorLike, name: str | None = None) -> Tensor:
    """Return `-x`, elementwise."""
    return apply(NEG, x, name=name)


def _plus(x: TensorLike, y: TensorLike) -> Tensor:
    joins = getattr(x, "dtype", None) is string or getattr(y, "dtype", None) is string
    return apply(ADD if joins else ADD_V2, x, y, name="add")


OVERLOADS.update(
    add=_plus,
    sub=partial(apply, SUB, name="sub"),
    mul=partial(apply, MUL, name="mul"),
    neg=negative,
)
