"""From an `OnnxGraph` to ONNX's protobuf messages."""

from __future__ import annotations

import importlib.util
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from dfgraph.backends.onnx.graph import (
    ML_DOMAIN,
    ML_OPSET,
    OPSET,
    OnnxGraph,
    OnnxNode,
    Wire,
    type_number,
)
from dfgraph.core import dtypes
from dfgraph.core.dtypes import DType
from dfgraph_proto.tensors import Array

ML_OPS = ("LabelEncoder", "CategoryMapper")
_IR_VERSIONS = {18: 8, 20: 9, 22: 10, 23: 11, 24: 12}  # The last opset of each.
# The kinds of attribute: the field for one value, its `AttributeType`, and those for a list.
_KINDS = {float: ("f", 1, "floats", 6), int: ("i", 2, "ints", 7), bytes: ("s", 3, "strings", 8)}

Store = Callable[[Any, Array], None]
"""Puts the numbers of an array into a `TensorProto`, or says there where they are."""


@cache
def messages() -> Any:
    """Return ONNX's generated module. The package around it would take long to import."""
    if "onnx" in sys.modules:
        return sys.modules["onnx"]
    package = importlib.util.find_spec("onnx")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("No module named 'onnx'", name="onnx")
    path = Path(package.origin).with_name("onnx_ml_pb2.py")
    spec: Any = importlib.util.spec_from_file_location("onnx.onnx_ml_pb2", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def store_inline(tensor: Any, array: Array) -> None:
    tensor.raw_data = array.tobytes()


def to_model(
    graph: OnnxGraph,
    inputs: Sequence[str],
    outputs: Sequence[str],
    opset: int = OPSET,
    store: Store = store_inline,
) -> Any:
    """Return the `ModelProto` of a graph whose inputs and outputs get these names."""
    graph.drop_unused()
    version = next((ir for last, ir in _IR_VERSIONS.items() if opset <= last), 13)
    model = messages().ModelProto(ir_version=version, producer_name="dfgraph")
    model.opset_import.add(version=opset)
    if any(node.type in ML_OPS for node in graph.walk()):
        model.opset_import.add(domain=ML_DOMAIN, version=ML_OPSET)
    for domain in {node.type.rpartition(".")[0] for node in graph.nodes} - {""}:
        model.opset_import.add(domain=domain, version=1)
    writer = _Writer(model.graph, dict(zip(graph.inputs, inputs, strict=True)), outputs, store)
    writer.graph(model.graph, graph, "model", outputs)
    return model


class _Names:
    """Gives each name once."""

    def __init__(self, taken: Sequence[str] = ()) -> None:
        self.counts = Counter(taken)

    def new(self, hint: str) -> str:
        name = hint
        while name in self.counts:
            name = f"{hint}_{self.counts[hint]}"
            self.counts[hint] += 1
        self.counts[name] = 1
        return name


class _Writer:
    def __init__(
        self, top: Any, inputs: Mapping[Wire, str], outputs: Sequence[str], store: Store
    ) -> None:
        self.top, self.store = top, store
        self.names = dict(inputs)
        self.values, self.nodes = _Names([*inputs.values(), *outputs]), _Names()

    def name(self, wire: Wire | None) -> str:
        if wire is None:
            return ""
        if wire not in self.names:
            hint = wire.name or (f"{wire.node.name}:0" if wire.node else "value")
            self.names[wire] = self.values.new(hint)
            if wire.constant is not None:
                tensor = self.top.initializer.add(name=self.names[wire])
                _write_tensor(tensor, wire.constant, self.store)
        return self.names[wire]

    def graph(self, message: Any, graph: OnnxGraph, title: str, outputs: Sequence[str]) -> None:
        message.name, is_top = title, message is self.top
        for wire in graph.inputs:
            _declare(message.input.add(name=self.name(wire)), wire, is_top)
            if wire in graph.defaults:
                default = message.initializer.add(name=self.name(wire))
                _write_tensor(default, graph.defaults[wire], self.store)
        made = {wire for node in graph.nodes for wire in node.outputs}
        copies = []
        for wire, name in zip(graph.outputs, outputs, strict=True):
            if wire in made:
                self.names.setdefault(wire, name)
            if self.names.get(wire) != name:  # A graph must make each of its outputs.
                copies.append((wire, name))
            _declare(message.output.add(name=name), wire, is_top)
        for node in graph.nodes:
            self.node(message.node.add(), node)
        for wire, name in copies:
            copy = message.node.add(op_type="Identity", name=self.nodes.new(name))
            copy.input.append(self.name(wire))
            copy.output.append(name)

    def node(self, message: Any, node: OnnxNode) -> None:
        domain, _, message.op_type = node.type.rpartition(".")
        message.name = self.nodes.new(node.name or node.type)
        if domain or node.type in ML_OPS:
            message.domain = domain or ML_DOMAIN
        message.input.extend(map(self.name, node.inputs))
        while node.type != "Loop" and message.input[-1:] == [""]:
            del message.input[-1]
        message.output.extend(map(self.name, node.outputs))
        for name, value in node.attrs.items():
            attribute = message.attribute.add(name=name)
            if isinstance(value, OnnxGraph):
                title = f"{message.name}/{name}"
                outputs = [self.values.new(f"{title}:{i}") for i in range(len(value.outputs))]
                attribute.type = attribute.GRAPH
                self.graph(attribute.g, value, title, outputs)
            elif isinstance(value, np.ndarray):
                attribute.type = attribute.TENSOR
                _write_tensor(attribute.t, value, store_inline)
            elif isinstance(value, list | tuple):
                items = list(map(_plain, value))
                _, _, field, attribute.type = _KINDS[type(items[0]) if items else int]
                getattr(attribute, field).extend(items)
            else:
                field, attribute.type, _, _ = _KINDS[type(value := _plain(value))]
                setattr(attribute, field, value)


def _plain(value: Any) -> Any:
    """Return an attribute's value as an int, a float or bytes."""
    if isinstance(value, DType):
        return type_number(value)
    value = value.item() if isinstance(value, np.generic) else value
    return value.encode() if isinstance(value, str) else +value if type(value) is bool else value


def _write_tensor(message: Any, array: Array, store: Store) -> None:
    dtype = dtypes.as_dtype(array.dtype)
    message.data_type = type_number(dtype)
    message.dims.extend(array.shape)
    if dtype is dtypes.string:
        message.string_data.extend(map(_plain, array.ravel().tolist()))
    else:
        store(message, array)


def _declare(message: Any, wire: Wire, has_shape: bool) -> None:
    """Write the type of an input or output. The shapes of a subgraph's may change as it loops."""
    declared = message.type.sequence_type.elem_type if wire.is_sequence else message.type
    tensor = declared.tensor_type
    tensor.elem_type = type_number(wire.dtype)
    if wire.dims is not None and (has_shape or wire.dims == ()):
        _declare_shape(tensor, message.name, wire.dims)


def declare_rank(message: Any, rank_of: Callable[[str], int]) -> None:
    """Give a model's output a rank if it has none, as ONNX's checker demands."""
    declared = message.type.tensor_type
    if not declared.HasField("shape"):
        _declare_shape(declared, message.name, [None] * rank_of(message.name))


def _declare_shape(declared: Any, name: str, sizes: Sequence[int | None]) -> None:
    declared.shape.SetInParent()
    for axis, size in enumerate(sizes):
        if size is None:
            declared.shape.dim.add(dim_param=f"{name}_dim{axis}")
        else:
            declared.shape.dim.add(dim_value=size)
