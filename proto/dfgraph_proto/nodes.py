"""Finding one's way among the nodes of a GraphDef."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from dfgraph_proto import GraphDef, NodeDef

LEFT_OUT = "_too_large_attrs"
"""The attribute that marks a node which was logged without its large value."""


def all_nodes(graph_def: GraphDef) -> Iterator[NodeDef]:
    """Yield the nodes of a graph, and then those of its functions."""
    yield from graph_def.node
    for function in graph_def.library.function:
        yield from function.node_def


def possible_callees(node: NodeDef) -> list[str]:
    """Return the functions in a node's attributes, and its op type, which may name one too."""
    named = [each.name for attr in node.attr.values() for each in (attr.func, *attr.list.func)]
    return [node.op, *filter(None, named)]


def leaders_of(node: NodeDef) -> list[str]:
    """Return the names of the nodes that this one is to share a device with."""
    groups = node.attr["_class"].list.s if "_class" in node.attr else ()
    return [each.decode(errors="replace").removeprefix("loc:@") for each in groups]


def rename_leaders(node: NodeDef, rename: Callable[[str], str | None]) -> None:
    """Give each of `leaders_of(node)` its new name, or forget it where that is None."""
    if leaders := leaders_of(node):
        groups = node.attr["_class"].list.s
        groups[:] = [
            group if new == old else f"loc:@{new}".encode()
            for group, old in zip(groups, leaders, strict=True)
            if (new := rename(old)) is not None
        ]
        if not groups:
            del node.attr["_class"]


def copy_of(graph_def: GraphDef) -> GraphDef:
    """Return a copy whose nodes can be changed."""
    copy = GraphDef()
    copy.CopyFrom(graph_def)
    return copy
