"""Computing ahead of time what no input can change."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from dfgraph.core.edges import Edge
from dfgraph.core.evaluation import try_evaluate
from dfgraph.core.static import constant_value
from dfgraph.core.tensor import Operation
from dfgraph.transforms.editing import Editor, Node, constant_attrs, edited, imported
from dfgraph_proto import GraphDef
from dfgraph_proto.tensors import Array

_GROWTH_BYTES = 4096  # How much larger than its inputs a result may be.
_MOST_CONTROLS = 4  # More get a NoOp, or a long chain of folds would gather them all at each step.


def fold_constants(graph_def: GraphDef, keep: Iterable[str]) -> GraphDef:
    """Return the graph with a constant for each result that constants and static shapes decide.

    What would grow the file stays an op, such as a large `Fill` or the `Dequantize` of weights.
    """
    return edited(graph_def, keep, fold_constants_in)


def fold_constants_in(graph: Editor) -> None:
    operations = imported(_without_recorded_shapes(graph.to_graph_def())).operations
    after_control_flow, uses = graph.after_control_flow(), graph.uses()
    for node in graph.sweep():
        operation = operations[node.name]
        if not (node.is_pure and node.inputs and operation.outputs) or node.op == "IdentityN":
            continue
        is_shared = operation.spec.is_identity and uses[node.inputs[0]] > 1
        if (values := _computed(graph, node, operation, is_shared)) is not None:
            # The result belongs to the branch or loop that its inputs were in.
            node.wait_for(each for name, _ in node.inputs for each in graph.nodes[name].controls)
            _make_constants(graph, node, operation, values)
        elif node.name not in after_control_flow and (values := _inferred(operation)) is not None:
            _make_constants(graph, node, operation, values)


def _without_recorded_shapes(graph_def: GraphDef) -> GraphDef:
    """Records go stale when someone widens a placeholder, so only inference is trusted."""
    for node in graph_def.node:
        node.attr.pop("_output_shapes", None)
    return graph_def


def _computed(
    graph: Editor, node: Node, operation: Operation, is_shared: bool
) -> list[Array] | None:
    if any(graph.nodes[name].op != "Const" for name, _ in node.inputs):
        return None
    known: dict[Edge, Array] = {
        edge: value for edge in node.inputs if (value := graph.constant(edge)) is not None
    }
    if known.keys() != set(node.inputs):
        return None
    allowed = _GROWTH_BYTES + (0 if is_shared else sum(each.nbytes for each in known.values()))
    inputs, outputs = [known[edge] for edge in node.inputs], operation.outputs
    if (results := try_evaluate(operation.spec, inputs, outputs, allowed, in_bytes=True)) is None:
        return None
    return [np.asarray(x, each.dtype.numpy) for x, each in zip(results, outputs, strict=True)]


def _inferred(operation: Operation) -> list[Array] | None:
    """Return outputs that follow from static shapes, such as one size out of a `Shape`."""
    values = []
    for tensor in operation.outputs:
        value = constant_value(tensor) if tensor.dtype.is_integer else None
        if value is None or value.nbytes > _GROWTH_BYTES:
            return None
        values.append(value)
    return values


def _make_constants(
    graph: Editor, node: Node, operation: Operation, values: Sequence[Array]
) -> None:
    if len(node.controls) > _MOST_CONTROLS:
        node.controls = [graph.add(f"{node.name}/ready", "NoOp", (), node.controls)[0]]
    types = [each.dtype for each in operation.outputs]
    if len(values) == 1:
        node.become("Const", (), constant_attrs(values[0], types[0]))
        return
    edges = [
        graph.add_constant(f"{node.name}/output_{index}", value, dtype, node.controls)
        for index, (value, dtype) in enumerate(zip(values, types, strict=True))
    ]
    graph.replace(node, edges, types)
