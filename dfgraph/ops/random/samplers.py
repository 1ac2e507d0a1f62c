"""Distributions over random bits: TensorFlow's exact ones, and faster ones for unseeded ops."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from dfgraph.core import forks
from dfgraph.ops.kit import Array, DType, dtypes
from dfgraph.ops.random.philox import WORDS_PER_BLOCK, Philox, blocks_for

RESERVED_PER_VALUE = 256
"""How much of the stream TensorFlow sets aside for each value, to leave room for rejections."""

_FEWEST_FOR_BOX_MULLER = 4096  # In float32 it is vectorized, which NumPy's own method is not.
_NORMALS_PER_PASS = 1 << 15
_TRUNCATION = 2  # Standard deviations.
_SMALLEST_RADIUS_DRAW = 1e-7  # Keeps the logarithm finite.
_FRACTION_BITS = {dtypes.float16: 10, dtypes.bfloat16: 7, dtypes.float32: 23}


class Sampler(ABC):
    """The randomness of one run of one op. Each method returns a new vector of `count` values."""

    @abstractmethod
    def words(self, count: int) -> Array:
        """Draw uint32 values."""

    @abstractmethod
    def normal(self, count: int, dtype: DType) -> Array:
        """Draw from the standard normal distribution."""

    @abstractmethod
    def truncated_normal(self, count: int, dtype: DType) -> Array:
        """Draw standard normal values that lie within two of zero."""

    @abstractmethod
    def permutation(self, count: int) -> Array:
        """Draw an order for `count` items."""

    def uniform(self, count: int, dtype: DType) -> Array:
        """Draw from [0, 1)."""
        return _fractions(self.words(count * _words_per_value(dtype)), dtype)

    def bits(self, count: int, dtype: DType) -> Array:
        """Draw from all the values of a 32-bit or 64-bit integer type."""
        return self.words(count * _words_per_value(dtype)).view(dtype.numpy)

    def integers(self, count: int, dtype: DType, low: int, high: int) -> Array:
        """Draw from [low, high)."""
        values = self.bits(count, dtype)
        unsigned = values.view(f"u{dtype.size}")
        unsigned %= high - low
        values += low  # Wraps back into range when the span is beyond the signed type.
        return values


class PhiloxSampler(Sampler):
    """Gives the values that TensorFlow's CPU kernels give from the same place in a stream."""

    def __init__(self, start: Philox) -> None:
        self._start = start

    def words(self, count: int) -> Array:
        return self._start.words(count)

    def normal(self, count: int, dtype: DType) -> Array:
        words = self.words((count + count % 2) * _words_per_value(dtype))
        return _box_muller(words, dtype)[:count].astype(dtype.numpy, copy=False)

    def truncated_normal(self, count: int, dtype: DType) -> Array:
        # Each group of values has a stretch of the stream to itself, and replaces its rejected
        # draws from there. Every pass takes the next block of all groups that are still short.
        width = WORDS_PER_BLOCK // _words_per_value(dtype)
        stretch = blocks_for(width * RESERVED_PER_VALUE)
        starts = np.arange(-(-count // width), dtype=np.uint64) * stretch

        def draw(offsets: Array) -> Array:
            return _box_muller(self._start.blocks(offsets).ravel(), dtype).reshape(-1, width)

        values = draw(starts)
        short = np.unique(np.flatnonzero(np.abs(values) >= _TRUNCATION) // width)
        block = 0
        while short.size:
            block += 1
            candidates = np.hstack([values[short], draw(starts[short] + block)])
            rejected = np.abs(candidates) >= _TRUNCATION
            kept_first = np.argsort(rejected, axis=1, kind="stable")[:, :width]
            values[short] = np.take_along_axis(candidates, kept_first, axis=1)
            short = short[rejected.sum(axis=1) > width]
        return values.ravel()[:count].astype(dtype.numpy, copy=False)

    def permutation(self, count: int) -> Array:
        positions = np.arange(count - 1)
        partners = positions + self.words(count - 1) % (count - positions)
        order = list(range(count))
        for position, partner in enumerate(partners.tolist()):  # Each swap depends on the last.
            order[position], order[partner] = order[partner], order[position]
        return np.array(order)


class EntropySampler(Sampler):
    """Gives unrepeatable values, so it is free to use NumPy's faster generator."""

    def __init__(self) -> None:
        self._reseed()
        # A child must not repeat its parent's values, and another thread may have held the lock.
        forks.mended(self, EntropySampler._reseed)

    def _reseed(self) -> None:
        self._generator = np.random.default_rng()

    def words(self, count: int) -> Array:
        raw: Array = self._generator.bit_generator.random_raw((count + 1) // 2)
        return raw.view(np.uint32)[:count]

    def normal(self, count: int, dtype: DType) -> Array:
        precision = _working_type(dtype).numpy
        if count >= _FEWEST_FOR_BOX_MULLER and precision == np.float32:
            values = np.empty(count + count % 2, precision)
            for start in range(0, count, _NORMALS_PER_PASS):
                part = values[start : start + _NORMALS_PER_PASS]
                part[:] = _box_muller(self.words(len(part)), dtype)
            return values[:count].astype(dtype.numpy, copy=False)
        values = self._generator.standard_normal(count, precision)
        return values.astype(dtype.numpy, copy=False)

    def truncated_normal(self, count: int, dtype: DType) -> Array:
        precision = _working_type(dtype)
        values = self.normal(count, precision)
        rejected = np.flatnonzero(np.abs(values) >= _TRUNCATION)
        while rejected.size:
            values[rejected] = redrawn = self.normal(rejected.size, precision)
            rejected = rejected[np.abs(redrawn) >= _TRUNCATION]
        return values.astype(dtype.numpy, copy=False)

    def permutation(self, count: int) -> Array:
        return self._generator.permutation(count)


def _words_per_value(dtype: DType) -> int:
    return 2 if dtype.size == 8 else 1


def _working_type(dtype: DType) -> DType:
    return dtype if dtype is dtypes.float64 else dtypes.float32


def _fractions(words: Array, dtype: DType) -> Array:
    """Read the low bits of each word, or pair of words, as the binary digits of a fraction."""
    if dtype is dtypes.float64:
        values: Array = (words[0::2] & 0xFFFFF) * 2.0**-20 + words[1::2] * 2.0**-52
        return values
    digits = _FRACTION_BITS[dtype]
    values = (words & ((1 << digits) - 1)).view(np.int32).astype(np.float32)
    values *= 2.0**-digits
    return values.astype(dtype.numpy, copy=False)


def _box_muller(words: Array, dtype: DType) -> Array:
    """Turn each two uniform draws into two normal ones, in the working type of `dtype`."""
    values = _fractions(words, _working_type(dtype))
    radius = np.sqrt(-2 * np.log(np.maximum(values[0::2], _SMALLEST_RADIUS_DRAW)))
    angle = (values[1::2] * np.float64(2 * np.pi)).astype(values.dtype, copy=False)
    np.multiply(np.sin(angle), radius, out=values[0::2])
    np.multiply(np.cos(angle), radius, out=values[1::2])
    return values
