"""Ops that read or place slices at given indices."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, ClassVar

import numpy as np

from dfgraph.core.composites import IndexedSlices
from dfgraph.core.dims import Ranked
from dfgraph.ops.array import measuring
from dfgraph.ops.array.arguments import (
    filled,
    int_vector,
    known_axis,
    one_int,
    unknown_sizes,
    zero_of,
)
from dfgraph.ops.array.rows import added_to_zeros
from dfgraph.ops.checking import checked
from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    apply_op,
    constant_dims,
    constant_int,
    constant_ints,
    convert_to_tensor,
    dims,
    dtypes,
    name_scope,
    one_of,
    op,
    since_v2,
)

Locator = Callable[[Array, Array], tuple[Array, Array]]


def check_indices(indices: Array, size: int, what: str = "indices") -> None:
    """Raise unless every index is in `[0, size)`. NumPy would count negative ones from the end."""
    if indices.size and (indices.min() < 0 or indices.max() >= size):
        place = np.argwhere((indices < 0) | (indices >= size))[0].tolist()
        raise ValueError(f"{what}{place} = {indices[tuple(place)]} is not in [0, {size})")


def _take(params: Array, indices: Array, axis: int) -> Array:
    check_indices(indices, params.shape[axis])
    # `take` returns a single string bare, not as an array.
    return np.asarray(params.take(indices, axis), params.dtype)


def gathered_rows_grad(g: Tensor, sizes: Tensor, indices: Tensor) -> IndexedSlices:
    """Return the gradient of a tensor of shape `sizes`, given that of its rows at `indices`."""
    rows = apply("Reshape", g, apply("ConcatV2", [[measuring.size(indices)], sizes[1:]], 0))
    return IndexedSlices(rows, apply("Reshape", indices, [-1]), sizes)


@op("Gather", inputs="params:Tparams indices:Tindices", outputs="output:Tparams")
class Gather(Op):
    validate_indices: bool = True  # TensorFlow checks them whatever this says.
    Tindices: DType = one_of(dtypes.INDEX)

    allocates_outputs = True
    moves_elements_of = (0,)

    def infer_shape(self, params: Tensor, indices: Tensor) -> Dims:
        sizes = dims.at_least_rank(params.dims, 1, "params")
        return None if sizes is None or indices.dims is None else indices.dims + sizes[1:]

    def kernel(self) -> Kernel:
        return lambda params, indices: _take(params, indices, dims.normalize_axis(0, params.ndim))

    def grad(self, g: Tensor, out: Tensor, params: Tensor, indices: Tensor) -> list[IndexedSlices]:
        return [gathered_rows_grad(g, measuring.shape(params), indices)]


@op("GatherV2", inputs="params:Tparams indices:Tindices axis:Taxis", outputs="output:Tparams")
class GatherV2(Op):
    batch_dims: int = 0
    Tindices: DType = one_of(dtypes.INDEX)
    Taxis: DType = one_of(dtypes.INDEX)

    allocates_outputs = True
    moves_elements_of = (0,)

    def _batch_rank(self, indices_rank: int) -> int:
        if abs(self.batch_dims) > indices_rank:
            raise ValueError(
                f"batch_dims {self.batch_dims} exceeds the indices' rank {indices_rank}"
            )
        return self.batch_dims + indices_rank if self.batch_dims < 0 else self.batch_dims

    def _gathered(self, params: Ranked, indices: Ranked, axis: int) -> Ranked:
        batch = self._batch_rank(len(indices))
        if batch > axis:
            raise ValueError(f"batch_dims must be at most the axis {axis}, got {batch}")
        shared = dims.merge(params[:batch], indices[:batch]) or ()
        return (*shared, *params[batch:axis], *indices[batch:], *params[axis + 1 :])

    def infer_shape(self, params: Tensor, indices: Tensor, axis: Tensor) -> Dims:
        sizes = dims.at_least_rank(params.dims, 1, "params")
        if sizes is None or indices.dims is None:
            return None
        index = known_axis(axis, len(sizes))
        if index is None:
            rank = len(indices.dims)
            return unknown_sizes(len(sizes) - 1 + rank - self._batch_rank(rank))
        return self._gathered(sizes, indices.dims, index)

    def kernel(self) -> Kernel:
        def gather(params: Array, indices: Array, axis: Array) -> Array:
            return _take(
                params, indices, dims.normalize_axis(one_int(axis, "the axis"), params.ndim)
            )

        def gather_batches(params: Array, indices: Array, axis: Array) -> Array:
            sizes, batch = params.shape, self._batch_rank(indices.ndim)
            index = dims.normalize_axis(one_int(axis, "the axis"), params.ndim)
            shape: Any = self._gathered(sizes, indices.shape, index)
            check_indices(indices, sizes[index])
            count, outer = math.prod(sizes[:batch]), math.prod(sizes[batch:index])
            blocks = params.reshape(count, outer, sizes[index], math.prod(sizes[index + 1 :]))
            picks = indices.reshape(count, math.prod(indices.shape[batch:]))
            return blocks[np.arange(count)[:, None], :, picks].swapaxes(1, 2).reshape(shape)

        return gather_batches if self.batch_dims else gather

    def grad(
        self, g: Tensor, out: Tensor, params: Tensor, indices: Tensor, axis: Tensor
    ) -> list[Any]:
        if constant_int(axis) == 0 and not self.batch_dims:
            return [gathered_rows_grad(g, measuring.shape(params), indices)]
        # Gathering each element's flat position says where its gradient belongs.
        sizes, count = measuring.shape(params), measuring.size(params)
        positions = apply("Reshape", apply("Range", 0, count, 1), sizes)
        sources = apply(GatherV2, positions, indices, axis, batch_dims=self.batch_dims)
        return [apply("Reshape", apply("UnsortedSegmentSum", g, sources, count), sizes)]


def gather(
    params: TensorLike,
    indices: TensorLike,
    validate_indices: bool | None = None,
    name: str | None = None,
    axis: TensorLike = None,
    batch_dims: int = 0,
) -> Tensor:
    """Return the slices of `params` at `indices` along an axis. Indices are always checked."""
    if axis is None and batch_dims < 0:
        indices = convert_to_tensor(indices)
        if indices.rank is None:
            raise ValueError("A negative batch_dims needs an axis, or indices of known rank.")
        batch_dims += indices.rank
    axis = batch_dims if axis is None else axis
    if getattr(params, "is_resource", False) and isinstance(axis, int) and axis == 0:
        return apply("Identity", params.sparse_read(indices, name or "Gather"))
    return apply(GatherV2, params, indices, axis, batch_dims=batch_dims, name=name)


def batch_gather(params: TensorLike, indices: TensorLike, name: str | None = None) -> Tensor:
    """Gather along the last axis of `indices`, whose other axes are shared with `params`."""
    with name_scope(name, "BatchGather", [params, indices]):
        return gather(params, indices, name="Reshape_3", batch_dims=-1)


class MultiIndexed(Op):
    """An op whose indices hold, along their last axis, coordinates into the leading axes."""

    Tindices: DType = one_of(dtypes.INDEX)
    bad_indices_policy: str = since_v2("")
    vector_lists_rows: ClassVar[bool] = True  # Or else it is the coordinates of one slice.

    allocates_outputs = True

    def row_finder(self) -> Callable[[Array, Sequence[int]], Array]:
        """Return a function from coordinates and a shape to row numbers in its merged axes."""
        if self.bad_indices_policy not in ("", "DEFAULT", "ERROR"):
            raise NotImplementedError(
                f"bad_indices_policy {self.bad_indices_policy!r} is not supported"
            )

        def rows(indices: Array, sizes: Sequence[int]) -> Array:
            flat = np.zeros(indices.shape[:-1], np.intp)
            for axis in range(indices.shape[-1]):
                check_indices(indices[..., axis], sizes[axis], f"coordinate {axis} of indices")
                flat = flat * sizes[axis] + indices[..., axis]
            return flat

        return rows

    def locator(self) -> Locator:
        """Return a function from an array and indices to a table of its slices, and their rows."""
        find_rows = self.row_finder()

        def locate(array: Array, indices: Array) -> tuple[Array, Array]:
            if indices.ndim == 1 and self.vector_lists_rows:
                indices = indices[:, None]
            depth, sizes = indices.shape[-1], array.shape
            table = array.reshape(math.prod(sizes[:depth]), *sizes[depth:])
            return table, find_rows(indices, sizes)

        return locate


def addressed(sizes: Dims, indices: Dims) -> Dims:
    """Return the shape of the slices that coordinates of shape `indices` address in `sizes`."""
    dims.at_least_rank(sizes, 1, "the indexed tensor")
    dims.at_least_rank(indices, 1, "indices")
    if sizes is None or indices is None or (depth := indices[-1]) is None:
        return None
    if depth > len(sizes):
        raise ValueError(f"{depth} coordinates are too many for rank {len(sizes)}")
    return indices[:-1] + sizes[depth:]


@op("GatherNd", inputs="params:Tparams indices:Tindices", outputs="output:Tparams")
class GatherNd(MultiIndexed):
    vector_lists_rows = False

    def infer_shape(self, params: Tensor, indices: Tensor) -> Dims:
        return addressed(params.dims, indices.dims)

    def kernel(self) -> Kernel:
        locate = self.locator()

        def gather(params: Array, indices: Array) -> Array:
            addressed(params.shape, indices.shape)
            table, rows = locate(params, indices)
            return np.asarray(table.take(rows, 0), params.dtype)

        return gather

    def grad(
        self, g: Tensor, out: Tensor, params: Tensor, indices: Tensor
    ) -> list[Tensor | IndexedSlices]:
        shape = measuring.shape(params, out_type=self.Tindices)
        if (indices.dims or ())[1:] == (1,):  # Whole rows: an optimizer then updates only those.
            return [IndexedSlices(g, apply("Squeeze", indices, squeeze_dims=[1]), shape)]
        return [scatter_nd(indices, g, shape)]


def gather_nd(
    params: TensorLike, indices: TensorLike, name: str | None = None, batch_dims: int = 0
) -> Tensor:
    """Return the slices of `params` at the coordinates along the last axis of `indices`."""
    if not batch_dims:
        return apply(GatherNd, params, indices, name=name)
    with name_scope(name, "BatchGatherND", [params, indices]):
        indices = convert_to_tensor(indices, name="indices")
        if indices.rank is None or not 0 < batch_dims < indices.rank:
            raise ValueError(
                f"batch_dims {batch_dims} does not suit indices of shape {indices.shape}."
            )
        sizes = measuring.shape(indices, out_type=indices.dtype)
        batch = measuring.shape(params, out_type=indices.dtype)[:batch_dims]
        same = apply("Equal", batch, sizes[:batch_dims])
        indices = checked(indices, same, "the batch sizes differ:", batch, sizes[:batch_dims])
        column = apply("ConcatV2", [sizes[:-1], [1]], 0)
        leading = []
        for axis in range(batch_dims):
            steps = apply("Range", 0, sizes[axis], 1)
            upright = apply("Reshape", steps, [-1] + [1] * (indices.rank - 1 - axis), name="batch")
            leading.append(apply("BroadcastTo", upright, column))
        return apply(GatherNd, params, apply("ConcatV2", [*leading, indices], -1), name="Reshape_3")


def _as_coordinates(indices: Dims) -> Dims:
    """Unlike `GatherNd`, a scatter reads a vector of indices as a list of row numbers."""
    return (*indices, 1) if indices is not None and len(indices) == 1 else indices


def check_scatter(target: Dims, indices: Dims, updates: Dims) -> None:
    """Raise unless `updates` has a slice for each place in `target` that `indices` names."""
    check_updates(updates, addressed(target, _as_coordinates(indices)))
    if dims.product(target) == 0 and dims.product(updates):
        raise ValueError(f"there are updates, but the shape {dims.show(target)} is empty")


def check_updates(updates: Dims, expected: Dims) -> None:
    if not dims.compatible(updates, expected):
        raise ValueError(
            f"updates must have shape {dims.show(expected)}, but have {dims.show(updates)}"
        )


def scattered_slices(x: Tensor, indices: Tensor) -> Tensor:
    """Return the slices of `x` that a scatter with these indices writes to."""
    return gather(x, indices) if indices.rank == 1 else gather_nd(x, indices)


@op("ScatterNd", inputs="indices:Tindices updates:T shape:Tindices", outputs="output:T")
class ScatterNd(MultiIndexed):
    T: DType

    def infer_shape(self, indices: Tensor, updates: Tensor, shape: Tensor) -> Dims:
        sizes = constant_dims(shape)
        check_scatter(sizes, indices.dims, updates.dims)
        return sizes

    def kernel(self) -> Kernel:
        locate, zero = self.locator(), zero_of(self.T)

        def scatter(indices: Array, updates: Array, shape: Array) -> Array:
            result = filled(int_vector(shape, "the shape"), zero)
            check_scatter(result.shape, indices.shape, updates.shape)
            return added_to_zeros(*locate(result, indices), updates).reshape(result.shape)

        return scatter

    def grad(self, g: Tensor, out: Tensor, indices: Tensor, *_: Tensor) -> list[Tensor | None]:
        return [None, scattered_slices(g, indices)]


def scatter_nd(
    indices: TensorLike, updates: TensorLike, shape: TensorLike, name: str | None = None
) -> Tensor:
    """Return zeros of this shape with `updates` added at the coordinates in `indices`."""
    return apply(ScatterNd, indices, updates, shape, name=name)


def row_shape(data: Dims, indices: Dims) -> Dims:
    """Return the rest of the shape `data`, which must start with the shape `indices`."""
    if data is None or indices is None:
        return None
    if not dims.compatible(data[: len(indices)], indices):
        raise ValueError(f"data of shape {dims.show(data)} must start with {dims.show(indices)}")
    return data[len(indices) :]


@op("DynamicStitch", inputs="indices:N*int32 data:N*T", outputs="merged:T")
class DynamicStitch(Op):
    N: int
    T: DType

    allocates_outputs = True

    def _common_row(self, shapes: Sequence[Dims]) -> Dims:
        return reduce(dims.merge, map(row_shape, shapes[self.N :], shapes[: self.N]), None)

    def infer_shape(self, *inputs: Tensor) -> Dims:
        row = self._common_row([each.dims for each in inputs])
        if row is None:
            return None
        known = [each for each in map(constant_ints, inputs[: self.N]) if each is not None]
        last = max((index for each in known for index in each), default=-1)
        return (max(last + 1, 0) if len(known) == self.N else None, *row)

    def kernel(self) -> Kernel:
        zero = zero_of(self.T)

        def stitch(*inputs: Array) -> Array:
            row: Any = self._common_row([each.shape for each in inputs])
            count = 1 + max(int(each.max(initial=-1)) for each in inputs[: self.N])
            result = filled((count, *row), zero)
            for indices, data in zip(inputs[: self.N], inputs[self.N :], strict=True):
                check_indices(indices, count)
                result[indices.reshape(-1)] = data.reshape(indices.size, *row)
            return result

        return stitch

    def grad(self, g: Tensor, out: Tensor, *inputs: Tensor) -> list[Tensor | None]:
        return [*[None] * self.N, *(gather(g, indices) for indices in inputs[: self.N])]


@op("ParallelDynamicStitch", inputs="indices:N*int32 data:N*T", outputs="merged:T")
class ParallelDynamicStitch(DynamicStitch):
    pass


def dynamic_stitch(
    indices: Sequence[TensorLike], data: Sequence[TensorLike], name: str | None = None
) -> Tensor:
    """Merge the rows of `data` into one tensor, each at its index. Later rows win."""
    if len(indices) != len(data):
        raise ValueError(f"Expected as many indices as data, got {len(indices)} and {len(data)}.")
    return apply(DynamicStitch, indices, data, name=name)


@op("DynamicPartition", inputs="data:T partitions:int32", outputs="outputs:num_partitions*T")
class DynamicPartition(Op):
    num_partitions: int

    allocates_outputs = True

    def infer_shape(self, data: Tensor, partitions: Tensor) -> list[Dims]:
        row = row_shape(data.dims, partitions.dims)
        return [None if row is None else (None, *row)] * self.num_partitions

    def kernel(self) -> Kernel:
        def partition(data: Array, partitions: Array) -> list[Array]:
            row_shape(data.shape, partitions.shape)
            check_indices(partitions, self.num_partitions, "partitions")
            rows = data.reshape(partitions.size, *data.shape[partitions.ndim :])
            owners = partitions.reshape(-1)
            return [rows.compress(owners == part, 0) for part in range(self.num_partitions)]

        return partition

    def grad(
        self, g: list[Tensor], out: list[Tensor], data: Tensor, partitions: Tensor
    ) -> list[Tensor]:
        rows = apply("Range", 0, measuring.size(partitions), 1)
        numbered = apply("Reshape", rows, measuring.shape(partitions))
        places = dynamic_partition(numbered, partitions, self.num_partitions)
        return [apply("Reshape", dynamic_stitch(places, g), measuring.shape(data))]


def dynamic_partition(
    data: TensorLike, partitions: TensorLike, num_partitions: int, name: str | None = None
) -> list[Tensor]:
    """Sort the rows of `data` into `num_partitions` tensors, by their numbers in `partitions`."""
    return apply_op(
        DynamicPartition, data, partitions, num_partitions=num_partitions, name=name
    ).outputs
