"""Counting the values in each row of a sparse or ragged tensor."""

from __future__ import annotations

import numpy as np

from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    constant_dims,
    dims,
    dtypes,
    no_gradient,
    one_of,
    op,
)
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


_COUNTS = "output_indices:int64 output_values:output_type output_dense_shape:int64"


class SparseCounts(Op):
    """Counts as a sparse tensor, with a row for each row of the input."""

    T: DType = one_of(dtypes.INDEX)
    minlength: int = -1
    maxlength: int = -1
    binary_output: bool
    output_type: DType = one_of(dtypes.INDEX | {dtypes.float32, dtypes.float64})

    grad = no_gradient

    def infer_shape(self, *inputs: Tensor) -> list[Dims]:
        return [(None, None), (None,), (None,)]

    def count(self, rows: Array, values: Array, weights: Array, height: list[int]) -> list[Array]:
        """`height` is empty if the input is a vector."""
        if weights.size:
            dims.merge(weights.shape, values.shape)
        values = values.ravel().astype(np.int64)
        if (values < 0).any():
            raise ValueError("the values must not be negative")
        is_kept = (values < self.maxlength) | (self.maxlength < 0)
        pairs = np.stack([rows, values], 1)[is_kept]
        places, inverse = np.unique(pairs, axis=0, return_inverse=True)
        totals = np.full(len(places), self.binary_output, self.output_type.numpy)
        if not self.binary_output:
            np.add.at(totals, inverse.ravel(), weights.ravel()[is_kept] if weights.size else 1)
        widest = max(int(places[:, 1].max(initial=0)) + 1, self.minlength)
        shape = [*height, widest if self.maxlength < 0 else self.maxlength]
        return [places[:, -len(shape) :], totals, np.array(shape, np.int64)]


@op("DenseCountSparseOutput", inputs="values:T weights:output_type", outputs=_COUNTS)
class DenseCountSparseOutput(SparseCounts):
    def kernel(self) -> Kernel:
        def count(values: Array, weights: Array) -> list[Array]:
            if values.ndim not in (1, 2):
                raise ValueError(f"the values must have rank 1 or 2, got {values.ndim}")
            rows = np.indices(np.atleast_2d(values).shape)[0].ravel()
            return self.count(rows, values, weights, list(values.shape[:-1]))

        return count


@op(
    "SparseCountSparseOutput",
    inputs="indices:int64 values:T dense_shape:int64 weights:output_type",
    outputs=_COUNTS,
)
class SparseCountSparseOutput(SparseCounts):
    def kernel(self) -> Kernel:
        def count(indices: Array, values: Array, shape: Array, weights: Array) -> list[Array]:
            count_and_rank(indices.shape, values.shape, shape.shape)
            check_bounds(indices, shape.tolist())
            height = shape[:-1][:1].tolist()
            return self.count(indices[:, 0] * len(height), values, weights, height)

        return count


@op("RaggedCountSparseOutput", inputs="splits:int64 values:T weights:output_type", outputs=_COUNTS)
class RaggedCountSparseOutput(SparseCounts):
    def kernel(self) -> Kernel:
        def count(splits: Array, values: Array, weights: Array) -> list[Array]:
            check_splits(splits, values.size)
            return self.count(coordinates(np.diff(splits))[0], values, weights, [len(splits) - 1])

        return count
