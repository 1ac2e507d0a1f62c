"""One feature of many examples, gathered into a dense, sparse or ragged tensor."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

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


def parse_messages(message_type: str, serialized: Array) -> list[Any]:
    """Return the message in each element."""
    from google.protobuf.message import DecodeError

    parse = getattr(dfgraph_proto, message_type).FromString
    try:
        return [parse(data) for data in serialized.flat]
    except DecodeError as error:
        raise ValueError(f"could not parse the input as {message_type}: {error}") from None


class Column:
    """The values of some `Feature` messages. One that is None or has no list is missing."""

    def __init__(self, key: str, dtype: DType, features: Iterable[Any]) -> None:
        self.key, self.dtype = key, dtype
        rows = [self._row(feature) for feature in features]
        self.is_missing = np.array([row is None for row in rows], bool)
        self.lengths = np.array([len(row or ()) for row in rows], np.int64)
        self.values = np.fromiter(itertools.chain.from_iterable(filter(None, rows)), dtype.numpy)

    def _row(self, feature: Any) -> Any:
        kind = None if feature is None else feature.WhichOneof("kind")
        if kind not in (None, _LISTS[self.dtype]):
            raise ValueError(f"feature {self.key!r} must be {self.dtype.name}, but is a {kind}")
        return kind and getattr(feature, kind).value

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
        count, size = len(self.lengths), math.prod(sizes)
        self._refuse_lengths(~self.is_missing & (self.lengths != size), shape)
        if not size or not self.is_missing.any():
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
