"""Variables that are split along one axis into several, and the rules for splitting them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

from dfgraph.core import dims, dtypes
from dfgraph.core.building import convert_to_tensor
from dfgraph.core.default_graph import name_scope
from dfgraph.core.dtypes import DType
from dfgraph.core.graph import Graph
from dfgraph.core.operators import Operand
from dfgraph.core.shapes import TensorShape
from dfgraph.core.tensor import Tensor
from dfgraph.ops import array, basic
from dfgraph.variables.variable import Variable
from dfgraph_proto import SaveSliceInfoDef

Partitioner = Callable[..., Sequence[int]]
"""Given a `shape` and a `dtype`, returns the number of parts along each axis."""


class PartitionInfo(NamedTuple):
    """Tells an initializer which part of a variable it fills."""

    full_shape: list[int]
    var_offset: list[int]


class PartitionedVariable(Operand):
    """Iterates over its parts, and is their concatenation to an op."""

    def __init__(self, name: str, shape: Sequence[int], axis: int, parts: list[Variable]) -> None:
        self.name = name
        self.shape = TensorShape(shape)
        self._axis = axis
        self._parts = parts

    @property
    def graph(self) -> Graph:
        return self._parts[0].graph

    @property
    def dtype(self) -> DType:
        return self._parts[0].dtype.base_dtype

    def get_shape(self) -> TensorShape:
        return self.shape

    def as_tensor(self, as_ref: bool = False) -> Tensor:
        with self.graph.control_dependencies(None):
            with name_scope(f"{self.name}/", values=self._parts):
                whole = array.concat(self._parts, self._axis)
            with self.graph.name_scope(None):
                return basic.identity(whole, self.name)

    def __iter__(self) -> Iterator[Variable]:  # type: ignore[override]
        return iter(self._parts)

    def __len__(self) -> int:
        return len(self._parts)


def split_of(
    name: str, shape: Sequence[int], dtype: DType, partitioner: Partitioner
) -> tuple[int, int]:
    """Return the axis along which a partitioner splits a variable, and the number of parts."""
    counts = list(partitioner(shape=TensorShape(shape), dtype=dtype))
    if len(counts) != len(shape) or min(counts) < 1 or math.prod(counts) != max(counts):
        raise ValueError(
            f"{name}, of shape {list(shape)}, must be split on one axis, got {counts}."
        )
    count = max(counts)
    axis = counts.index(count)
    if count > max(shape[axis], 1):
        raise ValueError(f"{name}, of shape {list(shape)}, is too small for the parts {counts}.")
    return axis, count


def partition(
    name: str,
    shape: tuple[int, ...],
    dtype: DType,
    partitioner: Partitioner,
    initial_value: Any,
    get_part: Callable[..., Variable],
    fill_part: Callable[..., Any] | None = None,
) -> PartitionedVariable:
    """Split a variable. `get_part` takes a name, a shape and an `initializer`.

    The parts are cut from one `initial_value()`, unless there is an initializer to `fill_part`.
    """
    axis, count = split_of(name, shape, dtype, partitioner)
    size, longer = divmod(shape[axis], count)
    whole = cache(lambda: convert_to_tensor(initial_value(), preferred_dtype=dtype))
    parts, offset = [], [0] * len(shape)
    for index in range(count):
        sizes = [*shape[:axis], size + (index < longer), *shape[axis + 1 :]]
        start = partial(_start, whole, fill_part, PartitionInfo(list(shape), list(offset)))
        part = get_part(f"{name}/part_{index}", sizes, initializer=start)
        part.save_slice_info = SaveSliceInfoDef(
            full_name=name, full_shape=shape, var_offset=offset, var_shape=sizes
        )
        parts.append(part)
        offset[axis] += sizes[axis]
    return PartitionedVariable(name, shape, axis, parts)


def _start(
    whole: Callable[[], Tensor],
    fill_part: Callable[..., Any] | None,
    place: PartitionInfo,
    shape: Sequence[int],
    dtype: DType,
) -> Any:
    if fill_part is None:
        return array.slice(whole(), place.var_offset, shape)
    return fill_part(shape, dtype=dtype, partition_info=place)


def _along(axis: int, count: Callable[[int, DType, int], int]) -> Partitioner:
    """Return a partitioner, given `count(axis's size, dtype, number of elements)`."""

    def partitioner(shape: TensorShape, dtype: DType) -> list[int]:
        sizes: Any = shape.as_list()
        index = dims.normalize_axis(axis, len(sizes))
        parts = max(1, min(count(sizes[index], dtype, math.prod(sizes)), sizes[index]))
        return [parts if each == index else 1 for each in range(len(sizes))]

    return partitioner


def _item_bytes(dtype: DType, bytes_per_string: int) -> int:
    return bytes_per_string if dtype is dtypes.string else dtype.numpy.itemsize


def fixed_size_partitioner(num_shards: int, axis: int = 0) -> Partitioner:
    """Return a partitioner that makes `num_shards` parts."""
    return _along(axis, lambda *_: num_shards)


def variable_axis_size_partitioner(
    max_shard_bytes: int,
    axis: int = 0,
    bytes_per_string_element: int = 16,
    max_shards: int | None = None,
) -> Partitioner:
    """Return a partitioner that keeps each part under `max_shard_bytes`, where it can."""
    if max_shard_bytes < 1 or (max_shards is not None and max_shards < 1):
        raise ValueError("max_shard_bytes and max_shards must be positive.")

    def count(length: int, dtype: DType, elements: int) -> int:
        total = max(1, elements * _item_bytes(dtype, bytes_per_string_element))
        slices_per_part = max(1, max_shard_bytes * length // total)
        return min(math.ceil(length / slices_per_part), max_shards or length)

    return _along(axis, count)


def min_max_variable_partitioner(
    max_partitions: int = 1,
    axis: int = 0,
    min_slice_size: int = 256 << 10,
    bytes_per_string_element: int = 16,
) -> Partitioner:
    """Return a partitioner that makes a part for each `min_slice_size` bytes, up to a limit."""

    def count(length: int, dtype: DType, elements: int) -> int:
        total = elements * _item_bytes(dtype, bytes_per_string_element)
        return min(math.ceil(total / min_slice_size), max_partitions)

    return _along(axis, count)
