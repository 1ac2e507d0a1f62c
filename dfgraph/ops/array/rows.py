"""Updating some rows of an array in place, where a row may be named more than once."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from dfgraph.ops.kit import Array, dtypes

_WIDE = 16
_FEWEST_FOR_SCIPY = 1 << 14
_ELEMENTS_PER_ROUND = 2048  # With fewer, a round's calls cost more than `ufunc.at` does.


def _stable_order(rows: Array) -> Array:
    """Return the permutation that sorts row numbers. NumPy sorts 16-bit ones by radix."""
    is_narrow = rows.size > 256 and rows.max() < 1 << 16
    return (rows.astype(np.uint16) if is_narrow else rows).argsort(kind="stable")


def _by_mention(rows: Array) -> tuple[Array, list[int]] | None:
    """Order the positions as first mentions, second, ..., and say where each of those groups ends.

    Returns None if no row is repeated.
    """
    order, places = _stable_order(rows), np.arange(rows.size)
    ordered, is_first = rows[order], np.ones(rows.size, bool)
    np.not_equal(ordered[1:], ordered[:-1], out=is_first[1:])
    if is_first.all():
        return None
    mention = places - np.maximum.accumulate(places * is_first)
    return order[_stable_order(mention)], np.bincount(mention).cumsum().tolist()


def distinct_rounds(rows: Array) -> Iterator[Array | slice]:
    """Split the positions of a vector into groups without repeats: first mentions, second, ..."""
    if (found := _by_mention(rows)) is None:
        yield slice(None)
    else:
        yield from (found[0][start:stop] for start, stop in pairwise([0, *found[1]]))


def passed_over_nan(extreme: np.ufunc, updates: Array) -> Array:
    """Return the updates of a scattered maximum or minimum, in which a NaN changes nothing."""
    if not dtypes.as_dtype(updates.dtype).is_floating:
        return updates
    neutral = updates.dtype.type(-np.inf if extreme is np.maximum else np.inf)
    return np.where(np.isnan(updates), neutral, updates)


def combine_rows(combine: np.ufunc, table: Array, rows: Array, updates: Array) -> None:
    """Combine each of `updates` into its row of a contiguous `table`, in order."""
    rows, width = rows.reshape(-1), math.prod(table.shape[1:])

    def combine_distinct(chosen: Array, values: Array) -> None:
        part = table.take(chosen, 0)
        table[chosen] = combine(part, values, out=part)

    if width >= _WIDE and updates.size >= 4 * _ELEMENTS_PER_ROUND:
        updates, start = updates.reshape(len(rows), *table.shape[1:]), 0
        if (found := _by_mention(rows)) is None:
            return combine_distinct(rows, updates)
        order, ends = found
        for stop in ends:
            if (stop - start) * width < _ELEMENTS_PER_ROUND:
                break
            combine_distinct(rows[order[start:stop]], updates.take(order[start:stop], 0))
            start = stop
        rows, updates = rows[order[start:]], updates.take(order[start:], 0)
    # `ufunc.at` is many times faster on vectors, so every element gets an index of its own.
    elements = rows if width == 1 else rows.astype(np.intp)[:, None] * width + np.arange(width)
    return combine.at(table.reshape(-1), elements.reshape(-1), updates.reshape(-1))


def added_to_zeros(zeros: Array, rows: Array, updates: Array) -> Array:
    """Return a table of zeros with each of `updates` added to its row, in order."""
    width = math.prod(zeros.shape[1:])
    if width == 1 or updates.size < _FEWEST_FOR_SCIPY or zeros.dtype.char not in "fd":
        combine_rows(np.add, zeros, rows, updates)
        return zeros
    from scipy.sparse import csc_array

    ones, starts = np.ones(rows.size, zeros.dtype), np.arange(rows.size + 1)
    matrix = csc_array((ones, rows.reshape(-1), starts), (len(zeros), rows.size))
    total: Array = matrix @ updates.reshape(rows.size, width)
    return total.reshape(zeros.shape)
