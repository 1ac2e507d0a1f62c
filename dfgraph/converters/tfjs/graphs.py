"""A graph model: a GraphDef in JSON, whose constants have their values among the weights."""

from __future__ import annotations

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from google.protobuf import json_format

from dfgraph.converters.tfjs.fused import unfuse
from dfgraph.core.collections import GraphKeys
from dfgraph.core.edges import parse_edge
from dfgraph.formats import StoredModel
from dfgraph.formats.encodings import brief
from dfgraph.transforms.tables import LOADERS, STATIC_TABLES
from dfgraph_proto import GraphDef, MetaGraphDef, NodeDef, SignatureDef
from dfgraph_proto.limits import limits
from dfgraph_proto.nodes import all_nodes
from dfgraph_proto.tensors import Array, encode_tensor, numpy_dtype

_Message = TypeVar("_Message", GraphDef, SignatureDef)
_INITIALIZER = "model_initializer/"


def graph_model(
    document: Mapping[str, Any], weights: Mapping[str, Array], files: Sequence[Path]
) -> StoredModel:
    """Return a frozen graph of TensorFlow's own ops, with its signature and its tables' loaders."""
    graph_def, meta_graph = _graph(document["modelTopology"], weights), MetaGraphDef()
    if not graph_def.node:
        raise ValueError("holds a graph with no nodes.")
    signature = (document.get("userDefinedMetadata") or {}).get("signature")
    signature = signature or document.get("signature") or {}
    if initializer := document.get("modelInitializer"):
        loaders = _add_initializer(graph_def, _graph(initializer, weights))
        meta_graph.collection_def[GraphKeys.TABLE_INITIALIZERS].node_list.value.extend(loaders)
        _connect_resources(graph_def, signature, document.get("initializerSignature") or {})
    if signature.get("outputs"):
        meta_graph.signature_def["serving_default"].CopyFrom(_signature(signature, graph_def))
    form = "TensorFlow.js graph model"
    return StoredModel(files[0], form, graph_def, meta_graph, None, files, False)


def _parse(fields: Any, message: _Message) -> _Message:
    try:
        return json_format.ParseDict(fields, message, True, None, limits.text_nesting)
    except Exception as error:  # Odd values get past protobuf's checks, and fail in many ways.
        raise ValueError(f"is not a valid TensorFlow.js model: {brief(error)}") from None


def _graph(topology: Any, weights: Mapping[str, Array]) -> GraphDef:
    limits.check("graph_nodes", len(topology.get("node", ())), "the graph")
    for node in topology.get("node", ()):
        for value in node.get("attr", {}).values():
            if isinstance(value.get("s"), list):  # As the first converters wrote bytes.
                value["s"] = base64.b64encode(bytes(x & 0xFF for x in value["s"])).decode()
    graph_def = _parse(topology, GraphDef())
    _fill_constants(graph_def, weights)
    unfuse(graph_def.node)
    for function in graph_def.library.function:
        # The converter puts a function's name before those of its constants, but not everywhere.
        prefix = f"{function.signature.name}/"
        renamed = {
            x.name.removeprefix(prefix): x.name for x in function.node_def if x.op == "Const"
        }
        renamed |= {x.name: x.name for x in (*function.node_def, *function.signature.input_arg)}
        for node in function.node_def:
            node.input[:] = [_renamed(edge, renamed) for edge in node.input]
        function.ret.update({key: _renamed(edge, renamed) for key, edge in function.ret.items()})
        unfuse(function.node_def, function.ret)
    return graph_def


def _renamed(edge: str, names: Mapping[str, str]) -> str:
    name, colon, output = edge.removeprefix("^").partition(":")
    return "^" * edge.startswith("^") + names.get(name, name) + colon + output


def _fill_constants(graph_def: GraphDef, weights: Mapping[str, Array]) -> None:
    """Weights have only JavaScript's types, so each goes back to that of its node."""
    constants = [node for node in all_nodes(graph_def) if node.op == "Const"]
    if missing := [node.name for node in constants if node.name not in weights]:
        raise ValueError(f"has no weights for the constant {missing[0]!r}.")
    sizes = {
        name: sum(map(len, x.flat)) + x.size if x.dtype.hasobject else x.nbytes
        for name, x in weights.items()
    }
    repeated = sum(sizes[node.name] for node in constants) - sum(sizes.values())
    limits.check("expanded_bytes", repeated, "the weights that several constants repeat")
    for node in constants:
        array, data_type = weights[node.name], node.attr["dtype"].type
        if array.dtype.hasobject != numpy_dtype(data_type).hasobject:
            raise ValueError(f"has weights of the wrong type for {node.name!r}.")
        with np.errstate(all="ignore"):
            node.attr["value"].tensor.CopyFrom(encode_tensor(array, data_type))


def _add_initializer(graph_def: GraphDef, initializer: GraphDef) -> list[str]:
    """Add the graph that fills the tables, and return the nodes to run. Tables match by name."""
    tables = {node.name for node in graph_def.node if node.op in STATIC_TABLES}
    own = [x for x in initializer.node if not (x.op in STATIC_TABLES and x.name in tables)]
    names = {node.name: _INITIALIZER + node.name for node in own}
    for node in own:
        node.name = names[node.name]
        node.input[:] = [_renamed(edge, names) for edge in node.input]
        node.attr.pop("_class", None)
    graph_def.node.extend(own)
    known = {each.signature.name for each in graph_def.library.function}
    added = [each for each in initializer.library.function if each.signature.name not in known]
    graph_def.library.function.extend(added)
    return [x.name for x in own if x.op.startswith(LOADERS) or x.op.endswith("PartitionedCall")]


def _connect_resources(graph_def: GraphDef, signature: Any, initializer_signature: Any) -> None:
    """Give each placeholder that stands for a table the initializer's output with the same id."""
    outputs = initializer_signature.get("outputs", {}).values()
    made = {each.get("resourceId"): _INITIALIZER + each["name"] for each in outputs}
    sources = {
        parse_edge(each["name"])[0]: made[each["resourceId"]]
        for each in signature.get("inputs", {}).values()
        if "resourceId" in each
    }
    for node in graph_def.node:
        if node.name in sources:
            edges, attrs = [sources[node.name]], {"T": node.attr["dtype"]}
            node.CopyFrom(NodeDef(name=node.name, op="Identity", input=edges, attr=attrs))


def _signature(fields: Any, graph_def: GraphDef) -> SignatureDef:
    """Converters may leave out inputs, or list pruned ones. Old ones say `x:0` for `x`."""
    stored, signature = _parse(fields, SignatureDef()), SignatureDef()
    ops = {node.name: node.op for node in graph_def.node}
    resources = {key for key, each in fields.get("inputs", {}).items() if "resourceId" in each}
    inputs = {
        key: info
        for key, info in stored.inputs.items()
        if key not in resources and parse_edge(info.name or key)[0] in ops
    }
    for ends, given in (signature.inputs, inputs), (signature.outputs, stored.outputs):
        for key, info in given.items():
            info.name = "{}:{}".format(*parse_edge(info.name or key))
            ends[key.removesuffix(":0")].CopyFrom(info)
    if not inputs:
        for name in (name for name, op in ops.items() if op == "Placeholder"):
            signature.inputs[name].name = f"{name}:0"
    signature.method_name = "tensorflow/serving/predict"
    return signature
