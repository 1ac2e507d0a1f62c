"""Reductions over the rows that share a segment id."""

from __future__ import annotations

import math
from typing import Any, ClassVar

import numpy as np

from dfgraph.core.dtypes import INDEX, NUMERIC, REAL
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
    index_type,
    one_of,
    op,
)
from dfgraph.ops.math.elementwise import HALVES
from dfgraph_proto.limits import limits

_INPUTS = "data:T segment_ids:Tindices num_segments:Tnumsegments"


class UnsortedSegments(Op):
    """An op that combines rows with `ufunc`. A row with a negative id is left out."""

    T: DType = one_of(NUMERIC)
    Tindices: DType = one_of(INDEX)
    Tnumsegments: DType = index_type()

    ufunc: ClassVar[np.ufunc]
    fresh = True

    def empty_value(self) -> Any:
        """Return the result for a segment with no rows."""
        return self.ufunc.identity

    def infer_shape(self, data: Tensor, segment_ids: Tensor, num_segments: Tensor) -> Dims:
        dims.with_rank(num_segments.dims, 0, "num_segments")
        return _segmented_shape(data.dims, segment_ids.dims, constant_int(num_segments))

    def kernel(self) -> Kernel:
        dtype, empty, reduceat = self.T.numpy, self.empty_value(), self.ufunc.reduceat
        working = np.dtype(np.float32) if self.T in HALVES else dtype

        def combine(data: Array, segment_ids: Array, num_segments: Array) -> Array:
            count, row_shape = num_segments.item(), data.shape[segment_ids.ndim :]
            _segmented_shape(data.shape, segment_ids.shape, count)
            size = count * math.prod(row_shape) * dtype.itemsize
            limits.check("tensor_bytes", size, f"{count} segments")
            out = np.full((count, *row_shape), empty, dtype)
            ids = segment_ids.ravel()
            order = np.argsort(ids, kind="stable")[np.count_nonzero(ids < 0) :]
            if order.size:
                ids = ids[order]
                if ids[-1] >= count:
                    raise ValueError(f"segment id {ids[-1]} is out of range [0, {count})")
                starts = np.flatnonzero(np.diff(ids, prepend=-1))
                rows = data.reshape(segment_ids.size, *row_shape)[order]
                out[ids[starts]] = reduceat(rows.astype(working, copy=False), starts, 0, working)
            return out

        return combine


def _segmented_shape(data: Dims, ids: Dims, count: Dim) -> Dims:
    if count is not None and count < 0:
        raise ValueError(f"num_segments must not be negative, got {count}")
    if data is None or ids is None:
        return None
    if not dims.compatible(data[: len(ids)], ids):
        raise ValueError(
            f"the data's shape {dims.show(data)} must start with the ids' shape {dims.show(ids)}"
        )
    return (count, *data[len(ids) :])


@op("UnsortedSegmentSum", inputs=_INPUTS, outputs="output:T")
class UnsortedSegmentSum(UnsortedSegments):
    ufunc = np.add

    def grad(self, g: Tensor, out: Tensor, data: Tensor, ids: Tensor, _: Tensor) -> list[Tensor]:
        # Rows that were left out read a row of zeros, which is put in front.
        zeros = apply(UnsortedSegmentSum, g[:0], np.zeros(0, np.int32), 1)
        return [
            apply("GatherV2", apply("ConcatV2", [zeros, g], 0), apply("Maximum", ids + 1, 0), 0)
        ]


@op("UnsortedSegmentProd", inputs=_INPUTS, outputs="output:T")
class UnsortedSegmentProd(UnsortedSegments):
    ufunc = np.multiply


@op("UnsortedSegmentMax", inputs=_INPUTS, outputs="output:T")
class UnsortedSegmentMax(UnsortedSegments):
    T: DType = one_of(REAL)

    ufunc = np.maximum

    def empty_value(self) -> Any:
        return self.T.min


@op("UnsortedSegmentMin", inputs=_INPUTS, outputs="output:T")
class UnsortedSegmentMin(UnsortedSegments):
    T: DType = one_of(REAL)

    ufunc = np.minimum

    def empty_value(self) -> Any:
        return self.T.max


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
