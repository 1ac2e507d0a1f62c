"""Reductions and softmax over the values that a sparse tensor has. Its gaps take no part."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from dfgraph.core.composites import SparseTensor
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
    constant_value,
    dims,
    dtypes,
    name_scope,
    one_of,
    op,
    renamed_argument,
)
from dfgraph.ops.sparse.indices import check_parts, count_and_rank, flat_positions, group_rows
from dfgraph.ops.sparse.tensors import SparseLike, parts_of
from dfgraph_proto.limits import limits

_INPUTS = "input_indices:int64 input_values:T input_shape:int64 reduction_axes:int32"
_SPARSE_OUTPUTS = "output_indices:int64 output_values:T output_shape:int64"


def _by_group(ufunc: np.ufunc, values: Array, groups: Array) -> Array:
    """Reduce the values of each group. Groups are numbered from 0, and none is empty."""
    order = np.argsort(groups, kind="stable")
    starts = np.flatnonzero(np.diff(groups[order], prepend=-1))
    reduced: Array = ufunc.reduceat(values[order], starts, dtype=values.dtype)
    return reduced


@op("SparseReduceSumSparse", inputs=_INPUTS, outputs=_SPARSE_OUTPUTS)
class SparseReduceSumSparse(Op):
    T: DType = one_of(dtypes.NUMERIC)
    keep_dims: bool = False

    ufunc: ClassVar[np.ufunc] = np.add
    allocates_outputs = True

    def infer_shape(self, indices: Tensor, values: Tensor, shape: Tensor, axes: Tensor) -> Any:
        count_and_rank(indices.dims, values.dims, shape.dims)
        return [(None, None), (None,), (None,)]

    def reduce(
        self, indices: Array, values: Array, shape: Array, axes: Array
    ) -> tuple[Array, Array, Array]:
        check_parts(indices, values, shape)
        kept = np.ones(len(shape), bool)
        kept[[dims.normalize_axis(axis, len(shape)) for axis in axes.flat]] = False
        if self.keep_dims:
            indices, shape = indices * kept, np.where(kept, shape, 1)
        else:
            indices, shape = indices[:, kept], shape[kept]
        distinct, groups = group_rows(indices)
        return distinct, _by_group(self.ufunc, values, groups), shape

    def kernel(self) -> Kernel:
        return self.reduce


@op("SparseReduceMaxSparse", inputs=_INPUTS, outputs=_SPARSE_OUTPUTS)
class SparseReduceMaxSparse(SparseReduceSumSparse):
    T: DType = one_of(dtypes.REAL)

    ufunc = np.maximum


class ReductionToDense(SparseReduceSumSparse):
    def infer_shape(self, indices: Tensor, values: Tensor, shape: Tensor, axes: Tensor) -> Dims:
        count_and_rank(indices.dims, values.dims, shape.dims)
        sizes, listed = constant_dims(shape), constant_value(axes)
        if sizes is None or listed is None:
            return None
        gone = {dims.normalize_axis(axis, len(sizes)) for axis in listed.flat}
        return tuple(
            1 if axis in gone else size
            for axis, size in enumerate(sizes)
            if self.keep_dims or axis not in gone
        )

    def kernel(self) -> Kernel:
        def reduce_to_dense(*inputs: Array) -> Array:
            indices, values, shape = self.reduce(*inputs)
            sizes = shape.tolist()
            limits.check("tensor_bytes", math.prod(sizes) * values.itemsize, "the result")
            dense = np.zeros(math.prod(sizes), values.dtype)
            dense[flat_positions(indices, sizes)] = values
            return dense.reshape(sizes)

        return reduce_to_dense


@op("SparseReduceSum", inputs=_INPUTS, outputs="output:T")
class SparseReduceSum(ReductionToDense):
    def grad(
        self, g: Tensor, out: Tensor, indices: Tensor, values: Tensor, shape: Tensor, axes: Tensor
    ) -> list[Tensor | None]:
        rank = apply("Size", shape)
        matches = apply("Equal", apply("Range", 0, rank, 1), apply("Reshape", axes % rank, [-1, 1]))
        sizes = apply("Select", apply("Any", matches, 0), apply("OnesLike", shape), shape)
        return [None, apply("GatherNd", apply("Reshape", g, sizes), indices % sizes)]


@op("SparseReduceMax", inputs=_INPUTS, outputs="output:T")
class SparseReduceMax(ReductionToDense):
    T: DType = one_of(dtypes.REAL)

    ufunc = np.maximum


@op("SparseSoftmax", inputs="sp_indices:int64 sp_values:T sp_shape:int64", outputs="output:T")
class SparseSoftmax(Op):
    T: DType = one_of(dtypes.FLOAT)

    allocates_outputs = True

    def infer_shape(self, indices: Tensor, values: Tensor, shape: Tensor) -> Dims:
        return count_and_rank(indices.dims, values.dims, shape.dims)[:1]

    def kernel(self) -> Kernel:
        def softmax(indices: Array, values: Array, shape: Array) -> Array:
            check_parts(indices, values, shape)
            dims.at_least_rank(tuple(shape), 2, "the sparse tensor")
            _, rows = group_rows(indices[:, :-1])
            powers = np.exp(values - _by_group(np.maximum, values, rows)[rows])
            shares: Array = powers / _by_group(np.add, powers, rows)[rows]
            return shares

        return softmax

    def grad(
        self, g: Tensor, out: Tensor, indices: Tensor, values: Tensor, shape: Tensor
    ) -> list[Tensor | None]:
        row_sums = apply(SparseReduceSum, indices, g * out, shape, -1)
        return [None, (g - apply("GatherNd", row_sums, indices[:, :-1])) * out]


def _reduce(
    op_type: type[Op],
    sp_input: SparseLike,
    axis: TensorLike,
    reduction_axes: TensorLike,
    keepdims: bool | None,
    keep_dims: bool | None,
) -> Sequence[Tensor]:
    axis = renamed_argument("axis", axis, "reduction_axes", reduction_axes)
    keep = renamed_argument("keepdims", keepdims, "keep_dims", keep_dims)
    indices, values, shape = parts_of(sp_input)
    with name_scope(op_type.signature.type, values=[values]) as scope:
        if axis is None:
            axis = apply("Range", 0, apply("Size", shape), 1)
        return apply_op(op_type, indices, values, shape, axis, keep_dims=keep, name=scope).outputs


def sparse_reduce_sum(
    sp_input: SparseLike,
    axis: TensorLike = None,
    keepdims: bool | None = None,
    reduction_axes: TensorLike = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """Return the sums along `axis` as a dense tensor."""
    return _reduce(SparseReduceSum, sp_input, axis, reduction_axes, keepdims, keep_dims)[0]


def sparse_reduce_max(
    sp_input: SparseLike,
    axis: TensorLike = None,
    keepdims: bool | None = None,
    reduction_axes: TensorLike = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """Return the largest values along `axis` as a dense tensor, with 0 where there are none."""
    return _reduce(SparseReduceMax, sp_input, axis, reduction_axes, keepdims, keep_dims)[0]


def sparse_reduce_sum_sparse(
    sp_input: SparseLike,
    axis: TensorLike = None,
    keepdims: bool | None = None,
    reduction_axes: TensorLike = None,
    keep_dims: bool | None = None,
) -> SparseTensor:
    """Return the sums along `axis` as a sparse tensor."""
    return SparseTensor(
        *_reduce(SparseReduceSumSparse, sp_input, axis, reduction_axes, keepdims, keep_dims)
    )


def sparse_reduce_max_sparse(
    sp_input: SparseLike,
    axis: TensorLike = None,
    keepdims: bool | None = None,
    reduction_axes: TensorLike = None,
    keep_dims: bool | None = None,
) -> SparseTensor:
    """Return the largest values along `axis` as a sparse tensor."""
    return SparseTensor(
        *_reduce(SparseReduceMaxSparse, sp_input, axis, reduction_axes, keepdims, keep_dims)
    )


def sparse_softmax(sp_input: SparseLike, name: str | None = None) -> SparseTensor:
    """Return the softmax of the values in each innermost row."""
    indices, values, shape = parts_of(sp_input)
    with name_scope(name, "SparseSoftmax", [values]):
        return SparseTensor(indices, apply(SparseSoftmax, indices, values, shape), shape)
