"""Sums and means of chosen rows, by segment: the core of a sparse embedding lookup."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from dfgraph.core.composites import IndexedSlices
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
    apply_op,
    constant_int,
    dims,
    dtypes,
    index_type,
    one_of,
    op,
    since_v2,
)
from dfgraph.ops.math.segments import UnsortedSegmentSum
from dfgraph.ops.sparse.indices import check_bounds

_CHOSEN = "indices:Tidx segment_ids:Tsegmentids"


class ChosenRows(Op):
    """An op that sums rows, and divides each sum by its number of rows raised to `power`."""

    T: DType = one_of(dtypes.REAL)
    Tidx: DType = index_type()
    Tsegmentids: DType = since_v2(index_type())

    kind: ClassVar[str]
    power: ClassVar[float]
    allocates_outputs = True

    def sum_rows(self, rows: Array, ids: Array, count: int) -> Array:
        add = UnsortedSegmentSum.of(T=self.T, Tindices=dtypes.int64).shared_kernel
        total: Array = add(rows, ids, np.int64(count))
        return total

    def scaled(self, per_segment: Array, segment_ids: Array) -> Array:
        if not self.power:
            return per_segment
        divisors = np.bincount(segment_ids, minlength=len(per_segment)).clip(1) ** self.power
        quotients: Array = (per_segment.T / divisors.astype(per_segment.dtype)).T
        return quotients


def _check_choices(indices: Array, height: int, segment_ids: Array, segments: int) -> None:
    dims.merge(dims.with_rank(indices.shape, 1, "indices"), segment_ids.shape)
    check_bounds(indices[:, None], [height])
    if ((segment_ids < 0) | (segment_ids >= segments)).any():
        raise ValueError(f"segment ids must be in the range [0, {segments})")


def _with_height(shape: Dims, height: Dim) -> Dims:
    if height is not None and height < 0:
        raise ValueError(f"the number of segments must not be negative, got {height}")
    return None if (known := dims.at_least_rank(shape, 1)) is None else (height, *known[1:])


class Reduction(ChosenRows):
    sparse_gradient: bool = since_v2(False)

    def infer_shape(self, data: Tensor, indices: Tensor, ids: Tensor, *count: Tensor) -> Dims:
        dims.merge(dims.with_rank(indices.dims, 1, "indices"), ids.dims)
        return _with_height(data.dims, constant_int(count[0]) if count else None)

    def kernel(self) -> Kernel:
        def reduce(data: Array, indices: Array, ids: Array, count: Array | None = None) -> Array:
            segments = int(ids.max(initial=-1)) + 1 if count is None else count.item()
            _check_choices(indices, len(data), ids, segments)
            if (np.diff(ids) < 0).any():
                raise ValueError("segment ids must be sorted")
            return self.scaled(self.sum_rows(data.take(indices, 0), ids, segments), ids)

        return reduce

    def grad(
        self, g: Tensor, out: Tensor, data: Tensor, indices: Tensor, ids: Tensor, *_: Tensor
    ) -> list[Tensor | IndexedSlices]:
        shape = apply("Shape", data)
        if not self.sparse_gradient:
            return [apply(f"SparseSegment{self.kind}Grad", g, indices, ids, shape[0])]
        rows, places = apply_op(
            f"SparseSegment{self.kind}GradV2", g, indices, ids, shape[0]
        ).outputs
        return [IndexedSlices(rows, places, shape)]


class CountedReduction(Reduction):
    Tnumsegments: DType = index_type()


class Gradient(ChosenRows):
    def infer_shape(self, grad: Tensor, indices: Tensor, ids: Tensor, height: Tensor) -> Dims:
        return _with_height(grad.dims, constant_int(height))

    def kernel(self) -> Kernel:
        def spread(g: Array, indices: Array, ids: Array, height: Array) -> Array:
            _check_choices(indices, height.item(), ids, len(g))
            return self.sum_rows(self.scaled(g, ids).take(ids, 0), indices, height.item())

        return spread


class SlicedGradient(ChosenRows):
    """The gradient of only those rows that were chosen."""

    def infer_shape(self, grad: Tensor, *_: Tensor) -> list[Dims]:
        return [_with_height(grad.dims, None), (None,)]

    def kernel(self) -> Kernel:
        def spread(g: Array, indices: Array, ids: Array, height: Array) -> tuple[Array, Array]:
            _check_choices(indices, height.item(), ids, len(g))
            chosen, places = np.unique(indices, return_inverse=True)
            return self.sum_rows(self.scaled(g, ids)[ids], places, len(chosen)), chosen

        return spread


# The suffix of each op type, its class, its inputs and its outputs.
_FORMS = (
    ("", Reduction, f"data:T {_CHOSEN}", "output:T"),
    (
        "WithNumSegments",
        CountedReduction,
        f"data:T {_CHOSEN} num_segments:Tnumsegments",
        "output:T",
    ),
    ("Grad", Gradient, f"grad:T {_CHOSEN} output_dim0:int32", "output:T"),
    (
        "GradV2",
        SlicedGradient,
        f"grad:T {_CHOSEN} dense_output_dim0:int32",
        "output:T sorted_unique_indices:Tidx",
    ),
)


def _register(kind: str, power: float, allowed: frozenset[DType]) -> None:
    for suffix, base, inputs, outputs in _FORMS:
        name = f"SparseSegment{kind}{suffix}"
        op(name, inputs, outputs)(
            type(name, (base,), {"kind": kind, "power": power, "T": one_of(allowed)})
        )


_register("Sum", 0, dtypes.REAL)
_register("Mean", 1, dtypes.FLOAT)
_register("SqrtN", 0.5, dtypes.FLOAT)


def _reduce(
    op_type: str, inputs: Sequence[TensorLike], count: TensorLike, name: str | None
) -> Tensor:
    if count is None:
        return apply(op_type, *inputs, name=name)
    return apply(f"{op_type}WithNumSegments", *inputs, count, name=name)


def sparse_segment_sum(
    data: TensorLike,
    indices: TensorLike,
    segment_ids: TensorLike,
    name: str | None = None,
    num_segments: TensorLike = None,
) -> Tensor:
    """Sum the rows `data[indices]` that share one of the sorted `segment_ids`."""
    return _reduce("SparseSegmentSum", (data, indices, segment_ids), num_segments, name)


def sparse_segment_mean(
    data: TensorLike,
    indices: TensorLike,
    segment_ids: TensorLike,
    name: str | None = None,
    num_segments: TensorLike = None,
) -> Tensor:
    """Average the rows `data[indices]` that share one of the sorted `segment_ids`."""
    return _reduce("SparseSegmentMean", (data, indices, segment_ids), num_segments, name)


def sparse_segment_sqrt_n(
    data: TensorLike,
    indices: TensorLike,
    segment_ids: TensorLike,
    name: str | None = None,
    num_segments: TensorLike = None,
) -> Tensor:
    """As `sparse_segment_sum`, but divide each sum by the square root of its number of rows."""
    return _reduce("SparseSegmentSqrtN", (data, indices, segment_ids), num_segments, name)
