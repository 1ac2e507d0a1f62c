"""Ops on the bits of numbers."""

from __future__ import annotations

from typing import Any

import numpy as np

from dfgraph.core.dtypes import INTEGER, NUMERIC, QUANTIZED
from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    DTypeLike,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    dims,
    no_gradient,
    one_of,
    op,
)
from dfgraph.ops.math.elementwise import NO_GRADIENT, binary, unary


def _shifting(shift: np.ufunc) -> Kernel:
    """TensorFlow clamps the distance to what the type's width allows."""
    return lambda x, y: shift(x, np.clip(y, 0, 8 * x.itemsize - 1))


def _count_ones(x: Array) -> Any:
    return np.bitwise_count(x.view(f"u{x.itemsize}"))  # NumPy would count those of `abs(x)`.


BITWISE_AND = binary("BitwiseAnd", INTEGER, np.bitwise_and, NO_GRADIENT, NO_GRADIENT)
BITWISE_OR = binary("BitwiseOr", INTEGER, np.bitwise_or, NO_GRADIENT, NO_GRADIENT)
BITWISE_XOR = binary("BitwiseXor", INTEGER, np.bitwise_xor, NO_GRADIENT, NO_GRADIENT)
LEFT_SHIFT = binary("LeftShift", INTEGER, _shifting(np.left_shift), NO_GRADIENT, NO_GRADIENT)
RIGHT_SHIFT = binary("RightShift", INTEGER, _shifting(np.right_shift), NO_GRADIENT, NO_GRADIENT)
INVERT = unary("Invert", INTEGER, np.invert, NO_GRADIENT)
POPULATION_COUNT = unary("PopulationCount", INTEGER, _count_ones, NO_GRADIENT, result="uint8")


def bitwise_and(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return the bits that are set in both `x` and `y`."""
    return apply(BITWISE_AND, x, y, name=name)


def bitwise_or(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return the bits that are set in `x` or `y`."""
    return apply(BITWISE_OR, x, y, name=name)


def bitwise_xor(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return the bits that are set in exactly one of `x` and `y`."""
    return apply(BITWISE_XOR, x, y, name=name)


def invert(x: TensorLike, name: str | None = None) -> Tensor:
    """Return `x` with every bit flipped."""
    return apply(INVERT, x, name=name)


def left_shift(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x << y`, elementwise."""
    return apply(LEFT_SHIFT, x, y, name=name)


def right_shift(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x >> y`, elementwise. A signed number keeps its sign."""
    return apply(RIGHT_SHIFT, x, y, name=name)


@op("Bitcast", inputs="input:T", outputs="output:type")
class Bitcast(Op):
    T: DType = one_of(NUMERIC | QUANTIZED)
    type: DType = one_of(NUMERIC | QUANTIZED)

    grad = no_gradient

    def infer_shape(self, input: Tensor) -> Dims:
        return self._shape(input.dims)

    def _shape(self, sizes: Dims) -> Dims:
        old, new = self.T.size, self.type.size
        if sizes is None or old == new:
            return sizes
        if old > new:
            return (*sizes, old // new)
        dims.merge_dim(sizes[-1] if sizes else 1, new // old, "the last size and the width ratio")
        return sizes[:-1]

    def kernel(self) -> Kernel:
        def reinterpret(input: Array) -> Array:
            shape: Any = self._shape(input.shape)
            return input.ravel().view(self.type.numpy).reshape(shape)

        return reinterpret


def bitcast(input: TensorLike, type: DTypeLike, name: str | None = None) -> Tensor:
    """Return the same bytes read as another type. A last axis makes up for a change of width."""
    return apply(Bitcast, input, type=type, name=name)
