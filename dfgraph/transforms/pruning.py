"""Cutting a graph down to what some of its nodes need."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Iterator

from dfgraph.core.importer import parse_edge
from dfgraph_proto import GraphDef, NodeDef


def prune(graph_def: GraphDef, outputs: Iterable[str]) -> GraphDef:
    """Return the nodes that `outputs` depend on, in their order, with all functions and versions.

    Outputs are names of nodes or of tensors.
    """
    if isinstance(outputs, str):
        raise TypeError("outputs must be a list of names.")
    nodes = {node.name: node for node in graph_def.node}
    waiting = [parse_edge(name)[0] for name in outputs]
    for name in waiting:
        if name not in nodes:
            near = difflib.get_close_matches(name, nodes)
            hint = f" Did you mean {' or '.join(map(repr, near))}?" if near else ""
            raise ValueError(f"The graph has no node named {name!r}.{hint}")
    needed: set[str] = set()
    while waiting:
        name = waiting.pop()
        if name in nodes and name not in needed:
            needed.add(name)
            waiting += _needs(nodes[name])
    pruned = GraphDef()
    pruned.CopyFrom(graph_def)
    del pruned.node[:]
    pruned.node.extend(node for node in graph_def.node if node.name in needed)
    return pruned


def _needs(node: NodeDef) -> Iterator[str]:
    for edge in node.input:
        yield parse_edge(edge)[0]
    # TensorFlow refuses a node that is to share a device with one that is missing.
    if "_class" in node.attr:
        for group in node.attr["_class"].list.s:
            yield group.decode(errors="replace").removeprefix("loc:@")
