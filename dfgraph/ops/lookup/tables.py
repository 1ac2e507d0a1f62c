"""The table classes that programs use."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dfgraph.core.collections import GraphKeys
from dfgraph.core.composites import SparseTensor
from dfgraph.core.default_graph import init_scope
from dfgraph.ops.kit import (
    Dims,
    DType,
    DTypeLike,
    Operation,
    Tensor,
    TensorLike,
    apply,
    apply_op,
    convert_to_tensor,
    dims,
    dtypes,
    name_scope,
)
from dfgraph.ops.lookup import kernels
from dfgraph.ops.lookup.initializers import TableInitializer


def _each_value(function: Callable[[TensorLike], Tensor], keys: TensorLike) -> Any:
    if isinstance(keys, SparseTensor):
        return SparseTensor(keys.indices, function(keys.values), keys.dense_shape)
    return function(keys)


class LookupTable:
    """A mapping from keys to values that lives in a session."""

    def __init__(self, handle: Tensor, default_value: TensorLike) -> None:
        self.resource_handle = handle
        self.name = handle.op.name.rpartition("/")[2]
        self.key_dtype: DType = handle.op.get_attr("key_dtype")
        self.value_dtype: DType = handle.op.get_attr("value_dtype")
        self.default_value = convert_to_tensor(default_value, self.value_dtype, "default_value")

    def _as_keys(self, keys: TensorLike) -> TensorLike:
        return keys

    def size(self, name: str | None = None) -> Tensor:
        """Return the number of entries."""
        return apply(kernels.SIZE, self.resource_handle, name=name)

    def lookup(
        self, keys: TensorLike, name: str | None = None, dynamic_default_values: TensorLike = None
    ) -> Any:
        """Return the value of each key, dense or sparse as `keys` are."""
        default = self.default_value if dynamic_default_values is None else dynamic_default_values

        def find(keys: TensorLike) -> Tensor:
            return apply(
                kernels.FIND,
                self.resource_handle,
                self._as_keys(keys),
                default,
                Tin=self.key_dtype,
                Tout=self.value_dtype,
                name=name,
            )

        return _each_value(find, keys)

    __getitem__ = lookup

    def export(self, name: str | None = None) -> tuple[Tensor, Tensor]:
        """Return all the keys and all the values."""
        keys, values = apply_op(
            kernels.EXPORT,
            self.resource_handle,
            Tkeys=self.key_dtype,
            Tvalues=self.value_dtype,
            name=name,
        ).outputs
        return keys, values


class StaticHashTable(LookupTable):
    """A table that `initializer`, or `tf.tables_initializer()`, fills once."""

    def __init__(
        self, initializer: TableInitializer, default_value: TensorLike, name: str | None = None
    ) -> None:
        with init_scope(), name_scope(name, "hash_table") as scope:
            handle = apply(
                kernels.HASH_TABLE,
                key_dtype=initializer.key_dtype,
                value_dtype=initializer.value_dtype,
                use_node_name_sharing=True,
                name=scope,
            )
            super().__init__(handle, default_value)
            dims.with_rank(self.default_value.dims, 0, "default_value")
            self.initializer = self.init = initializer.initialize(handle)
        handle.graph.add_to_collection(GraphKeys.TABLE_INITIALIZERS, self.initializer)


class _SavedPart(NamedTuple):
    tensor: Tensor
    slice_spec: str
    name: str


class _SavedTable:
    """A table as a `Saver` takes it: its keys and its values, under TensorFlow's names."""

    def __init__(self, table: LookupTable) -> None:
        self.name, self._handle = table.resource_handle.op.name, table.resource_handle
        parts = zip(table.export(), ("keys", "values"), strict=True)
        self.specs = [_SavedPart(tensor, "", f"{self.name}-{part}") for tensor, part in parts]

    def restore(self, restored_tensors: Sequence[Tensor], restored_shapes: Any) -> Operation:
        return apply_op(kernels.IMPORT, self._handle, *restored_tensors)


class MutableHashTable(LookupTable):
    """A table that starts empty. Its values have the shape of `default_value`."""

    def __init__(
        self,
        key_dtype: DTypeLike,
        value_dtype: DTypeLike,
        default_value: TensorLike,
        name: str = "MutableHashTable",
        checkpoint: bool = True,
    ) -> None:
        with init_scope(), name_scope(name, "MutableHashTable") as scope:
            default = convert_to_tensor(default_value, value_dtype, "default_value")
            handle = self._new_handle(
                default.dims,
                key_dtype=key_dtype,
                value_dtype=value_dtype,
                use_node_name_sharing=True,
                name=scope,
            )
            super().__init__(handle, default)
            if checkpoint:
                handle.graph.add_to_collection(GraphKeys.SAVEABLE_OBJECTS, self.saveable)

    @cached_property
    def saveable(self) -> _SavedTable:
        """What a `Saver` saves when it is given this table."""
        with init_scope():
            return _SavedTable(self)

    def _new_handle(self, value_shape: Dims, **attrs: Any) -> Tensor:
        if value_shape == ():
            return apply(kernels.MUTABLE_TABLE, **attrs)
        return apply(kernels.TABLE_OF_TENSORS, value_shape=value_shape, **attrs)

    def _as_keys(self, keys: TensorLike) -> Tensor:
        """Keys of another type are a `ValueError` here, and a `TypeError` for a static table."""
        return convert_to_tensor(keys, self.key_dtype, "keys")

    def insert(self, keys: TensorLike, values: TensorLike, name: str | None = None) -> Operation:
        """Return an operation that sets the value of each key."""
        return apply_op(
            kernels.INSERT,
            self.resource_handle,
            self._as_keys(keys),
            convert_to_tensor(values, self.value_dtype, "values"),
            Tin=self.key_dtype,
            Tout=self.value_dtype,
            name=name,
        )

    def remove(self, keys: TensorLike, name: str | None = None) -> Operation:
        """Return an operation that drops the keys that the table has."""
        return apply_op(
            kernels.LookupTableRemoveV2,
            self.resource_handle,
            self._as_keys(keys),
            Tin=self.key_dtype,
            name=name,
        )


class DenseHashTable(MutableHashTable):
    """A mutable table whose keys have the shape of `empty_key`, and never equal either marker."""

    def __init__(
        self,
        key_dtype: DTypeLike,
        value_dtype: DTypeLike,
        default_value: TensorLike,
        empty_key: TensorLike,
        deleted_key: TensorLike,
        initial_num_buckets: int | None = None,
        name: str = "MutableDenseHashTable",
        checkpoint: bool = True,
    ) -> None:
        self._markers, self._buckets = (empty_key, deleted_key), initial_num_buckets
        super().__init__(key_dtype, value_dtype, default_value, name, checkpoint)

    def _new_handle(self, value_shape: Dims, **attrs: Any) -> Tensor:
        return apply(
            kernels.DENSE_TABLE,
            *self._markers,
            value_shape=value_shape,
            initial_num_buckets=self._buckets,
            **attrs,
        )

    insert_or_assign = MutableHashTable.insert
    erase = MutableHashTable.remove


class HasherSpec(NamedTuple):
    """A hash for unknown keys: "fasthash", "legacy", or "stronghash" with a key of two numbers."""

    hasher: str
    key: Sequence[int] | None = None


FastHashSpec = HasherSpec("fasthash")
_HASH_OPS = {
    "fasthash": "StringToHashBucketFast",
    "legacy": "StringToHashBucket",
    "stronghash": "StringToHashBucketStrong",
}


class IdTableWithHashBuckets:
    """Ids from `table`, and for the keys that it lacks, from buckets that follow its own ids."""

    value_dtype = dtypes.int64

    def __init__(
        self,
        table: StaticHashTable | None,
        num_oov_buckets: int,
        hasher_spec: HasherSpec = FastHashSpec,
        name: str | None = None,
        key_dtype: DTypeLike = None,
    ) -> None:
        if num_oov_buckets < (table is None):
            raise ValueError(f"num_oov_buckets cannot be {num_oov_buckets}.")
        if table is not None and table.value_dtype is not dtypes.int64:
            raise TypeError(f"Ids must be int64, not {table.value_dtype.name}.")
        if not isinstance(hasher_spec, HasherSpec):
            raise TypeError(f"hasher_spec must be a HasherSpec, got {hasher_spec!r}.")
        if hasher_spec.hasher not in _HASH_OPS:
            raise ValueError(f"Unknown hasher {hasher_spec.hasher!r}.")
        self._table, self._buckets, self._hasher = table, num_oov_buckets, hasher_spec
        self.name = name or "string_to_id"
        self.key_dtype = dtypes.as_dtype(key_dtype or (table.key_dtype if table else dtypes.string))
        if not (self.key_dtype.is_integer or self.key_dtype is dtypes.string):
            raise TypeError(f"Keys must be integers or strings, not {self.key_dtype.name}.")
        self.resource_handle = table and table.resource_handle
        self.initializer = self.init = table.initializer if table else apply_op("NoOp")

    def size(self, name: str | None = None) -> Tensor:
        """Return the number of ids, buckets included."""
        known = self._table.size() if self._table else np.int64(0)
        return apply("Add", known, self._buckets, name=name)

    def _ids(self, keys: TensorLike) -> Tensor:
        keys = texts = convert_to_tensor(keys, self.key_dtype)
        if self.key_dtype.is_integer:
            keys = apply("Cast", keys, DstT=self._table.key_dtype if self._table else dtypes.int64)
            texts = apply("AsString", keys)
        known: Tensor = self._table.lookup(keys) if self._table else keys
        if not self._buckets:
            return known
        buckets = apply(
            _HASH_OPS[self._hasher.hasher], texts, num_buckets=self._buckets, key=self._hasher.key
        )
        if self._table is None:
            return buckets
        is_known = apply("NotEqual", known, self._table.default_value)
        return apply("Select", is_known, known, buckets + self._table.size())

    def lookup(self, keys: TensorLike, name: str | None = None) -> Any:
        """Return the id of each key, dense or sparse as `keys` are."""
        with name_scope(name, f"{self.name}_Lookup"):
            return _each_value(self._ids, keys)

    __getitem__ = lookup


class StaticVocabularyTable(IdTableWithHashBuckets):
    """Ids from `initializer`, and `num_oov_buckets` more that unknown keys are hashed into."""

    def __init__(
        self,
        initializer: TableInitializer | None,
        num_oov_buckets: int,
        lookup_key_dtype: DTypeLike = None,
        name: str | None = None,
    ) -> None:
        if num_oov_buckets <= 0:
            raise ValueError(f"num_oov_buckets must be positive, got {num_oov_buckets}.")
        table = None if initializer is None else StaticHashTable(initializer, -1)
        super().__init__(table, num_oov_buckets, name=name, key_dtype=lookup_key_dtype)
