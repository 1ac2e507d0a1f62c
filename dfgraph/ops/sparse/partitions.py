"""Rows of different lengths, laid end to end. "Splits" are the offsets of their edges."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from dfgraph.ops.kit import (
    Array,
    dims,
)
from dfgraph_proto.limits import limits


def splits_of(lengths: Sequence[int] | Array, dtype: Any = np.int64) -> Array:
    """Return the splits of rows of these lengths."""
    splits = np.zeros(len(lengths) + 1, dtype)
    splits[1:] = np.cumsum(lengths)
    return splits


def check_splits(splits: Array, count: int) -> None:
    """Raise unless `splits` divides `count` values into rows."""
    dims.with_rank(splits.shape, 1, "row splits")
    if not splits.size or splits[0] != 0 or splits[-1] != count or (np.diff(splits) < 0).any():
        raise ValueError(f"row splits must rise from 0 to the number of values, {count}")


def check_nested(nested_splits: Sequence[Array], values: Array) -> None:
    """Raise unless each level divides the rows of the next, and the last one the values."""
    for level, splits in enumerate(nested_splits, 1):
        is_last = level == len(nested_splits)
        check_splits(splits, len(values) if is_last else nested_splits[level].size - 1)


def uniform_splits(shape: Sequence[int], dtype: Any) -> list[Array]:
    """Return the nested splits that arrange values in a dense shape."""
    return [
        np.arange(math.prod(shape[:axis]) + 1, dtype=dtype) * shape[axis]
        for axis in range(1, len(shape))
    ]


def coordinates(lengths: Sequence[int] | Array) -> tuple[Array, Array]:
    """Return the row and the column of each value in rows of these lengths."""
    counts = np.asarray(lengths, np.int64)
    limits.check("tensor_bytes", int(8 * counts.sum(dtype=float)), "the list of values")
    rows = np.arange(len(counts), dtype=np.int64).repeat(counts)
    return rows, np.arange(len(rows), dtype=np.int64) - (counts.cumsum() - counts)[rows]


def sparse_rows(lengths: Sequence[int] | Array) -> tuple[Array, Array]:
    """Return the indices and the shape of a sparse matrix whose rows have these lengths."""
    rows, columns = coordinates(lengths)
    indices = np.empty((len(rows), 2), np.int64)
    indices[:, 0], indices[:, 1] = rows, columns
    return indices, np.array([len(lengths), columns.max(initial=-1) + 1], np.int64)
