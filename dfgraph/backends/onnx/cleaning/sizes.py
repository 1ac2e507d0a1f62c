"""Arithmetic on shapes, which TensorFlow does in int32 and one size at a time."""

from __future__ import annotations

from typing import Any

from dfgraph.backends.onnx.builder import OnnxBuilder, shaped
from dfgraph.backends.onnx.cleaning.rewriting import Replacement, Rules, constant_ints
from dfgraph.backends.onnx.facts import ELEMENTWISE
from dfgraph.backends.onnx.graph import OnnxNode, Wire
from dfgraph.core import dims, dtypes

RULES = Rules()

Size = int | tuple[Wire, int]
"""A number, or a tensor and one of its axes."""

_DEPTH = 24  # How far a size is followed.
_FAR = 2**31 - 1


def size_of(x: Wire, axis: int, depth: int = _DEPTH) -> Size:
    """Return the size of an axis, as that of the earliest tensor that is known to share it."""
    if x.dims and (size := x.dims[axis]) is not None:
        return size
    node = x.node if depth else None
    if node and node.type == "Transpose":
        return size_of(node.inputs[0], node.attrs["perm"][axis], depth - 1)
    if node and node.type in ELEMENTWISE and x.dims:
        wide = {each for each in node.inputs if each and not _is_spread(each, x.rank - axis)}
        if len(wide) == 1 and (source := wide.pop()).dims and source.rank == x.rank:
            return size_of(source, axis, depth - 1)
    if node and reversed_axes(x):
        return size_of(node.inputs[0], axis, depth - 1)
    if node and node.type == "Reshape" and node.attrs.get("allowzero"):
        shape = elements(node.inputs[1], depth - 1)
        if shape and isinstance(shape[axis], tuple):
            return shape[axis]
    return x, axis


def _is_spread(x: Wire, from_end: int) -> bool:
    """Whether this is a constant that is broadcast along an axis."""
    return x.constant is not None and x.constant.shape[::-1][from_end - 1 : from_end] in [(), (1,)]


def reversed_axes(x: Wire) -> list[int] | None:
    """Return the axes, if all that the node which makes a wire does is to reverse some."""
    if not (node := x.made_by("Slice")):
        return None
    starts, ends, steps = (constant_ints(node, each) or [0] for each in (1, 2, 4))
    return constant_ints(node, 3) if {*starts, *steps} == {-1} and max(ends) < -_FAR else None


def elements(wire: Wire, depth: int = _DEPTH) -> list[Size] | None:
    """Return what a scalar or vector of integers holds, if that is only sizes and numbers."""
    if wire.dtype not in (dtypes.int32, dtypes.int64) or len(wire.dims or ()) > 1:
        return None
    if wire.constant is not None:
        return list(wire.constant.ravel().tolist()) if wire.constant.size < _DEPTH else None
    if not (depth and (node := wire.node) and node.inputs and (x := node.inputs[0])):
        return None
    if node.type == "Shape" and x.dims is not None:
        axes = range(x.rank)[node.attrs.get("start") : node.attrs.get("end")]
        return [size_of(x, axis, depth - 1) for axis in axes]
    if node.type in ("Concat", "Min", "Max"):
        parts: list[Any] = [elements(each, depth - 1) for each in node.inputs]
        if None in parts or (node.type != "Concat" and parts.count(parts[0]) < len(parts)):
            return None
        return [size for each in parts for size in each] if node.type == "Concat" else parts[0]
    if node.type not in ("Cast", "Gather", "Reshape", "Slice", "Squeeze", "Unsqueeze"):
        return None
    found, at = elements(x, depth - 1), constant_ints(node, 1)
    if found and node.type == "Gather":
        is_inside = at and all(-len(found) <= i < len(found) for i in at)
        return [found[i] for i in at or ()] if is_inside else None
    if found and node.type == "Slice":
        ends, is_plain = constant_ints(node, 2), len(node.inputs) < 5
        is_plain |= constant_ints(node, 4) == [1]
        return found[at[0] : ends[0]] if at and ends and is_plain else None
    return found


def first_element(wire: Wire) -> Size | None:
    while node := wire.made_by("Cast", "Concat"):
        wire = node.inputs[0]
    return next(iter(elements(wire) or ()), None)


def vector(out: OnnxBuilder, sizes: list[Size]) -> Wire:
    """Return sizes as a vector of int64, with one node for each run of neighbours."""
    runs: list[list[Any]] = []
    for before, size in zip([None, *sizes], sizes, strict=False):
        are_numbers = isinstance(size, int) and isinstance(before, int)
        if not (are_numbers or (isinstance(size, tuple) and before == (size[0], size[1] - 1))):
            runs.append([])
        runs[-1].append(size)
    pieces = [
        out.constant(run, dtypes.int64)
        if isinstance(run[0], int)
        else out.shape(run[0][0], run[0][1], run[-1][1] + 1)
        for run in runs
    ]
    return shaped(out.add("Concat", *pieces, axis=0) if pieces[1:] else pieces[0], (len(sizes),))


@RULES.on("Cast", "Concat", "Gather", "Shape", "Slice", "Unsqueeze")
def read_directly(out: OnnxBuilder, node: OnnxNode) -> Replacement:
    result = node.outputs[0]
    if result.dims is None or not (sizes := elements(result)):
        return None
    if result.dtype is not dtypes.int64 and not all(isinstance(x, int) for x in sizes):
        return None
    whole = out.cast(vector(out, sizes), result.dtype)
    return whole if result.dims else out.reshape(whole, [])


@RULES.on("Reshape")
def product_in_place(out: OnnxBuilder, node: OnnxNode) -> Replacement:
    """`tensordot` turns a tensor into a matrix and back, and ONNX's product needs neither."""
    product = node.inputs[0].made_by("MatMul") if node.inputs[0].uses == 1 else None
    if not (product and (rows := product.inputs[0].made_by("Reshape"))):
        return None
    x, weights = rows.inputs[0], product.inputs[1]
    if not (x.dims and dims.fully_known(weights.dims) and weights.dims[:-1] == x.dims[-1:]):
        return None
    if elements(node.inputs[1]) != [*(size_of(x, i) for i in range(x.rank - 1)), weights.dims[1]]:
        return None
    out.scope = product.name
    return out.add("MatMul", x, weights)


@RULES.on("Reshape")
def there_and_back(out: OnnxBuilder, node: OnnxNode) -> Replacement:
    """Between two `TimeDistributed` layers, the time axis is split off and joined on again."""
    before, new = node.inputs[0].made_by("Reshape"), node.outputs[0].dims
    is_back = before and new and before.inputs[0].dims == new and all(new[1:])
    return before.inputs[0] if before and is_back else None


@RULES.on("Reshape")
def constant_shape(out: OnnxBuilder, node: OnnxNode) -> Replacement:
    """Write a computed shape as a constant, in which 0 keeps a size and -1 takes the rest."""
    (x, shape), known = node.inputs, node.outputs[0].dims
    if shape.constant is not None or known is None or 0 in known:
        return None
    given = dict(enumerate(elements(shape) or ()))
    kept = [size_of(x, axis) for axis in range(len(x.dims or ()))]
    sizes = [
        size or (0 if kept[axis : axis + 1] == [given.get(axis)] else -1)
        for axis, size in enumerate(known)
    ]
    return out.add("Reshape", x, sizes) if sizes.count(-1) < 2 else None
