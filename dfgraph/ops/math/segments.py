"""Reductions over the rows that share a segment id."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from dfgraph.core.dtypes import INDEX, NUMERIC, REAL
from dfgraph.ops.array import measuring
from dfgraph.ops.array.arguments import filled, one_int, require_sizes
from dfgraph.ops.array.filling import ones, ones_like
from dfgraph.ops.array.gathering import gather, row_shape
from dfgraph.ops.array.joining import concat
from dfgraph.ops.array.reshaping import reshape
from dfgraph.ops.array.rows import added_to_zeros, combine_rows
from dfgraph.ops.array.selecting import where_v2
from dfgraph.ops.kit import (
    Array,
    Dim,
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    constant_int,
    dims,
    dtypes,
    index_type,
    name_scope,
    one_of,
    op,
)
from dfgraph.ops.math.arithmetic import maximum
from dfgraph.ops.math.casts import cast
from dfgraph.ops.math.division import div_no_nan, truncated_quotient
from dfgraph.ops.math.elementwise import HALVES
from dfgraph.ops.math.exponential import sqrt
from dfgraph.ops.math.logic import equal
from dfgraph.ops.math.reductions import product_of_others

_SORTED = "data:T segment_ids:Tindices"
_COUNTED = "data:T segment_ids:Tindices num_segments:Tnumsegments"


class Segments(Op):
    """An op that combines rows with `ufunc`. A row with a negative id is left out."""

    T: DType = one_of(NUMERIC)
    Tindices: DType = one_of(INDEX)

    ufunc: ClassVar[np.ufunc]
    allocates_outputs = True

    def combine(self, data: Array, segment_ids: Array, count: int, empty: Any) -> Array:
        """Return `count` segments, with `empty` in those that have no rows."""
        _segmented_shape(data.shape, segment_ids.shape, count)
        row = data.shape[segment_ids.ndim :]
        ids, rows = segment_ids.ravel(), data.reshape(segment_ids.size, *row)
        if ids.size and ids.min() < 0:
            ids, rows = ids[ids >= 0], rows[ids >= 0]
        if ids.size and ids.max() >= count:
            raise ValueError(f"segment id {ids.max()} is out of range [0, {count})")
        if self.T in HALVES:
            rows = rows.astype(np.float32)
        out = filled((count, *row), np.array(empty, rows.dtype))
        return self.reduce(out, ids, rows).astype(data.dtype, copy=False)

    def reduce(self, empties: Array, ids: Array, rows: Array) -> Array:
        """Combine the rows in order, as TensorFlow does."""
        if self.ufunc is np.add:
            return added_to_zeros(empties, ids, rows)
        combine_rows(self.ufunc, empties, ids, rows)
        return empties

    def grad(self, g: Tensor, out: Tensor, data: Tensor, ids: Tensor, *_: Tensor) -> list[Tensor]:
        count = measuring.shape(out)[0]
        if self.ufunc is np.add:
            return [_rows_of(g, ids)]
        if self.ufunc is np.multiply:
            others = product_of_others(
                data,
                lambda x: _rows_of(unsorted_segment_sum(x, ids, count), ids),
                lambda x: _rows_of(unsorted_segment_prod(x, ids, count), ids),
            )
            return [_rows_of(g, ids) * others]
        is_extreme = cast(equal(data, _rows_of(out, ids)), g.dtype)
        ties = unsorted_segment_sum(is_extreme, ids, count)
        return [is_extreme * _rows_of(div_no_nan(g, ties), ids)]


def _rows_of(segments: Tensor, ids: Tensor) -> Tensor:
    """Return each row's segment. Rows that were left out get zeros, which are put in front."""
    zeros = unsorted_segment_sum(segments[:0], np.zeros(0, np.int32), 1)
    return gather(concat([zeros, segments], 0), maximum(ids + 1, 0))


def _segmented_shape(data: Dims, ids: Dims, count: Dim) -> Dims:
    require_sizes([count], "num_segments")
    row = row_shape(data, ids)
    return None if row is None else (count, *row)


class SortedSegments(Segments):
    """The ids are a vector that never falls, so the last says how many segments there are."""

    def infer_shape(self, data: Tensor, segment_ids: Tensor) -> Dims:
        return _segmented_shape(data.dims, dims.with_rank(segment_ids.dims, 1, "the ids"), None)

    def reduce(self, empties: Array, ids: Array, rows: Array) -> Array:
        if rows.ndim > 1 and self.ufunc.identity is not None:
            return super().reduce(empties, ids, rows)
        starts = np.flatnonzero(np.diff(ids, prepend=-1))
        if rows.ndim == 1:  # This sums pairwise, so long segments stay accurate.
            empties[ids[starts]] = self.ufunc.reduceat(rows, starts, 0, rows.dtype)
            return empties
        empties[ids[starts]] = rows[starts]
        return super().reduce(empties, ids, rows)

    def kernel(self) -> Kernel:
        empty = self.ufunc.identity or 0

        def combine(data: Array, ids: Array) -> Array:
            dims.with_rank(ids.shape, 1, "the ids")
            if (np.diff(ids, prepend=0) < 0).any():
                raise ValueError("segment ids must be sorted, and not negative")
            return self.combine(data, ids, int(ids.max(initial=-1)) + 1, empty)

        return combine


@op("SegmentSum", inputs=_SORTED, outputs="output:T")
class SegmentSum(SortedSegments):
    ufunc = np.add


@op("SegmentProd", inputs=_SORTED, outputs="output:T")
class SegmentProd(SortedSegments):
    ufunc = np.multiply


@op("SegmentMax", inputs=_SORTED, outputs="output:T")
class SegmentMax(SortedSegments):
    T: DType = one_of(REAL)

    ufunc = np.maximum


@op("SegmentMin", inputs=_SORTED, outputs="output:T")
class SegmentMin(SortedSegments):
    T: DType = one_of(REAL)

    ufunc = np.minimum


@op("SegmentMean", inputs=_SORTED, outputs="output:T")
class SegmentMean(SegmentSum):
    def kernel(self) -> Kernel:
        add = super().kernel()
        divide: Kernel = truncated_quotient if self.T.is_integer else np.divide

        def mean(data: Array, ids: Array) -> Any:
            totals = add(data, ids)
            return divide(totals.T, np.maximum(np.bincount(ids), 1)).T.astype(data.dtype)

        return mean

    def grad(self, g: Tensor, out: Tensor, data: Tensor, ids: Tensor, *_: Tensor) -> list[Tensor]:
        return [gather(g / _row_counts(g, ids), ids)]


def _row_counts(segments: Tensor, ids: TensorLike) -> Tensor:
    """Return how many rows each segment has, but at least one, in a shape that broadcasts."""
    count = measuring.shape(segments)[0]
    rows = unsorted_segment_sum(ones_like(ids, segments.dtype), ids, count)
    column = concat([[count], ones([measuring.rank(segments) - 1], dtypes.int32)], 0)
    return reshape(where_v2(equal(rows, 0), 1, rows), column)


def segment_sum(data: TensorLike, segment_ids: TensorLike, name: str | None = None) -> Tensor:
    """Return the sum of each run of rows with equal ids, which must be sorted."""
    return apply(SegmentSum, data, segment_ids, name=name)


def segment_prod(data: TensorLike, segment_ids: TensorLike, name: str | None = None) -> Tensor:
    """Return the product of each run of rows with equal ids, which must be sorted."""
    return apply(SegmentProd, data, segment_ids, name=name)


def segment_max(data: TensorLike, segment_ids: TensorLike, name: str | None = None) -> Tensor:
    """Return the maximum of each run of rows with equal ids, and zero for an id that is skipped."""
    return apply(SegmentMax, data, segment_ids, name=name)


def segment_min(data: TensorLike, segment_ids: TensorLike, name: str | None = None) -> Tensor:
    """Return the minimum of each run of rows with equal ids, and zero for an id that is skipped."""
    return apply(SegmentMin, data, segment_ids, name=name)


def segment_mean(data: TensorLike, segment_ids: TensorLike, name: str | None = None) -> Tensor:
    """Return the mean of each run of rows with equal ids, and zero for an id that is skipped."""
    return apply(SegmentMean, data, segment_ids, name=name)


class UnsortedSegments(Segments):
    Tnumsegments: DType = index_type()

    def infer_shape(self, data: Tensor, segment_ids: Tensor, num_segments: Tensor) -> Dims:
        dims.with_rank(num_segments.dims, 0, "num_segments")
        return _segmented_shape(data.dims, segment_ids.dims, constant_int(num_segments))

    def kernel(self) -> Kernel:
        empty = self.ufunc.identity
        if empty is None:
            empty = self.T.min if self.ufunc is np.maximum else self.T.max
        return lambda data, ids, count: self.combine(data, ids, one_int(count, "the count"), empty)


@op("UnsortedSegmentSum", inputs=_COUNTED, outputs="output:T")
class UnsortedSegmentSum(UnsortedSegments):
    ufunc = np.add


@op("UnsortedSegmentProd", inputs=_COUNTED, outputs="output:T")
class UnsortedSegmentProd(UnsortedSegments):
    ufunc = np.multiply


@op("UnsortedSegmentMax", inputs=_COUNTED, outputs="output:T")
class UnsortedSegmentMax(UnsortedSegments):
    T: DType = one_of(REAL)

    ufunc = np.maximum


@op("UnsortedSegmentMin", inputs=_COUNTED, outputs="output:T")
class UnsortedSegmentMin(UnsortedSegments):
    T: DType = one_of(REAL)

    ufunc = np.minimum


def _register_counted(unsorted: type[UnsortedSegments]) -> None:
    """The V2 ops promise sorted ids. Only XLA runs them on a CPU, and as the unsorted ones."""
    name = unsorted.signature.type.removeprefix("Unsorted") + "V2"
    op(name, _COUNTED, "output:T")(type(name, (unsorted,), {}))


_register_counted(UnsortedSegmentSum)
_register_counted(UnsortedSegmentProd)
_register_counted(UnsortedSegmentMax)
_register_counted(UnsortedSegmentMin)


def unsorted_segment_sum(
    data: TensorLike, segment_ids: TensorLike, num_segments: TensorLike, name: str | None = None
) -> Tensor:
    """Return the sum of each segment's rows, and zero if it has none."""
    return apply(UnsortedSegmentSum, data, segment_ids, num_segments, name=name)


def unsorted_segment_prod(
    data: TensorLike, segment_ids: TensorLike, num_segments: TensorLike, name: str | None = None
) -> Tensor:
    """Return the product of each segment's rows, and one if it has none."""
    return apply(UnsortedSegmentProd, data, segment_ids, num_segments, name=name)


def unsorted_segment_max(
    data: TensorLike, segment_ids: TensorLike, num_segments: TensorLike, name: str | None = None
) -> Tensor:
    """Return the maximum of each segment's rows, and the type's lowest value if it has none."""
    return apply(UnsortedSegmentMax, data, segment_ids, num_segments, name=name)


def unsorted_segment_min(
    data: TensorLike, segment_ids: TensorLike, num_segments: TensorLike, name: str | None = None
) -> Tensor:
    """Return the minimum of each segment's rows, and the type's highest value if it has none."""
    return apply(UnsortedSegmentMin, data, segment_ids, num_segments, name=name)


def unsorted_segment_mean(
    data: TensorLike, segment_ids: TensorLike, num_segments: TensorLike, name: str | None = None
) -> Tensor:
    """Return the mean of each segment's rows, and zero if it has none."""
    with name_scope(name, "UnsortedSegmentMean", [data, segment_ids]):
        totals = unsorted_segment_sum(data, segment_ids, num_segments)
        return totals / _row_counts(totals, segment_ids)


def unsorted_segment_sqrt_n(
    data: TensorLike, segment_ids: TensorLike, num_segments: TensorLike, name: str | None = None
) -> Tensor:
    """Return the sum of each segment's rows over the square root of their number."""
    with name_scope(name, "UnsortedSegmentSqrtN", [data, segment_ids]):
        totals = unsorted_segment_sum(data, segment_ids, num_segments)
        return totals / sqrt(_row_counts(totals, segment_ids))
