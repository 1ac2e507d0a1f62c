"""Counting values into a `HistogramProto`."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfgraph_proto import HistogramProto
from dfgraph_writer.values import as_float, as_numbers

_LARGEST = sys.float_info.max
_LEADING_BITS = 16
_BLOCK = 1 << 15  # Elements taken at a time, so that they stay in the cache.


def histogram(
    values: NDArray[Any], bins: Any = "tensorflow", max_bins: int | None = None
) -> HistogramProto:
    """Return the histogram of the finite elements of `values`.

    `bins` is "tensorflow" for the buckets of TensorFlow's histogram op, or whatever
    `numpy.histogram` takes. Neighbouring buckets are joined until at most `max_bins` are left.
    """
    if max_bins is not None and max_bins < 1:
        raise ValueError(f"max_bins must be at least 1, got {max_bins}.")
    is_finite = np.isfinite(values)
    finite = values.ravel("K") if is_finite.all() else values[is_finite]
    if not finite.size:
        return HistogramProto(min=_LARGEST, max=-_LARGEST, bucket_limit=[_LARGEST], bucket=[0])
    lowest, highest = float(finite.min()), float(finite.max())
    # What a diverged model holds may have no range that NumPy can divide.
    is_divisible = np.ndim(bins) > 0 or 0 < highest - lowest < _LARGEST
    if (isinstance(bins, str) and bins == "tensorflow") or not is_divisible:
        counts, limits = _count_in_tensorflow_buckets(finite), _tensorflow_limits()
    else:
        counts, edges = np.histogram(finite.astype(np.float64, copy=False), bins)
        limits = edges[1:]
    if max_bins is not None:
        counts, limits = _joined(counts, limits, max_bins)
    # A run of empty buckets is stored as its last one.
    kept = counts > 0
    kept[:-1] |= counts[1:] > 0
    kept[-1] = True
    total, squares = _sums(finite)
    return HistogramProto(
        min=lowest,
        max=highest,
        num=finite.size,
        sum=total,
        sum_squares=squares,
        bucket_limit=limits[kept].tolist(),
        bucket=counts[kept].tolist(),
    )


def counted_histogram(limits: Any, counts: Any, **totals: Any) -> HistogramProto:
    """Return a histogram from its buckets' upper limits and counts, and its other fields."""
    limits, counts = as_numbers(limits).ravel(), as_numbers(counts).ravel()
    if limits.size != counts.size:
        raise ValueError(
            f"Expected one upper limit for each bucket, got {limits.size} for {counts.size}."
        )
    fields = {name: as_float(total) for name, total in totals.items()}
    return HistogramProto(bucket_limit=limits.tolist(), bucket=counts.tolist(), **fields)


def _blocks(values: NDArray[Any], dtype: Any) -> Iterator[NDArray[Any]]:
    for start in range(0, values.size, _BLOCK):
        yield values[start : start + _BLOCK].astype(dtype, copy=False)


def _count_in_tensorflow_buckets(values: NDArray[Any]) -> NDArray[Any]:
    dtype = np.dtype(np.float32 if values.dtype == np.float32 else np.float64)
    offsets, bucket_of_range = _ranges_of_bits(dtype)
    shift = 8 * dtype.itemsize - _LEADING_BITS
    counts = np.zeros(len(bucket_of_range), np.intp)
    for block in _blocks(values, dtype):
        bits = block.view(offsets.dtype)
        ranges = (bits + offsets.take((bits >> shift).astype(np.intp))) >> shift
        counts += np.bincount(ranges.astype(np.intp), minlength=len(counts))
    return np.bincount(bucket_of_range, counts, len(_tensorflow_limits()))


@cache
def _ranges_of_bits(dtype: np.dtype[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Read as unsigned integers, the floats of one bucket form a range. Number these ranges.

    Floats with the same leading bits span two ranges at most, so one addend for each value of those
    bits turns them into the range's number. Returns the addends, and the bucket of each range.
    """
    limits, unsigned = _tensorflow_limits()[:-1], np.dtype(f"u{dtype.itemsize}")
    shift, sign = 8 * dtype.itemsize - _LEADING_BITS, 1 << 8 * dtype.itemsize - 1
    positive = limits[limits >= 0]
    rounded = positive.astype(dtype)
    bits = rounded.view(unsigned)
    negative = [np.array([sign], unsigned), sign + bits + (rounded <= positive)]  # From -0.0 down.
    starts = np.concatenate([bits + (rounded < positive), *negative])
    first = np.arange(1 << _LEADING_BITS, dtype=unsigned) << shift
    number = starts.searchsorted(first, "right") - 1
    room = np.minimum(np.roll(starts, -1)[number] - first, 1 << shift)
    addends = ((number.astype(unsigned) + 1) << shift) - room - first
    return addends, limits.searchsorted(starts.view(dtype), "right")


def _sums(values: NDArray[Any]) -> tuple[float, float]:
    """Return the sums of the values and of their squares, in double precision."""
    total = squares = 0.0
    with np.errstate(over="ignore", invalid="ignore"):
        for block in _blocks(values, np.float64):
            total += block.sum()
            squares += np.einsum("i,i", block, block)  # `dot` would wake the threads of BLAS.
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
