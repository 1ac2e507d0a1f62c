"""Graphs that were logged without the values of their large constants."""

from __future__ import annotations

from collections.abc import Sequence

from dfgraph.core.spelling import listed
from dfgraph.core.tensor import Operation
from dfgraph_proto import GraphDef
from dfgraph_proto.nodes import LEFT_OUT, all_nodes

_MOST_NAMED = 8


def left_out_names(graph_def: GraphDef) -> list[str]:
    """Return the names of the nodes that are marked as lacking a value, in functions too."""
    return [node.name for node in all_nodes(graph_def) if LEFT_OUT in node.attr]


def is_left_out(operation: Operation) -> bool:
    """Whether this operation was loaded from a node that lacked its value."""
    return operation.stored is not None and LEFT_OUT in operation.stored.attr


def make_placeholders(graph_def: GraphDef) -> None:
    """Turn the constants without values into placeholders, so that no run takes them for zeros."""
    for node in graph_def.node:
        if node.op in ("Const", "HostConst") and LEFT_OUT in node.attr:
            node.op = "Placeholder"  # Its shape is the one recorded in `_output_shapes`.


def restore_constants(graph_def: GraphDef) -> None:
    """Undo `make_placeholders`, so that the constants are drawn as what they are."""
    for node in graph_def.node:
        if node.op == "Placeholder" and LEFT_OUT in node.attr:
            node.op = "Const"


def refuse_left_out(names: Sequence[str], action: str) -> None:
    """Raise `ValueError` if there are any `names` of left-out constants, which `action` needs."""
    if names:
        raise ValueError(
            f"Cannot {action} this graph: its large constants were left out when it was logged "
            f"({listed(map(repr, names), _MOST_NAMED)}). Use the original model."
        )
