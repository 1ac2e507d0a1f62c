"""Refusing a graph that no file could hold."""

from __future__ import annotations

import heapq
import math
from collections.abc import Mapping

from dfgraph.core import dtypes
from dfgraph.formats.saveables import VARIABLE_TYPES
from dfgraph_proto import GraphDef
from dfgraph_proto.limits import LimitError, limits
from dfgraph_proto.nodes import all_nodes

_MOST_NAMED = 5


def variable_bytes(graph_def: GraphDef) -> dict[str, int]:
    """Return the least that each variable's value takes, going by its declared shape."""
    return {
        node.name: math.prod(max(size.size, 0) for size in node.attr["shape"].shape.dim)
        * dtypes.from_enum(node.attr["dtype"].type).numpy.itemsize
        for node in graph_def.node
        if node.op in VARIABLE_TYPES
    }


def check_size(graph_def: GraphDef, pending: Mapping[str, int] | None = None) -> None:
    """Raise `LimitError`, naming the largest constants, if a graph is past protobuf's 2 GB.

    `pending` has the bytes of the constants that are yet to be put in it, by name.
    """
    # Protobuf cannot even measure a message that is too large, so its parts are measured.
    sizes = [(node.ByteSize(), node.name, node.op) for node in all_nodes(graph_def)]
    sizes += [(size, name, "Const") for name, size in (pending or {}).items()]
    total = sum(size for size, _, _ in sizes)
    if total > limits.file_bytes:
        largest = heapq.nlargest(_MOST_NAMED, (each for each in sizes if each[2] == "Const"))
        listed = ", ".join(f"{name!r} ({size:,} bytes)" for size, name, _ in largest)
        raise LimitError(
            f"The graph would take {total:,} bytes, and a GraphDef holds at most "
            f"{limits.file_bytes:,}. Its largest constants are {listed or 'none'}. "
            "Choose outputs or inputs that leave them out, or keep the model's checkpoint."
        )
