"""Leaving out what older or smaller readers of a graph stumble over."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from dfgraph.core import registry
from dfgraph.core.attributes import REQUIRED
from dfgraph_proto import AttrValue, GraphDef, NodeDef

# Attributes that have a default in dfgraph, and that TensorFlow requires.
_OPTIONAL_ONLY_HERE = {
    "Iterator": ("container", "shared_name"),
    "IteratorV2": ("container", "shared_name"),
    "MaxPoolGradGradV2": ("T",),
    "MaxPoolGradWithArgmax": ("Targmax",),
    "PlaceholderV2": ("shape",),
    "PriorityQueue": ("shapes",),
    "PriorityQueueV2": ("shapes",),
    "StringNGrams": ("separator",),
}


def strip_default_attributes(graph_def: GraphDef) -> GraphDef:
    """Return the graph without the attributes that have their default values.

    A release of TensorFlow from before such an attribute was added can then read the graph.
    """
    result = _copy(graph_def)
    for node in _all_nodes(result):
        for name, default in default_attributes(node.op).items():
            if node.attr.get(name) == default:
                del node.attr[name]
    return result


@cache
def default_attributes(op_type: str) -> dict[str, AttrValue]:
    """Return what TensorFlow fills in for an op type, bar tensors, which have many encodings."""
    cls = registry.find(op_type)
    return {
        name: attribute.encode(attribute.default)
        for name, attribute in (cls.signature.attributes.items() if cls else ())
        if attribute.default is not REQUIRED
        and attribute.kind.field != "tensor"
        and name not in _OPTIONAL_ONLY_HERE.get(op_type, ())
    }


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
