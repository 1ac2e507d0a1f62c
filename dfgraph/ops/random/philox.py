"""The Philox 4x32-10 generator (Salmon et al., 2011), computed for many counters at once."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from dfgraph.ops.kit import Array

WORDS_PER_BLOCK = 4
UINT64_MASK = (1 << 64) - 1

_WORD_MASK = np.uint64(0xFFFFFFFF)
_WORD_BITS = np.uint64(32)
_MULTIPLIERS = np.array([[0xD2511F53], [0xCD9E8D57]], np.uint64)
_KEY_BUMPS = np.array([[[0x9E3779B9 * n], [0xBB67AE85 * n]] for n in range(10)], np.uint64)
_BLOCKS_PER_PASS = 8192  # The working arrays of one pass stay in the cache.


class Philox(NamedTuple):
    """A place in a stream: a 64-bit key and a 128-bit counter. Each count gives one block."""

    key: int
    counter: int

    def skipped(self, blocks: int) -> Philox:
        """Return the place that is this many blocks further on."""
        return Philox(self.key, (self.counter + blocks) % (1 << 128))

    def blocks(self, offsets: Array) -> Array:
        """Return a row of four uint32 words for each uint64 offset from this place."""
        high, low = map(np.uint64, divmod(self.counter, 1 << 64))
        keys = _KEY_BUMPS + np.array([[self.key], [self.key >> 32]], np.uint64)
        words = np.empty((len(offsets), WORDS_PER_BLOCK), np.uint32)
        for start in range(0, len(offsets), _BLOCKS_PER_PASS):
            part = slice(start, start + _BLOCKS_PER_PASS)
            lows = offsets[part] + low
            even, odd = _scramble(np.array([lows, (lows < low) + high]), keys)
            words[part, 0], words[part, 2] = even
            words[part, 1], words[part, 3] = odd
        return words

    def words(self, count: int) -> Array:
        """Return the next `count` uint32 words."""
        return self.blocks(np.arange(blocks_for(count), dtype=np.uint64)).ravel()[:count]


def blocks_for(words: int) -> int:
    """Return how many blocks it takes to supply this many words."""
    return -(-words // WORDS_PER_BLOCK)


def _scramble(counters: Array, keys: Array) -> tuple[Array, Array]:
    """Turn the two halves of each counter into words 0 and 2, and words 1 and 3, of its block.

    Words sit in the low half of a uint64. Only the even ones, which get multiplied, need the high
    half cleared.
    """
    even, odd = counters & _WORD_MASK, counters >> _WORD_BITS
    for key in keys:
        even *= _MULTIPLIERS
        products = even[::-1]
        odd ^= products >> _WORD_BITS
        odd ^= key
        odd &= _WORD_MASK
        even, odd = odd, products
    return even, odd
