"""Gathers, selections and sets."""

from __future__ import annotations

from dfgraph.backends.onnx.rows.checks import unless, unwrapped
from dfgraph.backends.onnx.rows.kit import (
    Node,
    Term,
    dtypes,
    formula,
    formulas,
    require,
    stack,
)


@formula("GatherV2")
def gather(node: Node, x: Term, indices: Term, axis: Term) -> Term:
    indices = unwrapped(indices)
    if not (batch := node.spec.batch_dims):
        return x.Gather(indices, axis=axis.axis())
    batch, along = batch % indices.rank if batch < 0 else batch, axis.axis() % x.rank
    perm = [*range(batch), along, *range(batch, along), *range(along + 1, x.rank)]
    result = x.transpose(*perm).GatherND(indices.int64().unsqueeze(-1), batch_dims=batch)
    picked, between = range(batch, indices.rank), range(indices.rank, indices.rank + along - batch)
    rest = range(between.stop, x.rank + len(picked) - 1)
    return result.transpose(*range(batch), *between, *picked, *rest)


@formula("GatherNd")
def gather_nd(node: Node, x: Term, indices: Term) -> Term:
    require(node.spec.bad_indices_policy != "IGNORE", "it ignores bad indices")
    if indices.dims and indices.dims[-1] == 0:
        return x.expand(indices.shape(0, -1), x.shape())
    return x.GatherND(unwrapped(indices).int64())


@formula("Select")
def select(node: Node, condition: Term, x: Term, y: Term) -> Term:
    """A vector chooses rows."""
    if condition.dims is not None and condition.rank != 1:
        return condition.Where(x, y)
    if condition.dims and (like := x.dims or y.dims):
        return condition.unsqueeze(*range(1, len(like))).Where(x, y)
    spare = x.shape().length(0) - condition.shape().length(0)
    return condition.reshape(condition.shape().Pad(x.vector(0, spare), 1)).Where(x, y)


@formula("Where")
def where(node: Node, x: Term) -> Term:
    found = x.to(dtypes.bool).NonZero().transpose(1, 0)
    return found.cut(1, 0, 0) if x.dims == () else found


@formula("DynamicPartition")
def partition(node: Node, x: Term, parts: Term) -> list[Term]:
    parts = unless((parts < 0) | (parts >= node.spec.num_partitions), parts)
    rows = x.reshape(parts.count(), x.shape(parts.rank))
    masks = [parts.reshape(-1).Equal(each) for each in range(node.spec.num_partitions)]
    return [rows.Gather(each.NonZero().at(0)) for each in masks]


@formula("Unique", "UniqueWithCounts", "UniqueV2", "UniqueWithCountsV2")
def unique(node: Node, x: Term, axes: Term | None = None) -> list[Term]:
    axis = axes.axis() if axes and axes.dims != (0,) else None
    keys = x
    if x.dtype.is_floating:  # Each NaN is unique, and would upset ONNX Runtime's sorting.
        parts = x.IsNaN().Where(0, x), x.IsNaN().Where(x.positions() + 1, 0)
        keys = stack([each.to(dtypes.float64) for each in parts], -1)
    along = 0 if axis is None else axis % x.rank
    _, firsts, places, counts = keys.many(
        "Unique", [None, *[dtypes.int64] * 3], axis=along, sorted=0
    )
    return [x.Gather(firsts, axis=along), places, counts]


@formula("ListDiff")
def list_diff(node: Node, x: Term, y: Term) -> list[Term]:
    places = x.unsqueeze(1).Equal(y).int64().sum(1).Equal(0).NonZero().at(0)
    return [x.Gather(places), places]


@formula("UnravelIndex")
def unravel_index(node: Node, indices: Term, sizes: Term) -> Term:
    digits, is_negative = [], indices < 0
    for axis in reversed(range(sizes.wire.size(0))):
        digits.append(indices % sizes.at(axis))
        indices /= sizes.at(axis)
    return unless(is_negative | (indices > 0), stack(digits[::-1], 0))


formulas(Gather=lambda x, indices: x.Gather(unwrapped(indices)))
