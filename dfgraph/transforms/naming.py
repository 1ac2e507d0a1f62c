"""Letting a GraphDef, which has no signature, answer to a signature's keys."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from dfgraph.core.edges import Edge
from dfgraph.transforms.editing import Editor
from dfgraph_proto import GraphDef

_NODE_NAME = re.compile(r"[A-Za-z0-9.][\w./-]*", re.ASCII)


def name_outputs(graph_def: GraphDef, outputs: Mapping[str, str], keep: Iterable[str]) -> GraphDef:
    """Return the graph with an `Identity` of each tensor in `outputs`, called by its key.

    A node of that name gives it up, unless another tensor is kept under it. Then the key is
    passed over.
    """
    graph = Editor(graph_def, keep)
    edges = {key: graph.edge(name) for key, name in outputs.items() if ":" in name}
    wanted = {key: edge for key, edge in edges.items() if _is_free(graph, key, edge)}
    if not wanted:
        return graph_def
    moved = {}
    for key in wanted.keys() & graph.nodes.keys():
        node = graph.nodes[key]
        node.name = moved[key] = graph.free_name(key)
        graph.nodes[node.name] = node
    for node in graph.nodes.values() if moved else ():
        node.inputs = [(moved.get(name, name), index) for name, index in node.inputs]
        node.controls = [moved.get(name, name) for name in node.controls]
    for key, (name, index) in wanted.items():
        edge = moved.get(name, name), index
        graph.nodes.pop(key, None)
        graph.add_identity(key, edge, graph.dtype(edge).base_dtype)
        graph.kept[key] = {0}
    return graph.to_graph_def()


def _is_free(graph: Editor, key: str, edge: Edge) -> bool:
    if key not in graph.kept:
        return bool(_NODE_NAME.fullmatch(key))
    is_input = graph.nodes[key].op.startswith("Placeholder")
    return edge == (key, 0) and graph.kept[key] == {0} and not is_input
