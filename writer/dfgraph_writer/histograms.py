"""Counting values into a `HistogramProto`."""

from __future__ import annotations

import sys
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfgraph_proto import HistogramProto

_LARGEST = sys.float_info.max
_BLOCK = 1 << 13  # Elements widened to float64 at a time, so that they stay in the cache.


def histogram(
    values: NDArray[Any], bins: Any = "tensorflow", max_bins: int | None = None
) -> HistogramProto:
    """Return the histogram of the finite elements of `values`.

    `bins` is "tensorflow" for the buckets of TensorFlow's histogram op, or whatever
    `numpy.histogram` takes. Neighbouring buckets are joined until at most `max_bins` are left.
    """
    if max_bins is not None and max_bins < 1:
        raise ValueError(f"max_bins must be at least 1, got {max_bins}.")
    ordered = _finite_in_order(values)
    if not ordered.size:
        return HistogramProto(min=_LARGEST, max=-_LARGEST, bucket_limit=[_LARGEST], bucket=[0])
    if isinstance(bins, str) and bins == "tensorflow":
        limits = _tensorflow_limits()
        below = ordered.searchsorted(_rounded_up(limits[:-1], ordered.dtype))
        counts = np.diff(below, prepend=0, append=ordered.size)
    else:
        counts, edges = np.histogram(ordered.astype(np.float64, copy=False), bins)
        limits = edges[1:]
    if max_bins is not None:
        counts, limits = _joined(counts, limits, max_bins)
    # A run of empty buckets is stored as its last one.
    kept = counts > 0
    kept[:-1] |= counts[1:] > 0
    kept[-1] = True
    total, squares = _sums(ordered)
    return HistogramProto(
        min=ordered[0],
        max=ordered[-1],
        num=ordered.size,
        sum=total,
        sum_squares=squares,
        bucket_limit=limits[kept].tolist(),
        bucket=counts[kept].tolist(),
    )


def _finite_in_order(values: NDArray[Any]) -> NDArray[Any]:
    # One vectorised sort is far quicker than a search among the buckets for each value.
    exact = np.float32 if np.can_cast(values.dtype, np.float32) else np.float64
    ordered = np.array(values, exact).ravel("K")
    ordered.sort()
    return ordered[
        ordered.searchsorted(exact("-inf"), "right") : ordered.searchsorted(exact("inf"))
    ]


def _rounded_up(limits: NDArray[np.float64], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Return `limits` in `dtype`, with the same values of that type below each."""
    with np.errstate(over="ignore"):
        near = limits.astype(dtype)
    return np.where(near < limits, np.nextafter(near, dtype.type("inf")), near)


def _sums(values: NDArray[Any]) -> tuple[float, float]:
    """Return the sums of the values and of their squares, in double precision."""
    total = squares = 0.0
    with np.errstate(over="ignore", invalid="ignore"):
        for start in range(0, values.size, _BLOCK):
            block = values[start : start + _BLOCK].astype(np.float64, copy=False)
            total += block.sum()
            squares += block.dot(block)
    return total, squares


@cache
def _tensorflow_limits() -> NDArray[np.float64]:
    """Return each bucket's exclusive upper limit. They grow by a tenth, both ways from zero."""
    positive = [1e-12]
    while (limit := positive[-1] * 1.1) < 1e20:
        positive.append(limit)
    positive.append(_LARGEST)
    return np.array([*(-limit for limit in reversed(positive)), 0.0, *positive])


def _joined(
    counts: NDArray[Any], limits: NDArray[Any], max_bins: int
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the occupied range of buckets as at most `max_bins` wider ones."""
    occupied = np.flatnonzero(counts)
    first, stop = (occupied[0], occupied[-1] + 1) if occupied.size else (0, 1)
    width = -((first - stop) // max_bins)
    starts = np.arange(first, stop, width)
    return np.add.reduceat(counts[:stop], starts), limits[np.minimum(starts + width, stop) - 1]
