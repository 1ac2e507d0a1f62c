"""Signatures for the functions that a TensorFlow 2 SavedModel has without one."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from dfgraph.core.library import Library
from dfgraph.formats.objects import captured_edges
from dfgraph_proto import AttrValue, FunctionDef, MetaGraphDef, NodeDef, SignatureDef, TensorInfo
from dfgraph_proto.limits import limits
from dfgraph_proto.nodes import possible_callees

METHOD = "dfgraph/function"
"""The `method_name` of these signatures."""
CALL = "__call__"

_KERAS_OWN = "call_and_return_all_conditional_losses"
_SEQUENCES = ("list_value", "tuple_value")


def add_signatures(meta_graph: MetaGraphDef, checkpoint: str | None) -> None:
    """Add a call and a signature for each function, named as the attribute that holds it.

    Of a function's traces, the first that is not for training takes its name, and the others
    take `name.1` and so on. One that needs an object which the graph lacks is left out.
    """
    traces = dict(_unserved(meta_graph))
    if not traces:
        return
    graph_def, captured = meta_graph.graph_def, captured_edges(meta_graph, checkpoint)
    library, taken = Library(graph_def), {x.name.partition("/")[0] for x in graph_def.node}
    for name, function in traces.items():
        trace = meta_graph.object_graph_def.concrete_functions[function]
        if captured.keys() >= set(trace.bound_inputs):
            scope = re.sub(r"[^A-Za-z0-9_.]", "_", name).strip("_.") or "function"
            while scope in taken:
                scope += "_"
            taken.add(scope)
            given = [captured[number] for number in trace.bound_inputs]
            nodes, signature = _call(scope, library[function], trace, given)
            limits.check("graph_nodes", len(graph_def.node) + len(nodes), "the graph")
            graph_def.node.extend(nodes)
            meta_graph.signature_def[name].CopyFrom(signature)


def _unserved(meta_graph: MetaGraphDef) -> Iterator[tuple[str, str]]:
    """Yield a name for each trace that is worth a signature, with the name of its FunctionDef."""
    objects, declared = meta_graph.object_graph_def, meta_graph.signature_def
    has_signatures = any(not name.startswith("__saved_model") for name in declared)
    wrappers = meta_graph.graph_def.library.function
    served = {
        name
        for each in wrappers
        if each.signature.name.startswith("__inference_signature_wrapper")
        for node in each.node_def
        for name in possible_callees(node)
    }

    def is_for_training(function: str) -> bool:
        arguments = objects.concrete_functions[function].canonicalized_input_signature
        return any(each.bool_value for _, each in _leaves(arguments))

    for path, functions in _functions(objects.nodes, is_deep=not has_signatures):
        if not (path == CALL and has_signatures) and served.isdisjoint(functions):
            for index, function in enumerate(sorted(functions, key=is_for_training)):
                if (name := f"{path}.{index}" if index else path) not in declared:
                    yield name, function


def _functions(objects: Sequence[Any], is_deep: bool) -> Iterator[tuple[str, Sequence[str]]]:
    """Yield the root's public functions or, if it has none and `is_deep`, its parts' instead."""
    queue, seen = [("", 0)], {0}
    for prefix, number in queue:
        children = {
            prefix + x.local_name: x.node_id
            for x in objects[number].children
            if x.local_name == CALL or not x.local_name.startswith(("_", _KERAS_OWN))
        }
        found = {path: names for path, x in children.items() if (names := _traces(objects[x]))}
        yield from found.items()
        for path, child in children.items() if is_deep and not found else ():
            if child not in seen:
                seen.add(child)
                queue.append((f"{path}.", child))


def _traces(saved: Any) -> Sequence[str]:
    bare = saved.bare_concrete_function.concrete_function_name
    return [bare] if bare else list(saved.function.concrete_functions)


def _leaves(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, Any]]:
    """Yield what a stored structure holds, in TensorFlow's order, each after its path."""
    kind = value.WhichOneof("kind")
    if kind in _SEQUENCES:
        items = [(str(index), each) for index, each in enumerate(getattr(value, kind).values)]
    elif kind == "dict_value":
        items = sorted(value.dict_value.fields.items())
    elif kind == "named_tuple_value":
        items = [(pair.key, pair.value) for pair in value.named_tuple_value.values]
    else:
        yield "/".join(path), value
        return
    for key, each in items:
        yield from _leaves(each, (*path, key))


def _tensors(structure: Any) -> Iterator[tuple[str, Any]]:
    """Yield the path and spec of each tensor. A sparse or ragged one gives its parts, numbered."""
    for path, each in _leaves(structure):
        if each.HasField("tensor_spec_value"):
            yield path, each.tensor_spec_value
        limits.check("graph_nodes", each.type_spec_value.num_flat_components, "a function")
        for index in range(each.type_spec_value.num_flat_components):
            yield f"{path or 0}/{index}", None


def _call(
    scope: str, function: FunctionDef, trace: Any, captured: Sequence[str]
) -> tuple[list[NodeDef], SignatureDef]:
    takes, gives = function.signature.input_arg, function.signature.output_arg
    signature, nodes = SignatureDef(method_name=METHOD), []
    specs = dict(enumerate(x for _, x in _tensors(trace.canonicalized_input_signature)))
    for position, argument in enumerate(takes[: len(takes) - len(captured)]):
        spec = specs.get(position)
        key = _free(spec.name if spec and spec.name else argument.name, signature.inputs)
        shape = spec.shape if spec else {"unknown_rank": True}
        attrs = {"dtype": AttrValue(type=argument.type), "shape": AttrValue(shape=shape)}
        nodes.append(NodeDef(name=f"{scope}/{argument.name}", op="Placeholder", attr=attrs))
        info = TensorInfo(name=f"{nodes[-1].name}:0", dtype=argument.type, tensor_shape=shape)
        signature.inputs[key].CopyFrom(info)
    attrs = {
        "Tin": AttrValue(list={"type": [each.type for each in takes]}),
        "Tout": AttrValue(list={"type": [each.type for each in gives]}),
        "f": AttrValue(func={"name": function.signature.name}),
    }
    call, edges = "StatefulPartitionedCall", [*(node.name for node in nodes), *captured]
    nodes.append(NodeDef(name=f"{scope}/{call}", op=call, input=edges, attr=attrs))
    paths = dict(enumerate(path for path, _ in _tensors(trace.output_signature)))
    for index, result in enumerate(gives):
        path = paths.get(index) or str(index)
        key = _free(f"output_{path}" if path[0].isdecimal() else path, signature.outputs)
        signature.outputs[key].CopyFrom(
            TensorInfo(name=f"{scope}/{call}:{index}", dtype=result.type)
        )
    if not gives:  # It is called for its effects.
        signature.outputs["done"].name = f"{scope}/{call}"
    return nodes, signature


def _free(name: str, taken: Mapping[str, Any]) -> str:
    while name in taken:
        name += "_"
    return name
