"""Hashes of strings. Trained models depend on their exact values."""

from __future__ import annotations

import functools
import math
import struct
from collections.abc import Sequence

import numpy as np

from dfgraph.ops.kit import (
    Array,
    Dims,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    dims,
    no_gradient,
    op,
    renamed_argument,
)
from dfgraph.ops.strings.elementwise import EachElement, scalar_item
from dfgraph.ops.strings.farmhash import fingerprints
from dfgraph.ops.strings.words import MASK, Hash, Reader, Word, hash_each

_MURMUR_FACTOR = 0xC6A4A7935BD1E995


def combine_fingerprints(first: Array, second: Array) -> Array:
    """Return the fingerprints of pairs, given arrays with those of their halves."""
    factor = np.uint64(_MURMUR_FACTOR)

    def mix(x: Array) -> Array:
        mixed: Array = x ^ (x >> np.uint64(47))
        return mixed

    return mix(mix((first ^ factor ^ (mix(second * factor) * factor)) * factor) * factor)


def murmur64(read: Reader, length: int) -> Word:
    """MurmurHash64A with TensorFlow's seed."""
    *words, rest = read(0, length // 8 + 1, 8)
    state = (rest & 0) + (0xDECAFCAFFE ^ (length * _MURMUR_FACTOR & MASK))  # A word like `rest`.
    for word in words:
        scaled = word * _MURMUR_FACTOR & MASK
        state = (state ^ (scaled ^ scaled >> 47) * _MURMUR_FACTOR) * _MURMUR_FACTOR & MASK
    if length % 8:
        state = (state ^ rest) * _MURMUR_FACTOR & MASK
    state = (state ^ state >> 47) * _MURMUR_FACTOR & MASK
    return state ^ state >> 47


def _sip_rounds(v: list[Word], count: int) -> None:
    for _ in range(count):
        for a, b, turn in ((0, 1, 13), (2, 3, 16), (0, 3, 21), (2, 1, 17)):
            v[a] = v[a] + v[b] & MASK
            v[b] = (v[b] << turn | v[b] >> 64 - turn) & MASK ^ v[a]
            if b == 1:
                v[a] = (v[a] << 32 | v[a] >> 32) & MASK


def _siphash24(key: Sequence[int], read: Reader, length: int) -> Word:
    *words, rest = read(0, length // 8 + 1, 8)
    constants = struct.unpack(">4Q", b"somepseudorandomlygeneratedbytes")
    v = [(rest & 0) + (each ^ key[index % 2] & MASK) for index, each in enumerate(constants)]
    for word in (*words, rest | length % 256 << 56):
        v[3] ^= word
        _sip_rounds(v, 2)
        v[0] ^= word
    v[2] ^= 0xFF
    _sip_rounds(v, 4)
    return v[0] ^ v[1] ^ v[2] ^ v[3]


@functools.lru_cache(64)
def _keyed(*key: int) -> Hash:
    """One function for each key, under which its hashes are remembered."""
    return functools.partial(_siphash24, key)


def keyed_hashes(key: Sequence[int], texts: Array) -> Array:
    """Return the SipHash of each string."""
    if len(key) != 2:
        raise ValueError(f"the key must hold 2 numbers, got {len(key)}")
    return hash_each(_keyed(*key), texts)


class Bucketing(EachElement):
    num_buckets: int

    def hashes(self, texts: Array) -> Array:
        raise NotImplementedError

    def infer_shape(self, input: Tensor, *_: Tensor) -> Dims:
        if self.num_buckets < 1:
            raise ValueError(f"num_buckets must be at least 1, got {self.num_buckets}")
        return input.dims

    def kernel(self) -> Kernel:
        count = np.uint64(self.num_buckets)
        return lambda texts: (self.hashes(texts) % count).astype(np.int64)


@op("StringToHashBucket", inputs="string_tensor:string", outputs="output:int64")
class StringToHashBucket(Bucketing):
    def hashes(self, texts: Array) -> Array:
        return hash_each(murmur64, texts)


@op("StringToHashBucketFast", inputs="input:string", outputs="output:int64")
class StringToHashBucketFast(Bucketing):
    def hashes(self, texts: Array) -> Array:
        return fingerprints(texts)


@op("StringToHashBucketStrong", inputs="input:string", outputs="output:int64")
class StringToHashBucketStrong(Bucketing):
    key: tuple[int, ...]

    def hashes(self, texts: Array) -> Array:
        return keyed_hashes(self.key, texts)


@op("Fingerprint", inputs="data:T method:string", outputs="fingerprint:uint8")
class Fingerprint(Op):
    allocates_outputs = True
    grad = no_gradient

    def infer_shape(self, data: Tensor, method: Tensor) -> Dims:
        shape = dims.at_least_rank(data.dims, 1, "data")
        return (shape[0] if shape else None, 8)

    def kernel(self) -> Kernel:
        def fingerprint(data: Array, method: Array) -> Array:
            if scalar_item(method, "method") != b"farmhash64":
                raise ValueError(f"the only method is 'farmhash64', got {method.item()!r}")
            dims.at_least_rank(data.shape, 1, "data")
            rows = data.reshape(len(data), math.prod(data.shape[1:]))
            if data.dtype == object:
                rows = fingerprints(rows)
            if data.dtype != object or rows.shape[1] != 1:
                rows = fingerprints(np.fromiter((row.tobytes() for row in rows), object))
            return rows.astype("<u8").reshape(-1, 1).view(np.uint8)

        return fingerprint


def string_to_hash_bucket(
    string_tensor: TensorLike = None,
    num_buckets: int | None = None,
    name: str | None = None,
    input: TensorLike = None,
) -> Tensor:
    """Return the bucket of each string by MurmurHash."""
    texts = renamed_argument("input", input, "string_tensor", string_tensor)
    return apply(StringToHashBucket, texts, num_buckets=num_buckets, name=name)


def string_to_hash_bucket_fast(
    input: TensorLike, num_buckets: int, name: str | None = None
) -> Tensor:
    """Return the bucket of each string by FarmHash."""
    return apply(StringToHashBucketFast, input, num_buckets=num_buckets, name=name)


def string_to_hash_bucket_strong(
    input: TensorLike, num_buckets: int, key: Sequence[int], name: str | None = None
) -> Tensor:
    """Return the bucket of each string by SipHash, under a secret pair of numbers."""
    return apply(StringToHashBucketStrong, input, num_buckets=num_buckets, key=key, name=name)


def fingerprint(
    data: TensorLike, method: TensorLike = "farmhash64", name: str | None = None
) -> Tensor:
    """Return eight bytes that identify each item of a batch."""
    return apply(Fingerprint, data, method, name=name)
