"""Removing arithmetic that changes nothing, such as a dropout that keeps everything."""

from __future__ import annotations

from typing import Any

from dfgraph.backends.onnx.builder import OnnxBuilder
from dfgraph.backends.onnx.cleaning.rewriting import Replacement, Rules, operands
from dfgraph.backends.onnx.cleaning.sizes import elements, size_of
from dfgraph.backends.onnx.graph import OnnxNode, Wire

RULES = Rules()


def uniform_value(wire: Wire) -> Any:
    """Return the number that a tensor is filled with, if that is known."""
    is_sum = False
    while node := wire.made_by("Expand", "ReduceSum", "Reshape", "Tile", "Unsqueeze"):
        wire, is_sum = node.inputs[0], is_sum or node.type == "ReduceSum"
    return None if is_sum and wire.number else wire.number


@RULES.on("Add", "Sub", "Mul", "Div")
def neutral_element(out: OnnxBuilder, node: OnnxNode) -> Replacement:
    neutral = 1 if node.type in ("Mul", "Div") else 0
    for x, other in operands(node.outputs[0], node.type)[: 1 if node.type in ("Sub", "Div") else 2]:
        if (neutral and _keeps_all(other)) or (uniform_value(other) == neutral and _fits(other, x)):
            return x
    return None


def _fits(other: Wire, x: Wire) -> bool:
    """Whether broadcasting with another tensor surely leaves `x` its shape."""
    if other.dims == () or not x.dims:
        return other.dims == ()
    sizes = elements(fill.inputs[1]) if (fill := other.made_by("Expand")) else other.dims
    is_plain = not fill or fill.inputs[0].dims == ()
    return is_plain and list(sizes or ()) == [size_of(x, axis) for axis in range(x.rank)]


def _keeps_all(mask: Wire) -> bool:
    """Whether this is a dropout's mask, `floor(1 + random)` or `random >= 0`."""
    if not (node := mask.made_by("Floor", "Cast")):
        return False
    if node.type == "Floor":
        pairs = [pair for pair in operands(node.inputs[0], "Add") if pair[1].number == 1]
    else:
        pairs = [x for x in operands(node.inputs[0], "GreaterOrEqual")[:1] if x[1].number == 0]
    return any(noise.made_by("RandomUniformLike") for noise, _ in pairs)
