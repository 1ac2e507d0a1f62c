"""Counting the values in each row of a sparse or ragged tensor."""

from __future__ import annotations

import numpy as np

from dfgraph.ops.kit import Array, Dims, Kernel, Tensor, constant_dims, dims, op
from dfgraph.ops.math.counting import RowBincount, bin_count
from dfgraph.ops.sparse.indices import check_bounds, count_and_rank
from dfgraph.ops.sparse.partitions import check_splits, coordinates


@op("RaggedBincount", inputs="splits:int64 values:Tidx size:Tidx weights:T", outputs="output:T")
class RaggedBincount(RowBincount):
    def infer_shape(self, splits: Tensor, values: Tensor, size: Tensor, weights: Tensor) -> Dims:
        (edges,) = dims.with_rank(splits.dims, 1, "row splits")
        return edges and edges - 1, bin_count(size)

    def kernel(self) -> Kernel:
        def count(splits: Array, values: Array, size: Array, weights: Array) -> Array:
            check_splits(splits, values.size)
            rows, _ = coordinates(np.diff(splits))
            return self.count(rows, values.ravel(), len(splits) - 1, size, weights)

        return count


@op(
    "SparseBincount",
    inputs="indices:int64 values:Tidx dense_shape:int64 size:Tidx weights:T",
    outputs="output:T",
)
class SparseBincount(RowBincount):
    def infer_shape(
        self, indices: Tensor, values: Tensor, shape: Tensor, size: Tensor, weights: Tensor
    ) -> Dims:
        sizes = constant_dims(shape)
        return None if sizes is None else (*sizes[:-1][:1], bin_count(size))

    def kernel(self) -> Kernel:
        def count(
            indices: Array, values: Array, shape: Array, size: Array, weights: Array
        ) -> Array:
            count_and_rank(indices.shape, values.shape, shape.shape)
            if len(shape) == 1:
                return self.count(np.zeros_like(values), values, 1, size, weights).ravel()
            check_bounds(indices[:, :1], shape[:1].tolist())
            return self.count(indices[:, 0], values, int(shape[0]), size, weights)

        return count
