"""Ops that compare the innermost rows of two tensors: as sequences, or as sets."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise, starmap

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
    constant_ints,
    dims,
    dtypes,
    no_gradient,
    one_of,
    op,
)
from dfgraph.ops.sparse.indices import (
    check_ordered,
    check_parts,
    count_and_rank,
    flat_positions,
    group_rows,
    row_major_order,
)
from dfgraph.ops.sparse.partitions import coordinates
from dfgraph.ops.sparse.tensors import SparseLike, parts_of
from dfgraph_proto.limits import limits

_SET_TYPES = dtypes.INTEGER | {dtypes.string}
_SET_OUTPUTS = "result_indices:int64 result_values:T result_shape:int64"
# Whether a value is kept, given whether it is in the first set and in the second.
_SET_OPERATIONS = {
    "a-b": np.greater,
    "b-a": np.less,
    "intersection": np.logical_and,
    "union": np.logical_or,
}


def _rows_by_position(indices: Array, values: Array, sizes: Sequence[int]) -> dict[int, list[int]]:
    order = row_major_order(indices)
    positions, starts = np.unique(flat_positions(indices[order, :-1], sizes), return_index=True)
    items, spans = values[order].tolist(), starmap(slice, pairwise([*starts.tolist(), None]))
    return dict(zip(positions.tolist(), map(items.__getitem__, spans), strict=True))


@op(
    "EditDistance",
    inputs="hypothesis_indices:int64 hypothesis_values:T hypothesis_shape:int64 "
    "truth_indices:int64 truth_values:T truth_shape:int64",
    outputs="output:float32",
)
class EditDistance(Op):
    normalize: bool = True

    allocates_outputs = True
    grad = no_gradient

    def infer_shape(self, *inputs: Tensor) -> Dims:
        ranks = [count_and_rank(*(x.dims for x in inputs[at : at + 3]))[1] for at in (0, 3)]
        rank = dims.merge_dim(ranks[0], ranks[1], "ranks")
        first, second = constant_ints(inputs[2]), constant_ints(inputs[5])
        if first is None or second is None:
            return None if rank is None else dims.with_rank(None, rank - 1)
        return tuple(map(max, first[:-1], second[:-1]))

    def kernel(self) -> Kernel:
        from rapidfuzz.distance.Levenshtein import distance

        def distances(*inputs: Array) -> Array:
            for at in (0, 3):
                count_and_rank(inputs[at].shape, inputs[at + 1].shape, inputs[5 - at].shape)
            dims.at_least_rank(tuple(inputs[2]), 2, "hypothesis")
            sizes = np.maximum(inputs[2], inputs[5])[:-1].tolist()
            limits.check("tensor_bytes", 4 * math.prod(sizes), "the result")
            result = np.zeros(math.prod(sizes), np.float32)
            # Numbers stand for the values, so that strings compare as quickly.
            _, codes = np.unique(np.concatenate([inputs[1], inputs[4]]), return_inverse=True)
            guesses = _rows_by_position(inputs[0], codes[: len(inputs[1])], sizes)
            truths = _rows_by_position(inputs[3], codes[len(inputs[1]) :], sizes)
            positions = list(guesses.keys() | truths.keys())
            pairs = [[rows.get(each, ()) for each in positions] for rows in (guesses, truths)]
            result[positions] = list(map(distance, *pairs))
            if self.normalize:
                result[positions] /= np.array(list(map(len, pairs[1])), np.float32)
            return result.reshape(sizes)

        return distances


class Sets(Op):
    """An op on the set of values in each innermost row."""

    T: DType = one_of(_SET_TYPES)
    validate_indices: bool = True

    allocates_outputs = True
    grad = no_gradient

    def members(self, *parts: Array) -> tuple[Array, Array, list[int]]:
        """Return the row and the value of each member, and the shape of the rows."""
        if len(parts) == 1:
            shape, values = list(parts[0].shape), parts[0].ravel()
            indices = np.argwhere(np.ones(shape, bool))
        else:
            indices, values, shape = parts[0], parts[1], parts[2].tolist()
            check_parts(*parts)
            if self.validate_indices:
                check_ordered(indices, flat_positions(indices, shape))
        dims.at_least_rank(tuple(shape), 2, "a tensor of sets")
        return indices[:, :-1], values, shape[:-1]


@op("SetSize", inputs="set_indices:int64 set_values:T set_shape:int64", outputs="size:int32")
class SetSize(Sets):
    def infer_shape(self, indices: Tensor, values: Tensor, shape: Tensor) -> Dims:
        return None if (sizes := constant_dims(shape)) is None else sizes[:-1]

    def kernel(self) -> Kernel:
        def count(*parts: Array) -> Array:
            rows, values, sizes = self.members(*parts)
            limits.check("tensor_bytes", 8 * math.prod(sizes), "the result")
            pairs, _ = group_rows(
                np.column_stack([rows, np.unique(values, return_inverse=True)[1]])
            )
            counts = np.bincount(flat_positions(pairs[:, :-1], sizes), minlength=math.prod(sizes))
            return counts.astype(np.int32).reshape(sizes)

        return count


class SetOperation(Sets):
    set_operation: str = one_of(_SET_OPERATIONS)

    def infer_shape(self, *inputs: Tensor) -> list[Dims]:
        rank = inputs[0].rank if len(inputs) < 6 else count_and_rank(inputs[0].dims)[1]
        return [(None, rank), (None,), (rank,)]

    def kernel(self) -> Kernel:
        def combine(*inputs: Array) -> tuple[Array, Array, Array]:
            middle = 3 if len(inputs) == 6 else 1
            a_rows, a_values, sizes = self.members(*inputs[:middle])
            b_rows, b_values, b_sizes = self.members(*inputs[middle:])
            dims.merge(tuple(sizes), tuple(b_sizes))
            values, codes = np.unique(np.concatenate([a_values, b_values]), return_inverse=True)
            pairs, groups = group_rows(np.column_stack([np.concatenate([a_rows, b_rows]), codes]))
            in_a, in_b = np.zeros((2, len(pairs)), bool)
            in_a[groups[: len(a_rows)]] = in_b[groups[len(a_rows) :]] = True
            kept = pairs[_SET_OPERATIONS[self.set_operation](in_a, in_b)]
            lengths = np.bincount(group_rows(kept[:, :-1])[1])
            indices = np.column_stack([kept[:, :-1], coordinates(lengths)[1]])
            return (
                indices,
                values[kept[:, -1]],
                np.array([*sizes, lengths.max(initial=0)], np.int64),
            )

        return combine


_SPARSE_SET = "set{0}_indices:int64 set{0}_values:T set{0}_shape:int64".format


@op("DenseToDenseSetOperation", inputs="set1:T set2:T", outputs=_SET_OUTPUTS)
class DenseToDenseSetOperation(SetOperation):
    pass


@op("DenseToSparseSetOperation", inputs=f"set1:T {_SPARSE_SET(2)}", outputs=_SET_OUTPUTS)
class DenseToSparseSetOperation(SetOperation):
    pass


@op("SparseToSparseSetOperation", inputs=f"{_SPARSE_SET(1)} {_SPARSE_SET(2)}", outputs=_SET_OUTPUTS)
class SparseToSparseSetOperation(SetOperation):
    pass


def edit_distance(
    hypothesis: SparseLike,
    truth: SparseLike,
    normalize: bool = True,
    name: str | None = "edit_distance",
) -> Tensor:
    """Return the Levenshtein distance of each pair of rows, by default over the truth's length."""
    return apply(
        EditDistance, *parts_of(hypothesis), *parts_of(truth), normalize=normalize, name=name
    )


def _combine_sets(a: TensorLike, b: TensorLike, operation: str, validate: bool) -> SparseTensor:
    op_type: type[Op]
    if isinstance(a, SparseLike) and isinstance(b, SparseLike):
        op_type, inputs = SparseToSparseSetOperation, [*parts_of(a), *parts_of(b)]
    elif isinstance(a, SparseLike):
        swapped = {"a-b": "b-a", "b-a": "a-b"}.get(operation, operation)
        return _combine_sets(b, a, swapped, validate)
    elif isinstance(b, SparseLike):
        op_type, inputs = DenseToSparseSetOperation, [a, *parts_of(b)]
    else:
        op_type, inputs = DenseToDenseSetOperation, [a, b]
    return SparseTensor(
        *apply_op(op_type, *inputs, set_operation=operation, validate_indices=validate).outputs
    )


def set_size(a: SparseLike, validate_indices: bool = True) -> Tensor:
    """Count the distinct values in each innermost row."""
    return apply(SetSize, *parts_of(a), validate_indices=validate_indices)


def set_union(a: TensorLike, b: TensorLike, validate_indices: bool = True) -> SparseTensor:
    """Return the sorted values that are in either tensor's innermost row."""
    return _combine_sets(a, b, "union", validate_indices)


def set_intersection(a: TensorLike, b: TensorLike, validate_indices: bool = True) -> SparseTensor:
    """Return the sorted values that are in both tensors' innermost rows."""
    return _combine_sets(a, b, "intersection", validate_indices)


def set_difference(
    a: TensorLike, b: TensorLike, aminusb: bool = True, validate_indices: bool = True
) -> SparseTensor:
    """Return the sorted values of each innermost row that only `a` has, or else only `b`."""
    return _combine_sets(a, b, "a-b" if aminusb else "b-a", validate_indices)
