"""Looking up rows of a table, which may be split into several tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from dfgraph.api.nn.spatial import sizes_of
from dfgraph.core.composites import SparseTensor
from dfgraph.core.operators import Operand
from dfgraph.ops.array import (
    boolean_mask,
    concat,
    dynamic_partition,
    dynamic_stitch,
    gather,
    ones_like,
    rank,
    reshape,
    shape,
    size,
    where,
)
from dfgraph.ops.array import range as arange
from dfgraph.ops.basic import identity
from dfgraph.ops.kit import Tensor, TensorLike, convert_to_tensor, dims, dtypes, name_scope
from dfgraph.ops.math import (
    cast,
    cumprod,
    div_no_nan,
    equal,
    maximum,
    minimum,
    reduce_max,
    reduce_prod,
    reduce_sum,
    rsqrt,
    sqrt,
    square,
    unsorted_segment_sum,
)
from dfgraph.ops.naming import named
from dfgraph.variables.partitioned import PartitionedVariable
from dfgraph.variables.variable import Variable


def embedding_lookup(
    params: Any,
    ids: TensorLike,
    partition_strategy: str = "mod",
    name: str | None = None,
    validate_indices: bool = True,
    max_norm: TensorLike = None,
) -> Tensor:
    """Return the rows `ids` of `params`, each shortened to `max_norm` if that is given.

    A list of tensors is one table, its rows dealt out in turn ("mod") or in runs ("div").
    """
    parts = _parts(params)
    with name_scope(name, "embedding_lookup", [*parts, ids]) as scope:
        ids = convert_to_tensor(ids, name="ids")
        if len(parts) == 1:
            rows = _rows(parts[0], ids, scope)
        else:
            rows = _gather_from_parts(parts, ids, partition_strategy)
        if max_norm is not None:
            axes = arange(rank(ids), rank(rows))
            limit = cast(max_norm, rows.dtype)
            squares = reduce_sum(square(rows), axes, keepdims=True)
            rows = named(rows * (limit * rsqrt(maximum(squares, square(limit)))), "clip_by_norm")
        return identity(rows) if len(parts) == 1 else rows


def _parts(params: Any) -> list[Any]:
    if isinstance(params, PartitionedVariable):
        return list(params)
    is_one = isinstance(params, Operand) or hasattr(params, "__array__")
    parts = [] if params is None else [params] if is_one else list(params)
    if not parts:
        raise ValueError("params must hold at least one tensor")
    return parts


def _rows(table: Any, ids: Tensor, name: str | None = None) -> Tensor:
    """Gather on the device of a variable, so that only the rows have to travel."""
    if not isinstance(table, Variable):
        return gather(table, ids, name=name)
    with table.graph.device_of(table):
        return table.sparse_read(ids, name)


def _gather_from_parts(tables: Sequence[Any], ids: Tensor, strategy: str) -> Tensor:
    parts = list(map(convert_to_tensor, tables))
    flat, count = reshape(ids, [-1]), len(parts)
    if strategy == "mod":
        owners, places = flat % count, flat // count
    elif strategy == "div":
        total = cast(sum(sizes_of(part, [0])[0] for part in parts), flat.dtype)
        length, longer = total // count, total % count  # The first parts have a row more.
        owners = maximum(flat // (length + 1), (flat - longer) // length)
        places = flat - owners * length - minimum(owners, longer)
    else:
        raise ValueError(f"partition_strategy must be 'mod' or 'div', got {strategy!r}")
    owners = cast(owners, dtypes.int32)
    wanted = zip(tables, dynamic_partition(places, owners, count), strict=True)
    order = dynamic_partition(arange(size(flat)), owners, count)
    rows = dynamic_stitch(order, [_rows(table, each) for table, each in wanted])
    rows = reshape(rows, concat([shape(ids), shape(parts[0])[1:]], 0))
    rows.set_shape(ids.shape.concatenate(parts[0].shape[1:]))
    return rows


def embedding_lookup_sparse(
    params: Any,
    sp_ids: SparseTensor,
    sp_weights: SparseTensor | None,
    partition_strategy: str = "mod",
    name: str | None = None,
    combiner: str | None = None,
    max_norm: TensorLike = None,
) -> Tensor:
    """Return the weighted "sum", "mean" (the default) or "sqrtn" of each row's embeddings."""
    if not isinstance(sp_ids, SparseTensor) or not isinstance(sp_weights, SparseTensor | None):
        raise TypeError("sp_ids must be a SparseTensor, and sp_weights a SparseTensor or None")
    with name_scope(name, "embedding_lookup_sparse", [sp_ids.values]) as scope:
        rows = embedding_lookup(params, sp_ids.values, partition_strategy, max_norm=max_norm)
        segments = sp_ids.indices[:, 0]
        count = maximum(reduce_max(segments), -1) + 1
        weights = ones_like(segments) if sp_weights is None else sp_weights.values
        dims.merge(sp_ids.values.dims, weights.dims)
        result = _combined(rows, weights, segments, count, combiner)
        result.set_shape([None, *rows.dims[1:]] if rows.dims else None)
        return identity(result, scope)


def safe_embedding_lookup_sparse(
    embedding_weights: Any,
    sparse_ids: SparseTensor,
    sparse_weights: SparseTensor | None = None,
    combiner: str | None = "mean",
    default_id: int | None = None,
    name: str | None = None,
    partition_strategy: str = "div",
    max_norm: TensorLike = None,
) -> Tensor:
    """Return `embedding_lookup_sparse` over the last axis of ids of any rank.

    Negative ids are dropped. A row with none left gets the embedding of `default_id`, or zeros.
    """
    with name_scope(name, "embedding_lookup", [sparse_ids.values]):
        ids, leading = sparse_ids.values, sparse_ids.dense_shape[:-1]
        weights = (
            ones_like(ids, dtypes.float32) if sparse_weights is None else sparse_weights.values
        )
        usable = ids >= 0 if combiner == "sum" else (ids >= 0) & (weights > 0)
        steps = cumprod(leading, exclusive=True, reverse=True)
        segments = boolean_mask(reduce_sum(sparse_ids.indices[:, :-1] * steps, 1), usable)
        ids, weights = boolean_mask(ids, usable), boolean_mask(weights, usable)
        count = reduce_prod(leading)
        if default_id is not None:
            lengths = unsorted_segment_sum(ones_like(segments), segments, count)
            empty = where(equal(lengths, 0))[:, 0]
            segments = concat([segments, empty], 0)
            ids = concat([ids, default_id * ones_like(empty, ids.dtype)], 0)
            weights = concat([weights, ones_like(empty, weights.dtype)], 0)
        rows = embedding_lookup(embedding_weights, ids, partition_strategy, max_norm=max_norm)
        result = _combined(rows, weights, segments, count, combiner)
        sizes = concat([leading, shape(rows, out_type=dtypes.int64)[1:]], 0)
        result = reshape(result, sizes, "Reshape_2" if sparse_weights is None else "Reshape_5")
        result.set_shape(sparse_ids.shape[:-1].concatenate(rows.shape[1:]))
        return result


def _combined(
    rows: Tensor, weights: Tensor, segments: Tensor, count: Tensor, combiner: str | None
) -> Tensor:
    if combiner not in (None, "sum", "mean", "sqrtn"):
        raise ValueError(f"combiner must be 'sum', 'mean' or 'sqrtn', got {combiner!r}")
    weights = reshape(cast(weights, rows.dtype), concat([[-1], ones_like(shape(rows)[1:])], 0))
    sums = unsorted_segment_sum(rows * weights, segments, count)
    if combiner == "sqrtn":
        return div_no_nan(sums, sqrt(unsorted_segment_sum(square(weights), segments, count)))
    if combiner == "sum":
        return sums
    return div_no_nan(sums, unsorted_segment_sum(weights, segments, count))
