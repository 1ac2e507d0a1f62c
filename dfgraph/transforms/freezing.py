"""Turning variables into constants, and following their handles into functions."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from dfgraph.core import dtypes
from dfgraph.core.attributes import Function
from dfgraph.core.dtypes import DType
from dfgraph.core.edges import Edge, parse_edge
from dfgraph.core.function_defs import flatten
from dfgraph.core.library import Call, LibraryCall, functions_of
from dfgraph.ops.functional.calls import Branching, StatelessWhile
from dfgraph.transforms.definitions import define
from dfgraph.transforms.editing import Editor, Node, constant_attrs, type_attr, types_attr
from dfgraph.transforms.repairing import CARRIERS, lacks_its_variable, read_as_value
from dfgraph_proto import AttrValue, GraphDef
from dfgraph_proto.tensors import Array, encode_shape

# Ops that look at a variable: the op that does the same to a value, and its type attribute.
_READERS = {
    "ReadVariableOp": ("Identity", "T"),
    "VariableShape": ("Shape", "T"),
    "ResourceGather": ("GatherV2", "Tparams"),
    "ResourceGatherNd": ("GatherNd", "Tparams"),
}
_READER_ATTRS = ("out_type", "Tindices", "batch_dims")
_ABOUT_HANDLES = (
    "_output_shapes",
    "_handle_shapes",
    "_handle_dtypes",
    "_read_only_resource_inputs",
)

_Variable = tuple[str, DType]  # Its name, and the type of its value.
_Positions = dict[int, _Variable]  # The frozen variables among some inputs or outputs.


def freeze(graph_def: GraphDef, values: Mapping[str, Array]) -> GraphDef:
    """Return the graph with a constant in place of each variable node that `values` names.

    A function that is passed such a variable gets a copy that takes its value. Updating a frozen
    resource variable raises `ValueError`; for the other kind, see `repair_ref_ops`.
    """
    graph = Editor(graph_def)
    handles: dict[Edge, _Variable] = {}
    for node in graph.sweep():
        if node.name in values:
            dtype = dtypes.from_enum(node.stored.attr["dtype"].type)
            if node.op == "VarHandleOp":
                handles[node.name, 0] = (node.name, dtype)
            node.become("Const", (), constant_attrs(np.asarray(values[node.name]), dtype))
            node.stored.device = ""
        elif lacks_its_variable(graph, node):
            read_as_value(graph, node)
    pass_values(graph, handles)
    return graph.to_graph_def()


def pass_values(graph: Editor, handles: dict[Edge, _Variable]) -> None:
    """Adapt the users of edges that were variables' handles, and now carry their values."""
    _Freezer(graph).follow(graph, handles)


class _Freezer:
    """Follows handles through a graph and the functions that it calls."""

    def __init__(self, top: Editor) -> None:
        self.top = top
        self.copies: dict[object, tuple[Function, _Positions]] = {}

    def follow(self, graph: Editor, handles: dict[Edge, _Variable]) -> None:
        """Adapt the users of `handles`, and add to it the edges that pass one on."""
        for node in graph.sweep():
            given = {at: handles[edge] for at, edge in enumerate(node.inputs) if edge in handles}
            if given:
                passed = self.adapt(graph, node, given)
                handles.update({(node.name, index): each for index, each in passed.items()})

    def adapt(self, graph: Editor, node: Node, given: _Positions) -> _Positions:
        """Make a node take values for the handles `given`. Return the outputs that were handles."""
        spec, (name, dtype) = node.spec, (variable := next(iter(given.values())))
        if isinstance(spec, Call):
            return self.adapt_call(node, spec, given)
        if node.op in CARRIERS:
            node.amend(without=_ABOUT_HANDLES, T=type_attr(dtype))
            return dict.fromkeys((0, 1) if node.op == "Switch" else (0,), variable)
        if node.op == "IdentityN":
            node.amend(without=_ABOUT_HANDLES, T=_retyped(node.stored.attr["T"], given))
            return given
        if node.op in _READERS:
            _read_directly(graph, node, dtype)
        elif node.op == "DisableCopyOnRead":
            node.wait_for(map(graph.anchor, node.inputs))
            node.become("NoOp", (), {})
        elif not read_as_value(graph, node):
            raise ValueError(
                f"Cannot freeze the variable {name!r}: {node.name!r} (op: {node.op}) does more "
                "than read it. Choose outputs that only read it, or switch training off with "
                "`dfg optimize --bind`."
            )
        return {}

    def adapt_call(self, node: Node, spec: Call, given: _Positions) -> _Positions:
        if isinstance(spec, Branching):  # Its first input is no argument.
            given = {position - 1: each for position, each in given.items()}
        copies = {each.name: self.copy_of(each, given) for each in functions_of(spec)}
        passed = {index: each for _, found in copies.values() for index, each in found.items()}
        if isinstance(spec, LibraryCall):
            hints = {key: each for key, each in node.stored.attr.items() if key.startswith("_")}
            node.become(copies[node.op][0].name, node.inputs, hints)
        node.amend(without=_ABOUT_HANDLES)
        attrs = node.stored.attr  # The node's own, now that it is amended.
        for value in attrs.values():
            for function in [value.func] if value.HasField("func") else value.list.func:
                if function.name in copies:
                    function.CopyFrom(copies[function.name][0].to_proto())
        lists = {"T": given} if isinstance(spec, StatelessWhile) else {"Tin": given, "Tout": passed}
        for key in lists.keys() & set(attrs):
            attrs[key].CopyFrom(_retyped(attrs[key], lists[key]))
        if "output_shapes" in attrs and attrs["output_shapes"].list.shape:
            for index in passed:
                attrs["output_shapes"].list.shape[index].CopyFrom(encode_shape(None))
        return passed

    def copy_of(self, function: Function, given: _Positions) -> tuple[Function, _Positions]:
        """Return a function that takes values for the handles `given`, and those it returns."""
        key = (function, *((position, dtype) for position, (_, dtype) in given.items()))
        if key not in self.copies:
            library = self.top.library
            library.traits(function.name)  # Refuses recursion.
            flat = flatten(library, function)
            handles = {(flat.arguments[at].name, 0): each for at, each in given.items()}
            if flat.unknown_types:
                raise ValueError(
                    f"Cannot freeze the variables that the function {function.name!r} takes: it "
                    f"has the unknown op types {', '.join(sorted(flat.unknown_types))}."
                )
            for position, (_, dtype) in given.items():
                flat.arguments[position].attr["dtype"].CopyFrom(type_attr(dtype))
            body = self.top.beside([*flat.arguments, *flat.nodes])
            self.follow(body, handles)
            results = enumerate(map(parse_edge, flat.results))
            passed = {index: handles[edge] for index, edge in results if edge in handles}
            self.copies[key] = define(body, flat, f"{function.name}_frozen", function), passed
        return self.copies[key]


def _retyped(types: AttrValue, variables: _Positions) -> AttrValue:
    listed = enumerate(map(dtypes.from_enum, types.list.type))
    return types_attr(variables[at][1] if at in variables else dtype for at, dtype in listed)


def _read_directly(graph: Editor, node: Node, dtype: DType) -> None:
    op, type_name = _READERS[node.op]
    attrs = {name: value for name, value in node.stored.attr.items() if name in _READER_ATTRS}
    inputs = list(node.inputs)
    if op == "GatherV2":
        axis = np.array(attrs.get("batch_dims", AttrValue()).i, np.int32)
        # The control input keeps the axis in the same loop or branch as the gather.
        waits = [graph.anchor(inputs[1])]
        inputs.append(graph.add_constant(f"{node.name}/axis", axis, dtypes.int32, waits))
        attrs["Taxis"] = type_attr(dtypes.int32)
    node.become(op, inputs, attrs | {type_name: type_attr(dtype)})
