"""`tools.graph_transforms`: the steps of the Graph Transform Tool that dfgraph has passes for."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import dfgraph as tf
from dfgraph import transforms
from dfgraph.core.edges import parse_edge
from dfgraph.transforms.editing import imported
from dfgraph_proto import GraphDef
from dfgraph_proto.nodes import copy_of

__all__ = ["TransformGraph"]

_STEP = re.compile(r'(\w+)\s*(?:\(((?:"[^"]*"|[^)"])*)\))?')
_OPTION = re.compile(r'(\w+)\s*=\s*(?:"([^"]*)"|([^,\s]*))')


class _Request(NamedTuple):
    inputs: list[str]
    keep: list[str]
    options: defaultdict[str, list[str]]


def _strip_unused_nodes(graph_def: GraphDef, request: _Request) -> GraphDef:
    result = transforms.cut(graph_def, request.inputs, request.keep)
    options = request.options
    shapes = dict.fromkeys(request.inputs, options["shape"][0]) if options["shape"] else {}
    shapes |= zip(options["name"], options["shape_for_name"], strict=False)
    by_node = {parse_edge(name)[0]: text for name, text in shapes.items()}
    were_placeholders = {node.name for node in graph_def.node if node.op == "Placeholder"}
    for node in result.node:
        if node.name in by_node.keys() - were_placeholders:
            sizes = [
                None if n == "-1" else int(n) for n in re.findall(r"-?\d+", by_node[node.name])
            ]
            node.attr["shape"].shape.CopyFrom(tf.TensorShape(sizes).as_proto())
    return result


def _remove_nodes(graph_def: GraphDef, request: _Request) -> GraphDef:
    kinds = set(request.options["op"])
    if others := kinds - {"Identity", "CheckNumerics"}:
        raise NotImplementedError(
            f"remove_nodes removes Identity and CheckNumerics, not {min(others)}."
        )
    staying = [node.name for node in graph_def.node if node.op not in kinds]
    staying += [parse_edge(name)[0] for name in request.keep]
    return transforms.remove_training_nodes(graph_def, staying)


def _remove_attribute(graph_def: GraphDef, request: _Request) -> GraphDef:
    result, types = copy_of(graph_def), request.options["op_name"]
    for node in result.node:
        for name in request.options["attribute_name"]:
            if name in node.attr and (not types or node.op in types):
                del node.attr[name]
    return result


def _add_default_attributes(graph_def: GraphDef, request: _Request) -> GraphDef:
    result, graph = copy_of(graph_def), imported(graph_def)
    for node in result.node:
        for each in graph.operations[node.name].spec.signature.attributes.values():
            if each.name not in node.attr and not each.is_addition:
                node.attr[each.name].CopyFrom(each.encode(each.default))
    return result


def _sort_by_execution_order(graph_def: GraphDef, request: _Request) -> GraphDef:
    result, operations = copy_of(graph_def), imported(graph_def).operations
    result.node.sort(key=lambda node: operations[node.name].serial)
    return result


_STEPS: dict[str, Callable[[GraphDef, _Request], GraphDef]] = {
    "add_default_attributes": _add_default_attributes,
    "fold_batch_norms": lambda graph, request: transforms.fold_batch_norms(graph, request.keep),
    "fold_constants": lambda graph, request: transforms.fold_constants(graph, request.keep),
    "fold_old_batch_norms": lambda graph, request: transforms.fold_batch_norms(graph, request.keep),
    "merge_duplicate_nodes": lambda graph, request: transforms.merge_duplicates(
        graph, request.keep
    ),
    "remove_attribute": _remove_attribute,
    "remove_device": lambda graph, request: transforms.strip_devices(graph),
    "remove_nodes": _remove_nodes,
    "sort_by_execution_order": _sort_by_execution_order,
    "strip_unused_nodes": _strip_unused_nodes,
}


def TransformGraph(
    input_graph_def: GraphDef,
    inputs: Sequence[str],
    outputs: Sequence[str],
    transforms: Sequence[str],
) -> GraphDef:
    """Return a graph after steps such as `fold_constants` and `remove_nodes(op=Identity)`."""
    steps = _STEP.findall(" ".join(transforms))
    if missing := [name for name, _ in steps if name not in _STEPS]:
        raise NotImplementedError(
            f"TransformGraph lacks {', '.join(missing)}. It has {', '.join(_STEPS)}."
        )
    graph_def = input_graph_def
    for name, arguments in steps:
        request = _Request(list(inputs), [*inputs, *outputs], defaultdict(list))
        for key, quoted, plain in _OPTION.findall(arguments):
            request.options[key].append(quoted or plain)
        graph_def = _STEPS[name](graph_def, request)
    return graph_def
