"""Finding the positions of the largest and smallest elements."""

from __future__ import annotations

from typing import Any, ClassVar, NamedTuple

import numpy as np

from dfgraph.core.dtypes import INDEX, QUANTIZED, REAL, int64
from dfgraph.ops.array import measuring, ranges
from dfgraph.ops.array.joining import concat
from dfgraph.ops.array.reshaping import reshape
from dfgraph.ops.kit import (
    Array,
    Dim,
    Dims,
    DType,
    DTypeLike,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    apply_op,
    constant_int,
    dims,
    dtypes,
    index_type,
    no_gradient,
    one_of,
    op,
    renamed_argument,
    since_v2,
)
from dfgraph.ops.math.casts import cast
from dfgraph.ops.math.elementwise import HALVES
from dfgraph.ops.math.segments import unsorted_segment_sum

_WORTH_SELECTING = 8
"""A row must be this many times `k` long for selecting first to beat sorting it all."""


class ArgExtreme(Op):
    T: DType = one_of(REAL | QUANTIZED | {dtypes.bool})
    Tidx: DType = index_type()
    output_type: DType = one_of(INDEX | {dtypes.uint16}, int64)

    largest: ClassVar[bool]
    allocates_outputs = True
    grad = no_gradient

    def infer_shape(self, input: Tensor, dimension: Tensor) -> Dims:
        dims.with_rank(dimension.dims, 0, "the axis")
        if input.dims is None:
            return None
        if len(input.dims) <= 1:
            return ()
        axis = constant_int(dimension)
        if axis is None:
            return (None,) * (len(input.dims) - 1)
        axis = dims.normalize_axis(axis, len(input.dims))
        return input.dims[:axis] + input.dims[axis + 1 :]

    def kernel(self) -> Kernel:
        dtype, is_floating = self.output_type.numpy, self.T.is_floating
        find, skip_nan = (np.argmax, np.fmax) if self.largest else (np.argmin, np.fmin)
        worst = (self.T.min if self.largest else self.T.max) if is_floating else 0

        def position(input: Array, dimension: Array) -> Any:
            dims.with_rank(dimension.shape, 0, "the axis")
            axis = dims.normalize_axis(dimension, input.ndim)
            if input.shape[axis] == 0:
                raise ValueError(f"axis {axis} is empty in shape {dims.show(input.shape)}")
            # TensorFlow passes over NaN, where NumPy would choose it.
            if is_floating and not np.isfinite(input).all():
                input = skip_nan(input, worst)
            return find(input, axis).astype(dtype, copy=False)

        return position


@op("ArgMax", inputs="input:T dimension:Tidx", outputs="output:output_type")
class ArgMax(ArgExtreme):
    largest = True


@op("ArgMin", inputs="input:T dimension:Tidx", outputs="output:output_type")
class ArgMin(ArgExtreme):
    largest = False


def arg_max(
    input: TensorLike,
    dimension: TensorLike,
    output_type: DTypeLike = int64,
    name: str | None = None,
) -> Tensor:
    """Return the position of the first largest element along `dimension`."""
    return apply(ArgMax, input, dimension, output_type=output_type, name=name)


def arg_min(
    input: TensorLike,
    dimension: TensorLike,
    output_type: DTypeLike = int64,
    name: str | None = None,
) -> Tensor:
    """Return the position of the first smallest element along `dimension`."""
    return apply(ArgMin, input, dimension, output_type=output_type, name=name)


def argmax(
    input: TensorLike,
    axis: TensorLike = None,
    name: str | None = None,
    dimension: TensorLike = None,
    output_type: DTypeLike = int64,
) -> Tensor:
    """Return the position of the first largest element along `axis`, which is 0 by default."""
    axis = renamed_argument("axis", axis, "dimension", dimension)
    return arg_max(input, 0 if axis is None else axis, output_type, name)


def argmin(
    input: TensorLike,
    axis: TensorLike = None,
    name: str | None = None,
    dimension: TensorLike = None,
    output_type: DTypeLike = int64,
) -> Tensor:
    """Return the position of the first smallest element along `axis`, which is 0 by default."""
    axis = renamed_argument("axis", axis, "dimension", dimension)
    return arg_min(input, 0 if axis is None else axis, output_type, name)


class Top(Op):
    """An op that takes the largest of each row. They come sorted, asked for or not."""

    T: DType = one_of(REAL)
    sorted: bool = True

    allocates_outputs = True

    def take(self, input: Array, k: int) -> tuple[Array, Array]:
        _top_shape(input.shape, k)
        keys: Array = input.astype(np.float32) if self.T in HALVES else input
        # `~` reverses the order of integers, where `-` would overflow.
        order = _smallest(~keys if self.T.is_integer else -keys, k)
        return np.take_along_axis(input, order, -1), order.astype(self.output_dtypes[1].numpy)


def _smallest(keys: Array, k: int) -> Array:
    """Return the positions of the `k` smallest in each row, in order, the earlier tie first."""
    if 0 < k < keys.shape[-1] // _WORTH_SELECTING:
        chosen = keys <= np.partition(keys, k - 1)[..., k - 1 : k]
        if (np.count_nonzero(chosen, -1) == k).all():  # Or else ties or NaN blur the cut.
            places = np.flatnonzero(chosen).reshape(*keys.shape[:-1], k) % keys.shape[-1]
            order = np.argsort(np.take_along_axis(keys, places, -1), kind="stable")
            return np.take_along_axis(places, order, -1)
    return np.argsort(keys, kind="stable")[..., :k]


def _top_shape(shape: Dims, k: Dim) -> Dims:
    if k is not None and k < 0:
        raise ValueError(f"k must not be negative, got {k}")
    dims.at_least_rank(shape, 1, "the input")
    if shape is None:
        return None
    if k is not None and shape[-1] is not None and shape[-1] < k:
        raise ValueError(f"the input must have at least k = {k} columns, but has {shape[-1]}")
    return (*shape[:-1], k)


@op("TopK", inputs="input:T", outputs="values:T indices:int32")
class TopK(Top):
    k: int

    def infer_shape(self, input: Tensor) -> list[Dims]:
        return [_top_shape(input.dims, self.k)] * 2

    def kernel(self) -> Kernel:
        return lambda input: self.take(input, self.k)


@op("TopKV2", inputs="input:T k:Tk", outputs="values:T indices:index_type")
class TopKV2(Top):
    Tk: DType = since_v2(index_type())
    index_type: DType = since_v2(index_type())

    def infer_shape(self, input: Tensor, k: Tensor) -> list[Dims]:
        dims.with_rank(k.dims, 0, "k")
        return [_top_shape(input.dims, constant_int(k))] * 2

    def kernel(self) -> Kernel:
        def top(input: Array, k: Array) -> tuple[Array, Array]:
            dims.with_rank(k.shape, 0, "k")
            return self.take(input, int(k))

        return top

    def grad(self, g: list[Tensor], out: list[Tensor], input: Tensor, k: Tensor) -> list[Tensor]:
        sizes, count = measuring.shape(input), measuring.size(input)
        row_starts = reshape(ranges.range(0, count, sizes[-1]), concat([sizes[:-1], [1]], 0))
        places = row_starts + cast(out[1], dtypes.int32)
        return [reshape(unsorted_segment_sum(g[0], places, count), sizes)]


@op("ApproxTopK", inputs="input:T", outputs="values:T indices:int32")
class ApproxTopK(Op):
    """The search of retrieval models. It is exact here, which meets any `recall_target`."""

    k: int
    reduction_dimension: int = -1
    recall_target: float = 0.95
    is_max_k: bool = True
    reduction_input_size_override: int = -1
    aggregate_to_topk: bool = True
    T: DType = one_of(dtypes.FLOAT)

    def infer_shape(self, input: Tensor) -> list[Dims]:
        if input.dims is None or not self.aggregate_to_topk:
            return [None, None]
        sizes = list(input.dims)
        sizes[self.reduction_dimension] = self.k
        return [tuple(sizes)] * 2

    def kernel(self) -> Kernel:
        if not self.aggregate_to_topk:
            raise NotImplementedError("aggregate_to_topk=False is not supported")
        top, axis = TopK.of(k=self.k, T=self.T).shared_kernel, self.reduction_dimension

        def search(input: Array) -> tuple[Array, Array]:
            _, places = top((input if self.is_max_k else -input).swapaxes(axis, -1))
            places = places.swapaxes(axis, -1)
            return np.take_along_axis(input, places, axis), places

        return search


class TopElements(NamedTuple):
    """What `top_k` returns."""

    values: Tensor
    indices: Tensor


def top_k(
    input: TensorLike, k: TensorLike = 1, sorted: bool = True, name: str | None = None
) -> TopElements:
    """Return the `k` largest along the last axis, and their positions. Ties keep their order."""
    return TopElements(*apply_op(TopKV2, input, k, sorted=sorted, name=name).outputs)
