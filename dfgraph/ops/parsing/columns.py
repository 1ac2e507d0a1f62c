"""One feature of many examples, gathered into a dense, sparse or ragged tensor."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

import dfgraph_proto
from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    dims,
    dtypes,
)
from dfgraph.ops.sparse.partitions import coordinates, sparse_rows
from dfgraph_proto.limits import limits

_LISTS = {dtypes.float32: "float_list", dtypes.int64: "int64_list", dtypes.string: "bytes_list"}
FEATURE_TYPES = frozenset(_LISTS)
_FEWEST_PACKED = {dtypes.float32: 64, dtypes.int64: 1024}


def parse_messages(message_type: str, serialized: Array) -> Iterator[Any]:
    """Yield the message in each element. One at a time, they stay in the cache."""
    try:
        yield from map(getattr(dfgraph_proto, message_type).FromString, serialized.flat)
    except DecodeError as error:
        name = message_type.removeprefix("Shallow")
        raise ValueError(f"could not parse the input as {name}: {error}") from None


def _as_array(listed: Any, dtype: DType) -> Array:
    """Return the values of a list message. Many numbers are read from their packed form."""
    count = len(listed.value)
    if dtype is dtypes.string or count < _FEWEST_PACKED[dtype]:
        return np.array(listed.value[:], dtype.numpy)
    listed.DiscardUnknownFields()
    packed = np.frombuffer(listed.SerializeToString(), np.uint8)
    if dtype is dtypes.float32:
        return packed[-4 * count :].copy().view("<f4")
    return _varints(packed)[-count:]  # The tag and the length are varints too.


def _varints(packed: Array) -> Array:
    """Decode numbers of seven bits a byte, lowest first. The top bit says that more follow."""
    places = np.flatnonzero(packed < 0x80)
    numbers = packed[places].astype(np.int64)
    unfinished = np.flatnonzero(packed[places - 1] >= 0x80)
    places = places[unfinished] - 1
    while len(unfinished):
        numbers[unfinished] = numbers[unfinished] << 7 | packed[places] & 0x7F
        longer = np.flatnonzero(packed[places - 1] >= 0x80)
        unfinished, places = unfinished[longer], places[longer] - 1
    return numbers


class Column:
    """The values of some serialized `Feature` messages. An empty one is missing."""

    def __init__(self, key: str, dtype: DType, features: Sequence[bytes]) -> None:
        self.key, self.dtype, self._features = key, dtype, features
        merged = dfgraph_proto.MergedFeatures()
        listed = getattr(merged, _LISTS[dtype])
        merge, values = merged.MergeFromString, listed.value
        try:
            self._ends = [0] + [len(values) for _ in map(merge, features)]
        except DecodeError as error:
            raise ValueError(f"could not parse feature {key!r}: {error}") from None
        for kind in _LISTS.values():
            if kind != _LISTS[dtype] and merged.HasField(kind):
                raise ValueError(f"feature {key!r} must be {dtype.name}, but is a {kind}")
        self.values = _as_array(listed, dtype)

    @cached_property
    def lengths(self) -> Array:
        ends = np.array(self._ends, np.int64)
        return ends[1:] - ends[:-1]

    @cached_property
    def is_missing(self) -> Array:
        return ~np.fromiter(map(bool, self._features), bool, len(self._features))

    def _refuse_lengths(self, wrong: Array, shape: Dims) -> None:
        if wrong.any():
            raise ValueError(
                f"feature {self.key!r} of example {wrong.argmax()} has "
                f"{self.lengths[wrong.argmax()]} values, which do not fit {dims.show(shape)}"
            )

    def dense(self, shape: Dims, default: Array | None = None) -> Array:
        """Return a row of `shape` per example. If its first size is None, `default` pads rows."""
        if shape is None or not dims.fully_known(shape[1:]):
            raise ValueError(f"feature {self.key!r} cannot have the shape {dims.show(shape)}")
        sizes: tuple[Any, ...] = shape
        if None in sizes:
            return self._padded(sizes, default)
        count, size = len(self._features), math.prod(sizes)
        if size and self._ends == list(range(0, count * size + 1, size)):
            return self.values.reshape(count, *sizes)
        self._refuse_lengths(~self.is_missing & (self.lengths != size), shape)
        if not size:
            return self.values.reshape(count, *sizes)
        if default is None or not default.size:
            raise ValueError(
                f"feature {self.key!r} is required, but example {self.is_missing.argmax()} lacks it"
            )
        limits.check("tensor_bytes", count * default.nbytes, f"feature {self.key!r}")
        dense = np.repeat(default.reshape(1, *sizes), count, 0)
        dense[~self.is_missing] = self.values.reshape(-1, *sizes)
        return dense

    def _padded(self, shape: tuple[Any, ...], padding: Array | None) -> Array:
        if padding is None or padding.size != 1:
            raise ValueError(f"feature {self.key!r} needs one value to pad with")
        step = math.prod(shape[1:]) or 1
        self._refuse_lengths(self.lengths % step != 0, shape)
        dense = padded_rows(self.values, self.lengths, padding.reshape(()))
        return dense.reshape(len(dense), dense.shape[1] // step, *shape[1:])

    def sparse(self) -> list[Array]:
        indices, shape = sparse_rows(self.lengths)
        return [indices, self.values, shape]


def padded_rows(items: Array, lengths: Array, padding: Array) -> Array:
    """Cut `items` into rows of these lengths, and pad them to the longest."""
    shape = (len(lengths), int(lengths.max(initial=0)), *items.shape[1:])
    limits.check("tensor_bytes", math.prod(shape) * items.itemsize, "the padded feature")
    rows = np.full(shape, padding, items.dtype)
    rows[coordinates(lengths)] = items
    return rows


def without_batch(indices: Array, values: Array, shape: Array) -> list[Array]:
    """Drop the first axis of a sparse batch of one."""
    return [indices[:, 1:], values, shape[1:]]


def by_part(tensors: Sequence[Sequence[Any]]) -> list[Any]:
    """List the first part of every tensor, then the second: the order of a parser's outputs."""
    return [part for parts in zip(*tensors, strict=True) for part in parts]
