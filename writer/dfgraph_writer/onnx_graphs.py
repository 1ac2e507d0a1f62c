"""Drawing an ONNX model. All use of the package `onnx` is here."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from importlib import import_module
from itertools import groupby, pairwise
from typing import Any

from dfgraph_proto import GraphDef
from dfgraph_proto.files import read_whole
from dfgraph_writer.drawing import Drawing, Shape, add_forks
from dfgraph_writer.values import is_message


def onnx_graph(model: Any) -> GraphDef:
    """Return the drawing of an ONNX file or `ModelProto`. Files of weights are not read."""
    try:
        onnx = import_module("onnx")
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError("Drawing an ONNX model needs `pip install onnx`.") from error
    if not is_message(model, "ModelProto"):
        model = onnx.load_from_string(model.read() if hasattr(model, "read") else read_whole(model))
    if not model.HasField("graph"):
        raise ValueError("The ONNX model holds no graph.")
    graph = onnx.shape_inference.infer_shapes(model).graph
    drawing = Drawing()
    _add_graph(drawing, graph, "", onnx.helper.get_attribute_value)
    for output in graph.output:
        drawing.add(f"output/{output.name}", "Output", [output.name])
    add_forks(drawing.graph_def)
    return drawing.graph_def


def _add_graph(drawing: Drawing, graph: Any, scope: str, value_of: Any) -> None:
    shapes = {x.name: _shape(x) for x in (*graph.input, *graph.value_info, *graph.output)}
    weights = {tensor.name: list(tensor.dims) for tensor in graph.initializer}
    for name in (value.name for value in graph.input if value.name not in weights):
        drawing.add(f"{scope}input/{name}", "Input", outputs={name: shapes[name]})
    for node, module in zip(graph.node, _scopes(graph.node), strict=True):
        name = scope + module + (node.name.removeprefix("node_") or node.op_type)
        # A weight is drawn beside the first node that reads it.
        for weight in filter(weights.__contains__, node.input):
            beside = f"{name.rpartition('/')[0]}/{weight.rpartition('/')[2]}"
            drawing.add(beside, "Const", outputs={weight: weights.pop(weight)})
        inputs, attrs = list(filter(None, node.input)), {}
        for attr in node.attribute:
            if attr.HasField("g"):  # A branch, or the body of a loop.
                _add_graph(drawing, attr.g, f"{name}_{attr.name}/", value_of)
                inputs += [output.name for output in attr.g.output]
            elif attr.HasField("s"):
                attrs[attr.name] = attr.s.decode(errors="replace")
            elif not attr.HasField("t"):
                attrs[attr.name] = value_of(attr)
        drawing.add(name, node.op_type, inputs, {x: shapes.get(x) for x in node.output}, attrs)


def _scopes(nodes: Any) -> Iterator[str]:
    """Each use of a module such as a ReLU gets a scope. One for all would look like a loop."""
    modules = list(map(_module, nodes))
    outer = {each[: end + 1] for each in set(modules) for end in range(len(each) - 1)}
    calls: Counter[str] = Counter()
    for module, call in groupby(modules):
        is_again = calls[module] and module and module not in outer
        yield from (f"{module[:-1]}_{calls[module]}/" if is_again else module for _ in call)
        calls[module] += 1


def _module(node: Any) -> str:
    """Return the scope that PyTorch's exporter noted, as "['', 'body', 'body.0', 'relu']"."""
    noted = {each.key: each.value for each in node.metadata_props}
    paths = re.findall(r"'([^']*)'", noted.get("pkg.torch.onnx.name_scopes", ""))[:-1]
    return "".join(f"{inner.removeprefix(f'{outer}.')}/" for outer, inner in pairwise(paths))


def _shape(value: Any) -> Shape:
    tensor = value.type.tensor_type
    if not tensor.HasField("shape"):
        return None
    return [dim.dim_value if dim.HasField("dim_value") else -1 for dim in tensor.shape.dim]
