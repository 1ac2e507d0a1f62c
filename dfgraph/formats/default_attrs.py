"""The attributes that a file may leave out, since TensorFlow fills them in."""

from __future__ import annotations

from functools import cache

from dfgraph.core import registry
from dfgraph.core.attributes import REQUIRED
from dfgraph_proto import AttrValue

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
