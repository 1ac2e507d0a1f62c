"""Conversion of sparse tensors to dense ones."""

from __future__ import annotations

import math

import numpy as np

from dfgraph.core.composites import SparseTensor, SparseTensorValue
from dfgraph.ops.array.arguments import zero_of
from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    constant_dims,
    convert_to_tensor,
    dims,
    dtypes,
    one_of,
    op,
)
from dfgraph.ops.sparse.indices import check_ordered, flat_positions
from dfgraph.ops.sparse.tensors import as_sparse_tensor
from dfgraph_proto.limits import limits


@op(
    "SparseToDense",
    inputs="sparse_indices:Tindices output_shape:Tindices sparse_values:T default_value:T",
    outputs="dense:T",
)
class SparseToDense(Op):
    validate_indices: bool = True
    Tindices: DType = one_of({dtypes.int32, dtypes.int64})

    allocates_outputs = True

    def infer_shape(self, indices: Tensor, shape: Tensor, values: Tensor, default: Tensor) -> Dims:
        dims.with_rank(shape.dims, 1, "output_shape")
        return constant_dims(shape)

    def kernel(self) -> Kernel:
        validate, dtype = self.validate_indices, self.output_dtypes[0].numpy

        def scatter(indices: Array, shape: Array, values: Array, default: Array) -> Array:
            indices, sizes = _as_matrix(indices, shape), shape.tolist()
            if np.shape(values) not in ((), indices.shape[:1]):
                raise ValueError(
                    f"sparse_values must have shape [] or [{len(indices)}], "
                    f"got {dims.show(values.shape)}"
                )
            dims.with_rank(np.shape(default), 0, "default_value")
            if not sizes or min(sizes) < 0:
                raise ValueError(f"output_shape must hold sizes that are not negative, got {sizes}")
            count = math.prod(sizes)
            limits.check("tensor_bytes", count * dtype.itemsize, "the dense tensor")
            positions = flat_positions(indices, sizes)
            if validate:
                check_ordered(indices, positions)
            dense = np.full(count, np.asarray(default, dtype))
            dense[positions] = np.asarray(values, dtype)
            return dense.reshape(sizes)

        return scatter

    def grad(
        self, g: Tensor, out: Tensor, indices: Tensor, shape: Tensor, values: Tensor, _: Tensor
    ) -> list[Tensor | None]:
        rank = apply("Size", shape)
        placed = apply("GatherNd", g, apply("Reshape", indices, [-1, rank]))
        placed_total = apply("Sum", placed, 0)
        total = apply("Sum", apply("Reshape", g, [-1]), 0)
        return [None, None, placed_total if values.dims == () else placed, total - placed_total]


def _as_matrix(indices: Array, shape: Array) -> Array:
    """Return one row per value. A scalar or a vector holds positions in a dense vector."""
    (rank,) = dims.with_rank(shape.shape, 1, "output_shape")
    if indices.ndim > 2:
        raise ValueError(f"sparse_indices must be at most rank 2 but is rank {indices.ndim}")
    matrix = indices if indices.ndim == 2 else indices.reshape(-1, 1)
    dims.merge_dim(matrix.shape[1], rank, "the length of each index and of output_shape")
    return matrix


def sparse_to_dense(
    sparse_indices: TensorLike,
    output_shape: TensorLike,
    sparse_values: TensorLike,
    default_value: TensorLike = 0,
    validate_indices: bool = True,
    name: str | None = None,
) -> Tensor:
    """Return a tensor of `default_value`, but for `sparse_values` at `sparse_indices`."""
    inputs = sparse_indices, output_shape, sparse_values, default_value
    return apply(SparseToDense, *inputs, validate_indices=validate_indices, name=name)


def sparse_tensor_to_dense(
    sp_input: SparseTensor | SparseTensorValue,
    default_value: TensorLike = None,
    validate_indices: bool = True,
    name: str | None = None,
) -> Tensor:
    """Return a sparse tensor with its gaps filled, by default with zeros or empty strings."""
    sparse = as_sparse_tensor(sp_input)
    if default_value is None:
        with sparse.graph.as_default():
            default_value = convert_to_tensor(zero_of(sparse.dtype), sparse.dtype, "zeros")
    return sparse_to_dense(
        sparse.indices, sparse.dense_shape, sparse.values, default_value, validate_indices, name
    )
