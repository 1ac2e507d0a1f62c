"""Where a static table gets its entries: from tensors, or from the lines of a file."""

from __future__ import annotations

import functools
import os

from dfgraph.core.collections import GraphKeys
from dfgraph.core.default_graph import control_dependencies, get_collection, init_scope
from dfgraph.ops.kit import (
    DType,
    DTypeLike,
    Operation,
    Tensor,
    TensorLike,
    apply_op,
    constant_value,
    convert_to_tensor,
    dtypes,
)
from dfgraph.ops.lookup import kernels


class TextFileIndex:
    """What to give in place of a column's number."""

    WHOLE_LINE = kernels.WHOLE_LINE
    LINE_NUMBER = kernels.LINE_NUMBER


class TableInitializer:
    key_dtype: DType
    value_dtype: DType

    def initialize(self, handle: Tensor) -> Operation:
        """Return the operation that fills the table."""
        raise NotImplementedError


class KeyValueTensorInitializer(TableInitializer):
    """Entries from a vector of keys and a vector of values."""

    def __init__(
        self,
        keys: TensorLike,
        values: TensorLike,
        key_dtype: DTypeLike = None,
        value_dtype: DTypeLike = None,
        name: str | None = None,
    ) -> None:
        with init_scope():
            self._keys = convert_to_tensor(keys, key_dtype, "keys")
            self._values = convert_to_tensor(values, value_dtype, "values")
        self.key_dtype, self.value_dtype = (
            self._keys.dtype.base_dtype,
            self._values.dtype.base_dtype,
        )
        self._name = name or "key_value_init"

    def initialize(self, handle: Tensor) -> Operation:
        return apply_op(kernels.INITIALIZE, handle, self._keys, self._values, name=self._name)


class TextFileInitializer(TableInitializer):
    """An entry from each line of a file. Each index is a column's number or a `TextFileIndex`."""

    def __init__(
        self,
        filename: TensorLike,
        key_dtype: DTypeLike,
        key_index: int,
        value_dtype: DTypeLike,
        value_index: int,
        vocab_size: int | None = None,
        delimiter: str = "\t",
        name: str | None = None,
        value_index_offset: int = 0,
    ) -> None:
        self.key_dtype, self.value_dtype = dtypes.as_dtype(key_dtype), dtypes.as_dtype(value_dtype)
        for index, dtype in ((key_index, self.key_dtype), (value_index, self.value_dtype)):
            if index < TextFileIndex.WHOLE_LINE:
                raise ValueError(f"{index} is neither a column nor a TextFileIndex.")
            if index == TextFileIndex.LINE_NUMBER and dtype is not dtypes.int64:
                raise ValueError(f"Line numbers are int64, not {dtype.name}.")
        if vocab_size is not None and vocab_size <= 0:
            raise ValueError(f"vocab_size must be positive, got {vocab_size}.")
        if isinstance(filename, str | bytes) and not filename:
            raise ValueError("The name of the vocabulary file is empty.")
        self._filename = os.fspath(filename) if isinstance(filename, os.PathLike) else filename
        self._build = functools.partial(
            apply_op,
            kernels.READ_TEXT_FILE,
            key_index=key_index,
            value_index=value_index,
            vocab_size=vocab_size,
            delimiter=delimiter,
            offset=value_index_offset,
            name=name or "text_file_init",
        )

    def initialize(self, handle: Tensor) -> Operation:
        filename = convert_to_tensor(self._filename, dtypes.string, "asset_filepath")
        if constant_value(filename) is not None:  # A SavedModel takes a copy of such a file.
            handle.graph.add_to_collection(GraphKeys.ASSET_FILEPATHS, filename)
        return self._build(handle, filename)


def tables_initializer(name: str = "init_all_tables") -> Operation:
    """Return an operation that fills every static table of the default graph."""
    with control_dependencies(get_collection(GraphKeys.TABLE_INITIALIZERS)):
        return apply_op("NoOp", name=name)
