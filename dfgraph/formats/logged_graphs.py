"""Making valid graphs of what TensorFlow 2, Keras, PyTorch and tensorboardX log for TensorBoard."""

from __future__ import annotations

import json

from dfgraph.core.edges import parse_edge
from dfgraph_proto import GraphDef, NodeDef, RunMetadata
from dfgraph_proto.nodes import rename_leaders
from dfgraph_writer.drawing import PRODUCER, Drawing

_ENDS_OF_FUNCTION = ("_Arg", "_Retval")
_ENDS_OF_DRAWING = ("Input", "Output", "IO Node")


def from_graph_def(graph_def: GraphDef) -> GraphDef:
    """Return a TensorFlow graph as it is, and another framework's drawing with its flaws mended."""
    if graph_def.versions.producer != PRODUCER:
        return graph_def
    if any("::" in node.op for node in graph_def.node):
        return _mended(graph_def, "")
    if any("parameters" in x.attr or x.op in _ENDS_OF_DRAWING for x in graph_def.node):
        return _mended(graph_def, "onnx::")
    return graph_def


def from_run_metadata(encoded: bytes) -> GraphDef:
    """Return a named graph, or the functions of a trace. Several become graph_1, graph_2, ..."""
    graphs = [x.pre_optimization_graph for x in RunMetadata.FromString(encoded).function_graphs]
    # TensorFlow also runs each eager op as a function, of that one node.
    graphs = [
        each for each in graphs if sum(x.op not in _ENDS_OF_FUNCTION for x in each.node) > 1
    ] or graphs
    for node in (node for each in graphs for node in each.node):
        _make_end_an_op(node)
    return from_graph_def(graphs[0]) if len(graphs) == 1 else _side_by_side(graphs)


def from_keras_config(encoded: bytes) -> GraphDef:
    """Return the layers of a Keras model, as TensorBoard draws them."""
    from tensorboard.plugins.graph.keras_util import keras_model_to_graph_def

    drawn = keras_model_to_graph_def(json.loads(encoded))
    graph_def = GraphDef.FromString(drawn.SerializeToString())
    for node in graph_def.node:
        layer = node.attr["keras_class"].s.decode()
        node.op = "Input" if layer == "InputLayer" else layer
    return _mended(graph_def, "keras::")


def _make_end_an_op(node: NodeDef) -> None:
    """Only inside a function can a node be an argument or a result."""
    if node.op not in _ENDS_OF_FUNCTION:
        return
    node.attr.pop("index", None)
    node.op = "Placeholder" if node.op == "_Arg" else "Identity"
    if node.op == "Placeholder":
        node.attr["dtype"].type = node.attr["T"].type
        del node.attr["T"]
        if "_output_shapes" in node.attr and (shapes := node.attr["_output_shapes"].list.shape):
            node.attr["shape"].shape.CopyFrom(shapes[0])


def _side_by_side(graphs: list[GraphDef]) -> GraphDef:
    merged = GraphDef(versions=graphs[0].versions if graphs else None)
    for number, graph in enumerate(graphs, 1):
        rename = f"graph_{number}/{{}}".format
        for node in graph.node:
            node.name = rename(node.name)
            node.input[:] = [f"^{rename(x[1:])}" if x[:1] == "^" else rename(x) for x in node.input]
            rename_leaders(node, rename)
        merged.node.extend(graph.node)
    functions = {x.signature.name: x for graph in graphs for x in graph.library.function}
    merged.library.function.extend(functions.values())
    return merged


def _mended(graph_def: GraphDef, namespace: str) -> GraphDef:
    """Return a drawing with unique names, no dangling inputs, and no op type of TensorFlow's."""
    # tensorboardX draws each input and output of an ONNX model as a Variable. An output has the
    # name of the node that makes it.
    variables = {x.name: x for x in graph_def.node if x.op == "Variable" and namespace}
    nodes = [x for x in graph_def.node if x.op != "Variable" or not namespace]
    made = {node.name for node in nodes}
    inputs = [NodeDef(name=name, op="Input") for name in variables if name not in made]
    drawing = Drawing()
    # PyTorch lists the outputs before the nodes that they come from.
    for node in inputs + sorted(nodes, key=lambda x: x.op == "IO Node" and bool(x.input)):
        if node.name in variables:
            node.attr["_output_shapes"].list.shape.append(variables[node.name].attr["shape"].shape)
        count = len(node.attr["_output_shapes"].list.shape) if "_output_shapes" in node.attr else 1
        outputs = [node.name, *(f"{node.name}:{index}" for index in range(1, count))]
        edges = [x if x in drawing.edges else parse_edge(x)[0] for x in node.input]
        op = node.op if node.op in (*_ENDS_OF_DRAWING, "Fork") else namespace + node.op
        attrs = drawing.add(node.name, op, edges, dict.fromkeys(outputs)).attr
        for name, value in node.attr.items():
            attrs[name].CopyFrom(value)
    return drawing.graph_def
