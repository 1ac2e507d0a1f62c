"""Feature crosses: every way to take one value from each feature of an example."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import partial, reduce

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
from dfgraph.ops.sparse.indices import check_bounds, count_and_rank
from dfgraph.ops.sparse.layout import as_int64
from dfgraph.ops.sparse.partitions import check_splits, sparse_rows, splits_of
from dfgraph.ops.sparse.tensors import SparseLike, as_sparse_tensor
from dfgraph.ops.strings.elementwise import (
    check_result,
    joined_elementwise,
    mapped,
    scalar_item,
    total_length,
)
from dfgraph.ops.strings.farmhash import fingerprints
from dfgraph.ops.strings.hashing import combine_fingerprints, keyed_hashes
from dfgraph.ops.strings.words import MASK
from dfgraph_proto.limits import limits

_FEATURE_TYPES = frozenset({dtypes.int64, dtypes.string})
_FEATURES = "indices:N*int64 values:sparse_types... shapes:N*int64 dense_inputs:dense_types..."
_DEFAULT_HASH_KEY = 0xDECAFCAFFE

_Feature = tuple[Array, Array]
"""The number of values in each example, and those values."""

_Column = tuple[Array, Array]
"""A feature's values, and which of them each cross takes. So each is hashed or printed once."""


def _joined(columns: Sequence[_Column], separator: bytes) -> Array:
    texts = [(x if x.dtype == object else mapped(b"%d".__mod__, x))[at] for x, at in columns]
    count = texts[0].size
    check_result(count, sum(map(total_length, texts)) + count * len(texts) * len(separator))
    return joined_elementwise(texts, separator)


def _sparse_features(parts: Sequence[Array]) -> Iterator[_Feature]:
    """`parts` are the indices of all the features, then their values, then their shapes."""
    count = len(parts) // 3
    for index in range(count):
        indices, values, shape = parts[index::count]
        count_and_rank(indices.shape, values.shape, dims.merge(shape.shape, (2,)))
        check_bounds(indices[:, :1], shape[:1].tolist())
        limits.check("expanded_bytes", 8 * int(shape[0]), "the batch")
        rows = indices[:, 0]
        yield np.bincount(rows, minlength=shape[0]), values[np.argsort(rows, kind="stable")]


def _dense_feature(dense: Array) -> _Feature:
    dims.with_rank(dense.shape, 2, "a dense feature")
    return np.full(len(dense), dense.shape[1]), dense.ravel()


def _ragged_feature(values: Array, splits: Array) -> _Feature:
    check_splits(splits, values.size)
    return np.diff(splits), values.ravel()


def _crossed(features: Sequence[_Feature]) -> tuple[Array, list[_Column], Array]:
    """Return the result's indices, each feature's column, and the shape."""
    if len({len(counts) for counts, _ in features}) != 1:
        raise ValueError("there must be features, and all of one batch size")
    all_counts = [counts for counts, _ in features]
    crosses = int(np.prod(all_counts, 0, float).sum())
    limits.check("expanded_bytes", 8 * (len(features) + 3) * crosses, "the cross")
    indices, shape = sparse_rows(np.prod(all_counts, 0))
    rows, rest = indices.T
    columns = []
    for counts, values in reversed(features):  # The last feature varies fastest.
        rest, choice = np.divmod(rest, counts[rows])
        columns.append((values, splits_of(counts)[rows] + choice))
    return indices, columns[::-1], shape


def _own_hashes(values: Array) -> Array:
    return fingerprints(values) if values.dtype == object else values.astype(np.uint64)


def _buckets(hashes: Iterable[Array], count: int) -> Array:
    combined = reduce(combine_fingerprints, hashes)
    return (combined % np.uint64(count or dtypes.int64.max)).astype(np.int64)


class MaybeHashing(Op):
    """An op that gives each cross as a hash or else as text."""

    hashed_output: bool
    num_buckets: int
    hash_key: int

    def merged(self, columns: Sequence[_Column], dtype: DType) -> Array:
        if self.hashed_output != (dtype is dtypes.int64):
            raise ValueError("the output must be int64 if it is hashed, and string if not")
        if not self.hashed_output:
            return _joined(columns, b"_X_")
        key = np.full(len(columns[0][1]), self.hash_key & MASK, np.uint64)
        return _buckets([key, *(_own_hashes(x)[at] for x, at in columns)], self.num_buckets)


class Crossing(Op):
    N: int
    sparse_types: tuple[DType, ...] = one_of(_FEATURE_TYPES)
    dense_types: tuple[DType, ...] = one_of(_FEATURE_TYPES)

    allocates_outputs = True
    grad = no_gradient

    def infer_shape(self, *inputs: Tensor) -> list[Dims]:
        return [(None, 2), (None,), (2,)]

    def cross(self, inputs: Sequence[Array]) -> tuple[Array, list[_Column], Array]:
        sparse, dense = inputs[: 3 * self.N], inputs[3 * self.N :]
        return _crossed([*_sparse_features(sparse), *map(_dense_feature, dense)])


@op(
    "SparseCross",
    inputs=_FEATURES,
    outputs="output_indices:int64 output_values:out_type output_shape:int64",
)
class SparseCross(Crossing, MaybeHashing):
    out_type: DType = one_of(_FEATURE_TYPES)
    internal_type: DType = one_of(_FEATURE_TYPES)

    def kernel(self) -> Kernel:
        def cross(*inputs: Array) -> tuple[Array, Array, Array]:
            indices, columns, shape = self.cross(inputs)
            return indices, self.merged(columns, self.out_type), shape

        return cross


@op(
    "SparseCrossHashed",
    inputs=f"{_FEATURES} num_buckets:int64 strong_hash:bool salt:int64",
    outputs="output_indices:int64 output_values:int64 output_shape:int64",
)
class SparseCrossHashed(Crossing):
    def kernel(self) -> Kernel:
        def cross(*inputs: Array) -> tuple[Array, Array, Array]:
            *features, num_buckets, is_strong, salt = inputs
            indices, columns, shape = self.cross(features)
            for index, (column, at) in enumerate(columns):
                if column.dtype != object and (is_strong or index < self.N):
                    # TensorFlow hashes only the low four bytes of a number.
                    columns[index] = column.astype("<u4").view("V4").astype(object), at
            hashes = partial(keyed_hashes, salt.tolist()) if is_strong else _own_hashes
            parts = (hashes(values)[at] for values, at in columns)
            return indices, _buckets(parts, num_buckets.item()), shape

        return cross


@op(
    "RaggedCross",
    inputs="ragged_values:ragged_values_types... ragged_row_splits:ragged_splits_types... "
    "sparse_indices:Nsparse*int64 sparse_values:sparse_values_types... "
    "sparse_shape:Nsparse*int64 dense_inputs:dense_types...",
    outputs="output_values:out_values_type output_row_splits:out_row_splits_type",
)
class RaggedCross(MaybeHashing):
    Nsparse: int
    input_order: str  # A letter for each feature: Ragged, Sparse or Dense.
    ragged_values_types: tuple[DType, ...] = one_of(_FEATURE_TYPES)
    ragged_splits_types: tuple[DType, ...] = one_of(dtypes.INDEX)
    sparse_values_types: tuple[DType, ...] = one_of(_FEATURE_TYPES)
    dense_types: tuple[DType, ...] = one_of(_FEATURE_TYPES)
    out_values_type: DType = one_of(_FEATURE_TYPES)
    out_row_splits_type: DType = one_of(dtypes.INDEX)

    allocates_outputs = True
    grad = no_gradient

    def infer_shape(self, *inputs: Tensor) -> list[Dims]:
        return [(None,), (None,)]

    def kernel(self) -> Kernel:
        ragged, sparse = len(self.ragged_values_types), self.Nsparse
        if sorted(self.input_order) != [*"D" * len(self.dense_types), *"R" * ragged, *"S" * sparse]:
            raise ValueError(f"input_order {self.input_order!r} does not match the inputs")

        def cross(*inputs: Array) -> tuple[Array, Array]:
            values, splits, rest = inputs[:ragged], inputs[ragged:][:ragged], inputs[2 * ragged :]
            kinds = {
                "R": map(_ragged_feature, values, splits),
                "S": _sparse_features(rest[: 3 * sparse]),
                "D": map(_dense_feature, rest[3 * sparse :]),
            }
            indices, columns, shape = _crossed([next(kinds[kind]) for kind in self.input_order])
            lengths = np.bincount(indices[:, 0], minlength=shape[0])
            edges = splits_of(lengths, self.out_row_splits_type.numpy)
            return self.merged(columns, self.out_values_type), edges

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
            return indices, _joined(columns, scalar_item(inputs[-1], "sep")), shape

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
        *apply_op(
            SparseCrossV2, *_feature_arguments(inputs), separator, name=name or "SparseCross"
        ).outputs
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
