"""Turning the updates of variables into values that pass from one call to the next."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dfgraph.core import dtypes
from dfgraph.core.dims import Dims
from dfgraph.core.dtypes import DType
from dfgraph.core.importer import Edge
from dfgraph.core.traversal import reachable
from dfgraph.ops.state.storage import Storage
from dfgraph.transforms.editing import Editor, Node, type_attr
from dfgraph.transforms.freezing import pass_values
from dfgraph_proto import AttrValue, GraphDef
from dfgraph_proto.tensors import encode_shape

# An update of either kind of variable, and the op that computes the new value instead.
_UPDATES = {
    "Assign": "Identity",
    "AssignAdd": "Add",
    "AssignSub": "Sub",
    **{
        f"Scatter{indexing}{how}": f"TensorScatter{how}"
        for indexing in ("", "Nd")
        for how in ("Update", "Add", "Sub", "Min", "Max")
    },
}

_Route = tuple[Edge, ...]  # The outputs of the Switch and Enter nodes that a variable came through.


class _View(NamedTuple):
    """An edge that carries a variable, and not its value."""

    variable: str
    route: _Route = ()


@dataclass
class _State:
    """A variable's value before the call and after each update, and where each has been sent."""

    name: str
    dtype: DType
    is_resource: bool
    versions: list[Edge]
    sent: dict[tuple[int, _Route], Edge] = field(default_factory=dict)


def expose_state(graph_def: GraphDef, keep: Iterable[str]) -> tuple[GraphDef, dict[str, str]]:
    """Return the graph with an input and an output in place of the updates of each variable `v`.

    `v/state` defaults to the variable's value, and `v/next_state` is for the next call. The dict
    goes from the one tensor's name to the other's. Updates within functions are left as they are.
    """
    graph = Editor(graph_def, keep)
    nodes = list(graph.sweep())
    views = _views(graph, nodes)
    updates = {
        x: views[x.inputs[0]] for x in nodes if _kind(x) in _UPDATES and x.inputs[0] in views
    }
    if not updates:
        return graph_def, {}
    names = dict.fromkeys(view.variable for view in updates.values())
    resized = {view.variable for x, view in updates.items() if _resizes(x)}
    states = {name: _start(graph, graph.nodes[name], name in resized) for name in names}
    seen: dict[str, Mapping[str, int]] = {}  # How many updates of each variable a node waits for.
    handles = {}
    for node in nodes:
        seen[node.name] = counts = _latest([seen[x] for x in node.sources if seen.get(x)])
        for position, edge in enumerate(node.inputs):
            if not (edge in views and (state := states.get(views[edge].variable))):
                continue
            if node in updates and position == 0:
                continue
            value = _send(graph, state, counts.get(state.name, 0), views[edge].route)
            if state.is_resource:
                value = graph.add_identity(f"{state.name}/value", value, state.dtype)
                handles[value] = state.name, state.dtype
            node.inputs[position] = value
        if view := updates.get(node):
            _update(graph, node, state := states[view.variable], view.route)
            seen[node.name] = {**counts, state.name: len(state.versions) - 1}
    pairs = _finish(graph, states.values())
    pass_values(graph, handles)
    return graph.to_graph_def(), pairs


def updated_variables(graph: Editor) -> set[str]:
    """Return the variable nodes that are given to an op which changes state."""
    nodes = list(graph.sweep())
    views = _views(graph, nodes)
    return {views[edge].variable for x in nodes if x.mutates for edge in x.inputs if edge in views}


def _kind(node: Node) -> str:
    return node.op.removeprefix("Resource").removesuffix("VariableOp")


def _resizes(node: Node) -> bool:
    return node.op == "Assign" and node.spec is not None and not node.spec.attrs["validate_shape"]


def _views(graph: Editor, nodes: Iterable[Node]) -> dict[Edge, _View]:
    views: dict[Edge, _View] = {}
    first: dict[object, str] = {}
    for node in nodes:
        out = node.name, 0
        if isinstance(node.spec, Storage):
            views[out] = _View(first.setdefault(node.spec.key(node.name), node.name))
        elif node.inputs and (view := views.get(node.inputs[0])):
            kind = node.op.removeprefix("Ref")
            if _kind(node) in _UPDATES:
                views[out] = view
            elif kind in ("Identity", "Switch", "Enter"):
                if not (graph.dtype(out).is_ref or graph.dtype(out).is_handle):
                    continue
                for edge in (out, (node.name, 1)) if kind == "Switch" else (out,):
                    route = view.route if kind == "Identity" else (*view.route, edge)
                    views[edge] = view._replace(route=route)
    return views


def _latest(counts: list[Mapping[str, int]]) -> Mapping[str, int]:
    if len(counts) == 1:
        return counts[0]
    return dict(sorted(pair for each in counts for pair in each.items()))


def _start(graph: Editor, node: Node, is_resized: bool) -> _State:
    assert isinstance(node.spec, Storage)
    dtype, value = node.spec.dtype, (node.name, 0)
    shape: Dims = None if is_resized else node.spec.declared_dims
    attrs = {"dtype": type_attr(dtype)}
    if is_resource := graph.dtype(value).is_handle:
        value = graph.add(f"{node.name}/first_state", "ReadVariableOp", [value], (), attrs)
    attrs["shape"] = AttrValue(shape=encode_shape(shape))
    given = graph.add(f"{node.name}/state", "PlaceholderWithDefault", [value], (), attrs)
    return _State(node.name, dtype, is_resource, [given])


def _send(graph: Editor, state: _State, version: int, route: _Route) -> Edge:
    """Return a version of the value within the branch or the loop that `route` leads to."""
    if not route:
        return state.versions[version]
    if (version, route) not in state.sent:
        gate, side = graph.nodes[route[-1][0]], route[-1][1]
        inputs = [_send(graph, state, version, route[:-1]), *gate.inputs[1:]]
        attrs = {key: each for key, each in gate.stored.attr.items() if not key.startswith("_")}
        attrs["T"] = type_attr(state.dtype)
        name, _ = graph.add(gate.name, gate.op.removeprefix("Ref"), inputs, (), attrs)
        state.sent[version, route] = name, side
    return state.sent[version, route]


def _update(graph: Editor, node: Node, state: _State, route: _Route) -> None:
    """Make the node compute the next version. Outside its branch, that may be the old value."""
    if any(graph.nodes[name].op.endswith("Enter") for name, _ in route):
        raise ValueError(
            f"Cannot freeze the variable {state.name!r}: {node.name!r} (op: {node.op}) updates it "
            "within a loop. Choose outputs that only read it, or export a SavedModel."
        )
    version, kind = len(state.versions) - 1, _kind(node)
    old, attrs = _send(graph, state, version, route), {"T": type_attr(state.dtype)}
    inputs = node.inputs[1:] if kind == "Assign" else [old, *node.inputs[1:]]
    if route:
        node.wait_for([graph.anchor(old)])
    if kind.startswith("Scatter"):
        attrs["Tindices"] = index_type = node.stored.attr["Tindices"]
        if "Nd" not in kind:
            waits = [graph.anchor(inputs[1])]
            axis = graph.add_constant(f"{node.name}/axis", np.array(-1), dtypes.int32, waits)
            rows = [inputs[1], axis]
            inputs[1] = graph.add(f"{node.name}/rows", "ExpandDims", rows, (), {"T": index_type})
    node.become(_UPDATES[kind], inputs, attrs)
    value = node.name, 0
    for depth in range(len(route), 0, -1):
        state.sent[version + 1, route[:depth]] = value
        switch, side = _send(graph, state, version, route[:depth])
        merging = {"T": type_attr(state.dtype), "N": AttrValue(i=2)}
        value = graph.add(f"{state.name}/Merge", "Merge", [(switch, 1 - side), value], (), merging)
    state.versions.append(value)


def _finish(graph: Editor, states: Iterable[_State]) -> dict[str, str]:
    """Add an output for each state that is read. One that is always overwritten first is none."""
    by_input = {state.versions[0][0]: state for state in states}

    def needs(name: str) -> list[str]:
        carried = [by_input[name].versions[-1][0]] if name in by_input else []
        return graph.nodes[name].sources + carried

    needed, pairs = reachable(graph.kept, needs), {}
    for name, state in by_input.items():
        if name in needed:
            last, _ = graph.add_identity(
                f"{state.name}/next_state", state.versions[-1], state.dtype
            )
            graph.kept |= {name: {0}, last: {0}}
            pairs[f"{name}:0"] = f"{last}:0"
    return pairs
