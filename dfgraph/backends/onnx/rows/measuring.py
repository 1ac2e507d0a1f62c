"""Shapes and sizes, and tensors that are made from them."""

from __future__ import annotations

from dfgraph.backends.onnx.rows.checks import unless
from dfgraph.backends.onnx.rows.kit import (
    Node,
    Term,
    dtypes,
    formula,
    formulas,
)
from dfgraph.core.dtypes import DType


@formula("Shape", "ShapeN", takes_complex=True)
def shapes(node: Node, *inputs: Term) -> list[Term]:
    pairs = zip(inputs, node.inputs, strict=True)
    return [x.shape(0, -1 if value.dtype.is_complex else None) for x, value in pairs]


@formula("Size", "Rank", takes_complex=True)
def size(node: Node, x: Term) -> Term:
    (shape,) = shapes(node, x)
    return shape.ReduceProd(keepdims=0) if node.type == "Size" else shape.length(0)


def _aligned(a: Term, b: Term) -> list[Term]:
    """Return two shapes with ones before the shorter."""
    rank = a.length(0).Max(b.length(0))
    return [x.Pad(x.vector(rank - x.length(0), 0), 1) for x in (a, b)]


@formula("BroadcastArgs")
def broadcast_args(node: Node, a: Term, b: Term) -> Term:
    a, b = _aligned(a, b)
    return a.Equal(1).Where(b, a)


@formula("BroadcastGradientArgs")
def broadcast_gradient_args(node: Node, a: Term, b: Term) -> list[Term]:
    differ = ~a.length(0).Equal(b.length(0))
    a, b = _aligned(a, b)
    differ |= (a - b).Abs().sum() > 0
    return [(each.Equal(1) & differ).NonZero().at(0) for each in (a, b)]


@formula("Empty")
def empty(node: Node, shape: Term) -> Term:
    return _zero(shape, node.dtype).expand(shape)


def _zero(x: Term, dtype: DType) -> Term:
    return x.constant(b"" if dtype is dtypes.string else 0, dtype)


@formula("OneHot")
def one_hot(node: Node, indices: Term, depth: Term, on: Term, off: Term) -> Term:
    """ONNX's own op would count negative indices from the end."""
    axis = node.spec.axis
    classes = (
        depth.int64().counting().unsqueeze(*range(1, 1 if axis < 0 else indices.rank - axis + 1))
    )
    return indices.int64().unsqueeze(axis).Equal(classes).Where(on, off)


@formula("LinSpace")
def lin_space(node: Node, start: Term, stop: Term, count: Term) -> Term:
    index, steps = count.counting().to(node.dtype), (count - 1).Max(1).to(node.dtype)
    return index.Equal(steps).Where(stop, start + index * ((stop - start) / steps))


@formula("Range")
def range_(node: Node, start: Term, limit: Term, delta: Term) -> Term:
    if not node.dtype.is_floating:
        return start.Range(limit, delta)
    # ONNX Runtime would add the steps up, and their rounding errors with them.
    steps = (limit - start) / delta
    return start + unless(~(steps >= 0), steps).Ceil().int64().counting().to(node.dtype) * delta


formulas(
    Fill=lambda shape, value: value.reshape().expand(shape),
    OnesLike=lambda x: x.constant(1).Expand(x.shape()),
    ZerosLike=lambda x: _zero(x, x.dtype).Expand(x.shape()),
)
