"""Finishing the work of a freezer that left constants where resource variables are expected."""

from __future__ import annotations

from dataclasses import replace

from dfgraph.core import dtypes
from dfgraph.core.edges import Edge
from dfgraph.formats import StoredModel
from dfgraph.transforms.editing import Editor, type_attr
from dfgraph.transforms.freezing import freeze
from dfgraph_proto import AttrValue, GraphDef
from dfgraph_proto.nodes import all_nodes

_READERS = ("ReadVariableOp", "ResourceGather", "ResourceGatherNd", "VariableShape")


def with_freezing_finished(model: StoredModel) -> StoredModel:
    """Return the model after `finish_freezing`. One that has its variables' values needs none."""
    if model.has_values or (graph_def := finish_freezing(model.graph_def)) is model.graph_def:
        return model
    return replace(model, graph_def=graph_def)


def finish_freezing(graph_def: GraphDef) -> GraphDef:
    """Return a graph in which whatever is given a constant for a handle takes that as the value."""
    if not any(node.op in _READERS for node in all_nodes(graph_def)):
        return graph_def
    graph, values = Editor(graph_def), {}
    handles: dict[Edge, Edge] = {}
    for node in graph.needed():
        expected = node.spec.input_dtypes if node.spec else ()
        for position, (dtype, edge) in enumerate(zip(expected, node.inputs, strict=False)):
            if dtype is dtypes.resource and (value := graph.constant(edge)) is not None:
                if edge not in handles:
                    attrs = {"dtype": type_attr(graph.dtype(edge)), "shape": AttrValue(shape={})}
                    handles[edge] = graph.add(f"{edge[0]}/value", "VarHandleOp", attrs=attrs)
                    values[handles[edge][0]] = value
                node.inputs[position] = handles[edge]
    return freeze(graph.to_graph_def(), values) if values else graph_def
