"""Scatters, and sums over segments and bins."""

from __future__ import annotations

import math
from typing import Any

from dfgraph.backends.onnx.rows.checks import OUT_OF_RANGE, keeping_nan, unless, unwrapped
from dfgraph.backends.onnx.rows.kit import (
    Node,
    Term,
    dtypes,
    formula,
    join,
    require,
)

_COMBINERS = {"Add": "add", "Sub": "add", "Sum": "add", "Mean": "add", "Prod": "mul"}
_COMBINERS |= {"Max": "max", "Min": "min", "Update": "none"}


def _combiner(node: Node) -> str:
    return next((how for word, how in _COMBINERS.items() if word in node.type), "add")


def scatter_rows(x: Term, rows: Term, updates: Term, how: str = "none") -> Term:
    """Combine `updates` into some rows of `x`. Unlike ScatterND, this takes repeated rows."""
    rows, width = rows.int64().reshape(-1, 1), x.count(1)
    updates = updates.reshape(rows.length(0), width)
    table = x.reshape(x.length(0), width)
    result = table.ScatterElements(rows.Expand(updates.shape()), updates, reduction=how)
    return result.reshape(x.shape())


def scatter_flat(x: Term, places: Term, updates: Term, how: str = "none") -> Term:
    """Combine `updates`, broadcast to the shape of `places`, into those of the flat `x`."""
    updates = updates.Expand(places.shape()).reshape(-1)
    return (
        x.reshape(-1).ScatterElements(places.reshape(-1), updates, reduction=how).reshape(x.shape())
    )


@formula(
    *("TensorScatterUpdate", "TensorScatterAdd", "TensorScatterSub", "TensorScatterMax"),
    *("TensorScatterMin", "ScatterNdNonAliasingAdd"),
)
def scatter_nd(node: Node, x: Term, indices: Term, updates: Term) -> Term:
    require(node.spec.bad_indices_policy != "IGNORE", "it ignores bad indices")
    indices = indices.int64().unsqueeze(-1) if indices.rank == 1 else indices.int64()
    depth = indices.wire.size(-1)
    indices = unless((indices < 0) | (indices >= x.shape(0, depth)), indices)
    strides = x.vector(*[x.count(axis + 1, depth) for axis in range(depth)])
    table = x.reshape(x.count(0, depth), x.count(depth))
    rows, how = (indices * strides).sum(-1), _combiner(node)
    updates = -updates if node.type.endswith("Sub") else updates
    if how not in ("max", "min") or not x.dtype.is_floating:
        return scatter_rows(table, rows, updates, how).reshape(x.shape())
    # A NaN in the tensor stays, and one among the updates is passed over.
    updates = updates.IsNaN().Where(-math.inf if how == "max" else math.inf, updates)
    return table.IsNaN().Where(table, scatter_rows(table, rows, updates, how)).reshape(x.shape())


@formula("ScatterNd")
def scatter_into_zeros(node: Node, indices: Term, updates: Term, shape: Term) -> Term:
    require(node.dtype is not dtypes.string, "it adds strings")
    zeros = updates.constant(0).expand(shape).shaped(node.outputs[0].dims)
    return scatter_nd(node, zeros, indices, updates)


@formula("InplaceUpdate", "InplaceAdd", "InplaceSub")
def inplace(node: Node, x: Term, rows: Term, updates: Term) -> Term:
    updates = -updates if node.type.endswith("Sub") else updates
    return scatter_rows(x, rows.int64() % x.length(0).Max(1), updates, _combiner(node))


@formula("DynamicStitch", "ParallelDynamicStitch")
def stitch(node: Node, *inputs: Term) -> Term:
    indices, data = inputs[: node.spec.N], inputs[node.spec.N :]
    rows, row = join([each.reshape(-1) for each in indices], 0), data[0].shape(indices[0].rank)
    updates = join([each.reshape(-1) for each in data], 0)
    blank = updates.constant(b"" if node.dtype is dtypes.string else 0)
    return scatter_rows(blank.expand(_needed(rows), row), unwrapped(rows), updates)


def _needed(ids: Term) -> Term:
    """Return one more than the largest of some ids, or 0 if there are none."""
    return ids.vector(ids, -1).ReduceMax(keepdims=0).shaped(()) + 1


def _segments(data: Term, ids: Term, count: Term, start: Any, how: str) -> Term:
    """Rows with negative ids go to a spare segment, which is then cut off."""
    ids, count = ids.int64(), count.int64().reshape()
    blank = data.constant(start).expand(count + 1, data.shape(ids.rank))
    rows = (ids < 0).Where(count, (ids < count).Where(ids, OUT_OF_RANGE))
    return scatter_rows(blank, rows, data, how).cut(0, 0, count)


@formula(
    *[f"UnsortedSegment{name}" for name in ("Sum", "Prod", "Max", "Min")],
    *[f"Segment{name}V2" for name in ("Sum", "Prod", "Max", "Min")],
)
def segments(node: Node, data: Term, ids: Term, count: Term) -> Term:
    how = _combiner(node)
    start = {"add": 0, "mul": 1, "max": data.dtype.min, "min": data.dtype.max}[how]
    if node.type in ("SegmentMax", "SegmentMin") and data.dtype.is_floating:
        start = math.copysign(math.inf, start)
    result = _segments(data, ids, count, start, how)
    if how in ("add", "mul"):
        return result
    return keeping_nan(how.title(), result, data, lambda x: _segments(x, ids, count, 0, "add"))


@formula("SegmentSum", "SegmentProd", "SegmentMax", "SegmentMin", "SegmentMean")
def sorted_segments(node: Node, data: Term, ids: Term) -> Term:
    ids = unless(ids < ids.shaped((None,)).Pad([1, 0]).cut(0, 0, -1), ids)  # They rise from 0.
    result = segments(node, data, ids, count := _needed(ids))
    if node.type in ("SegmentSum", "SegmentProd"):
        return result
    sizes = _segments(data.constant(1).Expand(data.shape()), ids, count, 0, "add")
    return result / sizes.Max(1) if node.type == "SegmentMean" else (sizes > 0).Where(result, 0)


@formula("Bincount", "DenseBincount")
def bincount(node: Node, values: Term, size: Term, weights: Term) -> Term:
    size, values = size.int64().reshape(), values.int64()
    is_batch = node.type == "DenseBincount" and values.rank == 2
    rows = values.shape(0, 1) if is_batch else values.vector()
    places = values.Min(size)
    if is_batch:
        places += (values.length(0).counting() * (size + 1)).unsqueeze(1)
    places = (values < 0).Where(OUT_OF_RANGE, places)
    # No weights means that each is 1.
    weights = weights.reshape(-1).Pad(values.vector(0, values.count() - weights.count()), 1)
    bins = scatter_flat(
        weights.constant(0).expand(rows, size + 1), places.reshape(-1), weights, "add"
    )
    bins = bins.cut(-1, 0, size)
    return bins.Min(1) if getattr(node.spec, "binary_output", False) else bins


@formula("HistogramFixedWidth")
def histogram(node: Node, values: Term, ends: Term, count: Term) -> Term:
    low, high, last = (each.to(dtypes.float64) for each in (ends.at(0), ends.at(1), count - 1))
    low = unless(~(low < high), low)
    bins = ((values.to(dtypes.float64).Max(low) - low) / ((high - low) / (last + 1))).Min(last)
    one = count.constant(1, node.dtype)
    return scatter_flat((one * 0).expand(count), bins.int64(), one, "add")


@formula("InvertPermutation")
def invert_permutation(node: Node, x: Term) -> Term:
    inverse = (x * 0 - 1).ScatterElements(unwrapped(x), x.length(0).counting().to(x.dtype))
    return unless(inverse < 0, inverse)
