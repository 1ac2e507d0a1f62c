"""Ragged tensors packed into variants, which is how loops and lists carry them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from dfgraph.ops.kit import Array, Dims, DType, Kernel, Op, Tensor, dims, dtypes, index_type, op
from dfgraph.ops.lists.variants import Variant
from dfgraph.ops.sparse.partitions import check_nested, splits_of, uniform_splits


@dataclass(frozen=True)
class Ragged(Variant):
    """One element of a variant tensor. With no splits, it is a dense tensor."""

    nested_splits: Sequence[Array]
    values: Array

    @property
    def height(self) -> int:
        return len(self.nested_splits[0]) - 1 if self.nested_splits else len(self.values)

    def rows(self) -> Iterator[Ragged]:
        outer, *inner = self.nested_splits
        for start, stop in pairwise(outer):
            kept = []
            for splits in inner:
                kept.append(splits[start : stop + 1] - splits[start])
                start, stop = splits[start], splits[stop]
            yield Ragged(kept, self.values[start:stop])


@op(
    "RaggedTensorToVariant",
    inputs="rt_nested_splits:RAGGED_RANK*Tsplits rt_dense_values:Tvalues",
    outputs="encoded_ragged:variant",
)
class RaggedTensorToVariant(Op):
    Tsplits: DType = index_type(dtypes.int64)
    batched_input: bool

    def infer_shape(self, *inputs: Tensor) -> Dims:
        return (None,) if self.batched_input else ()

    def kernel(self) -> Kernel:
        def pack(*inputs: Array) -> Array | Ragged:
            *nested_splits, values = inputs
            check_nested(nested_splits, values)
            whole = Ragged(nested_splits, values)
            if not self.batched_input:
                return whole
            rows = whole.rows() if nested_splits else (Ragged((), row) for row in values)
            return np.fromiter(rows, object)

        return pack


@op(
    "RaggedTensorFromVariant",
    inputs="encoded_ragged:variant",
    outputs="output_nested_splits:output_ragged_rank*Tsplits output_dense_values:Tvalues",
)
class RaggedTensorFromVariant(Op):
    input_ragged_rank: int  # That of each element; -1 leaves it to be worked out.
    output_ragged_rank: int
    Tvalues: DType
    Tsplits: DType = index_type(dtypes.int64)

    def infer_shape(self, encoded: Tensor) -> list[Dims]:
        return [*[(None,)] * self.output_ragged_rank, None]

    def _items(self, encoded: Array) -> list[Ragged]:
        rank = self.output_ragged_rank - encoded.ndim
        if self.input_ragged_rank != -1:
            dims.merge_dim(self.input_ragged_rank, rank, "the ragged ranks")
        items = list(np.ravel(encoded))
        for item in items:
            if not isinstance(item, Ragged) or item.values.dtype != self.Tvalues.numpy:
                raise ValueError(f"each element must be a ragged tensor of {self.Tvalues.name}")
            dims.merge_dim(len(item.nested_splits), rank, "the ragged ranks")
        return items

    def kernel(self) -> Kernel:
        dtype = self.Tsplits.numpy

        def unpack(encoded: Array) -> list[Array]:
            items = self._items(encoded)
            if not encoded.ndim:
                return [*(each.astype(dtype) for each in items[0].nested_splits), items[0].values]
            nested = uniform_splits(encoded.shape, dtype)
            nested.append(splits_of([item.height for item in items], dtype))
            for level in range(self.output_ragged_rank - encoded.ndim):
                lengths = [n for item in items for n in np.diff(item.nested_splits[level])]
                nested.append(splits_of(lengths, dtype))
            parts = [item.values for item in items] or [np.empty(0, self.Tvalues.numpy)]
            return [*nested, np.concatenate(parts)]

        return unpack
