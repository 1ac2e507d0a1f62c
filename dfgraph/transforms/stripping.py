"""Leaving out what older or smaller readers of a graph stumble over."""

from __future__ import annotations

from collections.abc import Iterator

from dfgraph.core import registry
from dfgraph.core.attributes import REQUIRED
from dfgraph_proto import GraphDef, NodeDef


def strip_default_attributes(graph_def: GraphDef) -> GraphDef:
    """Return the graph without the attributes that have their default values.

    A release of TensorFlow from before such an attribute was added can then read the graph.
    """
    result = _copy(graph_def)
    for node in _all_nodes(result):
        cls = registry.find(node.op)
        for name, attribute in cls.signature.attributes.items() if cls else ():
            is_optional = name in node.attr and attribute.default is not REQUIRED
            if is_optional and node.attr[name] == attribute.encode(attribute.default):
                del node.attr[name]
    return result


def strip_devices(graph_def: GraphDef) -> GraphDef:
    """Return the graph without devices and colocations, so that it runs on any machine."""
    result = _copy(graph_def)
    for node in _all_nodes(result):
        node.device = ""
        node.attr.pop("_class", None)
    return result


def _copy(graph_def: GraphDef) -> GraphDef:
    result = GraphDef()
    result.CopyFrom(graph_def)
    return result


def _all_nodes(graph_def: GraphDef) -> Iterator[NodeDef]:
    yield from graph_def.node
    for function in graph_def.library.function:
        yield from function.node_def
