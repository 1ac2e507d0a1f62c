"""Removing nodes that add nothing: identities and duplicates."""

from __future__ import annotations

import hashlib
from collections.abc import Hashable, Iterable

from dfgraph.core.edges import CONTROL
from dfgraph.ops.flow.frames import Merge, Switch
from dfgraph.transforms.editing import Editor, Node, edited
from dfgraph_proto import GraphDef, NodeDef

_IDENTITIES = ("Identity", "Snapshot", "StopGradient", "PreventGradient")
_HINTS = ("_class", "_output_shapes")


def drop_identities(graph_def: GraphDef, keep: Iterable[str]) -> GraphDef:
    """Return the graph without the identities and control edges that order and select nothing.

    `StopGradient` counts as an identity, so the result is for inference.
    """
    return edited(graph_def, keep, drop_identities_in)


def drop_identities_in(graph: Editor) -> None:
    idle: set[str] = set()  # Nodes that always run and do nothing, so that waiting is pointless.
    for node in graph.sweep():
        # A Merge runs on any one input, so an input implies no wait.
        implied = set() if isinstance(node.spec, Merge) else {name for name, _ in node.inputs}
        node.controls = [each for each in node.controls if each not in idle and each not in implied]
        if node.op in ("Const", "NoOp", *_IDENTITIES) and idle.issuperset(node.sources):
            idle.add(node.name)
        if _only_forwards(graph, node):
            graph.redirects[node.name, 0] = node.inputs[0]
            graph.redirects[node.name, CONTROL] = node.inputs[0]


def _only_forwards(graph: Editor, node: Node) -> bool:
    if node.op not in _IDENTITIES or node.controls:
        return False
    # After a variable it fixes the time of the read, and after a Switch it marks a branch.
    source = node.inputs[0]
    return not (graph.may_be_ref(source) or isinstance(graph.nodes[source[0]].spec, Switch))


def merge_duplicates(graph_def: GraphDef, keep: Iterable[str]) -> GraphDef:
    """Return the graph with one node for all that compute the same from the same inputs."""
    return edited(graph_def, keep, merge_duplicates_in)


def merge_duplicates_in(graph: Editor) -> None:
    first: dict[Hashable, str] = {}
    for node in graph.sweep():
        if node.spec is None or not node.is_pure or any(map(graph.may_be_ref, node.inputs)):
            continue
        key = (_digest(node.stored), tuple(node.inputs), frozenset(node.controls))
        if (original := first.setdefault(key, node.name)) != node.name:
            for index in (CONTROL, *range(len(node.spec.output_dtypes))):
                graph.redirects[node.name, index] = (original, index)


def _digest(node: NodeDef) -> bytes:
    attrs = {name: value for name, value in node.attr.items() if name not in _HINTS}
    essence = NodeDef(op=node.op, device=node.device, attr=attrs)
    return hashlib.sha256(essence.SerializeToString(deterministic=True)).digest()
