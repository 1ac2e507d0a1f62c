"""Turning variables into constants."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from dfgraph.core.importer import CONTROL, parse_edge
from dfgraph_proto import AttrValue, GraphDef, NodeDef, types
from dfgraph_proto.tensors import Array, encode_tensor

# Ops that pass a variable on. What they pass is a value, once it is frozen.
_CARRIERS = ("Identity", "Switch", "Enter", "Merge", "NextIteration", "Exit")
# Ops that look at a variable: the op that does the same to a value, and its type attribute.
_READERS = {
    "ReadVariableOp": ("Identity", "T"),
    "VariableShape": ("Shape", "T"),
    "ResourceGather": ("GatherV2", "Tparams"),
    "ResourceGatherNd": ("GatherNd", "Tparams"),
}
_READER_ATTRS = ("out_type", "Tindices", "batch_dims")


def freeze(graph_def: GraphDef, values: Mapping[str, Array]) -> GraphDef:
    """Return the graph with a constant in place of each variable node that `values` names.

    A resource variable that is updated, or is passed to a function, raises `ValueError`.
    """
    frozen = GraphDef()
    frozen.CopyFrom(graph_def)
    consumers: dict[str, list[NodeDef]] = defaultdict(list)
    for node in frozen.node:
        for source, index in map(parse_edge, node.input):
            if index != CONTROL:
                consumers[source].append(node)
    for variable in [node for node in frozen.node if node.name in values]:
        data_type, is_resource = variable.attr["dtype"].type, variable.op == "VarHandleOp"
        _make_constant(variable, np.asarray(values[variable.name]), data_type)
        waiting, seen = list(consumers[variable.name]), set()
        while waiting:
            node = waiting.pop()
            if node.name in seen:
                continue
            seen.add(node.name)
            if _carries(node, is_resource):
                node.op, node.attr["T"].type = node.op.removeprefix("Ref"), data_type
                if is_resource:
                    _drop_attrs(node, "_output_shapes", "_handle_shapes", "_handle_dtypes")
                waiting += consumers[node.name]
            elif node.op in ("IsVariableInitialized", "VarIsInitializedOp"):
                node.input[:] = [f"^{parse_edge(edge)[0]}" for edge in node.input]
                _make_constant(node, np.array(True), types.DT_BOOL)
            elif is_resource:
                _read_directly(frozen, node, data_type, variable.name)
    return frozen


def _carries(node: NodeDef, is_resource: bool) -> bool:
    return node.op in _CARRIERS if is_resource else node.op in [f"Ref{op}" for op in _CARRIERS]


def _make_constant(node: NodeDef, value: Array, data_type: int) -> None:
    node.op, node.device = "Const", ""
    node.ClearField("attr")
    node.attr["dtype"].type = data_type
    node.attr["value"].CopyFrom(AttrValue(tensor=encode_tensor(value, data_type)))


def _drop_attrs(node: NodeDef, *names: str) -> None:
    for name in names:
        node.attr.pop(name, None)


def _read_directly(graph_def: GraphDef, node: NodeDef, data_type: int, variable: str) -> None:
    if node.op not in _READERS:
        raise ValueError(
            f"Cannot freeze the variable {variable!r}: {node.name!r} (op: {node.op}) updates it "
            "or passes it to a function. Only plain reads can be frozen."
        )
    node.op, type_attr = _READERS[node.op]
    _drop_attrs(node, *[name for name in node.attr if name not in _READER_ATTRS])
    node.attr[type_attr].type = data_type
    if node.op == "GatherV2":
        # The control input keeps the axis in the same loop or branch as the gather.
        axis = graph_def.node.add(
            name=f"{node.name}/axis", input=[f"^{parse_edge(node.input[1])[0]}"]
        )
        batch_dims = node.attr["batch_dims"].i if "batch_dims" in node.attr else 0
        _make_constant(axis, np.array(batch_dims, np.int32), types.DT_INT32)
        node.attr["Taxis"].type = types.DT_INT32
        node.input.insert(2, axis.name)
