"""Updating some rows of an array in place, where a row may be named more than once."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from dfgraph.ops.kit import Array


def distinct_rounds(rows: Array) -> Iterator[Array | slice]:
    """Split the positions of a vector into groups without repeats: first mentions, second, ..."""
    order = np.argsort(rows, kind="stable")
    ordered = rows[order]
    if (ordered[1:] != ordered[:-1]).all():
        yield slice(None)
        return
    mention = np.arange(rows.size) - np.searchsorted(ordered, ordered)
    by_mention = order[np.argsort(mention, kind="stable")]
    yield from np.split(by_mention, np.cumsum(np.bincount(mention))[:-1])


def combine_rows(combine: np.ufunc, table: Array, rows: Array, updates: Array) -> None:
    """Combine each of `updates` into its row of a contiguous `table`, in order."""
    # `ufunc.at` is many times faster on vectors, so every element gets an index of its own.
    width = math.prod(table.shape[1:])
    elements = rows.astype(np.intp)[:, None] * width + np.arange(width)
    combine.at(table.reshape(-1), elements.reshape(-1), updates.reshape(-1))
