"""One pass over a graph, in which rules may replace nodes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import TypeVar

from dfgraph.backends.onnx.builder import OnnxBuilder, shaped
from dfgraph.backends.onnx.graph import OnnxGraph, OnnxNode, Wire

Replacement = Wire | Sequence[Wire] | None
Rule = Callable[[OnnxBuilder, OnnxNode], Replacement]
"""Returns the wires that take the place of a node's outputs, or None to decline."""

_Rule = TypeVar("_Rule", bound=Rule)


class Rules(dict[str, list[Rule]]):
    """The rules for each type of node. The first that gives a replacement wins."""

    def on(self, *op_types: str) -> Callable[[_Rule], _Rule]:
        def register(rule: _Rule) -> _Rule:
            for each in op_types:
                self.setdefault(each, []).append(rule)
            return rule

        return register


def rewrite(graph: OnnxGraph, rules: Rules, opset: int) -> None:
    """Show each node to the rules, once those before it have been replaced."""
    uses = Counter(graph.outputs)
    for node in graph.walk():
        uses.update(filter(None, node.inputs))
        uses.update(wire for each in node.subgraphs() for wire in each.outputs)
    for wire, count in uses.items():
        wire.uses = count
    _rewrite(OnnxBuilder(opset=opset), graph, rules, {})
    graph.drop_unused()


def _rewrite(out: OnnxBuilder, graph: OnnxGraph, rules: Rules, new: dict[Wire, Wire]) -> None:
    for node in graph.nodes:
        node.inputs = [new.get(each, each) for each in node.inputs]
        for inner in node.subgraphs():
            with out.subgraph():
                _rewrite(out, inner, rules, new)
        out.scope = node.name
        outputs = list(node.outputs)  # A rule may take some from the node.
        offers = (rule(out, node) for rule in rules.get(node.type, ()))
        found = next(filter(None, offers), None) or out.keep(node)
        results = [found] if isinstance(found, Wire) else found
        for old, wire in zip(outputs, results, strict=True):
            if wire is not old:
                new[old] = shaped(wire, old.dims)
                wire.uses += old.uses
    graph.nodes, graph.outputs = out.graph.nodes, [new.get(each, each) for each in graph.outputs]


def again(out: OnnxBuilder, node: OnnxNode, *inputs: object, **changes: object) -> Wire:
    """Add a node like one that has one output, with these inputs and some other attributes."""
    return out.add(node.type, *inputs, gives=node.outputs[0].dtype, **(node.attrs | changes))


def operands(wire: Wire, op_type: str) -> list[tuple[Wire, Wire]]:
    """Return the two inputs of a commutative node in both orders, if it is of this type."""
    node = wire.made_by(op_type)
    if node is None or len(node.inputs) != 2:
        return []
    first, second = node.inputs
    return [(first, second), (second, first)]


def constant_ints(node: OnnxNode, position: int) -> list[int] | None:
    """Return an input, such as axes, if the node has it and it is constant."""
    wire = node.inputs[position] if position < len(node.inputs) else None
    return None if wire is None or wire.constant is None else wire.constant.ravel().tolist()
