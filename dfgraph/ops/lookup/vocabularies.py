"""Tables between the words of a vocabulary and their positions in it."""

from __future__ import annotations

from dfgraph.ops.kit import (
    DType,
    DTypeLike,
    Tensor,
    TensorLike,
    apply,
    convert_to_tensor,
    dtypes,
    name_scope,
    renamed_argument,
)
from dfgraph.ops.lookup.initializers import (
    KeyValueTensorInitializer,
    TableInitializer,
    TextFileIndex,
    TextFileInitializer,
)
from dfgraph.ops.lookup.tables import (
    FastHashSpec,
    HasherSpec,
    IdTableWithHashBuckets,
    StaticHashTable,
)
from dfgraph.ops.sparse.layout import as_int64


def _positions(words: Tensor) -> Tensor:
    return apply("Range", 0, apply("Size", words, out_type=dtypes.int64), 1)


def _id_table(
    initializer: TableInitializer, default: int, buckets: int, hasher: HasherSpec, key_dtype: DType
) -> StaticHashTable | IdTableWithHashBuckets:
    table = StaticHashTable(initializer, default)
    if not buckets and key_dtype is table.key_dtype:
        return table
    return IdTableWithHashBuckets(table, buckets, hasher, key_dtype=key_dtype)


def index_table_from_tensor(
    vocabulary_list: TensorLike = None,
    num_oov_buckets: int = 0,
    default_value: int = -1,
    hasher_spec: HasherSpec = FastHashSpec,
    dtype: DTypeLike = dtypes.string,
    name: str | None = None,
    mapping: TensorLike = None,
) -> StaticHashTable | IdTableWithHashBuckets:
    """Return a table from each word to its position. Others get `default_value` or a bucket."""
    words = renamed_argument("vocabulary_list", vocabulary_list, "mapping", mapping)
    dtype = dtypes.as_dtype(dtype)
    with name_scope(name, "string_to_index"):
        words = as_int64(words) if dtype.is_integer else convert_to_tensor(words, dtype)
        initializer = KeyValueTensorInitializer(words, _positions(words))
        return _id_table(initializer, default_value, num_oov_buckets, hasher_spec, dtype)


def index_table_from_file(
    vocabulary_file: TensorLike,
    num_oov_buckets: int = 0,
    vocab_size: int | None = None,
    default_value: int = -1,
    hasher_spec: HasherSpec = FastHashSpec,
    key_dtype: DTypeLike = dtypes.string,
    name: str | None = None,
    key_column_index: int = TextFileIndex.WHOLE_LINE,
    value_column_index: int = TextFileIndex.LINE_NUMBER,
    delimiter: str = "\t",
) -> StaticHashTable | IdTableWithHashBuckets:
    """Return a table from each line to its number. Others get `default_value` or a bucket."""
    dtype = dtypes.as_dtype(key_dtype)
    with name_scope(name, "string_to_index"):
        initializer = TextFileInitializer(
            vocabulary_file,
            dtypes.int64 if dtype.is_integer else dtype,
            key_column_index,
            dtypes.int64,
            value_column_index,
            vocab_size,
            delimiter,
        )
        return _id_table(initializer, default_value, num_oov_buckets, hasher_spec, dtype)


def index_to_string_table_from_tensor(
    vocabulary_list: TensorLike = None,
    default_value: TensorLike = "UNK",
    name: str | None = None,
    mapping: TensorLike = None,
) -> StaticHashTable:
    """Return a table from each int64 position to the word there."""
    words = renamed_argument("vocabulary_list", vocabulary_list, "mapping", mapping)
    with name_scope(name, "index_to_string"):
        words = convert_to_tensor(words, dtypes.string)
        return StaticHashTable(KeyValueTensorInitializer(_positions(words), words), default_value)


def index_to_string_table_from_file(
    vocabulary_file: TensorLike,
    vocab_size: int | None = None,
    default_value: TensorLike = "UNK",
    name: str | None = None,
    key_column_index: int = TextFileIndex.LINE_NUMBER,
    value_column_index: int = TextFileIndex.WHOLE_LINE,
    delimiter: str = "\t",
) -> StaticHashTable:
    """Return a table from each int64 line number to that line."""
    with name_scope(name, "index_to_string"):
        initializer = TextFileInitializer(
            vocabulary_file,
            dtypes.int64,
            key_column_index,
            dtypes.string,
            value_column_index,
            vocab_size,
            delimiter,
        )
        return StaticHashTable(initializer, default_value)
