"""Turning ref variables into resource variables, which TensorFlow 2 can own."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from dfgraph.core import dtypes
from dfgraph.core.edges import Edge
from dfgraph.ops.state.storage import Storage
from dfgraph.transforms.editing import Editor, Node, type_attr
from dfgraph.transforms.repairing import lacks_its_variable, read_as_value
from dfgraph.transforms.updates import UPDATES, View, kind_of, resizes, views_of
from dfgraph_proto import AttrValue, GraphDef
from dfgraph_proto.tensors import encode_shape


def use_resources(graph_def: GraphDef) -> GraphDef:
    """Return the graph with a `VarHandleOp` in place of each ref variable.

    One stays that an op changes other than by assigning or scattering, such as an optimizer's.
    """
    graph = Editor(graph_def)
    nodes = list(graph.sweep())
    found = views_of(graph, nodes).items()
    views = {edge: view for edge, view in found if graph.dtype((view.variable, 0)).is_ref}
    updated = {views[x].variable for node in nodes if node.mutates for x in _refs(node, views)}
    staying = updated & set(_tied_to_refs(nodes, views))
    changing = {edge for edge, view in views.items() if view.variable in updated - staying}
    types = {edge: type_attr(graph.dtype(edge)) for edge in views}
    values: dict[Edge, Edge] = {}  # The one read of each variable that never changes.
    handles = {edge: edge for edge in changing}
    for node in nodes:
        out = node.name, 0
        node.inputs = [values.get(edge, edge) for edge in node.inputs]
        if isinstance(node.spec, Storage):
            if out in views and views[out].variable not in staying:
                attrs = {"dtype": types[out]}
                shape = AttrValue(shape=encode_shape(node.spec.declared_dims))
                shared = AttrValue(s=views[out].variable.encode())
                node.become("VarHandleOp", (), attrs | {"shape": shape, "shared_name": shared})
                if out not in changing:
                    values[out] = graph.add(f"{out[0]}/value", "ReadVariableOp", [out], (), attrs)
            continue
        # A ref is read when the node that takes it runs.
        others = () if "Merge" in node.op else [x for x in node.inputs if x not in changing]
        for position, edge in enumerate(node.inputs):
            if position == 0 and out in changing:
                node.inputs[0] = handles[edge]
            elif edge in changing:
                waits, attrs = [*node.controls, *map(graph.anchor, others)], {"dtype": types[edge]}
                name = f"{node.name}/value"
                read = graph.add(name, "ReadVariableOp", [handles[edge]], waits, attrs)
                node.inputs[position] = read
        if out in changing and kind_of(node) in UPDATES:
            handles[out] = _update(graph, node, types[out])
        elif out in changing:
            node.amend(
                node.op.removeprefix("Ref"), ["_output_shapes"], T=type_attr(dtypes.resource)
            )
        elif lacks_its_variable(graph, node):
            read_as_value(graph, node)
    return graph.to_graph_def()


def _refs(node: Node, views: Mapping[Edge, View]) -> list[Edge]:
    """Return the variables that it takes as such. An unknown op may take any so."""
    types = node.spec.input_dtypes if node.spec else [None] * len(node.inputs)
    pairs = zip(node.inputs, types, strict=False)
    return [edge for edge, dtype in pairs if edge in views and (dtype is None or dtype.is_ref)]


def _tied_to_refs(nodes: list[Node], views: Mapping[Edge, View]) -> Iterator[str]:
    for node in nodes:
        is_followed = (node.name, 0) in views or node.op == "IsVariableInitialized"
        if resizes(node) or not is_followed:
            yield from (views[edge].variable for edge in _refs(node, views))


def _update(graph: Editor, node: Node, dtype: AttrValue) -> Edge:
    """Make the node read the variable after a new one has updated it. Return the handle by then."""
    if node.op.startswith("Assign"):
        op, attrs = f"{node.op}VariableOp", {"dtype": dtype}
    else:
        op = f"Resource{node.op}"
        attrs = {"T" if "Nd" in op else "dtype": dtype, "Tindices": node.stored.attr["Tindices"]}
    update, _ = graph.add(f"{node.name}/update", op, node.inputs, node.controls, attrs)
    handle = graph.add_identity(f"{node.name}/handle", node.inputs[0], dtypes.resource, [update])
    node.become("ReadVariableOp", [handle], {"dtype": dtype})
    return handle
