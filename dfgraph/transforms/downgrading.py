"""Saying in TensorFlow 1.15's words what later releases say with attributes that it refuses."""

from __future__ import annotations

from dfgraph.core import dtypes
from dfgraph.ops.tuning import hints_of
from dfgraph.transforms.editing import Editor, type_attr
from dfgraph_proto import GraphDef
from dfgraph_proto.nodes import all_nodes


def downgrade(graph_def: GraphDef) -> GraphDef:
    """Return the graph without attributes that change no result, and with int32 segment ids."""
    graph, wide = Editor(graph_def), type_attr(dtypes.int64)
    for node in graph.needed():
        if node.stored.attr.get("Tsegmentids") == wide and node.op.startswith("SparseSegment"):
            types = {"SrcT": wide, "DstT": type_attr(dtypes.int32)}
            node.inputs[2] = graph.add(f"{node.name}/ids", "Cast", [node.inputs[2]], (), types)
            node.amend(without=["Tsegmentids"])
    result = graph.to_graph_def()
    for stored in all_nodes(result):
        for name in hints_of(stored.op):
            stored.attr.pop(name, None)
    return result
