"""Preparing a graph for TensorBoard's graph dashboard."""

from __future__ import annotations

from typing import Any

import numpy as np

from dfgraph_proto import GraphDef, NodeDef, RunMetadata, Summary
from dfgraph_proto.nodes import LEFT_OUT, all_nodes
from dfgraph_writer.plugins import tensor_value
from dfgraph_writer.values import is_message

# The dashboard downloads a graph as text, where a few megabytes of weights take it many seconds.
_LARGEST_CONSTANT_BYTES = 1024


def is_graph(value: Any) -> bool:
    """Whether `value` is a Graph or a GraphDef, dfgraph's or TensorFlow's."""
    return hasattr(value, "as_graph_def") or is_message(value, "GraphDef")


def encode_graph(graph: Any, keep_constants: bool = False) -> bytes:
    """Return a Graph or a GraphDef, dfgraph's or TensorFlow's, as a serialized GraphDef.

    A Graph gives the shapes of its edges. Large constant values are left out unless kept.
    """
    if not is_graph(graph):
        raise TypeError(f"Expected a Graph or a GraphDef, got {type(graph).__name__}.")
    graph_def = graph.as_graph_def(add_shapes=True) if hasattr(graph, "as_graph_def") else graph
    encoded: bytes = graph_def.SerializeToString()
    if keep_constants:
        return encoded
    copy = GraphDef.FromString(encoded)
    for node in all_nodes(copy):
        if node.op in ("Const", "HostConst"):
            _drop_large_value(node)
    stripped: bytes = copy.SerializeToString()
    return stripped


def named_graph(name: str, encoded: bytes) -> Summary.Value:
    """Return the value that lists a serialized GraphDef under its own name in the dashboard."""
    holder = RunMetadata()
    holder.function_graphs.add().pre_optimization_graph.ParseFromString(encoded)
    blob = np.array(holder.SerializeToString(), object)
    return tensor_value(name, blob, "graph_run_metadata_graph", content=b"1")


def _drop_large_value(constant: NodeDef) -> None:
    attrs = constant.attr
    if "value" not in attrs or attrs["value"].ByteSize() <= _LARGEST_CONSTANT_BYTES:
        return
    if "_output_shapes" not in attrs:
        attrs["_output_shapes"].list.shape.append(attrs["value"].tensor.tensor_shape)
    del attrs["value"]
    attrs[LEFT_OUT].list.s.append(b"value")
