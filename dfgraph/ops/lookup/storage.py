"""What a table's handle carries in a run."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from dfgraph.core import forks
from dfgraph.ops.array.arguments import zero_of
from dfgraph.ops.kit import (
    Array,
    DType,
    dims,
    errors,
)
from dfgraph.ops.strings.hashing import murmur64
from dfgraph.ops.strings.words import MASK, hash_one
from dfgraph_proto.limits import limits


class Table:
    """A mapping that can be changed. Keys and values are kept as Python values, or flat lists."""

    key_shape: tuple[int, ...] = ()

    def __init__(
        self, name: str, key_dtype: DType, value_dtype: DType, value_shape: tuple[int, ...] = ()
    ) -> None:
        self.name = name
        self.key_dtype = key_dtype
        self.value_dtype = value_dtype
        self.value_shape = value_shape
        self.entries: dict[Any, Any] = {}
        self.lock = forks.lock()

    def read(self) -> Array:
        """Return what fetching the handle of an old-style table gives: container and name."""
        return np.array([b"localhost", self.name.encode()], object)

    def check_types(self, keys: DType, values: DType | None = None) -> None:
        if keys is not self.key_dtype or values not in (None, self.value_dtype):
            raise ValueError(
                f"table {self.name!r} maps {self.key_dtype.name} to {self.value_dtype.name}, "
                f"not {keys.name} to {(values or self.value_dtype).name}"
            )

    def _batch_shape(self, keys: Array) -> tuple[int, ...]:
        batch = keys.shape[: keys.ndim - len(self.key_shape)]
        dims.merge(keys.shape, batch + self.key_shape)
        return tuple(batch)

    def _listed_keys(self, keys: Array) -> list[Any]:
        listed = _listed(keys, self.key_shape)
        return list(map(tuple, listed)) if self.key_shape else listed

    def _pairs(self, keys: Array, values: Array) -> Iterator[tuple[Any, Any]]:
        dims.merge(values.shape, self._batch_shape(keys) + self.value_shape)
        return zip(self._listed_keys(keys), _listed(values, self.value_shape), strict=True)

    def find(self, keys: Array, default: Array) -> Array:
        """Look keys up. `default` is one value, or one for each key."""
        shape = self._batch_shape(keys) + self.value_shape
        defaults = _listed(np.broadcast_to(default, shape), self.value_shape)
        listed = self._listed_keys(keys)
        with self.lock:
            found = list(map(self.entries.get, listed, defaults))
        return np.array(found, self.value_dtype.numpy).reshape(shape)

    def insert(self, keys: Array, values: Array) -> None:
        with self.lock:
            self.entries.update(self._pairs(keys, values))

    def remove(self, keys: Array) -> None:
        self._batch_shape(keys)
        with self.lock:
            for key in self._listed_keys(keys):
                self.entries.pop(key, None)

    def load(self, keys: Array, values: Array) -> None:
        """Replace every entry."""
        with self.lock:
            self.entries = dict(self._pairs(keys, values))

    def export(self) -> tuple[Array, Array]:
        with self.lock:
            keys = np.array(list(self.entries), self.key_dtype.numpy)
            values = np.array(list(self.entries.values()), self.value_dtype.numpy)
        return keys, values.reshape(len(keys), *self.value_shape)


def _listed(array: Array, item_shape: tuple[int, ...]) -> list[Any]:
    items: list[Any] = array.reshape((-1, math.prod(item_shape)) if item_shape else -1).tolist()
    return items


class StaticTable(Table):
    """A table that is filled once, before it is read."""

    is_initialized = False

    def _require_initialized(self) -> None:
        if not self.is_initialized:
            raise errors.FailedPreconditionError.of(
                f"Table not initialized: {self.name!r}. Run tf.tables_initializer() first."
            )

    def find(self, keys: Array, default: Array) -> Array:
        self._require_initialized()
        return super().find(keys, default)

    def export(self) -> tuple[Array, Array]:
        self._require_initialized()
        return super().export()

    def insert(self, keys: Array, values: Array) -> None:
        raise NotImplementedError(f"table {self.name!r} cannot be changed")

    def remove(self, keys: Array) -> None:
        raise NotImplementedError(f"table {self.name!r} cannot be changed")

    def load(self, keys: Array, values: Array) -> None:
        entries: dict[Any, Any] = {}
        for key, value in self._pairs(keys, values):
            if (first := entries.setdefault(key, value)) is not value and first != value:
                raise errors.FailedPreconditionError.of(
                    f"The key {key!r} has two values: {first!r} and {value!r}."
                )
        with self.lock:
            if self.is_initialized and entries.keys() != self.entries.keys():
                raise errors.FailedPreconditionError.of(
                    f"Table {self.name!r} was already initialized with different data."
                )
            if not self.is_initialized:
                self.entries, self.is_initialized = entries, True


class DenseTable(Table):
    """A table that is saved as TensorFlow's array of buckets, where two keys mark unused ones."""

    def __init__(
        self,
        name: str,
        key_dtype: DType,
        value_dtype: DType,
        value_shape: tuple[int, ...],
        markers: Sequence[Array],
        buckets: int,
        max_load: float,
    ) -> None:
        super().__init__(name, key_dtype, value_dtype, value_shape)
        self.key_shape = markers[0].shape
        self.empty_key = np.array(markers[0])
        self.markers = {self._plain_keys(each)[0] for each in markers}
        self.buckets, self.max_load = buckets, max_load
        dims.merge(self.key_shape, markers[-1].shape)
        if len(self.markers) < len(markers):
            raise ValueError("empty_key and deleted_key must differ")
        if buckets < 4 or buckets & (buckets - 1):
            raise ValueError(f"the number of buckets must be a power of 2 from 4, got {buckets}")
        if not 0 < max_load < 1:
            raise ValueError(f"max_load_factor must be between 0 and 1, got {max_load}")

    def _plain_keys(self, keys: Array) -> list[Any]:
        return super()._listed_keys(keys)

    def _listed_keys(self, keys: Array) -> list[Any]:
        listed = self._plain_keys(keys)
        if not self.markers.isdisjoint(listed):
            raise ValueError("the empty_key and the deleted_key cannot be used as keys")
        return listed

    def insert(self, keys: Array, values: Array) -> None:
        # TensorFlow makes room as if every key were new.
        while len(self.entries) + math.prod(self._batch_shape(keys)) > self.buckets * self.max_load:
            self.buckets *= 2
        super().insert(keys, values)

    def load(self, keys: Array, values: Array) -> None:
        self.buckets = 1 << max(len(keys) - 1, 3).bit_length()
        used = np.array([key not in self.markers for key in self._plain_keys(keys)], bool)
        super().load(
            keys[used].reshape(-1, *self.key_shape), values[used].reshape(-1, *self.value_shape)
        )

    def export(self) -> tuple[Array, Array]:
        with self.lock:
            entries = dict(self.entries)
        count, width = self.buckets, math.prod(self.value_shape)
        while len(entries) > count * self.max_load:
            count *= 2
        limits.check("tensor_bytes", 8 * count * (self.empty_key.size + width), "the buckets")
        keys = np.tile(self.empty_key.ravel(), (count, 1))
        values = np.full((count, width), zero_of(self.value_dtype))
        taken = set()
        for key, value in entries.items():
            probes = itertools.accumulate(itertools.count(1), initial=_bucket_hash(key))
            bucket = next(probe % count for probe in probes if probe % count not in taken)
            taken.add(bucket)
            keys[bucket], values[bucket] = np.array(key, keys.dtype), np.array(value, values.dtype)
        return keys, values


def _bucket_hash(key: Any) -> int:
    parts = key if isinstance(key, tuple) else (key,)
    hashes = [hash_one(murmur64, x) if isinstance(x, bytes) else int(x) & MASK for x in parts]
    if len(hashes) == 1:
        return hashes[0]
    return functools.reduce(
        lambda a, b: a ^ (b + 0x9E3779B97F4A7800 + (a << 10) + (a >> 4)) & MASK, hashes, 0
    )
