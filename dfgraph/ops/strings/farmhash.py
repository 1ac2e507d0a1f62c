"""FarmHash's fingerprints, which no library offers as wheels for every platform."""

from __future__ import annotations

import struct
from functools import partial
from typing import Any

from dfgraph.ops.kit import Array
from dfgraph.ops.strings.words import MASK, Reader, Word, hash_each, hash_one

_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F
_SEED = 81
_BLOCK = 64


def fingerprints(texts: Array) -> Array:
    """Return the fingerprint of each string."""
    return hash_each(_fingerprint, texts)


def _fingerprint(read: Reader, length: int) -> Word:
    if length == 0:
        return _K2
    if length > _BLOCK:
        return _of_blocks(read, length)
    if length < 4:
        (first,), (middle,), (last,) = (read(at, 1, 1) for at in (0, length // 2, length - 1))
        return _fold((first + (middle << 8)) * _K2 ^ (length + (last << 2)) * _K0) * _K2 & MASK
    factor = _K2 + 2 * length
    if length < 8:
        (head,), (tail,) = read(0, 1, 4), read(length - 4, 1, 4)
        return _merge(length + (head << 3), tail, factor)
    if length <= 16:
        (head,), (tail,) = read(0, 1, 8), read(length - 8, 1, 8)
        head = head + _K2
        left, right = _rotate(tail, 37) * factor + head, (_rotate(head, 25) + tail) * factor
        return _merge(left, right, factor)

    def stir(a: Word, b: Word, c: Word, d: Word, salt: Word) -> tuple[Word, Word]:
        left = _rotate(a + b, 43) + _rotate(c, 30) + d
        return left, _merge(left, a + _rotate(b + salt, 18) + c, factor)

    head, tail = read(0, 2, 8), read(length - 16, 2, 8)
    start = head[0] * (_K1 if length <= 32 else _K2)
    left, mixed = stir(start, head[1], tail[1] * factor, tail[0] * _K2, _K2)
    if length <= 32:
        return mixed
    head, tail = read(16, 2, 8), read(length - 32, 2, 8)
    ends = (left + tail[0]) * factor, (mixed + tail[1]) * factor
    return stir(head[0] * factor, head[1], *ends, start)[1]


def _of_blocks(read: Reader, length: int) -> Word:
    """Hash more than one block. The last block is the string's end, and may overlap another."""
    (first,) = read(0, 1, 8)
    zero = first & 0  # NumPy wraps around only if every part of the state is an array.
    y = zero + (_SEED * _K1 + 113 & MASK)
    state = (first + (_SEED * _K2 & MASK), y, _fold(y * _K2 + 113) * _K2, zero, zero, zero, zero)
    for offset in range(0, length - _BLOCK, _BLOCK):
        state = _absorb(state, read(offset, 8, 8), _K1, 1)
    x, y, z, v0, v1, w0, w1 = state
    factor = _K1 + ((z & 0xFF) << 1)
    w0 = w0 + (length - 1) % _BLOCK
    state = x, y, z, v0 + w0, v1, v0 + 2 * w0, w1
    x, y, z, v0, v1, w0, w1 = _absorb(state, read(length - _BLOCK, 8, 8), factor, 9)
    return _merge(_merge(v0, w0, factor) + _fold(y) * _K0 + z, _merge(v1, w1, factor) + x, factor)


def _absorb(state: tuple[Word, ...], words: Any, factor: Word, weight: int) -> tuple[Word, ...]:
    x, y, z, v0, v1, w0, w1 = state
    x, y, z = (
        _rotate(z + w0, 33) * factor,
        _rotate(y + v1 + words[6], 42) * factor + v0 * weight + words[5],
        _rotate(x + y + v0 + words[1], 37) * factor ^ w1 * weight,
    )
    v = _half_block(words[:4], v1 * factor, z + w0)
    w = _half_block(words[4:], x + w1, y + words[2])
    return x, y, z, *v, *w


def _half_block(words: Any, a: Word, b: Word) -> tuple[Word, Word]:
    start = a + words[0]
    total = start + words[1] + words[2]
    spread = _rotate(b + start + words[3], 21) + _rotate(total, 44) + start
    return total + words[3] & MASK, spread & MASK


def _merge(a: Word, b: Word, factor: Word) -> Word:
    return _fold((b ^ _fold((a ^ b) * factor)) * factor) * factor & MASK


def _fold(x: Word) -> Word:
    x = x & MASK
    return x ^ x >> 47


def _rotate(x: Word, bits: int) -> Word:
    """Rotate right. Bits past the 64th are left for a later step to drop."""
    x = x & MASK
    return x >> bits | x << 64 - bits


_join = partial(_merge, factor=0x9DDFEA08EB382D69)


def _words(text: bytes, offset: int, count: int) -> tuple[int, ...]:
    return struct.unpack_from(f"<{count}Q", text, offset)


def fingerprint128(text: bytes) -> tuple[int, int]:
    """Return the low and the high half."""
    a, b = _K0, _K1
    if len(text) >= 16:
        a, b = _words(text, 0, 2)
        b, text = b + _K0 & MASK, text[16:]
    return (_of_short if len(text) < 128 else _of_long)(text, a, b)


def _of_short(text: bytes, a: int, b: int) -> tuple[int, int]:
    if len(text) <= 16:
        a = _fold(a * _K1) * _K1
        c = b * _K1 + hash_one(_fingerprint, text)
        d = _fold(a + (_words(text, 0, 1)[0] if len(text) >= 8 else c))
    else:
        before, last = _words(text, len(text) - 16, 2)
        c = _join(last + _K1, a)
        d = _join(b + len(text), c + before)
        a += d
        for offset in range(0, len(text) - 16, 16):
            first, second = _words(text, offset, 2)
            a = (a ^ _fold(first * _K1) * _K1) * _K1 & MASK
            c = (c ^ _fold(second * _K1) * _K1) * _K1 & MASK
            b, d = b ^ a, d ^ c
    a, b = _join(a, c), _join(d, b)
    return a ^ b, _join(b, a)


def _of_long(text: bytes, x: int, y: int) -> tuple[int, int]:
    head, z, tail = _words(text, 0, 12), len(text) * _K1, len(text) % 128
    v0 = _rotate(y ^ _K1, 49) * _K1 + head[0]
    v1 = _rotate(v0, 42) * _K1 + head[1]
    w0, w1 = _rotate(y + z, 35) * _K1 + x, _rotate(x + head[11], 53) * _K1
    for offset in range(0, len(text) - tail, 64):
        x, y, z, v0, v1, w0, w1 = _absorb(
            (x, y, z, v0, v1, w0, w1), _words(text, offset, 8), _K1, 1
        )
    x += _rotate(v0 + z, 49) * _K0
    y, z = y * _K0 + _rotate(w1, 37), z * _K0 + _rotate(w0, 27)
    w0, v0 = w0 * 9, v0 * _K0
    for done in range(0, tail, 32):
        words = _words(text, len(text) - done - 32, 4)
        y = _rotate(x + y, 42) * _K0 + v1
        w0 += words[2]
        x, z, w1 = x * _K0 + w0, z + w1 + words[0], w1 + v0
        v0, v1 = _half_block(words, v0 + z, v1)
        v0 *= _K0
    x, y = _join(x, v0), _join(y + z, w0)
    return _join(x + v1, w1) + y & MASK, _join(x + w1, y + v1)
