"""The ops on ragged tensors that TensorFlow 2 text models hold. They have no public functions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    constant_dims,
    constant_int,
    dims,
    dtypes,
    index_type,
    no_gradient,
    one_of,
    op,
)
from dfgraph.ops.sparse.indices import check_bounds
from dfgraph.ops.sparse.layout import SparseFillEmptyRows, SparseFillEmptyRowsGrad
from dfgraph.ops.sparse.partitions import (
    check_nested,
    check_splits,
    coordinates,
    splits_of,
    uniform_splits,
)
from dfgraph_proto.limits import limits


def _descend(outer: Array, rows: Array, columns: Array) -> Array:
    """Return the indices of the items of one level, given those of the rows that hold them."""
    return np.column_stack([outer[rows], columns])


@op(
    "RaggedTensorToSparse",
    inputs="rt_nested_splits:RAGGED_RANK*Tsplits rt_dense_values:T",
    outputs="sparse_indices:int64 sparse_values:T sparse_dense_shape:int64",
)
class RaggedTensorToSparse(Op):
    Tsplits: DType = index_type(dtypes.int64)

    def infer_shape(self, *inputs: Tensor) -> list[Dims]:
        count, rank = dims.product(inputs[-1].dims), dims.total([inputs[-1].rank, len(inputs) - 1])
        return [(count, rank), (count,), (rank,)]

    def kernel(self) -> Kernel:
        def convert(*inputs: Array) -> tuple[Array, Array, Array]:
            *nested_splits, values = inputs
            check_nested(nested_splits, values)
            indices = np.arange(len(nested_splits[0]) - 1, dtype=np.int64)[:, None]
            shape = [len(indices)]
            for lengths in map(np.diff, nested_splits):
                indices = _descend(indices, *coordinates(lengths))
                shape.append(lengths.max(initial=0))
            for size in values.shape[1:]:
                indices = _descend(indices, *coordinates(np.full(len(indices), size)))
            return indices, values.ravel(), np.array([*shape, *values.shape[1:]], np.int64)

        return convert


@op(
    "RaggedTensorToTensor",
    inputs="shape:Tshape values:T default_value:T "
    "row_partition_tensors:num_row_partition_tensors*Tindex",
    outputs="result:T",
)
class RaggedTensorToTensor(Op):
    Tindex: DType = one_of(dtypes.INDEX)
    Tshape: DType = one_of(dtypes.INDEX)
    row_partition_types: tuple[str, ...] = one_of(("FIRST_DIM_SIZE", "VALUE_ROWIDS", "ROW_SPLITS"))

    allocates_outputs = True

    def infer_shape(self, shape: Tensor, values: Tensor, *_: Tensor) -> Dims:
        asked = constant_dims(shape) if shape.rank == 1 else None
        if asked is not None or values.dims is None:
            return asked
        ragged_rank = sum(kind != "FIRST_DIM_SIZE" for kind in self.row_partition_types)
        inner = values.dims[1:] if shape.rank == 0 else (None,) * len(values.dims[1:])
        return (None,) * (ragged_rank + 1) + inner

    def _locate(self, partitions: Sequence[Array]) -> tuple[Array, list[int]]:
        """Return the index of each value in the ragged axes, and the sizes that hold them all."""
        levels = list(zip(self.row_partition_types, partitions, strict=True))
        if levels[0][0] == "VALUE_ROWIDS":
            raise ValueError("VALUE_ROWIDS cannot come first, as it lacks the number of rows")
        height = (
            levels.pop(0)[1].item() if levels[0][0] == "FIRST_DIM_SIZE" else len(partitions[0]) - 1
        )
        limits.check("tensor_bytes", 8 * height, "the result")
        indices, sizes = np.arange(height)[:, None], [height]
        for kind, partition in levels:
            if kind == "ROW_SPLITS":
                check_splits(partition, partition[-1])
                lengths = np.diff(partition)
            elif (np.diff(partition) < 0).any() or partition.max(initial=-1) >= len(indices):
                raise ValueError(f"row ids must be sorted and below {len(indices)}")
            else:
                lengths = np.bincount(partition)
            indices = _descend(indices, *coordinates(lengths))
            sizes.append(int(lengths.max(initial=0)))
        return indices, sizes

    def kernel(self) -> Kernel:
        def convert(shape: Array, values: Array, default: Array, *partitions: Array) -> Array:
            indices, sizes = self._locate(partitions)
            dims.merge_dim(len(indices), len(values), "the numbers of places and of values")
            depth, sizes = len(sizes), sizes + list(values.shape[1:])
            if shape.ndim:
                dims.merge_dim(len(shape), len(sizes), "the ranks of shape and of the tensor")
                sizes = np.where(shape < 0, sizes, shape).tolist()
            limits.check("tensor_bytes", math.prod(sizes) * values.itemsize, "the result")
            dense = np.full(sizes, default, values.dtype)
            inside = (indices < sizes[:depth]).all(axis=1)
            window: list[Any] = [*map(slice, np.minimum(sizes[depth:], values.shape[1:]))]
            dense[*indices[inside].T, *window] = values[inside, *window]
            return dense

        return convert


@op(
    "RaggedRange",
    inputs="starts:T limits:T deltas:T",
    outputs="rt_nested_splits:Tsplits rt_dense_values:T",
)
class RaggedRange(Op):
    T: DType = one_of(dtypes.REAL, dtypes.int32)
    Tsplits: DType = index_type(dtypes.int64)

    allocates_outputs = True
    grad = no_gradient

    def infer_shape(self, *inputs: Tensor) -> list[Dims]:
        return [(None,), (None,)]

    def kernel(self) -> Kernel:
        def ranges(*inputs: Array) -> tuple[Array, Array]:
            starts, stops, steps = np.broadcast_arrays(*map(np.atleast_1d, inputs))
            dims.with_rank(starts.shape, 1, "each input")
            if not steps.all():
                raise ValueError("deltas cannot be 0")
            if self.T.is_integer:
                counts = -((starts.astype(np.int64) - stops) // steps)
            else:
                counts = np.ceil((stops - starts) / steps).clip(0)
                if not (counts < 2.0**63).all():
                    raise ValueError(f"a range cannot have {counts.max()} elements")
            lengths = np.maximum(counts, 0)
            rows, columns = coordinates(lengths)
            values = starts[rows] + columns.astype(steps.dtype) * steps[rows]
            return splits_of(lengths, self.Tsplits.numpy), values

        return ranges


@op(
    "RaggedGather",
    inputs="params_nested_splits:PARAMS_RAGGED_RANK*Tsplits params_dense_values:Tvalues "
    "indices:Tindices",
    outputs="output_nested_splits:OUTPUT_RAGGED_RANK*Tsplits output_dense_values:Tvalues",
)
class RaggedGather(Op):
    Tindices: DType = one_of(dtypes.INDEX)
    Tsplits: DType = index_type(dtypes.int64)
    OUTPUT_RAGGED_RANK: int

    allocates_outputs = True

    def infer_shape(self, *inputs: Tensor) -> list[Dims]:
        values = inputs[-2].dims
        return [*[(None,)] * self.OUTPUT_RAGGED_RANK, (None, *values[1:]) if values else None]

    def kernel(self) -> Kernel:
        dtype = self.Tsplits.numpy

        def gather(*inputs: Array) -> list[Array]:
            *nested_splits, values, indices = inputs
            check_nested(nested_splits, values)
            chosen = indices.ravel()
            check_bounds(chosen[:, None], [len(nested_splits[0]) - 1])
            results = uniform_splits(indices.shape, dtype)
            for splits in nested_splits:
                lengths = np.diff(splits)[chosen]
                rows, columns = coordinates(lengths)
                chosen = splits[chosen][rows] + columns
                results.append(splits_of(lengths, dtype))
            dims.merge_dim(len(results), self.OUTPUT_RAGGED_RANK, "ragged ranks")
            return [*results, values[chosen]]

        return gather


@op(
    "RaggedFillEmptyRows",
    inputs="value_rowids:int64 values:T nrows:int64 default_value:T",
    outputs="output_value_rowids:int64 output_values:T empty_row_indicator:bool "
    "reverse_index_map:int64",
)
class RaggedFillEmptyRows(SparseFillEmptyRows):
    def infer_shape(
        self, ids: Tensor, values: Tensor, nrows: Tensor, default: Tensor
    ) -> list[Dims]:
        return [(None,), (None,), (constant_int(nrows),), dims.merge(ids.dims, values.dims)]

    def kernel(self) -> Kernel:
        fill_sparse = super().kernel()

        def fill(ids: Array, values: Array, nrows: Array, default: Array) -> list[Array]:
            indices, *others = fill_sparse(ids[..., None], values, nrows.reshape(1), default)
            return [indices[:, 0], *others]

        return fill


@op(
    "RaggedFillEmptyRowsGrad",
    inputs="reverse_index_map:int64 grad_values:T",
    outputs="d_values:T d_default_value:T",
)
class RaggedFillEmptyRowsGrad(SparseFillEmptyRowsGrad):
    pass
