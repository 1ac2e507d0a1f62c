"""Checks on the coordinates of a sparse tensor: a matrix with one row per value."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from dfgraph.ops.kit import Array, dims


def flat_positions(indices: Array, shape: Sequence[int]) -> Array:
    """Return where each row of `indices`, which must lie in `shape`, falls in row-major order."""
    outside = ((indices < 0) | (indices >= np.array(shape))).any(axis=1)
    if outside.any():
        row = int(outside.argmax())
        raise ValueError(f"{_describe(indices, row)} is out of bounds of {dims.show(tuple(shape))}")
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
