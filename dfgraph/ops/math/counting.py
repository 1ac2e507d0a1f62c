"""Sorting values into bins, and counting them."""

from __future__ import annotations

from typing import Any

import numpy as np

from dfgraph.core.dtypes import INDEX
from dfgraph.ops.array.arguments import filled, one_int, require_sizes
from dfgraph.ops.array.filling import ones_like, zeros
from dfgraph.ops.array.gathering import scatter_nd
from dfgraph.ops.array.joining import stack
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
    constant_int,
    convert_alike,
    convert_to_tensor,
    dims,
    dtypes,
    index_type,
    name_scope,
    no_gradient,
    one_of,
    op,
)
from dfgraph.ops.math.arithmetic import clip_by_value, floor, maximum, minimum
from dfgraph.ops.math.casts import cast
from dfgraph.ops.math.reductions import reduce_max

_COUNTABLE = frozenset({dtypes.int32, dtypes.int64, dtypes.float32, dtypes.float64})


def _tally(values: Array, size: int, weights: Array, rows: Any = 0, height: int = 1) -> Array:
    """Return the weight in each of `size` bins, for each of `height` rows that values lie in."""
    if values.size and values.min() < 0:
        raise ValueError(f"the values must not be negative, got {values.min()}")
    bins = filled((height, size), np.zeros((), weights.dtype))
    kept = values < size
    places = (values.astype(np.int64) + size * rows)[kept]
    amounts = weights.reshape(values.shape)[kept] if weights.size else weights.dtype.type(1)
    np.add.at(bins.reshape(-1), places, amounts)
    return bins


def bin_count(size: Tensor) -> Dim:
    dims.with_rank(size.dims, 0, "the number of bins")
    count = constant_int(size)
    require_sizes([count], "the number of bins")
    return count


@op("Bincount", inputs="arr:int32 size:int32 weights:T", outputs="bins:T")
class Bincount(Op):
    T: DType = one_of(_COUNTABLE)

    grad = no_gradient

    def infer_shape(self, arr: Tensor, size: Tensor, weights: Tensor) -> Dims:
        return (bin_count(size),)

    def kernel(self) -> Kernel:
        return lambda arr, size, weights: _tally(arr, one_int(size, "size"), weights)[0]


class RowBincount(Op):
    """An op that counts each row by itself. With `binary_output`, it says only what occurs."""

    Tidx: DType = one_of(INDEX)
    T: DType = one_of(_COUNTABLE)
    binary_output: bool = False

    grad = no_gradient

    def count(self, rows: Array, values: Array, height: int, size: Array, weights: Array) -> Array:
        weights = weights.ravel()[:0] if self.binary_output else weights
        bins = _tally(values, one_int(size, "size"), weights, rows, height)
        return np.minimum(bins, 1) if self.binary_output else bins


@op("DenseBincount", inputs="input:Tidx size:Tidx weights:T", outputs="output:T")
class DenseBincount(RowBincount):
    def infer_shape(self, input: Tensor, size: Tensor, weights: Tensor) -> Dims:
        return None if input.dims is None else (*input.dims[:-1], bin_count(size))

    def kernel(self) -> Kernel:
        def count(input: Array, size: Array, weights: Array) -> Array:
            if input.ndim > 2:
                raise ValueError(f"the input must be at most rank 2, got rank {input.ndim}")
            matrix = np.atleast_2d(input)
            bins = self.count(np.arange(len(matrix))[:, None], matrix, len(matrix), size, weights)
            return bins if input.ndim == 2 else bins[0]

        return count


def bincount(
    arr: TensorLike,
    weights: TensorLike = None,
    minlength: TensorLike = None,
    maxlength: TensorLike = None,
    dtype: DTypeLike = dtypes.int32,
    name: str | None = None,
) -> Tensor:
    """Return how often each number from zero up occurs in `arr`, or the sum of its weights."""
    with name_scope(name, "bincount", [arr, weights]):
        arr = convert_to_tensor(arr, dtypes.int32, "arr")
        size = maximum(reduce_max(arr) + 1, 0 if minlength is None else minlength)
        if maxlength is not None:
            size = minimum(size, maxlength)
        if weights is None:
            return apply(Bincount, arr, size, zeros([0], dtype))
        return apply(Bincount, arr, size, weights, name="UnsortedSegmentSum")


@op("HistogramFixedWidth", inputs="values:T value_range:T nbins:int32", outputs="out:dtype")
class HistogramFixedWidth(Op):
    T: DType = one_of(_COUNTABLE)
    dtype: DType = index_type()

    allocates_outputs = True
    grad = no_gradient

    def infer_shape(self, values: Tensor, value_range: Tensor, nbins: Tensor) -> Dims:
        dims.merge(value_range.dims, (2,))
        return (bin_count(nbins),)

    def kernel(self) -> Kernel:
        def histogram(values: Array, value_range: Array, nbins: Array) -> Any:
            dims.merge(value_range.shape, (2,))
            (low, high), count = value_range, one_int(nbins, "nbins")
            if not low < high or count <= 0:
                raise ValueError(f"need a rising range and some bins, got {value_range}, {count}")
            if np.isnan(values).any():
                raise ValueError("the values must not hold NaN")
            values = np.clip(values, low, high)
            if high.item() - low.item() >= float(self.T.max):  # Differences would overflow.
                values, low, high = values / 2, low / 2, high / 2
            offsets = (values - low).astype(np.float64)
            bins = np.minimum(offsets / (float(high - low) / count), count - 1).astype(np.int64)
            return _tally(bins, count, np.empty(0, self.dtype.numpy))[0]

        return histogram


def histogram_fixed_width(
    values: TensorLike,
    value_range: TensorLike,
    nbins: TensorLike = 100,
    dtype: DTypeLike = dtypes.int32,
    name: str | None = None,
) -> Tensor:
    """Count the values in equal bins over a range. Those outside it go into the end bins."""
    name = name or "histogram_fixed_width"
    return apply(HistogramFixedWidth, values, value_range, nbins, dtype=dtype, name=name)


def histogram_fixed_width_bins(
    values: TensorLike,
    value_range: TensorLike,
    nbins: TensorLike = 100,
    dtype: DTypeLike = dtypes.int32,
    name: str | None = None,
) -> Tensor:
    """Return the bin of `histogram_fixed_width` that each value falls into."""
    with name_scope(name, "histogram_fixed_width_bins", [values, value_range, nbins]):
        values, bounds = convert_alike(values, value_range, names=("values", "value_range"))
        fractions = (values - bounds[0]) / (bounds[1] - bounds[0])
        count = cast(nbins, fractions.dtype)
        return cast(clip_by_value(floor(count * fractions), 0, count - 1), dtype, "Reshape_1")


@op("Bucketize", inputs="input:T", outputs="output:int32")
class Bucketize(Op):
    T: DType = one_of(_COUNTABLE)
    boundaries: tuple[float, ...]

    allocates_outputs = True
    grad = no_gradient

    def infer_shape(self, input: Tensor) -> Dims:
        return input.dims

    def kernel(self) -> Kernel:
        edges = np.array(self.boundaries, np.float32)
        if (np.diff(edges) < 0).any():
            raise ValueError(f"the boundaries must be sorted, got {list(self.boundaries)}")
        return lambda input: edges.searchsorted(input, "right").astype(np.int32)


@op(
    "BoostedTreesBucketize",
    inputs="float_values:num_features*float32 bucket_boundaries:num_features*float32",
    outputs="buckets:num_features*int32",
)
class BoostedTreesBucketize(Op):
    """TensorFlow Transform's quantile buckets. The last one also takes what is above it."""

    grad = no_gradient

    def infer_shape(self, *inputs: Tensor) -> list[Dims]:
        return [dims.with_rank(x.dims, 1, "the values") for x in inputs[: len(inputs) // 2]]

    def kernel(self) -> Kernel:
        count = len(self.output_dtypes)
        return lambda *inputs: [
            edges[:-1].searchsorted(values.ravel()).astype(np.int32)
            for values, edges in zip(inputs[:count], inputs[count:], strict=True)
        ]


def confusion_matrix(
    labels: TensorLike,
    predictions: TensorLike,
    num_classes: TensorLike = None,
    dtype: DTypeLike = dtypes.int32,
    name: str | None = None,
    weights: TensorLike = None,
) -> Tensor:
    """Return how often each label, by row, met each prediction, by column."""
    with name_scope(name, "confusion_matrix", [labels, predictions, num_classes, weights]):
        both = [cast(x, dtypes.int64) for x in (labels, predictions)]
        if all(x.dims for x in both):  # Either may end in an axis of size 1 that the other lacks.
            short, long = sorted((x.dims or () for x in both), key=len)
            dims.merge((*short, 1)[: len(long)], long)
        pairs = stack([reshape(x, [-1]) for x in both], 1)
        side = reduce_max(pairs) + 1 if num_classes is None else cast(num_classes, dtypes.int64)
        amounts = ones_like(pairs[:, 0], dtype) if weights is None else cast(weights, dtype)
        return scatter_nd(pairs, reshape(amounts, [-1]), [side, side], "SparseTensorDenseAdd")
