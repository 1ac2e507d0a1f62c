"""Hashing many strings at once, a 64-bit word at a time.

The steps of a hash depend only on a string's length. So the same code hashes one string with
Python's integers, or many of one length with arrays.
"""

from __future__ import annotations

import struct
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from dfgraph.ops.kit import Array

MASK = (1 << 64) - 1
_STRUCT_CODES = {1: "B", 4: "I", 8: "Q"}
_FEWEST_FOR_ARRAYS = 16  # For fewer strings, NumPy's calls cost more than they save.

Word: TypeAlias = Any  # A Python integer, or a uint64 array with an element for each string.
# Given an offset, a count and a size in bytes, a reader returns that many little-endian numbers.
Reader: TypeAlias = Callable[[int, int, int], Any]
# A hash takes a reader and the length. It may read a word past the end, where there are zeros.
Hash: TypeAlias = Callable[[Reader, int], Word]


def hash_one(function: Hash, text: bytes) -> int:
    padded = text + bytes(8)

    def read(offset: int, count: int, size: int) -> tuple[int, ...]:
        return struct.unpack_from(f"<{count}{_STRUCT_CODES[size]}", padded, offset)

    found: int = function(read, len(text))
    return found


_remembered = lru_cache(1 << 15)(hash_one)


def _one_by_one(function: Hash, texts: list[bytes]) -> Array:
    """Words and categories come again and again, so the hashes of short strings are kept."""
    hashes = [(_remembered if len(x) <= 64 else hash_one)(function, x) for x in texts]
    return np.array(hashes, np.uint64)


def hash_each(function: Hash, texts: Array) -> Array:
    flat = texts.ravel()
    if len(flat) < 8 * _FEWEST_FOR_ARRAYS:  # They have several lengths.
        return _one_by_one(function, flat.tolist()).reshape(texts.shape)
    lengths = np.fromiter(map(len, flat.tolist()), np.int64, len(flat))
    order = np.argsort(lengths.astype(np.min_scalar_type(lengths.max())), kind="stable")
    found = np.empty(len(flat), np.uint64)
    for alike in np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1):
        found[alike] = _of_one_length(function, flat[alike].tolist())
    return found.reshape(texts.shape)


def _of_one_length(function: Hash, texts: list[bytes]) -> Any:
    if len(texts) < _FEWEST_FOR_ARRAYS:
        return _one_by_one(function, texts)
    data, length = bytes(8).join([*texts, b""]), len(texts[0])

    def read(offset: int, count: int, size: int) -> Array:
        shape, strides = (count, len(texts)), (size, length + 8)
        columns: Array = np.ndarray(shape, f"<u{size}", data, offset, strides)
        return columns.astype(np.uint64, order="C")

    return function(read, length)
