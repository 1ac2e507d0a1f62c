"""A TFLite file: its subgraphs and operators, and its tensors with their stored values."""

from __future__ import annotations

import math
import re
from functools import cached_property
from itertools import pairwise

import numpy as np

from dfgraph.converters.tflite import schema
from dfgraph.converters.tflite.flatbuffer import DamageError, Table, numbers
from dfgraph.core import dtypes
from dfgraph.core.dims import Dims, check_rank
from dfgraph_proto.limits import limits
from dfgraph_proto.tensors import Array, checked_size


def node_name(name: str) -> str:
    """Return a valid name. A fused tensor lists all its sources, of which the first will do."""
    first = name.partition(";")[0].removesuffix(":0")
    parts = re.sub(r"[^A-Za-z0-9_./-]+", "_", first).split("/")
    return "/".join(filter(None, parts)).lstrip("_-/") or "tensor"


class Container:
    """The file. Its parts are read when they are used."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.root = Table(data, int(numbers(data, 0, 1, "u4")[0]), schema.MODEL)
        self._decoded = self._visited = 0

    def subgraph(self, index: int) -> Table:
        table: Table = self.root.subgraphs[index]
        return table.read_as(schema.SUBGRAPH)

    def kind_of(self, operator: Table) -> tuple[str, bool]:
        """Return the name of an operator's type, and whether it is a custom one."""
        entry = self.root.codes[operator.code].read_as(schema.CODE)
        code = max(entry.small_code, entry.code)  # Older files have only the first.
        name = schema.OPERATORS[code] if code < len(schema.OPERATORS) else f"OPERATOR_{code}"
        return (entry.custom_name, True) if name == "CUSTOM" else (name, False)

    def bytes_of(self, inside: Array, offset: int, size: int) -> Array:
        """Return bytes that are in the flatbuffer or, as large models have them, after it."""
        return numbers(self.data, offset, size, "u1") if offset > 1 else inside

    def count_visits(self, count: int) -> None:
        """Tables can be shared, so a small file could otherwise stand for an endless graph."""
        self._visited += count
        limits.check("graph_nodes", self._visited, "the graph")
        if self._visited > len(self.data):
            raise DamageError("it uses its own parts over and over")

    def count_bytes(self, count: int) -> None:
        """Shared, packed and sparse buffers all give more than the file holds."""
        self._decoded += count
        limits.check("expanded_bytes", self._decoded - 4 * len(self.data), "what its weights add")


class TensorInfo:
    """What the file says of one tensor. A real number is `scale * (stored - zero_point)`."""

    def __init__(self, container: Container, table: Table) -> None:
        self._container = container
        self._table = table = table.read_as(schema.TENSOR)
        self._quantization = quantization = table.quantization.read_as(schema.QUANTIZATION)
        self.name: str = table.name
        self.is_variable: bool = table.is_variable
        if table.type not in schema.TYPES:
            raise ValueError(f"the type of {self.name!r}, number {table.type}, is not supported")
        self.dtype = schema.TYPES[table.type]
        check_rank(max(len(table.shape), len(table.shape_signature)))
        self.shape: tuple[int, ...] = tuple(table.shape.tolist())
        self.scale: Array = quantization.scale
        self.is_quantized = bool(
            self.dtype.is_integer and self.dtype.size <= 2 and self.scale[:1].any()
        )
        if len(self.scale) == 1:
            self.scale = self.scale.reshape(())

    @property
    def dims(self) -> Dims:
        """The shape, with None for the sizes that may change."""
        if self.dtype.is_handle:
            return ()
        sizes = self._table.shape_signature.tolist() or self.shape
        if not sizes and not self._table.has_rank:
            return None
        return tuple(size if size >= 0 else None for size in sizes)

    @cached_property
    def zero_point(self) -> Array:
        """One number, unless the channels differ."""
        points: Array = self._quantization.zero_point
        if not (self.is_quantized and len(points)):
            return np.array(0)
        return points[:1].reshape(()) if points.min() == points.max() else self.spread(points)

    def spread(self, values: Array) -> Array:
        """Give the values of the channels a shape that broadcasts against the tensor."""
        if not values.ndim or len(self.shape) == 1:
            return values
        return values.reshape(-1, *[1] * (len(self.shape) - 1 - self._quantization.axis))

    def value(self) -> Array | None:
        """Return the stored value, if there is one."""
        table, container = self._table, self._container
        if table.external_buffer or self._quantization.details_type:
            raise NotImplementedError("external or blockwise weights")
        if not table.buffer:
            return None
        buffer = container.root.buffers[table.buffer].read_as(schema.BUFFER)
        data = container.bytes_of(buffer.data, buffer.offset, buffer.size)
        if not (len(data) or table.sparsity):
            return None
        size = checked_size(self.shape, self.dtype.numpy)
        container.count_bytes(max(len(data), size * self.dtype.numpy.itemsize))
        if self.dtype == dtypes.string:
            values = _strings(data.tobytes())
        elif bits := schema.PACKED_BITS.get(table.type):
            shifts = np.arange(8 - bits, -1, -bits, dtype=np.uint8)  # The lowest bits come first.
            values = ((data[:, None] << shifts).view(np.int8) >> (8 - bits)).ravel()
        else:
            values = np.frombuffer(data, self.dtype.numpy)
        if table.sparsity:
            return _dense(values, self.shape, table.sparsity.read_as(schema.SPARSITY))
        if len(values) < size:
            raise DamageError(f"{self.name!r} has {len(values)} values, and needs {size}")
        return values[:size].reshape(self.shape)


def _strings(data: bytes) -> Array:
    offsets = numbers(data, 4, int(numbers(data, 0, 1, "u4")[0]) + 1, "u4").tolist()
    if offsets != sorted(offsets):
        raise DamageError("its strings overlap")
    return np.array([data[start:end] for start, end in pairwise(offsets)], object)


def _dense(values: Array, shape: tuple[int, ...], sparsity: Table) -> Array:
    """Expand a tree with a level for each axis, and then one for each axis that has blocks."""
    check_rank(len(sparsity.levels))
    levels = [each.read_as(schema.SPARSE_LEVEL) for each in sparsity.levels]
    order, rank, size = sparsity.order.tolist(), len(shape), math.prod(shape)
    strides = [math.prod(shape[axis + 1 :]) for axis in range(rank)]
    for block, axis in enumerate(sparsity.block_map[:rank].tolist()):
        strides.append(strides[axis])
        strides[axis] *= levels[order.index(rank + block)].size
    places = np.zeros(1, np.int64)
    for axis, level in zip(order, levels, strict=True):
        if level.is_sparse:
            segments = level.segments.read_as(schema.SPARSE_VECTORS[level.segments_type]).values
            indices = level.indices.read_as(schema.SPARSE_VECTORS[level.indices_type]).values
            counts = np.diff(segments.astype(np.int64))
        else:
            counts = np.full(len(places), level.size)
        if not 0 <= counts.sum() <= size:
            raise DamageError("a sparse tensor has more values than places")
        if not level.is_sparse:
            indices = np.arange(counts.sum()) % max(level.size, 1)
        places = np.repeat(places, counts) + indices.astype(np.int64) * strides[axis]
    dense = np.zeros(size, values.dtype)
    dense[places] = values[: len(places)]
    return dense.reshape(shape)
