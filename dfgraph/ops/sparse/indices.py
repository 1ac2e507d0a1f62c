"""Work on the coordinates of a sparse tensor: a matrix with one row per value."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from dfgraph.ops.kit import Array, Dim, Dims, dims


def count_and_rank(indices: Dims, values: Dims = None, shape: Dims = None) -> tuple[Dim, Dim]:
    """Given the shapes of a sparse tensor's parts, return its number of values and its rank."""
    count, rank = dims.with_rank(indices, 2, "indices")
    (length,), (axes,) = dims.with_rank(values, 1, "values"), dims.with_rank(shape, 1, "shape")
    return (
        dims.merge_dim(count, length, "the numbers of indices and of values"),
        dims.merge_dim(rank, axes, "the lengths of each index and of the shape"),
    )


def check_parts(indices: Array, values: Array | None, shape: Array) -> None:
    """Raise unless three arrays make a sparse tensor, in whatever order its values are."""
    count_and_rank(indices.shape, None if values is None else values.shape, shape.shape)
    check_bounds(indices, shape.tolist())


def check_bounds(indices: Array, shape: Sequence[int]) -> None:
    """Raise unless each row of `indices` lies in `shape`."""
    outside = (indices < 0) | (indices >= np.array(shape))
    if outside.any():
        row = int(outside.any(axis=1).argmax())
        raise ValueError(f"{_describe(indices, row)} is out of bounds of {dims.show(tuple(shape))}")


def row_major_order(indices: Array) -> Array:
    """Return the permutation that sorts `indices`. Repeats keep their order."""
    is_tied, is_sorted = np.ones(max(len(indices) - 1, 0), bool), True
    for column in indices.T:  # Most are sorted already, which is far quicker to see.
        is_sorted = is_sorted and not (is_tied & (column[1:] < column[:-1])).any()
        is_tied &= column[1:] == column[:-1]
    return np.arange(len(indices)) if is_sorted else np.lexsort(indices.T[::-1])


def group_rows(indices: Array) -> tuple[Array, Array]:
    """Return the distinct rows in order, and the place of each row among them."""
    order = row_major_order(indices)
    ordered = indices[order]
    is_first = np.ones(len(indices), bool)
    is_first[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    groups = np.empty(len(indices), np.int64)
    groups[order] = np.cumsum(is_first) - 1
    return ordered[is_first], groups


def values_at(wanted: Array, indices: Array, values: Array) -> Array:
    """Return the value of a sparse tensor at each row of `wanted`, or zero where it has none."""
    distinct, groups = group_rows(np.concatenate([indices, wanted]))
    found = np.zeros(len(distinct), values.dtype)
    found[groups[: len(indices)]] = values
    return found[groups[len(indices) :]]


def flat_positions(indices: Array, shape: Sequence[int]) -> Array:
    """Return where each row of `indices`, which must lie in `shape`, falls in row-major order."""
    check_bounds(indices, shape)
    positions = np.zeros(len(indices), np.int64)
    for size, column in zip(shape, indices.T, strict=True):
        positions *= size
        positions += column
    return positions


def check_ordered(indices: Array, positions: Array) -> None:
    """Raise unless `indices`, with these flat positions, are sorted and have no repeats."""
    steps = np.diff(positions)
    if (wrong := np.flatnonzero(steps <= 0)).size:
        fault = "repeated" if steps[wrong[0]] == 0 else "out of order"
        raise ValueError(f"{_describe(indices, int(wrong[0]) + 1)} is {fault}")


def _describe(indices: Array, row: int) -> str:
    return f"indices[{row}] = {dims.show(tuple(indices[row].tolist()))}"
