"""Keeping a graph's large constants outside its message, so that memory holds them once.

An array cannot view bytes inside a message, and a message frees nothing until all of it goes.
"""

from __future__ import annotations

from dfgraph_proto import GraphDef, NodeDef
from dfgraph_proto.nodes import LEFT_OUT, copy_of

_LEAST_BYTES = 1 << 14


def split_weights(graph_def: GraphDef) -> tuple[GraphDef, dict[str, bytes]]:
    """Return a copy whose large constants lack their `tensor_content`, and that content by name."""
    nodes = graph_def.node
    large = [index for index, node in enumerate(nodes) if node.op == "Const" and _is_large(node)]
    copy = copy_of(graph_def)
    if large:
        for index in large:
            copy.node[index].attr["value"].tensor.ClearField("tensor_content")
        copy = copy_of(copy)  # Only this releases what was cleared.
    return copy, {nodes[index].name: _content(nodes[index]) for index in large}


def _is_large(node: NodeDef) -> bool:
    attrs = node.attr
    return "value" in attrs and len(_content(node)) >= _LEAST_BYTES and LEFT_OUT not in attrs


def _content(node: NodeDef) -> bytes:
    content: bytes = node.attr["value"].tensor.tensor_content
    return content
