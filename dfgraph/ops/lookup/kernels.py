"""The ops that make, fill and read tables.

Most come in two forms: the old one has a string ref for a handle, and `V2` has a resource.
"""

from __future__ import annotations

from functools import partial
from typing import ClassVar

import numpy as np

from dfgraph.ops.kit import (
    Array,
    Contents,
    Context,
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    dims,
    dtypes,
    no_gradient,
    op,
    since_v2,
)
from dfgraph.ops.lookup.storage import DenseTable, StaticTable, Table
from dfgraph.ops.strings.elementwise import scalar_item
from dfgraph.ops.strings.numbers import parse_numbers
from dfgraph_proto.files import open_file, read_rest

WHOLE_LINE, LINE_NUMBER = -2, -1
_REF, _RESOURCE = "table_handle:&string", "table_handle:resource"
_SPECIAL_KEYS = "empty_key:key_dtype deleted_key:key_dtype"


class Making(Op):
    """An op whose output is a table. Each run makes a new one, unless the op is also `Named`."""

    key_dtype: DType
    value_dtype: DType

    stateful = True
    grad = no_gradient

    def create(self, name: str, *inputs: Array) -> Table:
        return Table(name, self.key_dtype, self.value_dtype)

    def infer_shape(self, *inputs: Tensor) -> Dims:
        return (2,) if self.output_dtypes[0].is_ref else ()

    def infer_contents(self, *inputs: Tensor) -> list[Contents]:
        key_dims = inputs[0].dims if inputs else ()
        return [((self.key_dtype, key_dims), (self.value_dtype, self.attrs.get("value_shape", ())))]

    def bind(self, context: Context) -> Kernel:
        return partial(self.create, context.node.name)


class Named(Making):
    """The table lives in the session. Nodes with one `shared_name` are the same table."""

    container: str = ""
    shared_name: str = ""
    use_node_name_sharing: bool = False

    def bind(self, context: Context) -> Kernel:
        name = self.shared_name or context.node.name
        is_shared = self.shared_name or self.use_node_name_sharing
        key = ("table", self.container, name) if is_shared else None
        return lambda *inputs: context.state(lambda: self.create(name, *inputs), key)


@op("AnonymousHashTable", outputs=_RESOURCE)
class AnonymousHashTable(Making):
    def create(self, name: str, *inputs: Array) -> Table:
        return StaticTable(name, self.key_dtype, self.value_dtype)


@op("AnonymousMutableHashTable", outputs=_RESOURCE)
class AnonymousMutableHashTable(Making):
    pass


@op("AnonymousMutableHashTableOfTensors", outputs=_RESOURCE)
class AnonymousMutableHashTableOfTensors(Making):
    value_shape: Dims = ()

    def known_value_shape(self) -> tuple[int, ...]:
        if not dims.fully_known(self.value_shape):
            raise ValueError(f"value_shape must be known, got {dims.show(self.value_shape)}")
        return self.value_shape

    def create(self, name: str, *inputs: Array) -> Table:
        return Table(name, self.key_dtype, self.value_dtype, self.known_value_shape())


@op("AnonymousMutableDenseHashTable", inputs=_SPECIAL_KEYS, outputs=_RESOURCE)
class AnonymousMutableDenseHashTable(AnonymousMutableHashTableOfTensors):
    initial_num_buckets: int = 131072
    max_load_factor: float = 0.8

    def create(self, name: str, *inputs: Array) -> Table:
        return DenseTable(
            name,
            self.key_dtype,
            self.value_dtype,
            self.known_value_shape(),
            inputs,
            self.initial_num_buckets,
            self.max_load_factor,
        )


@op("HashTable", outputs=_REF)
class HashTable(Named, AnonymousHashTable):
    pass


@op("MutableHashTable", outputs=_REF)
class MutableHashTable(Named):
    pass


@op("MutableHashTableOfTensors", outputs=_REF)
class MutableHashTableOfTensors(Named, AnonymousMutableHashTableOfTensors):
    pass


@op("MutableDenseHashTable", inputs="empty_key:key_dtype", outputs=_REF)
class MutableDenseHashTable(Named, AnonymousMutableDenseHashTable):
    pass


class Using(Op):
    """An op whose first input is a table."""

    stateful = True
    grad = no_gradient


class Writing(Using):
    mutates = True

    method: ClassVar[str]

    def kernel(self) -> Kernel:
        def write(table: Table, *arrays: Array) -> None:
            table.check_types(*self.input_dtypes[1:])
            getattr(table, self.method)(*arrays)

        return write


@op("InitializeTable", inputs=f"{_REF} keys:Tkey values:Tval")
class InitializeTable(Writing):
    method = "load"

    def infer_shape(self, handle: Tensor, keys: Tensor, values: Tensor) -> list[Dims]:
        dims.merge(keys.dims, values.dims)
        return []


@op("LookupTableImport", inputs=f"{_REF} keys:Tin values:Tout")
class LookupTableImport(Writing):
    method = "load"


@op("LookupTableInsert", inputs=f"{_REF} keys:Tin values:Tout")
class LookupTableInsert(Writing):
    method = "insert"


@op("LookupTableRemoveV2", inputs=f"{_RESOURCE} keys:Tin")
class LookupTableRemoveV2(Writing):
    method = "remove"


@op("InitializeTableFromTextFile", inputs=f"{_REF} filename:string")
class InitializeTableFromTextFile(Using):
    key_index: int
    value_index: int
    vocab_size: int = -1
    delimiter: bytes = b"\t"
    offset: int = since_v2(0)

    mutates = True

    def infer_shape(self, handle: Tensor, filename: Tensor) -> list[Dims]:
        dims.with_rank(filename.dims, 0, "filename")
        return []

    def _read_lines(self, path: bytes) -> list[bytes]:
        with open_file(path) as file:
            data = read_rest(file, "the vocabulary file")
        lines = data.replace(b"\r", b"").removesuffix(b"\n").split(b"\n") if data else []
        if len(lines) < self.vocab_size:
            raise ValueError(f"vocab_size is {self.vocab_size}, but there are {len(lines)} lines")
        lines = lines if self.vocab_size < 0 else lines[: self.vocab_size]
        if b"" in lines:
            raise ValueError(f"line {lines.index(b'') + 1} of the vocabulary is empty")
        return lines

    def _column(self, lines: list[bytes], index: int, dtype: DType) -> Array:
        if index == LINE_NUMBER and dtype is dtypes.int64:
            return np.arange(self.offset, self.offset + len(lines), dtype=np.int64)
        if index < 0 and index != WHOLE_LINE:
            raise ValueError(f"column {index} cannot be read as {dtype.name}")
        if index >= 0:
            rows = [line.split(self.delimiter) for line in lines]
            if short := [number for number, row in enumerate(rows, 1) if len(row) <= index]:
                raise ValueError(f"line {short[0]} of the vocabulary has no column {index}")
            lines = [row[index] for row in rows]
        if dtype is dtypes.string:
            return np.fromiter(lines, object)
        numbers = parse_numbers(lines, dtype)
        return numbers + self.offset if dtype.is_integer else numbers

    def bind(self, context: Context) -> Kernel:
        def initialize(table: Table, filename: Array) -> None:
            if isinstance(table, StaticTable) and table.is_initialized:
                return
            path = scalar_item(filename, "filename")
            context.check_file(path)
            lines = self._read_lines(path)
            table.load(
                self._column(lines, self.key_index, table.key_dtype),
                self._column(lines, self.value_index, table.value_dtype),
            )

        return initialize


@op("LookupTableFind", inputs=f"{_REF} keys:Tin default_value:Tout", outputs="values:Tout")
class LookupTableFind(Using):
    def infer_shape(self, handle: Tensor, keys: Tensor, default: Tensor) -> Dims:
        if len(handle.contents or ()) != 2:
            return None
        (_, key_dims), (_, value_dims) = handle.contents or ()
        if keys.dims is None or key_dims is None or value_dims is None:
            return None
        return keys.dims[: len(keys.dims) - len(key_dims)] + value_dims

    def kernel(self) -> Kernel:
        def find(table: Table, keys: Array, default: Array) -> Array:
            table.check_types(*self.input_dtypes[1:])
            return table.find(keys, default)

        return find


@op("LookupTableSize", inputs=_REF, outputs="size:int64")
class LookupTableSize(Using):
    def infer_shape(self, handle: Tensor) -> Dims:
        return ()

    def kernel(self) -> Kernel:
        return lambda table: np.int64(len(table.entries))


@op("LookupTableExport", inputs=_REF, outputs="keys:Tkeys values:Tvalues")
class LookupTableExport(Using):
    def kernel(self) -> Kernel:
        def export(table: Table) -> tuple[Array, Array]:
            table.check_types(*self.output_dtypes)
            return table.export()

        return export


def _resource_form(old: type[Op], inputs: str = "", outputs: str = "") -> type[Op]:
    name = f"{old.signature.type}V2"
    return op(name, inputs, outputs)(type(name, (old,), {}))


HASH_TABLE = _resource_form(HashTable, outputs=_RESOURCE)
MUTABLE_TABLE = _resource_form(MutableHashTable, outputs=_RESOURCE)
TABLE_OF_TENSORS = _resource_form(MutableHashTableOfTensors, outputs=_RESOURCE)
DENSE_TABLE = _resource_form(MutableDenseHashTable, _SPECIAL_KEYS, _RESOURCE)
INITIALIZE = _resource_form(InitializeTable, f"{_RESOURCE} keys:Tkey values:Tval")
READ_TEXT_FILE = _resource_form(InitializeTableFromTextFile, f"{_RESOURCE} filename:string")
IMPORT = _resource_form(LookupTableImport, f"{_RESOURCE} keys:Tin values:Tout")
INSERT = _resource_form(LookupTableInsert, f"{_RESOURCE} keys:Tin values:Tout")
FIND = _resource_form(LookupTableFind, f"{_RESOURCE} keys:Tin default_value:Tout", "values:Tout")
SIZE = _resource_form(LookupTableSize, _RESOURCE, "size:int64")
EXPORT = _resource_form(LookupTableExport, _RESOURCE, "keys:Tkeys values:Tvalues")
