"""Letting a GraphDef, which has no signature, answer to a signature's keys."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from dfgraph.transforms.editing import Editor
from dfgraph_proto import GraphDef

_NODE_NAME = re.compile(r"[A-Za-z0-9.][\w./-]*", re.ASCII)


def name_outputs(graph_def: GraphDef, outputs: Mapping[str, str], keep: Iterable[str]) -> GraphDef:
    """Return the graph with an `Identity` of each tensor in `outputs`, called by its key.

    Another node of that name gives it up, unless it is kept. Then the key is passed over.
    """
    graph = Editor(graph_def, keep)
    wanted = {
        key: graph.edge(name)
        for key, name in outputs.items()
        if ":" in name and _NODE_NAME.fullmatch(key) and key not in graph.kept
    }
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
    for key, edge in wanted.items():
        graph.nodes.pop(key, None)
        graph.add_identity(key, edge, graph.dtype(edge).base_dtype)
        graph.kept[key] = {0}
    return graph.to_graph_def()
