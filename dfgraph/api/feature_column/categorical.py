"""The columns that turn words and numbers into ids."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import dfgraph as tf
from dfgraph.api.feature_column.base import CategoricalColumn, Inputs, at_least
from dfgraph.ops.kit import DType, Tensor
from dfgraph.ops.lookup.vocabularies import index_table_from_file, index_table_from_tensor


@dataclass(frozen=True, eq=False)
class IdColumn(CategoricalColumn):
    """Gives each value of one feature the id that `ids_of` finds."""

    key: str
    dtype: DType
    count: int
    ids_of: Callable[[Tensor], Tensor]

    def __post_init__(self) -> None:
        if not (self.dtype.is_integer or self.dtype is tf.string):
            raise ValueError(f"The dtype of {self.key} must be string or integer: {self.dtype!r}.")

    @property
    def name(self) -> str:
        return self.key

    @property
    def num_buckets(self) -> int:
        return self.count

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        return {self.key: tf.VarLenFeature(self.dtype)}

    def transform(self, inputs: Inputs) -> tf.SparseTensor:
        given = inputs.present(self.key)
        if not (given.dtype.is_integer if self.dtype.is_integer else given.dtype is tf.string):
            raise ValueError(f"Column {self.key} takes {self.dtype.name}, not {given.dtype.name}.")
        values = tf.cast(given.values, tf.int64) if self.dtype.is_integer else given.values
        return tf.SparseTensor(given.indices, self.ids_of(values), given.dense_shape)


def categorical_column_with_hash_bucket(
    key: str, hash_bucket_size: int, dtype: DType = tf.string
) -> IdColumn:
    """Return a column whose id is the hash of a value's text."""

    def ids_of(values: Tensor) -> Tensor:
        texts = values if dtype is tf.string else tf.as_string(values)
        return tf.string_to_hash_bucket_fast(texts, hash_bucket_size)

    return IdColumn(key, dtype, at_least(hash_bucket_size, 1, "hash_bucket_size"), ids_of)


def categorical_column_with_identity(
    key: str, num_buckets: int, default_value: int | None = None
) -> IdColumn:
    """Return a column whose values are ids. Those out of range fail, or become `default_value`."""
    if default_value is not None and not 0 <= default_value < num_buckets:
        raise ValueError(f"default_value {default_value} is not in [0, {num_buckets}).")

    def ids_of(values: Tensor) -> Tensor:
        is_valid = (values >= 0) & (values < num_buckets)
        if default_value is not None:
            return tf.where_v2(is_valid, values, tf.constant(default_value, tf.int64))
        reason = f"The values of {key} must be in [0, {num_buckets}), got"
        with tf.control_dependencies([tf.Assert(tf.reduce_all(is_valid), [reason, values])]):
            return tf.identity(values)

    return IdColumn(key, tf.int64, at_least(num_buckets, 1, "num_buckets"), ids_of)


def _looked_up(
    key: str, dtype: DType, size: int, default: int, buckets: int, table: Callable[[DType], Any]
) -> IdColumn:
    if buckets and default != -1:
        raise ValueError(f"Can't specify both num_oov_buckets and default_value in {key}.")
    count = at_least(size, 1, "The vocabulary's size") + at_least(buckets, 0, "num_oov_buckets")
    return IdColumn(key, dtype, count, lambda values: table(values.dtype).lookup(values))


def categorical_column_with_vocabulary_list(
    key: str,
    vocabulary_list: Iterable[Any],
    dtype: DType | None = None,
    default_value: int = -1,
    num_oov_buckets: int = 0,
) -> IdColumn:
    """Return a column whose id is a place in a list. Other values are hashed, or get a default."""
    words = tuple(vocabulary_list)
    if len(set(words)) != len(words):
        raise ValueError(f"The vocabulary_list of {key} has duplicate keys.")
    dtype = dtype or (tf.string if all(isinstance(x, str | bytes) for x in words) else tf.int64)

    def table(kind: DType) -> Any:
        return index_table_from_tensor(words, num_oov_buckets, default_value, dtype=kind)

    return _looked_up(key, dtype, len(words), default_value, num_oov_buckets, table)


def categorical_column_with_vocabulary_file(
    key: str,
    vocabulary_file: str,
    vocabulary_size: int | None = None,
    num_oov_buckets: int = 0,
    default_value: int | None = None,
    dtype: DType = tf.string,
) -> IdColumn:
    """Like `categorical_column_with_vocabulary_list`, for the lines of a file."""
    if vocabulary_size is None:
        if not tf.gfile.Exists(vocabulary_file):
            raise ValueError(f"The vocabulary_file of {key} does not exist: {vocabulary_file}.")
        vocabulary_size = sum(1 for _ in tf.gfile.GFile(vocabulary_file, "rb"))
    default = -1 if default_value is None else default_value

    def table(kind: DType) -> Any:
        return index_table_from_file(
            vocabulary_file, num_oov_buckets, vocabulary_size, default, key_dtype=kind
        )

    return _looked_up(key, dtype, vocabulary_size, default, num_oov_buckets, table)


@dataclass(frozen=True)
class WeightedColumn(CategoricalColumn):
    """The ids of another column, each with the weight that a second feature gives it."""

    categorical_column: CategoricalColumn
    weight_feature_key: str
    dtype: DType = tf.float32

    @property
    def name(self) -> str:
        return f"{self.categorical_column.name}_weighted_by_{self.weight_feature_key}"

    @property
    def num_buckets(self) -> int:
        return self.categorical_column.num_buckets

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        own = {self.weight_feature_key: tf.VarLenFeature(self.dtype)}
        return self.categorical_column.parse_example_spec | own

    def sparse(self, inputs: Inputs) -> tuple[tf.SparseTensor, Any]:
        weights = tf.cast(inputs.present(self.weight_feature_key), tf.float32)
        return self.categorical_column.sparse(inputs)[0], weights


@dataclass(frozen=True)
class CrossedColumn(CategoricalColumn):
    """A hash of each combination of the values of some columns, or of features named by key."""

    keys: tuple[Any, ...]
    hash_bucket_size: int
    hash_key: int | None

    def _leaves(self) -> Iterator[Any]:
        for key in self.keys:
            yield from key._leaves() if isinstance(key, CrossedColumn) else [key]

    @property
    def name(self) -> str:
        return "_X_".join(sorted(x if isinstance(x, str) else x.name for x in self._leaves()))

    @property
    def num_buckets(self) -> int:
        return self.hash_bucket_size

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        spec: dict[str, Any] = {}
        for x in self._leaves():
            spec |= {x: tf.VarLenFeature(tf.string)} if isinstance(x, str) else x.parse_example_spec
        return spec

    def transform(self, inputs: Inputs) -> tf.SparseTensor:
        parts = [inputs[x] if isinstance(x, str) else x.sparse(inputs)[0] for x in self._leaves()]
        return tf.sparse.cross_hashed(parts, self.hash_bucket_size, self.hash_key)


def crossed_column(
    keys: Iterable[Any], hash_bucket_size: int, hash_key: int | None = None
) -> CrossedColumn:
    """Return a column with an id for each combination of the values of `keys`."""
    keys = tuple(keys)
    at_least(len(keys), 2, "The number of keys")
    for key in keys:
        if not isinstance(key, str | CategoricalColumn) or isinstance(key, WeightedColumn):
            raise ValueError(f"Only feature keys and unweighted categorical columns cross: {key}.")
    return CrossedColumn(keys, at_least(hash_bucket_size, 1, "hash_bucket_size"), hash_key)
