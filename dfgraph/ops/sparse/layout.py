"""Ops that move the values of a sparse tensor: sorting, reshaping, transposing, filling."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from dfgraph.core.composites import SparseTensor
from dfgraph.ops.array.arguments import zero_of
from dfgraph.ops.checking import checked, from_front
from dfgraph.ops.kit import (
    Array,
    Dims,
    DTypeLike,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    apply_op,
    constant_dims,
    constant_ints,
    constant_value,
    convert_to_tensor,
    dims,
    dtypes,
    name_scope,
    no_gradient,
    op,
    partial_ints,
)
from dfgraph.ops.naming import named
from dfgraph.ops.sparse.indices import check_bounds, count_and_rank, flat_positions, row_major_order
from dfgraph.ops.sparse.tensors import SparseLike, as_sparse_tensor, parts_of
from dfgraph_proto.limits import limits


@op(
    "SparseReorder",
    inputs="input_indices:int64 input_values:T input_shape:int64",
    outputs="output_indices:int64 output_values:T",
)
class SparseReorder(Op):
    allocates_outputs = True

    def infer_shape(self, indices: Tensor, values: Tensor, shape: Tensor) -> list[Dims]:
        count, rank = count_and_rank(indices.dims, values.dims, shape.dims)
        return [(count, rank), (count,)]

    def kernel(self) -> Kernel:
        def reorder(indices: Array, values: Array, shape: Array) -> tuple[Array, Array]:
            count_and_rank(indices.shape, values.shape, shape.shape)
            order = row_major_order(indices)
            return indices[order], values[order]

        return reorder

    def grad(
        self, g: list[Tensor], out: list[Tensor], indices: Tensor, values: Tensor, shape: Tensor
    ) -> list[Tensor | None]:
        count = apply("Size", values)
        sources = apply_op(SparseReorder, indices, apply("Range", 0, count, 1), shape).outputs[1]
        return [None, apply("UnsortedSegmentSum", g[1], sources, count)]


def _resolved(old: Sequence[int], new: Sequence[int]) -> list[int]:
    """Return `new` with its -1 worked out, so that it has as many elements as `old`."""
    count, known = math.prod(old), math.prod(size for size in new if size != -1)
    sizes = [count // known if size == -1 and known else size for size in new]
    if list(new).count(-1) > 1 or min(sizes, default=0) < 0 or math.prod(sizes) != count:
        raise ValueError(f"cannot reshape a sparse tensor of shape {list(old)} to {list(new)}")
    return sizes


@op(
    "SparseReshape",
    inputs="input_indices:int64 input_shape:int64 new_shape:int64",
    outputs="output_indices:int64 output_shape:int64",
)
class SparseReshape(Op):
    allocates_outputs = True
    grad = no_gradient

    def infer_shape(self, indices: Tensor, shape: Tensor, new_shape: Tensor) -> list[Dims]:
        count, _ = count_and_rank(indices.dims, None, shape.dims)
        (rank,) = dims.with_rank(new_shape.dims, 1, "new_shape")
        return [(count, rank), (rank,)]

    def kernel(self) -> Kernel:
        def reshape(indices: Array, shape: Array, new_shape: Array) -> tuple[Array, Array]:
            count_and_rank(indices.shape, None, shape.shape)
            dims.with_rank(new_shape.shape, 1, "new_shape")
            sizes = _resolved(shape.tolist(), new_shape.tolist())
            moved = np.empty((len(indices), len(sizes)), np.int64)
            if moved.size:
                moved.T[:] = np.unravel_index(flat_positions(indices, shape.tolist()), sizes)
            return moved, np.array(sizes, np.int64)

        return reshape


@op(
    "SparseFillEmptyRows",
    inputs="indices:int64 values:T dense_shape:int64 default_value:T",
    outputs="output_indices:int64 output_values:T empty_row_indicator:bool reverse_index_map:int64",
)
class SparseFillEmptyRows(Op):
    allocates_outputs = True

    def infer_shape(
        self, indices: Tensor, values: Tensor, shape: Tensor, default: Tensor
    ) -> list[Dims]:
        count, rank = count_and_rank(indices.dims, values.dims, shape.dims)
        dims.with_rank(default.dims, 0, "default_value")
        return [(None, rank), (None,), (constant_dims(shape) or (None,))[:1], (count,)]

    def kernel(self) -> Kernel:
        def fill(indices: Array, values: Array, shape: Array, default: Array) -> list[Array]:
            count_and_rank(indices.shape, values.shape, shape.shape)
            dims.with_rank(default.shape, 0, "default_value")
            height = int(shape[0])
            check_bounds(indices[:, :1], [height])
            limits.check("tensor_bytes", height * shape.nbytes, "the filled tensor")
            is_empty = np.bincount(indices[:, 0], minlength=height) == 0
            added = np.zeros((np.count_nonzero(is_empty), len(shape)), np.int64)
            added[:, 0] = np.flatnonzero(is_empty)
            all_indices = np.concatenate([indices, added])
            all_values = np.concatenate([values, np.broadcast_to(default, len(added))])
            order = np.argsort(all_indices[:, 0], kind="stable")
            places = np.empty(len(order), np.int64)
            places[order] = np.arange(len(order))
            return [all_indices[order], all_values[order], is_empty, places[: len(indices)]]

        return fill

    def grad(self, g: list[Tensor], out: list[Tensor], *inputs: Tensor) -> list[Tensor | None]:
        of_values, of_default = apply_op(SparseFillEmptyRowsGrad, out[3], g[1]).outputs
        return [None, of_values, None, of_default]


@op(
    "SparseFillEmptyRowsGrad",
    inputs="reverse_index_map:int64 grad_values:T",
    outputs="d_values:T d_default_value:T",
)
class SparseFillEmptyRowsGrad(Op):
    allocates_outputs = True

    def infer_shape(self, places: Tensor, grad_values: Tensor) -> list[Dims]:
        return [dims.with_rank(places.dims, 1, "reverse_index_map"), ()]

    def kernel(self) -> Kernel:
        def share(places: Array, g: Array) -> tuple[Array, Array]:
            check_bounds(places[:, None], [len(g)])
            return g[places], np.delete(g, places).sum(dtype=g.dtype)

        return share


def sparse_reorder(sp_input: SparseLike, name: str | None = None) -> SparseTensor:
    """Return the same tensor with its values in row-major order."""
    indices, values, shape = parts_of(sp_input)
    ordered = apply_op(SparseReorder, indices, values, shape, name=name).outputs
    return SparseTensor(ordered[0], ordered[1], shape)


def sparse_reshape(
    sp_input: SparseLike, shape: TensorLike, name: str | None = None
) -> SparseTensor:
    """Return the same values in a tensor of another shape, of which one size may be -1."""
    indices, values, old_shape = parts_of(sp_input)
    with name_scope(name, "SparseReshape", [values, shape]) as scope:
        shape = as_int64(shape)
        moved, new_shape = apply_op(SparseReshape, indices, old_shape, shape, name=scope).outputs
        old, new = constant_ints(old_shape), partial_ints(shape)
        known: TensorLike = new_shape
        if old is not None and new is not None:
            sizes = [-1 if size is None else size for size in new]  # One unknown size is implied.
            if None not in new or sizes.count(-1) == 1:
                known = _resolved(old, sizes)
        return SparseTensor(moved, named(values, "Identity"), known)


def as_int64(value: TensorLike) -> Tensor:
    """Convert sizes or positions, which sparse ops take only as int64."""
    tensor = convert_to_tensor(value, preferred_dtype=dtypes.int64)
    return tensor if tensor.dtype is dtypes.int64 else apply("Cast", tensor, DstT=dtypes.int64)


def sparse_transpose(
    sp_input: SparseLike, perm: TensorLike = None, name: str | None = None
) -> SparseTensor:
    """Return a tensor whose axis `i` is the input's `perm[i]`. By default the axes are reversed."""
    indices, values, shape = parts_of(sp_input)
    with name_scope(name, "SparseTranspose", [values, perm]):
        if perm is None:
            perm = apply("Range", apply("Size", shape) - 1, -1, -1)
        moved = apply("GatherV2", indices, perm, 1)
        return sparse_reorder(SparseTensor(moved, values, apply("GatherV2", shape, perm, 0)))


def sparse_expand_dims(
    sp_input: SparseLike, axis: int | None = None, name: str | None = None
) -> SparseTensor:
    """Return a tensor with a new axis of size 1, by default the last."""
    indices, values, shape = parts_of(sp_input)
    with name_scope(name, "expand_dims", [values]):
        at = from_front(-1 if axis is None else axis, apply("Size", shape) + 1, "axis")
        zeros = apply("ZerosLike", indices[:, :1])
        moved = apply("ConcatV2", [indices[:, :at], zeros, indices[:, at:]], 1, name="concat")
        shape = apply("ConcatV2", [shape[:at], [1], shape[at:]], 0, name="concat")
        return SparseTensor(moved, values, shape)


def sparse_fill_empty_rows(
    sp_input: SparseLike, default_value: TensorLike, name: str | None = None
) -> tuple[SparseTensor, Tensor]:
    """Put `default_value` at the start of each empty row. Also returns which rows were empty."""
    indices, values, shape = parts_of(sp_input)
    with name_scope(name, "SparseFillEmptyRows", [values]):
        filled = apply_op(SparseFillEmptyRows, indices, values, shape, default_value).outputs
    return SparseTensor(filled[0], filled[1], shape), filled[2]


def sparse_retain(sp_input: SparseLike, to_retain: TensorLike) -> SparseTensor:
    """Keep the values for which the vector `to_retain` is true."""
    indices, values, shape = parts_of(sp_input)
    with name_scope(None, "SparseRetain", [values, to_retain]):
        mask = convert_to_tensor(to_retain, dtypes.bool, "to_retain")
        dims.merge(dims.with_rank(mask.dims, 1, "to_retain"), values.dims)
        kept = apply("Reshape", apply("Where", mask), [-1])
    indices, values = (apply("GatherV2", each, kept, 0) for each in (indices, values))
    return SparseTensor(indices, values, shape)


def sparse_reset_shape(sp_input: SparseLike, new_shape: TensorLike = None) -> SparseTensor:
    """Return the same values in a larger shape or, by default, the smallest that holds them."""
    indices, values, shape = parts_of(sp_input)
    with name_scope(None, "SparseResetShape", [values, new_shape]):
        if new_shape is None:
            return SparseTensor(indices, values, apply("Maximum", apply("Max", indices, 0) + 1, 0))
        new_shape = as_int64(new_shape)
        dims.merge(new_shape.dims, shape.dims)
        old, new = constant_value(shape), constant_value(new_shape)
        if old is None or new is None:
            check = apply_op(
                "Assert",
                apply("All", new_shape >= shape, 0),
                ["new_shape cannot be smaller than", shape],
            )
            with values.graph.control_dependencies([check]):
                new_shape = apply("Identity", new_shape)
        elif (new < old).any():
            raise ValueError(f"new_shape {new.tolist()} cannot be smaller than {old.tolist()}.")
        return SparseTensor(indices, values, new_shape)


def sparse_merge(
    sp_ids: SparseLike | Sequence[SparseLike],
    sp_values: SparseLike,
    vocab_size: TensorLike,
    name: str | None = None,
    already_sorted: bool = False,
) -> SparseTensor:
    """Move each of `sp_values` along the last axis, to the place that `sp_ids` holds for it."""
    is_one = isinstance(sp_ids, SparseLike)
    id_parts = [parts_of(each) for each in ([sp_ids] if isinstance(sp_ids, SparseLike) else sp_ids)]
    indices, _, shape = id_parts[0]
    with name_scope(name, "SparseMerge", [indices]):
        sizes = [as_int64(size) for size in ([vocab_size] if is_one else vocab_size)]
        ids = [as_int64(values)[:, None] for _, values, _ in id_parts]
        ids = [
            checked(each, (each >= 0) & (each < size), "each id must be below vocab_size", size)
            for each, size in zip(ids, sizes, strict=True)
        ]
        merged = SparseTensor(
            apply("ConcatV2", [indices[:, :-1], *ids], 1, name="concat"),
            parts_of(sp_values)[1],
            apply("ConcatV2", [shape[:-1], sizes], 0, name="concat"),
        )
        return merged if already_sorted else sparse_reorder(merged)


def sparse_to_indicator(
    sp_input: SparseLike, vocab_size: TensorLike, name: str | None = None
) -> Tensor:
    """Return booleans that say, along a last axis of `vocab_size`, which ids each row holds."""
    ids = as_sparse_tensor(sp_input)
    with name_scope(name, "SparseToIndicator", [ids.values]) as scope:
        indices, _, shape = parts_of(sparse_merge(ids, ids, vocab_size, already_sorted=True))
        return apply(
            "SparseToDense", indices, shape, True, False, validate_indices=False, name=scope
        )


def sparse_from_dense(tensor: TensorLike, name: str | None = None) -> SparseTensor:
    """Return the elements that are not zero, false or empty as a sparse tensor."""
    with name_scope(name, "dense_to_sparse", [tensor]):
        tensor = convert_to_tensor(tensor)
        indices = apply("Where", apply("NotEqual", tensor, zero_of(tensor.dtype.base_dtype)))
        shape = apply("Shape", tensor, out_type=dtypes.int64)
        return SparseTensor(indices, apply("GatherNd", tensor, indices), shape)


def sparse_eye(
    num_rows: TensorLike,
    num_columns: TensorLike = None,
    dtype: DTypeLike = dtypes.float32,
    name: str | None = None,
) -> SparseTensor:
    """Return a matrix with ones on its diagonal."""
    with name_scope(name, "eye", [num_rows, num_columns]):
        shape = [as_int64(num_rows), as_int64(num_rows if num_columns is None else num_columns)]
        steps = apply("Range", 0, apply("Minimum", *shape), 1)
        ones = apply("Cast", apply("OnesLike", steps), DstT=dtype, name="ones")
        return SparseTensor(apply("Pack", [steps, steps], axis=1, name="stack"), ones, shape)
