"""Comparisons, boolean algebra, and choosing between two tensors."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any, ClassVar

import numpy as np

from dfgraph.core.dtypes import FLOAT, REAL
from dfgraph.core.operators import OVERLOADS
from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    dims,
    dtypes,
    name_scope,
    no_gradient,
    one_of,
    op,
)
from dfgraph.ops.math.elementwise import NO_GRADIENT, Binary, binary, unary, unbroadcast

_WORTH_MASKING = 1 << 11  # Elements.

LESS = binary("Less", REAL, np.less, NO_GRADIENT, NO_GRADIENT, result="bool")
LESS_EQUAL = binary("LessEqual", REAL, np.less_equal, NO_GRADIENT, NO_GRADIENT, result="bool")
GREATER = binary("Greater", REAL, np.greater, NO_GRADIENT, NO_GRADIENT, result="bool")
GREATER_EQUAL = binary(
    "GreaterEqual", REAL, np.greater_equal, NO_GRADIENT, NO_GRADIENT, result="bool"
)
IS_NAN = unary("IsNan", FLOAT, np.isnan, NO_GRADIENT, result="bool")
IS_INF = unary("IsInf", FLOAT, np.isinf, NO_GRADIENT, result="bool")
IS_FINITE = unary("IsFinite", FLOAT, np.isfinite, NO_GRADIENT, result="bool")


class Equality(Binary):
    """A comparison that can give one answer for shapes that do not broadcast."""

    incompatible_shape_error: bool = True

    if_incompatible: ClassVar[np.bool_]
    grad = no_gradient

    def infer_shape(self, x: Tensor, y: Tensor) -> Dims:
        if self.incompatible_shape_error or () in (x.dims, y.dims):
            return dims.broadcast(x.dims, y.dims)
        if not (dims.fully_known(x.dims) and dims.fully_known(y.dims)):
            return None
        return dims.broadcast(x.dims, y.dims) if _can_broadcast(x.dims, y.dims) else ()

    def kernel(self) -> Kernel:
        compare, otherwise = super().kernel(), self.if_incompatible
        if self.incompatible_shape_error:
            return compare
        return lambda x, y: compare(x, y) if _can_broadcast(x.shape, y.shape) else otherwise


def _can_broadcast(a: Sequence[int], b: Sequence[int]) -> bool:
    return all(x == y or 1 in (x, y) for x, y in zip(reversed(a), reversed(b), strict=False))


@op("Equal", inputs="x:T y:T", outputs="z:bool")
class Equal(Equality):
    function = np.equal
    if_incompatible = np.False_


@op("NotEqual", inputs="x:T y:T", outputs="z:bool")
class NotEqual(Equality):
    function = np.not_equal
    if_incompatible = np.True_


@op("ApproximateEqual", inputs="x:T y:T", outputs="z:bool")
class ApproximateEqual(Op):
    T: DType = one_of(dtypes.NUMERIC)
    tolerance: float = 1e-5

    allocates_outputs = True
    grad = no_gradient

    def infer_shape(self, x: Tensor, y: Tensor) -> Dims:
        return dims.merge(x.dims, y.dims)

    def kernel(self) -> Kernel:
        return lambda x, y: np.abs(x - y) <= self.tolerance


class Connective(Op):
    """An elementwise op on booleans."""

    function: ClassVar[Kernel]
    allocates_outputs = True
    grad = no_gradient

    def infer_shape(self, *inputs: Tensor) -> Dims:
        return reduce(dims.broadcast, [each.dims for each in inputs])

    def kernel(self) -> Kernel:
        return type(self).function


@op("LogicalAnd", inputs="x:bool y:bool", outputs="z:bool")
class LogicalAnd(Connective):
    function = np.logical_and


@op("LogicalOr", inputs="x:bool y:bool", outputs="z:bool")
class LogicalOr(Connective):
    function = np.logical_or


@op("LogicalNot", inputs="x:bool", outputs="y:bool")
class LogicalNot(Connective):
    function = np.logical_not


def _where(condition: Array, t: Array, e: Array) -> Any:
    if (
        t.size < _WORTH_MASKING
        or t.dtype != np.float32
        or not condition.shape == t.shape == e.shape
    ):
        return np.where(condition, t, e)
    # `where` branches on each element, which is several times slower than masking the bits.
    bits = t.view(np.uint32) ^ e.view(np.uint32)
    bits *= condition
    bits ^= e.view(np.uint32)
    return bits.view(np.float32)


def _chosen_rows(condition: Array, t: Array, e: Array) -> Array:
    """Copy whole rows, which is far quicker than asking about each element."""
    if 2 * np.count_nonzero(condition) > condition.size:
        condition, t, e = ~condition, e, t
    result = e.copy()
    result[condition] = t[condition]
    return result


@op("Select", inputs="condition:bool t:T e:T", outputs="output:T")
class Select(Op):
    allocates_outputs = True

    def infer_shape(self, condition: Tensor, t: Tensor, e: Tensor) -> Dims:
        return _selected_shape(condition.dims, t.dims, e.dims)

    def kernel(self) -> Kernel:
        def choose(condition: Array, t: Array, e: Array) -> Any:
            if not condition.shape == t.shape == e.shape:
                _selected_shape(condition.shape, t.shape, e.shape)
                if t.size >= _WORTH_MASKING and t.size >= 16 * condition.size:
                    return _chosen_rows(condition, t, e)
                condition = condition.reshape(condition.shape + (1,) * (t.ndim - condition.ndim))
            return _where(condition, t, e)

        return choose

    def grad(self, g: Tensor, out: Tensor, condition: Tensor, *_: Tensor) -> list[Tensor | None]:
        zeros = apply("ZerosLike", g)
        return [None, select(condition, g, zeros), select(condition, zeros, g)]


def _selected_shape(condition: Dims, t: Dims, e: Dims) -> Dims:
    """The condition chooses the whole, each row or each element."""
    shape = dims.merge(t, e)
    if not condition or (len(condition) == 1 and shape is None):
        return shape
    if len(condition) == 1 and shape:
        return (dims.merge_dim(condition[0], shape[0], "the numbers of rows"), *shape[1:])
    return dims.merge(condition, shape)


@op("SelectV2", inputs="condition:bool t:T e:T", outputs="output:T")
class SelectV2(Op):
    allocates_outputs = True

    def infer_shape(self, condition: Tensor, t: Tensor, e: Tensor) -> Dims:
        return dims.broadcast(condition.dims, dims.broadcast(t.dims, e.dims))

    def kernel(self) -> Kernel:
        return _where

    def grad(self, g: Tensor, out: Tensor, *inputs: Tensor) -> list[Tensor | None]:
        chosen = [apply(SelectV2, inputs[0], g, 0), apply(SelectV2, inputs[0], 0, g)]
        return unbroadcast([None, *chosen], inputs)


def select(condition: TensorLike, t: TensorLike, e: TensorLike, name: str | None = None) -> Tensor:
    """Return `t` where `condition` holds and `e` elsewhere. A vector condition chooses rows."""
    return apply(Select, condition, t, e, name=name)


def logical_xor(x: TensorLike, y: TensorLike, name: str | None = "LogicalXor") -> Tensor:
    """Return where exactly one of `x` and `y` is true."""
    return logical_and(logical_or(x, y), logical_not(logical_and(x, y)), name)


def logical_and(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return where both `x` and `y` are true."""
    return apply(LogicalAnd, x, y, name=name)


def logical_or(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return where `x` or `y` is true."""
    return apply(LogicalOr, x, y, name=name)


def logical_not(x: TensorLike, name: str | None = None) -> Tensor:
    """Return where `x` is false."""
    return apply(LogicalNot, x, name=name)


def equal(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x == y`, elementwise."""
    return apply(Equal, x, y, name=name)


def not_equal(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x != y`, elementwise."""
    return apply(NotEqual, x, y, name=name)


def less(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x < y`, elementwise."""
    return apply(LESS, x, y, name=name)


def less_equal(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x <= y`, elementwise."""
    return apply(LESS_EQUAL, x, y, name=name)


def greater(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x > y`, elementwise."""
    return apply(GREATER, x, y, name=name)


def greater_equal(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x >= y`, elementwise."""
    return apply(GREATER_EQUAL, x, y, name=name)


def is_nan(x: TensorLike, name: str | None = None) -> Tensor:
    """Return where `x` is NaN."""
    return apply(IS_NAN, x, name=name)


def is_inf(x: TensorLike, name: str | None = None) -> Tensor:
    """Return where `x` is infinite."""
    return apply(IS_INF, x, name=name)


def is_finite(x: TensorLike, name: str | None = None) -> Tensor:
    """Return where `x` is neither infinite nor NaN."""
    return apply(IS_FINITE, x, name=name)


def _xor(x: TensorLike, y: TensorLike) -> Tensor:
    with name_scope("xor", values=[x, y]) as scope:
        return logical_xor(x, y, scope)


OVERLOADS.update(lt=less, le=less_equal, gt=greater, ge=greater_equal, invert=logical_not, xor=_xor)
OVERLOADS["and"] = partial(apply, LogicalAnd, name="and")
OVERLOADS["or"] = partial(apply, LogicalOr, name="or")
