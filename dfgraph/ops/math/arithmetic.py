"""Elementwise arithmetic but for division, and the operators that stand for it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from dfgraph.core.channel_affine import ChannelAffine
from dfgraph.core.composites import IndexedSlices
from dfgraph.core.dtypes import COMPLEX, FLOAT, INEXACT, INTEGER, NUMERIC, REAL, string, variant
from dfgraph.core.operators import OVERLOADS, Operand
from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    DTypeLike,
    Kernel,
    Op,
    ShapeLike,
    Tensor,
    TensorLike,
    apply,
    convert_alike,
    convert_to_tensor,
    dims,
    dtypes,
    name_scope,
    one_of,
    op,
)
from dfgraph.ops.math.complex_numbers import ComplexAbs, conj
from dfgraph.ops.math.elementwise import (
    NO_GRADIENT,
    Binary,
    Elementwise,
    apply_to_values,
    binary,
    unary,
)


def _join(x: Array, y: Array) -> Array:
    return np.asarray(np.add(x, y), object)  # NumPy gives bare bytes for two scalars.


def _squared_difference(x: Array, y: Array) -> Any:
    difference = x - y
    difference *= difference
    return difference


def _squared_distance(x: Array, y: Array) -> Any:
    difference = x - y
    return difference * difference.conjugate()


def _twice_real(g: Tensor) -> Tensor:
    return g + conj(g)


def _kept_where(condition: Tensor, g: Tensor) -> Tensor:
    return apply("SelectV2", condition, g, 0)


def _shift(vector: Array, is_second: bool) -> ChannelAffine:
    return ChannelAffine(shift=vector)


# Op type, dtypes, kernel, gradient per input.
ADD = binary(
    "Add",
    NUMERIC | {string},
    np.add,
    lambda g, *_: g,
    lambda g, *_: g,
    special={frozenset({string}): _join},
    affine=_shift,
)
ADD_V2 = binary("AddV2", NUMERIC, np.add, lambda g, *_: g, lambda g, *_: g, affine=_shift)
SUB = binary(
    "Sub",
    NUMERIC,
    np.subtract,
    lambda g, *_: g,
    lambda g, *_: -g,
    affine=lambda vector, is_second: ChannelAffine(shift=-vector) if is_second else None,
)
MUL = binary(
    "Mul",
    NUMERIC,
    np.multiply,
    lambda g, out, x, y: g * conj(y),
    lambda g, out, x, y: g * conj(x),
    affine=lambda vector, _: ChannelAffine(scale=vector),
)
MUL_NO_NAN = binary(
    "MulNoNan",
    INEXACT,
    lambda x, y: np.where(y == 0, 0, x * y),
    lambda g, out, x, y: multiply_no_nan(g, conj(y)),
    lambda g, out, x, y: multiply_no_nan(conj(x), g),
)
SQUARED_DIFFERENCE = binary(
    "SquaredDifference",
    NUMERIC,
    _squared_difference,
    lambda g, out, x, y: _twice_real(g) * (x - y),
    lambda g, out, x, y: _twice_real(g) * (y - x),
    special={COMPLEX: _squared_distance},
)
MAXIMUM = binary(
    "Maximum",
    REAL,
    np.maximum,
    lambda g, out, x, y: _kept_where(x >= y, g),
    lambda g, out, x, y: _kept_where(~(x >= y), g),
)
MINIMUM = binary(
    "Minimum",
    REAL,
    np.minimum,
    lambda g, out, x, y: _kept_where(x <= y, g),
    lambda g, out, x, y: _kept_where(~(x <= y), g),
)
NEG = unary("Neg", NUMERIC, np.negative, lambda g, *_: -g)
ABS = unary("Abs", REAL, np.abs, lambda g, out, x: g * sign(x))
SIGN = unary("Sign", NUMERIC, np.sign, lambda g, out, x: apply("ZerosLike", x))
SQUARE = unary("Square", NUMERIC, np.square, lambda g, out, x: g * (2 * conj(x)))
FLOOR = unary("Floor", FLOAT, np.floor, NO_GRADIENT)
CEIL = unary("Ceil", FLOAT, np.ceil, NO_GRADIENT)
RINT = unary("Rint", FLOAT, np.rint, NO_GRADIENT)
ROUND = unary("Round", NUMERIC, np.rint, NO_GRADIENT, special={INTEGER: np.positive})


def add(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x + y`, elementwise. Strings are joined."""
    return apply(ADD, x, y, name=name)


def subtract(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x - y`, elementwise."""
    return apply(SUB, x, y, name=name)


def multiply(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x * y`, elementwise."""
    return apply(MUL, x, y, name=name)


def multiply_no_nan(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x * y`, with zero wherever `y` is zero, even if `x` is not finite."""
    return apply(MUL_NO_NAN, x, y, name=name or "multiply_no_nan")


def scalar_mul(scalar: TensorLike, x: TensorLike, name: str | None = None) -> Tensor:
    """Return `x` times a scalar."""
    if isinstance(x, IndexedSlices):
        scaled = scalar_mul(scalar, x.values, name)
        return IndexedSlices(scaled, x.indices, x.dense_shape)  # type: ignore[return-value]
    scalar, x = convert_alike(scalar, x, names=("scalar", "x"))
    dims.with_rank(scalar.dims, 0, "the scalar")
    return multiply(scalar, x, name)


def squared_difference(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return the squared magnitude of `x - y`, elementwise."""
    return apply(SQUARED_DIFFERENCE, x, y, name=name)


def maximum(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return the larger of `x` and `y`, elementwise. NaN wins."""
    return apply(MAXIMUM, x, y, name=name)


def minimum(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return the smaller of `x` and `y`, elementwise. NaN wins."""
    return apply(MINIMUM, x, y, name=name)


def negative(x: TensorLike, name: str | None = None) -> Tensor:
    """Return `-x`, elementwise."""
    return apply_to_values(NEG, x, name)


def abs(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the magnitude of each element, which is real even for a complex one."""
    with name_scope(name, "Abs", [x]) as scope:
        if not isinstance(getattr(x, "dtype", None), DType):
            x = convert_to_tensor(x, name="x")
        if x.dtype.is_complex:
            return apply_to_values(ComplexAbs, x, scope, Tout=x.dtype.real_dtype)
        return apply_to_values(ABS, x, scope)


def sign(x: TensorLike, name: str | None = None) -> Tensor:
    """Return each element divided by its magnitude, and zero for zero."""
    return apply_to_values(SIGN, x, name)


def square(x: TensorLike, name: str | None = None) -> Tensor:
    """Return `x * x`, elementwise."""
    return apply_to_values(SQUARE, x, name)


def floor(x: TensorLike, name: str | None = None) -> Tensor:
    """Return each element rounded down."""
    return apply(FLOOR, x, name=name)


def ceil(x: TensorLike, name: str | None = None) -> Tensor:
    """Return each element rounded up."""
    return apply(CEIL, x, name=name)


def rint(x: TensorLike, name: str | None = None) -> Tensor:
    """Return each float rounded to the nearest whole number, and a half to the even one."""
    return apply(RINT, x, name=name)


def round(x: TensorLike, name: str | None = None) -> Tensor:
    """Return each element rounded as by `rint`. Integers are returned as they are."""
    tensor = convert_to_tensor(x, name="x")
    return tensor if tensor.dtype.is_integer else apply(ROUND, tensor, name=name)


@op("AddN", inputs="inputs:N*T", outputs="sum:T")
class AddN(Op):
    N: int
    T: DType = one_of(NUMERIC | {variant})

    allocates_outputs = True

    def infer_shape(self, *inputs: Tensor) -> Dims:
        if not inputs:
            raise ValueError("there must be at least one input")
        return reduce(dims.merge, [each.dims for each in inputs])

    def kernel(self) -> Kernel:
        def add_all(first: Array, *rest: Array) -> Any:
            for each in rest:
                dims.merge(first.shape, each.shape)
            total = first + rest[0] if rest else first.copy()
            for each in rest[1:]:
                total += each
            return total

        return add_all

    def grad(self, g: Tensor, out: Tensor, *inputs: Tensor) -> list[Tensor]:
        return [g] * self.N


def add_n(inputs: Iterable[TensorLike], name: str | None = None) -> Tensor:
    """Return the elementwise sum of tensors that have one shape and type."""
    terms = [] if isinstance(inputs, Operand) else list(inputs)
    if not terms:
        raise ValueError("inputs must be a list of at least one tensor")
    if len(terms) > 1:
        return apply(AddN, terms, name=name)
    return apply("Identity", terms[0], name=name) if name else convert_to_tensor(terms[0])


@op("AccumulateNV2", inputs="inputs:N*T", outputs="sum:T")
class AccumulateNV2(AddN):
    shape: Dims

    def infer_shape(self, *inputs: Tensor) -> Dims:
        return dims.merge(self.shape, super().infer_shape(*inputs))


def accumulate_n(
    inputs: Iterable[TensorLike],
    shape: ShapeLike = None,
    tensor_dtype: DTypeLike = None,
    name: str | None = None,
) -> Tensor:
    """Return `add_n(inputs)`, checked against a shape and a type."""
    total = add_n(inputs, name or "AccumulateNV2")
    if tensor_dtype is not None and total.dtype.base_dtype != tensor_dtype:
        raise TypeError(f"tensor_dtype is {tensor_dtype}, but the inputs are {total.dtype}")
    total.set_shape(shape)
    return total


def polyval(coeffs: Sequence[TensorLike], x: TensorLike, name: str | None = None) -> Tensor:
    """Return the polynomial with these coefficients, highest power first, at each `x`."""
    with name_scope(name, "polyval", [*coeffs, x]):
        x, *terms = convert_alike(x, *coeffs, names="x")
        if not terms:
            return apply("ZerosLike", x)
        return reduce(lambda total, term: total * x + term, terms)


@op("NextAfter", inputs="x1:T x2:T", outputs="output:T")
class NextAfter(Binary):
    T: DType = one_of({dtypes.float32, dtypes.float64}, dtypes.float32)

    function = np.nextafter
    gradients = (lambda g, *_: g, lambda g, *_: apply("ZerosLike", g))


def nextafter(x1: TensorLike, x2: TensorLike, name: str | None = None) -> Tensor:
    """Return the closest float to `x1` in the direction of `x2`."""
    return apply(NextAfter, x1, x2, name=name)


@op("ClipByValue", inputs="t:T clip_value_min:T clip_value_max:T", outputs="output:T")
class ClipByValue(Elementwise):
    T: DType = one_of(REAL)

    gradients = (
        lambda g, out, t, low, high: _kept_where(~((t < low) | (t > high)), g),
        lambda g, out, t, low, high: _kept_where(t < low, g),
        lambda g, out, t, low, high: _kept_where(t > high, g),
    )

    def infer_shape(self, t: Tensor, *bounds: Tensor) -> Dims:
        return t.dims

    def kernel(self) -> Kernel:
        def clip(t: Array, low: Array, high: Array) -> Any:
            for bound in (low, high):
                if bound.ndim:
                    dims.merge(t.shape, bound.shape)
            return np.maximum(np.minimum(t, high), low)

        return clip


def clip_by_value(
    t: TensorLike, clip_value_min: TensorLike, clip_value_max: TensorLike, name: str | None = None
) -> Tensor:
    """Return `t` with each element moved to within the bounds, which may not enlarge its shape."""
    if isinstance(t, IndexedSlices):
        rows = clip_by_value(t.values, clip_value_min, clip_value_max, name)
        return IndexedSlices(rows, t.indices, t.dense_shape)  # type: ignore[return-value]
    with name_scope(name, "clip_by_value", [t, clip_value_min, clip_value_max]) as scope:
        values = convert_to_tensor(t, name="t")
        clipped = maximum(minimum(values, clip_value_max), clip_value_min, scope)
        dims.merge(values.dims, clipped.dims)
        return clipped


def _plus(x: TensorLike, y: TensorLike) -> Tensor:
    joins = _holds_strings(x) or _holds_strings(y)
    return apply(ADD if joins else ADD_V2, x, y, name="add")


def _holds_strings(x: TensorLike) -> bool:
    return isinstance(x, Operand) and x.dtype.base_dtype is string


OVERLOADS.update(
    add=_plus,
    sub=partial(apply, SUB, name="sub"),
    mul=partial(apply, MUL, name="mul"),
    neg=negative,
    abs=abs,
)
