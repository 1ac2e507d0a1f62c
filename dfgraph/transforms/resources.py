"""Turning ref variables into resource variables, which TensorFlow 2 can own."""

from __future__ import annotations

from collections.abc import Iterable

from dfgraph.ops.state.storage import Storage
from dfgraph.transforms.editing import Editor, type_attr
from dfgraph.transforms.repairing import lacks_its_variable, read_as_value
from dfgraph.transforms.states import updated_variables
from dfgraph_proto import AttrValue, GraphDef
from dfgraph_proto.tensors import encode_shape


def use_resources(graph_def: GraphDef, keep: Iterable[str]) -> GraphDef:
    """Return the graph with a `VarHandleOp` for each ref variable that is only read.

    One that `keep` names stays, since fetching a handle would not give its value.
    """
    graph = Editor(graph_def)
    staying = updated_variables(graph) | {graph.edge(name)[0] for name in keep}
    reads = {}
    for node in graph.sweep():
        node.inputs = [reads.get(edge, edge) for edge in node.inputs]
        if isinstance(spec := node.spec, Storage) and spec.output_dtypes[0].is_ref:
            if node.name not in staying:
                typed = {"dtype": type_attr(spec.dtype)}
                shape = AttrValue(shape=encode_shape(spec.declared_dims))
                shared = AttrValue(s=node.name.encode())
                node.become("VarHandleOp", (), typed | {"shape": shape, "shared_name": shared})
                handle = node.name, 0
                reads[handle] = graph.add(
                    f"{node.name}/value", "ReadVariableOp", [handle], (), typed
                )
        elif lacks_its_variable(graph, node):
            read_as_value(graph, node)
    return graph.to_graph_def()
