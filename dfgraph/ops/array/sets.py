"""Ops that treat a tensor as a set, and keep the order in which its members come."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dfgraph.core.dims import Ranked
from dfgraph.ops.array.arguments import int_vector, replaced, unknown_sizes
from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    DTypeLike,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply_op,
    constant_ints,
    dims,
    dtypes,
    index_type,
    no_gradient,
    op,
)


class Distinct(Op):
    """An op that finds the distinct slices along an axis, by default a vector's elements."""

    T: DType
    out_idx: DType = index_type()

    allocates_outputs = True
    grad = no_gradient

    def infer_shape(self, x: Tensor, axis: Tensor | None = None) -> list[Dims]:
        axes = () if axis is None else constant_ints(axis)
        shapes: list[Dims] = [unknown_sizes(x.rank), (None,), (None,)]
        if axes is not None and (x.dims is not None or not axes):
            sizes = x.dims or dims.with_rank(x.dims, 1)
            index = _chosen_axis(sizes, axes)
            shapes[:2] = replaced(sizes, index, None), (sizes[index],)
        return shapes[: len(self.output_dtypes)]

    def kernel(self) -> Kernel:
        dtype, count = self.out_idx.numpy, len(self.output_dtypes)

        def distinct(x: Array, axis: Array | None = None) -> Sequence[Array]:
            index = _chosen_axis(x.shape, () if axis is None else int_vector(axis, "the axis"))
            keys = x if x.ndim == 1 else _slice_numbers(x, index)
            earliest = _first_occurrences(keys)
            first = np.flatnonzero(earliest == np.arange(len(keys)))
            numbers = np.empty(len(keys), dtype)
            numbers[first] = np.arange(len(first))
            places = numbers[earliest]
            counts = [np.bincount(places).astype(dtype)] if count > 2 else []
            return x.take(first, index), places, *counts

        return distinct


def _first_occurrences(keys: Array) -> Array:
    """Return where the value of each element of a vector is first found."""
    if keys.dtype == object:
        seen: dict[bytes, int] = {}
        return np.fromiter(map(seen.setdefault, keys.tolist(), range(len(keys))), np.intp)
    most = 8 * len(keys)  # Small numbers need no sorting.
    is_dense = keys.dtype.kind == "i" and keys.size and keys.min() >= 0 and keys.max() < most
    codes = keys if is_dense else np.unique(keys, return_inverse=True, equal_nan=False)[1]
    earliest = np.full(int(codes.max(initial=0)) + 1, len(keys))
    np.minimum.at(earliest, codes, np.arange(len(keys)))
    return earliest.take(codes)


def _chosen_axis(sizes: Ranked, axes: Sequence[int]) -> int:
    if len(axes) > 1:
        raise ValueError(f"there must be at most one axis, got {list(axes)}")
    if not axes:
        dims.with_rank(sizes, 1, "the input")
    return dims.normalize_axis(axes[0] if axes else 0, len(sizes))


def _slice_numbers(x: Array, axis: int) -> Any:
    """Number the slices along an axis, so that equal ones get equal numbers."""
    codes = np.unique(x.ravel(), return_inverse=True, equal_nan=False)[1].reshape(x.shape)
    return np.unique(codes, return_inverse=True, axis=axis)[1].ravel()


@op("Unique", inputs="x:T", outputs="y:T idx:out_idx")
class Unique(Distinct):
    pass


@op("UniqueWithCounts", inputs="x:T", outputs="y:T idx:out_idx count:out_idx")
class UniqueWithCounts(Distinct):
    pass


@op("UniqueV2", inputs="x:T axis:Taxis", outputs="y:T idx:out_idx")
class UniqueV2(Distinct):
    Taxis: DType = index_type(dtypes.int64)


@op("UniqueWithCountsV2", inputs="x:T axis:Taxis", outputs="y:T idx:out_idx count:out_idx")
class UniqueWithCountsV2(UniqueV2):
    pass


class UniqueElements(NamedTuple):
    """What `unique` returns."""

    y: Tensor
    idx: Tensor


class CountedElements(NamedTuple):
    """What `unique_with_counts` returns."""

    y: Tensor
    idx: Tensor
    count: Tensor  # type: ignore[assignment]


def unique(
    x: TensorLike, out_idx: DTypeLike = dtypes.int32, name: str | None = None
) -> UniqueElements:
    """Return the distinct elements of a vector, and where each element is among them."""
    return UniqueElements(*apply_op(Unique, x, out_idx=out_idx, name=name).outputs)


def unique_with_counts(
    x: TensorLike, out_idx: DTypeLike = dtypes.int32, name: str | None = None
) -> CountedElements:
    """Return what `unique` does, and how often each distinct element occurs."""
    return CountedElements(*apply_op(UniqueWithCounts, x, out_idx=out_idx, name=name).outputs)


@op("ListDiff", inputs="x:T y:T", outputs="out:T idx:out_idx")
class ListDiff(Op):
    out_idx: DType = index_type()

    allocates_outputs = True
    grad = no_gradient

    def infer_shape(self, x: Tensor, y: Tensor) -> list[Dims]:
        dims.with_rank(x.dims, 1, "x")
        dims.with_rank(y.dims, 1, "y")
        return [(None,), (None,)]

    def kernel(self) -> Kernel:
        def difference(x: Array, y: Array) -> tuple[Array, Array]:
            dims.with_rank(x.shape, 1, "x")
            dims.with_rank(y.shape, 1, "y")
            kept = np.flatnonzero(np.isin(x, y, invert=True))
            return x[kept], kept.astype(self.out_idx.numpy)

        return difference


class Difference(NamedTuple):
    """What `setdiff1d` returns."""

    out: Tensor
    idx: Tensor


def setdiff1d(
    x: TensorLike, y: TensorLike, index_dtype: DTypeLike = dtypes.int32, name: str | None = None
) -> Difference:
    """Return the elements of `x` that are not in `y`, and their positions in `x`."""
    return Difference(*apply_op(ListDiff, x, y, out_idx=index_dtype, name=name).outputs)
