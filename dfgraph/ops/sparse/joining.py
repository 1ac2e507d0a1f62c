"""Ops that join sparse tensors and cut them apart."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from dfgraph.core.composites import SparseTensor
from dfgraph.ops.array.arguments import require_sizes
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
    dims,
    dtypes,
    name_scope,
    one_of,
    op,
    renamed_argument,
)
from dfgraph.ops.sparse.indices import check_parts, count_and_rank, row_major_order, values_at
from dfgraph.ops.sparse.layout import as_int64
from dfgraph.ops.sparse.tensors import SparseLike, as_sparse_tensor, parts_of


@op(
    "SparseConcat",
    inputs="indices:N*int64 values:N*T shapes:N*int64",
    outputs="output_indices:int64 output_values:T output_shape:int64",
)
class SparseConcat(Op):
    concat_dim: int
    N: int

    allocates_outputs = True

    def _by_tensor(self, inputs: Sequence[Any]) -> list[Sequence[Any]]:
        return [inputs[index :: self.N] for index in range(self.N)]

    def infer_shape(self, *inputs: Tensor) -> list[Dims]:
        sizes = [count_and_rank(*parts) for parts in self._by_tensor([x.dims for x in inputs])]
        rank = functools.reduce(dims.merge_dim, [rank for _, rank in sizes], None)
        count = dims.total(count for count, _ in sizes)
        return [(count, rank), (count,), (rank,)]

    def kernel(self) -> Kernel:
        def concat(*inputs: Array) -> tuple[Array, Array, Array]:
            joined_shape = inputs[-1].copy()
            axis = dims.normalize_axis(self.concat_dim, len(joined_shape))
            joined_shape[axis] = 0
            moved = []
            for indices, values, shape in self._by_tensor(inputs):
                count_and_rank(indices.shape, values.shape, shape.shape)
                if not np.array_equal(np.delete(shape, axis), np.delete(joined_shape, axis)):
                    raise ValueError(
                        f"shapes {shape.tolist()} and {inputs[-1].tolist()} "
                        f"may differ only in axis {axis}"
                    )
                moved.append(indices.copy())
                moved[-1][:, axis] += joined_shape[axis]
                joined_shape[axis] += shape[axis]
            joined = np.concatenate(moved)
            order = row_major_order(joined)
            return joined[order], np.concatenate(inputs[self.N : 2 * self.N])[order], joined_shape

        return concat


def _window(
    indices: Array, values: Array, shape: Array, start: Array, size: Array
) -> tuple[Array, Array, Array]:
    count_and_rank(indices.shape, values.shape, shape.shape)
    dims.merge(shape.shape, dims.merge(start.shape, size.shape))
    require_sizes(start.tolist() + size.tolist(), "start and size")
    extent = np.maximum(np.minimum(size, shape - start), 0)
    moved = indices - start
    inside = ((moved >= 0) & (moved < extent)).all(axis=1)
    return moved[inside], values[inside], extent


@op(
    "SparseSlice",
    inputs="indices:int64 values:T shape:int64 start:int64 size:int64",
    outputs="output_indices:int64 output_values:T output_shape:int64",
)
class SparseSlice(Op):
    allocates_outputs = True

    def infer_shape(self, indices: Tensor, values: Tensor, shape: Tensor, *_: Tensor) -> list[Dims]:
        rank = count_and_rank(indices.dims, values.dims, shape.dims)[1]
        return [(None, rank), (None,), (rank,)]

    def kernel(self) -> Kernel:
        return _window

    def grad(
        self,
        g: list[Tensor],
        out: list[Tensor],
        indices: Tensor,
        values: Tensor,
        shape: Tensor,
        start: Tensor,
        size: Tensor,
    ) -> list[Tensor | None]:
        return [None, apply(SparseSliceGrad, g[1], indices, start, out[0])]


@op(
    "SparseSliceGrad",
    inputs="backprop_val_grad:T input_indices:int64 input_start:int64 output_indices:int64",
    outputs="val_grad:T",
)
class SparseSliceGrad(Op):
    T: DType = one_of(dtypes.NUMERIC)

    allocates_outputs = True

    def infer_shape(self, g: Tensor, indices: Tensor, *_: Tensor) -> Dims:
        return count_and_rank(indices.dims)[:1]

    def kernel(self) -> Kernel:
        return lambda g, indices, start, kept: values_at(indices, kept + start, g)


@op(
    "SparseSplit",
    inputs="split_dim:int64 indices:int64 values:T shape:int64",
    outputs="output_indices:num_split*int64 output_values:num_split*T output_shape:num_split*int64",
)
class SparseSplit(Op):
    num_split: int

    allocates_outputs = True

    def infer_shape(
        self, axis: Tensor, indices: Tensor, values: Tensor, shape: Tensor
    ) -> list[Dims]:
        rank = count_and_rank(indices.dims, values.dims, shape.dims)[1]
        return [part for part in ((None, rank), (None,), (rank,)) for _ in range(self.num_split)]

    def kernel(self) -> Kernel:
        def split(split_dim: Array, indices: Array, values: Array, shape: Array) -> list[Array]:
            axis = dims.normalize_axis(split_dim.item(), len(shape))
            if not 1 <= self.num_split <= shape[axis]:
                raise ValueError(f"an axis of size {shape[axis]} has no {self.num_split} parts")
            check_parts(indices, values, shape)
            width, wider = divmod(shape[axis], self.num_split)
            start, size, pieces = np.zeros_like(shape), shape.copy(), []
            for index in range(self.num_split):
                size[axis] = width + (index < wider)
                pieces.append(_window(indices, values, shape, start, size))
                start[axis] += size[axis]
            return [piece[part] for part in range(3) for piece in pieces]

        return split


def sparse_concat(
    axis: int,
    sp_inputs: Sequence[SparseLike],
    name: str | None = None,
    expand_nonconcat_dim: bool = False,
    concat_dim: int | None = None,
    expand_nonconcat_dims: bool | None = None,
) -> SparseTensor:
    """Join tensors along `axis`. With `expand_nonconcat_dim`, the other axes may differ too."""
    axis = renamed_argument("axis", axis, "concat_dim", concat_dim)
    if len(sp_inputs) == 1:
        return as_sparse_tensor(sp_inputs[0])
    indices, values, shapes = zip(*map(parts_of, sp_inputs), strict=True)
    with name_scope(name, "SparseConcat", values) as scope:
        if expand_nonconcat_dim or expand_nonconcat_dims:
            largest = apply("Max", list(shapes), 0)
            rank = apply("Size", largest)
            is_joined = apply("Equal", apply("Range", 0, rank, 1), axis % rank)
            shapes = tuple(apply("Select", is_joined, shape, largest) for shape in shapes)
        joined = apply_op(SparseConcat, indices, values, shapes, concat_dim=axis, name=scope)
        return SparseTensor(*joined.outputs)


def sparse_slice(
    sp_input: SparseLike, start: TensorLike, size: TensorLike, name: str | None = None
) -> SparseTensor:
    """Return the block of up to `size` that begins at `start`."""
    return SparseTensor(*apply_op(SparseSlice, *parts_of(sp_input), start, size, name=name).outputs)


def sparse_split(
    *,
    sp_input: SparseLike,
    num_split: int,
    axis: TensorLike = None,
    name: str | None = None,
    split_dim: TensorLike = None,
) -> list[SparseTensor]:
    """Cut a tensor along `axis` into `num_split` parts. The first ones take any remainder."""
    axis, parts = renamed_argument("axis", axis, "split_dim", split_dim), parts_of(sp_input)
    with name_scope(name, "SparseSplit", parts) as scope:
        split = apply_op(SparseSplit, as_int64(axis), *parts, num_split=num_split, name=scope)
        return [SparseTensor(*split.outputs[index::num_split]) for index in range(num_split)]
