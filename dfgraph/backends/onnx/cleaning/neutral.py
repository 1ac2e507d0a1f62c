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


@RULES.on("Split")
def parts_again(out: OnnxBuilder, node: OnnxNode) -> Replacement:
    """The first LSTM cells joined their two states, for the next step to split them."""
    axis, whole = node.attrs.get("axis", 0), node.inputs[0].made_by("Concat")
    if not whole or whole.attrs["axis"] != axis:
        return None
    joined, split = (
        [x.dims and x.dims[axis] for x in each] for each in (whole.inputs, node.outputs)
    )
    return whole.inputs if all(joined) and joined == split else None


@RULES.on("Loop")
def unchanged_values(out: OnnxBuilder, loop: OnnxNode) -> Replacement:
    """What goes round a loop as it is can be read from outside."""
    body, starts = loop.attrs["body"], loop.inputs[2:]
    carried = zip(body.inputs[2:], body.outputs[1:], starts, strict=False)
    fixed = {now: start for now, following, start in carried if now is following}
    if not fixed:
        return None
    results = [fixed.get(x, y) for x, y in zip(body.inputs[2:], loop.outputs, strict=False)]
    results += loop.outputs[len(starts) :]
    for position in reversed([i for i, x in enumerate(body.inputs[2:]) if x in fixed]):
        loop.drop_carried(position)
    for node in body.walk():
        node.inputs = [fixed.get(each, each) for each in node.inputs]
    for graph in (body, *(each for node in body.walk() for each in node.subgraphs())):
        graph.outputs = [fixed.get(each, each) for each in graph.outputs]
    out.graph.nodes.append(loop)
    return results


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
