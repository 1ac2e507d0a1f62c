"""Leaving out what older or smaller readers of a graph stumble over."""

from __future__ import annotations

from dfgraph.formats.default_attrs import default_attributes
from dfgraph_proto import GraphDef
from dfgraph_proto.nodes import all_nodes, copy_of


def strip_default_attributes(graph_def: GraphDef) -> GraphDef:
    """Return the graph without the attributes that have their default values.

    A release of TensorFlow from before such an attribute was added can then read the graph.
    """
    result = copy_of(graph_def)
    for node in all_nodes(result):
        for name, default in default_attributes(node.op).items():
            if node.attr.get(name) == default:
                del node.attr[name]
    return result


def strip_devices(graph_def: GraphDef) -> GraphDef:
    """Return the graph without devices and colocations, so that it runs on any machine."""
    result = copy_of(graph_def)
    for node in all_nodes(result):
        node.device = ""
        node.attr.pop("_class", None)
    return result
