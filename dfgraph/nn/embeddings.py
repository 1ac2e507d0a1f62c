"""Looking up rows of a table, which may be split into several tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from dfgraph.core.composites import SparseTensor
from dfgraph.core.operators import Operand
from dfgraph.nn.spatial import sizes_of
from dfgraph.ops.array import (
    concat,
    dynamic_partition,
    dynamic_stitch,
    gather,
    ones_like,
    rank,
    reshape,
    shape,
    size,
)
from dfgraph.ops.array import range as arange
from dfgraph.ops.basic import identity
from dfgraph.ops.kit import Tensor, TensorLike, apply, convert_to_tensor, dims, dtypes, name_scope
from dfgraph.ops.math import (
    cast,
    div_no_nan,
    maximum,
    reduce_max,
    reduce_sum,
    rsqrt,
    sqrt,
    square,
    unsorted_segment_sum,
)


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
            rows = gather(parts[0], ids, name=scope)
        else:
            rows = _gather_from_parts(list(map(convert_to_tensor, parts)), ids, partition_strategy)
        if max_norm is not None:
            axes = arange(rank(ids), rank(rows))
            limit = cast(max_norm, rows.dtype)
            squares = reduce_sum(square(rows), axes, keepdims=True)
            rows *= limit * rsqrt(maximum(squares, square(limit)))
        return identity(rows)


def _parts(params: Any) -> list[Any]:
    is_one = isinstance(params, Operand) or hasattr(params, "__array__")
    parts = [] if params is None else [params] if is_one else list(params)
    if not parts:
        raise ValueError("params must hold at least one tensor")
    return parts


def _gather_from_parts(parts: Sequence[Tensor], ids: Tensor, strategy: str) -> Tensor:
    flat, count = reshape(ids, [-1]), len(parts)
    if strategy == "mod":
        owners, places = flat % count, flat // count
    elif strategy == "div":
        total = cast(sum(sizes_of(part, [0])[0] for part in parts), flat.dtype)
        length, longer = total // count, total % count  # The first parts have a row more.
        owners = maximum(flat // (length + 1), (flat - longer) // length)
        places = flat - owners * length - apply("Minimum", owners, longer)
    else:
        raise ValueError(f"partition_strategy must be 'mod' or 'div', got {strategy!r}")
    owners = cast(owners, dtypes.int32)
    wanted = zip(parts, dynamic_partition(places, owners, count), strict=True)
    order = dynamic_partition(arange(size(flat)), owners, count)
    rows = dynamic_stitch(order, [gather(part, each) for part, each in wanted])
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
    if combiner not in (None, "sum", "mean", "sqrtn"):
        raise ValueError(f"combiner must be 'sum', 'mean' or 'sqrtn', got {combiner!r}")
    if not isinstance(sp_ids, SparseTensor) or not isinstance(sp_weights, SparseTensor | None):
        raise TypeError("sp_ids must be a SparseTensor, and sp_weights a SparseTensor or None")
    with name_scope(name, "embedding_lookup_sparse", [sp_ids.values]) as scope:
        rows = embedding_lookup(params, sp_ids.values, partition_strategy, max_norm=max_norm)
        segments = sp_ids.indices[:, 0]
        count = maximum(reduce_max(segments), -1) + 1
        if sp_weights is None:
            weights = ones_like(segments, rows.dtype)
        else:
            dims.merge(sp_ids.values.dims, sp_weights.values.dims)
            weights = cast(sp_weights.values, rows.dtype)
        weights = reshape(weights, concat([[-1], ones_like(shape(rows)[1:])], 0))
        result = unsorted_segment_sum(rows * weights, segments, count)
        if combiner == "sqrtn":
            result = div_no_nan(
                result, sqrt(unsorted_segment_sum(square(weights), segments, count))
            )
        elif combiner != "sum":
            result = div_no_nan(result, unsorted_segment_sum(weights, segments, count))
        result.set_shape([None, *rows.dims[1:]] if rows.dims else None)
        return identity(result, scope)
