"""Cutting a graph down to what some of its nodes need."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from dfgraph.core.edges import parse_edge
from dfgraph.core.traversal import reachable
from dfgraph.transforms.editing import no_such_node
from dfgraph_proto import GraphDef, NodeDef
from dfgraph_proto.nodes import copy_of, leaders_of


def prune(graph_def: GraphDef, outputs: Iterable[str]) -> GraphDef:
    """Return the nodes that `outputs` depend on, in their order, with all functions and versions.

    Outputs are names of nodes or of tensors.
    """
    if isinstance(outputs, str):
        raise TypeError("outputs must be a list of names.")
    nodes = {node.name: node for node in graph_def.node}
    names = [parse_edge(name)[0] for name in outputs]
    for name in names:
        if name not in nodes:
            raise no_such_node(name, nodes)
    needed = reachable(names, lambda name: _needs(nodes[name]) if name in nodes else ())
    return _with_nodes(graph_def, needed.__contains__)


def _needs(node: NodeDef) -> Iterator[str]:
    for edge in node.input:
        yield parse_edge(edge)[0]
    # TensorFlow refuses a node that is to share a device with one that is missing.
    yield from leaders_of(node)


def remove_training_nodes(
    input_graph: GraphDef, protected_nodes: Iterable[str] | None = None
) -> GraphDef:
    """Return the graph without its Identity and CheckNumerics nodes; name outputs as protected.

    Nothing waits for a check any more. Nodes that another control dependency or a colocation
    involves stay.
    """
    kept = set(protected_nodes or ())
    checks = {
        f"^{x.name}" for x in input_graph.node if x.op == "CheckNumerics" and x.name not in kept
    }
    for node in input_graph.node:
        waits = [edge[1:] for edge in node.input if edge.startswith("^") and edge not in checks]
        kept.update(waits, [node.name] if waits else [], leaders_of(node))
    bypassed = {
        node.name: node.input[0]
        for node in input_graph.node
        if node.op in ("Identity", "CheckNumerics") and node.input and node.name not in kept
    }

    def source_of(edge: str) -> str:
        chain = set()
        while (name := parse_edge(edge)[0]) in bypassed:
            if name in chain:
                raise ValueError(f"The graph has a cycle through {name!r}.")
            chain.add(name)
            edge = bypassed[name]
        bypassed.update(dict.fromkeys(chain, edge))
        return edge

    result = _with_nodes(input_graph, lambda name: name not in bypassed)
    for node in result.node:
        node.input[:] = [source_of(edge) for edge in node.input if edge not in checks]
    return result


def _with_nodes(graph_def: GraphDef, keeps: Callable[[str], bool]) -> GraphDef:
    result = copy_of(graph_def)
    del result.node[:]
    result.node.extend(node for node in graph_def.node if keeps(node.name))
    return result
