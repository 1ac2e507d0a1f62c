"""Feature crosses: every way to take one value from each feature of an example."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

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
    apply_op,
    convert_to_tensor,
    dims,
    dtypes,
    no_gradient,
    one_of,
    op,
)
from dfgraph.ops.sparse.indices import (
    check_bounds,
    count_and_rank,
)
from dfgraph.ops.sparse.layout import as_int64
from dfgraph.ops.sparse.partitions import sparse_rows, splits_of
from dfgraph.ops.sparse.tensors import SparseLike, as_sparse_tensor
from dfgraph.ops.strings.elementwise import mapped, scalar
from dfgraph.ops.strings.hashing import MASK, combine_fingerprints, fingerprints
from dfgraph_proto.limits import limits

_FEATURE_TYPES = frozenset({dtypes.int64, dtypes.string})
_FEATURES = "indices:N*int64 values:sparse_types... shapes:N*int64 dense_inputs:dense_types..."
_DEFAULT_HASH_KEY = 0xDECAFCAFFE


def _joined(columns: Sequence[Array], separator: bytes) -> Array:
    texts = [x if x.dtype == object else mapped(b"%d".__mod__, x) for x in columns]
    return mapped(lambda *parts: separator.join(parts), *texts)


class Crossing(Op):
    N: int
    sparse_types: tuple[DType, ...] = one_of(_FEATURE_TYPES)
    dense_types: tuple[DType, ...] = one_of(_FEATURE_TYPES)

    fresh = True
    grad = no_gradient

    def infer_shape(self, *inputs: Tensor) -> list[Dims]:
        return [(None, 2), (None,), (2,)]

    def _features(self, inputs: Sequence[Array]) -> Iterator[tuple[Array, Array]]:
        """Yield each feature as its number of values per example, and those values."""
        for index in range(self.N):
            indices, values, shape = inputs[index : 3 * self.N : self.N]
            count_and_rank(indices.shape, values.shape, dims.merge(shape.shape, (2,)))
            check_bounds(indices[:, :1], shape[:1].tolist())
            limits.check("tensor_bytes", 8 * int(shape[0]), "the batch")
            rows = indices[:, 0]
            yield np.bincount(rows, minlength=shape[0]), values[np.argsort(rows, kind="stable")]
        for dense in inputs[3 * self.N :]:
            dims.with_rank(dense.shape, 2, "a dense feature")
            yield np.full(len(dense), dense.shape[1]), dense.ravel()

    def cross(self, inputs: Sequence[Array]) -> tuple[Array, list[Array], Array]:
        """Return the result's indices, each feature's value in every cross, and the shape."""
        features = list(self._features(inputs))
        if len({len(counts) for counts, _ in features}) != 1:
            raise ValueError("there must be features, and all of one batch size")
        all_counts = [counts for counts, _ in features]
        limits.check("tensor_bytes", int(8 * np.prod(all_counts, 0, float).sum()), "the cross")
        indices, shape = sparse_rows(np.prod(all_counts, 0))
        rows, rest = indices.T
        columns = []
        for counts, values in reversed(features):  # The last feature varies fastest.
            rest, choice = np.divmod(rest, counts[rows])
            columns.append(values[splits_of(counts)[rows] + choice])
        return indices, columns[::-1], shape


@op(
    "SparseCross",
    inputs=_FEATURES,
    outputs="output_indices:int64 output_values:out_type output_shape:int64",
)
class SparseCross(Crossing):
    hashed_output: bool
    num_buckets: int
    hash_key: int
    out_type: DType = one_of(_FEATURE_TYPES)
    internal_type: DType = one_of(_FEATURE_TYPES)

    def _hashed(self, columns: Sequence[Array]) -> Array:
        hashes = np.full(len(columns[0]), self.hash_key & MASK, np.uint64)
        for column in columns:
            own = fingerprints(column) if column.dtype == object else column.astype(np.uint64)
            hashes = combine_fingerprints(hashes, own)
        return (hashes % np.uint64(self.num_buckets or dtypes.int64.max)).astype(np.int64)

    def kernel(self) -> Kernel:
        if self.hashed_output != (self.out_type is dtypes.int64):
            raise ValueError("out_type must be int64 if the output is hashed, and string if not")

        def cross(*inputs: Array) -> tuple[Array, Array, Array]:
            indices, columns, shape = self.cross(inputs)
            values = self._hashed(columns) if self.hashed_output else _joined(columns, b"_X_")
            return indices, values, shape

        return cross


@op(
    "SparseCrossV2",
    inputs=f"{_FEATURES} sep:string",
    outputs="output_indices:int64 output_values:string output_shape:int64",
)
class SparseCrossV2(Crossing):
    def kernel(self) -> Kernel:
        def cross(*inputs: Array) -> tuple[Array, Array, Array]:
            indices, columns, shape = self.cross(inputs[:-1])
            return indices, _joined(columns, scalar(inputs[-1], "sep")), shape

        return cross


def _feature_arguments(inputs: Sequence[TensorLike]) -> list[list[Tensor]]:
    def as_feature(value: TensorLike) -> Tensor:
        tensor = convert_to_tensor(value)
        return tensor if tensor.dtype is dtypes.string else as_int64(tensor)

    sparse = [as_sparse_tensor(each) for each in inputs if isinstance(each, SparseLike)]
    return [
        [each.indices for each in sparse],
        [as_feature(each.values) for each in sparse],
        [each.dense_shape for each in sparse],
        [as_feature(each) for each in inputs if not isinstance(each, SparseLike)],
    ]


def sparse_cross(
    inputs: Sequence[TensorLike], name: str | None = None, separator: TensorLike = None
) -> SparseTensor:
    """Cross sparse and dense matrices, row by row, into strings such as `"a_X_b"`."""
    separator = "_X_" if separator is None else separator
    return SparseTensor(
        *apply_op(SparseCrossV2, *_feature_arguments(inputs), separator, name=name).outputs
    )


def sparse_cross_hashed(
    inputs: Sequence[TensorLike],
    num_buckets: int = 0,
    hash_key: int | None = None,
    name: str | None = None,
) -> SparseTensor:
    """Cross sparse and dense matrices, row by row, into hashes below `num_buckets` if given."""
    crossed = apply_op(
        SparseCross,
        *_feature_arguments(inputs),
        hashed_output=True,
        num_buckets=num_buckets,
        hash_key=hash_key or _DEFAULT_HASH_KEY,
        out_type=dtypes.int64,
        internal_type=dtypes.int64,
        name=name,
    )
    return SparseTensor(*crossed.outputs)
