"""Reductions: sums, means, extremes and the like along some axes."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any, ClassVar

import numpy as np

from dfgraph.core.building import add_constant
from dfgraph.core.dtypes import NUMERIC, QUANTIZED, REAL
from dfgraph.ops.array import measuring, ranges
from dfgraph.ops.array.arguments import zero_of
from dfgraph.ops.array.reshaping import broadcast_to, expand_dims, reshape
from dfgraph.ops.array.selecting import where_v2
from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    DTypeLike,
    Kernel,
    Literal,
    Op,
    Tensor,
    TensorLike,
    apply,
    constant_int,
    constant_ints,
    convert_to_tensor,
    dims,
    dtypes,
    index_type,
    name_scope,
    no_gradient,
    one_of,
    op,
    renamed_argument,
)
from dfgraph.ops.math.arithmetic import squared_difference
from dfgraph.ops.math.casts import cast
from dfgraph.ops.math.complex_numbers import conj, real
from dfgraph.ops.math.division import truncated_quotient
from dfgraph.ops.math.elementwise import HALVES
from dfgraph.ops.math.exponential import sqrt
from dfgraph.ops.math.logic import equal
from dfgraph.ops.math.scans import cumprod

_LARGE = 1 << 14  # Elements.
_INPUTS = "input:T reduction_indices:Tidx"
_BOOLEAN_INPUTS = "input:bool reduction_indices:Tidx"


class Reduction(Op):
    """An op that combines the elements along some axes with `ufunc`."""

    keep_dims: bool = False
    Tidx: DType = index_type()

    ufunc: ClassVar[np.ufunc]
    allocates_outputs = True

    def infer_shape(self, input: Tensor, reduction_indices: Tensor) -> Dims:
        if len(reduction_indices.dims or ()) > 1:
            raise ValueError(f"the axes must be at most rank 1, got rank {reduction_indices.rank}")
        if input.dims is None:
            return () if _is_every_axis(reduction_indices, input) and not self.keep_dims else None
        rank, axes = len(input.dims), constant_ints(reduction_indices)
        if axes is None:
            return (None,) * rank if self.keep_dims else None
        reduced = {dims.normalize_axis(axis, rank) for axis in axes}
        if self.keep_dims:
            return tuple([1 if axis in reduced else size for axis, size in enumerate(input.dims)])
        return tuple([size for axis, size in enumerate(input.dims) if axis not in reduced])

    def kernel(self) -> Kernel:
        result = self.output_dtypes[0]
        dtype = result.numpy
        if result in HALVES:
            wide = self.reducer(np.dtype(np.float32))
            return lambda input, axes: wide(input.astype(np.float32), axes).astype(dtype)
        return self.reducer(dtype)

    def reducer(self, dtype: np.dtype[Any]) -> Kernel:
        """Return the kernel that works in `dtype`. Left alone, NumPy would widen integers."""
        fold: Kernel = self.ufunc.reduce
        keep = self.keep_dims

        def reduced(input: Array, axes: Array) -> Any:
            along = tuple(axes.ravel().tolist())
            if input.size > _LARGE and along == (*range(input.ndim - 1),) and len(along) > 1:
                # In two stages, NumPy's inner loop runs over a line and not a few channels.
                input = fold(input, along[:-1], dtype, None, True)
            return fold(input, along, dtype, None, keep)

        return reduced

    def spread(self, reduced: Tensor, input: Tensor, axes: Tensor) -> Tensor:
        """Repeat a tensor that has the output's shape along the axes that were reduced."""
        if not self.keep_dims and reduced.dims != ():
            reduced = _with_axes_back(reduced, input, axes)
        return broadcast_to(reduced, measuring.shape(input))


def _is_every_axis(axes: Tensor, x: Tensor) -> bool:
    """Whether `axes` is `range(rank(x))`, which is how a reduction of unknown rank is written."""
    if axes.op.type != "Range":
        return False
    start, limit, step = axes.op.inputs
    is_rank = limit.op.type == "Rank" and limit.op.inputs[0] is x
    return is_rank and (constant_int(start), constant_int(step)) == (0, 1)


def _with_axes_back(reduced: Tensor, input: Tensor, axes: Tensor) -> Tensor:
    """Return what a reduction would have given with `keep_dims`."""
    known = constant_ints(axes)
    if known is not None and input.rank is not None:
        return reduce(expand_dims, sorted({axis % input.rank for axis in known}), reduced)
    return reshape(reduced, where_v2(_axis_mask(input, axes), 1, measuring.shape(input)))


def _axis_mask(input: Tensor, axes: Tensor) -> Tensor:
    """Return whether each axis of `input` is among `axes`."""
    rank = measuring.rank(input)
    column = reshape(cast(axes, dtypes.int32), [-1, 1]) % rank
    return reduce_any(equal(column, ranges.range(rank)), 0)


@op("Sum", inputs=_INPUTS, outputs="output:T")
class Sum(Reduction):
    T: DType = one_of(NUMERIC)

    ufunc = np.add

    def grad(self, g: Tensor, out: Tensor, input: Tensor, axes: Tensor) -> list[Tensor]:
        return [self.spread(g, input, axes)]


@op("Prod", inputs=_INPUTS, outputs="output:T")
class Prod(Reduction):
    T: DType = one_of(NUMERIC)

    ufunc = np.multiply

    def grad(self, g: Tensor, out: Tensor, input: Tensor, axes: Tensor) -> list[Tensor]:
        # The product of all before a factor, times that of all after it. Dividing the whole product
        # by the factor would fail wherever only the whole overflows or underflows.
        is_reduced, sizes = _axis_mask(input, axes), measuring.shape(input)
        kept, reduced = (reshape(apply("Where", x), [-1]) for x in (~is_reduced, is_reduced))
        order = apply("ConcatV2", [kept, reduced], 0)
        moved = apply("Transpose", input, order)
        counts = [reduce_prod(apply("GatherV2", sizes, each, 0)) for each in (kept, reduced)]
        rows = reshape(moved, counts)
        before, after = (cumprod(rows, 1, exclusive=True, reverse=x) for x in (False, True))
        others = reshape(before * after, measuring.shape(moved))
        others = apply("Transpose", others, apply("InvertPermutation", order))
        others.set_shape(input.shape)
        return [self.spread(g, input, axes) * conj(others)]


def product_of_others(
    x: Tensor, total: Callable[[Tensor], Tensor], product: Callable[[Tensor], Tensor]
) -> Tensor:
    """Return the slope of a product in each factor. The two functions reduce over its factors."""
    is_zero = equal(x, 0)
    nonzero, flags = where_v2(is_zero, 1, x), cast(is_zero, x.dtype)
    other_zeros = total(flags) - flags
    # One other zero is kept as a factor, so that the second derivative is right too.
    other_zero = total(x * flags) - x * flags
    factor = where_v2(equal(other_zeros, 1), other_zero, cast(equal(other_zeros, 0), x.dtype))
    return conj(product(nonzero) / nonzero * factor)


@op("EuclideanNorm", inputs=_INPUTS, outputs="output:T")
class EuclideanNorm(Reduction):
    T: DType = one_of(NUMERIC)

    ufunc = np.add

    def reducer(self, dtype: np.dtype[Any]) -> Kernel:
        add = super().reducer(dtype)
        return lambda input, axes: np.sqrt(add(input * input.conj(), axes)).astype(dtype)

    def grad(self, g: Tensor, out: Tensor, input: Tensor, axes: Tensor) -> list[Tensor]:
        return [input * self.spread(g / out, input, axes)]


@op("Mean", inputs=_INPUTS, outputs="output:T")
class Mean(Reduction):
    T: DType = one_of(NUMERIC)

    ufunc = np.add

    def reducer(self, dtype: np.dtype[Any]) -> Kernel:
        is_integer = self.T.is_integer
        # Unlike a sum, a mean of narrow integers does not wrap around.
        add = super().reducer(np.dtype(f"{dtype.kind}8") if is_integer else dtype)

        def mean(input: Array, axes: Array) -> Any:
            total = add(input, axes)
            count = input.size // (total.size or 1)
            if is_integer:
                return truncated_quotient(total, count or 1).astype(dtype)
            return total / count

        return mean

    def grad(self, g: Tensor, out: Tensor, input: Tensor, axes: Tensor) -> list[Tensor]:
        count = measuring.size(input) // apply("Maximum", measuring.size(out), 1)
        return [self.spread(g / cast(count, g.dtype), input, axes)]


class Extreme(Reduction):
    T: DType = one_of(REAL | QUANTIZED)

    def reducer(self, dtype: np.dtype[Any]) -> Kernel:
        lowest, highest = (-np.inf, np.inf) if self.T.is_floating else (self.T.min, self.T.max)
        start = lowest if self.ufunc is np.maximum else highest
        fold: Kernel = self.ufunc.reduce
        keep = self.keep_dims
        return lambda x, axes: fold(x, tuple(axes.ravel().tolist()), None, None, keep, start)

    def grad(self, g: Tensor, out: Tensor, input: Tensor, axes: Tensor) -> list[Tensor]:
        """Elements that tie share the gradient equally."""
        is_extreme = cast(apply("Equal", input, self.spread(out, input, axes)), g.dtype)
        ties = reduce_sum(is_extreme, axes, self.keep_dims)
        return [is_extreme * self.spread(g / ties, input, axes)]


@op("Max", inputs=_INPUTS, outputs="output:T")
class Max(Extreme):
    ufunc = np.maximum


@op("Min", inputs=_INPUTS, outputs="output:T")
class Min(Extreme):
    ufunc = np.minimum


@op("All", inputs=_BOOLEAN_INPUTS, outputs="output:bool")
class ReduceAll(Reduction):
    ufunc = np.logical_and
    grad = no_gradient


@op("Any", inputs=_BOOLEAN_INPUTS, outputs="output:bool")
class ReduceAny(Reduction):
    ufunc = np.logical_or
    grad = no_gradient


def _reduce(
    op_type: type[Reduction],
    input: TensorLike,
    axis: TensorLike,
    keepdims: bool | None,
    name: str | None,
    reduction_indices: TensorLike = None,
    keep_dims: bool | None = None,
) -> Tensor:
    axis = renamed_argument("axis", axis, "reduction_indices", reduction_indices)
    keepdims = renamed_argument("keepdims", keepdims, "keep_dims", keep_dims)
    if axis is None:
        input = convert_to_tensor(input)
        axis = _all_axes(input)
    return apply(op_type, input, axis, keep_dims=keepdims, name=name)


def _all_axes(x: Tensor) -> Tensor:
    if x.dims is None:
        return apply("Range", 0, apply("Rank", x), 1, name="range")
    axes = np.arange(len(x.dims), dtype=np.int32)
    return add_constant(x.graph, Literal.from_array(axes, dtypes.int32))


def reduce_sum(
    input_tensor: TensorLike,
    axis: TensorLike = None,
    keepdims: bool | None = None,
    name: str | None = None,
    reduction_indices: TensorLike = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """Return the sum along `axis`, or of all elements."""
    return _reduce(Sum, input_tensor, axis, keepdims, name, reduction_indices, keep_dims)


def reduce_prod(
    input_tensor: TensorLike,
    axis: TensorLike = None,
    keepdims: bool | None = None,
    name: str | None = None,
    reduction_indices: TensorLike = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """Return the product along `axis`, or of all elements."""
    return _reduce(Prod, input_tensor, axis, keepdims, name, reduction_indices, keep_dims)


def reduce_mean(
    input_tensor: TensorLike,
    axis: TensorLike = None,
    keepdims: bool | None = None,
    name: str | None = None,
    reduction_indices: TensorLike = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """Return the mean along `axis`, or of all elements. That of integers rounds toward zero."""
    return _reduce(Mean, input_tensor, axis, keepdims, name, reduction_indices, keep_dims)


def reduce_max(
    input_tensor: TensorLike,
    axis: TensorLike = None,
    keepdims: bool | None = None,
    name: str | None = None,
    reduction_indices: TensorLike = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """Return the largest element along `axis`, or of all."""
    return _reduce(Max, input_tensor, axis, keepdims, name, reduction_indices, keep_dims)


def reduce_min(
    input_tensor: TensorLike,
    axis: TensorLike = None,
    keepdims: bool | None = None,
    name: str | None = None,
    reduction_indices: TensorLike = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """Return the smallest element along `axis`, or of all."""
    return _reduce(Min, input_tensor, axis, keepdims, name, reduction_indices, keep_dims)


def reduce_all(
    input_tensor: TensorLike,
    axis: TensorLike = None,
    keepdims: bool | None = None,
    name: str | None = None,
    reduction_indices: TensorLike = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """Return whether every element is true, along `axis` or overall."""
    return _reduce(ReduceAll, input_tensor, axis, keepdims, name, reduction_indices, keep_dims)


def reduce_any(
    input_tensor: TensorLike,
    axis: TensorLike = None,
    keepdims: bool | None = None,
    name: str | None = None,
    reduction_indices: TensorLike = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """Return whether some element is true, along `axis` or overall."""
    return _reduce(ReduceAny, input_tensor, axis, keepdims, name, reduction_indices, keep_dims)


def reduce_euclidean_norm(
    input_tensor: TensorLike,
    axis: TensorLike = None,
    keepdims: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the square root of the sum of squared magnitudes along `axis`, or of all."""
    return _reduce(EuclideanNorm, input_tensor, axis, keepdims, name)


def reduce_variance(
    input_tensor: TensorLike,
    axis: TensorLike = None,
    keepdims: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the mean squared distance from the mean, along `axis` or overall."""
    with name_scope(name, "reduce_variance", [input_tensor]):
        x = convert_to_tensor(input_tensor)
        squares = squared_difference(x, reduce_mean(x, axis, keepdims=True))
        return reduce_mean(real(squares), axis, keepdims)


def reduce_std(
    input_tensor: TensorLike,
    axis: TensorLike = None,
    keepdims: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the standard deviation along `axis`, or of all elements."""
    with name_scope(name, "reduce_std", [input_tensor]):
        return sqrt(reduce_variance(input_tensor, axis, keepdims))


def reduce_logsumexp(
    input_tensor: TensorLike,
    axis: TensorLike = None,
    keepdims: bool | None = None,
    name: str | None = None,
    reduction_indices: TensorLike = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """Return `log(reduce_sum(exp(input_tensor)))`, without overflow on the way."""
    axis = renamed_argument("axis", axis, "reduction_indices", reduction_indices)
    with name_scope(name, "ReduceLogSumExp", [input_tensor]):
        x = convert_to_tensor(input_tensor)
        peak = reduce_max(x, axis, keepdims=True)
        shift = apply("StopGradient", apply("SelectV2", apply("IsFinite", peak), peak, 0))
        total = reduce_sum(apply("Exp", x - shift), axis, keepdims, keep_dims=keep_dims)
        shift = reduce_max(shift, axis, keepdims, keep_dims=keep_dims)
        return apply("Add", apply("Log", total), shift)


def count_nonzero(
    input_tensor: TensorLike = None,
    axis: TensorLike = None,
    keepdims: bool | None = None,
    dtype: DTypeLike = dtypes.int64,
    name: str | None = None,
    reduction_indices: TensorLike = None,
    keep_dims: bool | None = None,
    input: TensorLike = None,
) -> Tensor:
    """Return how many elements are not zero, false or the empty string."""
    input = renamed_argument("input", input, "input_tensor", input_tensor)
    with name_scope(name, "count_nonzero", [input]):
        x = convert_to_tensor(input, name="input")
        flags = cast(apply("NotEqual", x, zero_of(x.dtype.base_dtype)), dtypes.int64)
        return cast(reduce_sum(flags, axis, keepdims, None, reduction_indices, keep_dims), dtype)
