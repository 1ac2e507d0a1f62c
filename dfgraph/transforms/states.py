"""Turning the updates of variables into values that pass from one call to the next."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dfgraph.core import dtypes
from dfgraph.core.attributes import Function
from dfgraph.core.dims import Dims
from dfgraph.core.dtypes import DType
from dfgraph.core.edges import Edge, parse_edge
from dfgraph.core.function_defs import flatten
from dfgraph.core.library import functions_of
from dfgraph.core.traversal import reachable
from dfgraph.ops.functional.calls import Branching, StatelessWhile
from dfgraph.ops.state.storage import Storage
from dfgraph.transforms.definitions import define
from dfgraph.transforms.editing import Editor, Node, spelled, type_attr
from dfgraph.transforms.freezing import pass_values
from dfgraph.transforms.inlining import inline_functions_in
from dfgraph.transforms.updates import UPDATES, Route, View, kind_of, resizes, views_of
from dfgraph_proto import AttrValue, GraphDef, NodeDef
from dfgraph_proto.tensors import encode_shape


class _Uses(NamedTuple):
    nodes: list[Node]
    views: dict[Edge, View]
    updates: dict[Node, View]


@dataclass
class _State:
    """A variable's value before the call and after each update, and where each has been sent."""

    name: str
    dtype: DType
    is_resource: bool
    versions: list[Edge]
    sent: dict[tuple[int, Route], Edge] = field(default_factory=dict)


def expose_state(graph_def: GraphDef, keep: Iterable[str]) -> tuple[GraphDef, dict[str, str]]:
    """Return the graph with an input and an output in place of the updates of each variable `v`.

    `v/state` defaults to the variable's value, and `v/next_state` is for the next call. The dict
    goes from the one tensor's name to the other's.
    """
    graph = Editor(graph_def, keep)
    uses = _uses(graph)
    if not uses.updates:
        return graph_def, {}
    names = dict.fromkeys(view.variable for view in uses.updates.values())
    resized = {view.variable for x, view in uses.updates.items() if resizes(x)}
    states = {name: _start(graph, graph.nodes[name], name in resized) for name in names}
    handles = _thread(graph, uses, states)
    pairs = _finish(graph, states.values())
    pass_values(graph, handles)
    return graph.to_graph_def(), pairs


def _uses(graph: Editor, arguments: Iterable[str] = ()) -> _Uses:
    """Find the updates, after moving those within branches and loops out of their functions."""
    for node in graph.sweep():
        if isinstance(node.spec, Branching | StatelessWhile) and node.mutates:
            _hoist(graph, node, node.spec)
    nodes = list(graph.sweep())
    views = views_of(graph, nodes, arguments)
    updates = (x for x in nodes if kind_of(x) in UPDATES and x.inputs[0] in views)
    return _Uses(nodes, views, {x: views[x.inputs[0]] for x in updates})


def _thread(
    graph: Editor, uses: _Uses, states: Mapping[str, _State]
) -> dict[Edge, tuple[str, DType]]:
    """Give each node the version that it waits for. Return the edges that were handles."""
    nodes, views, updates = uses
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
    return handles


def _hoist(graph: Editor, node: Node, spec: Branching | StatelessWhile) -> None:
    """Have a call take and return the values of the variables that it updates, and assign those."""
    bodies = {each.name: _Body(graph, each) for each in functions_of(spec)}
    types = {at: dtype for body in bodies.values() for at, dtype in body.updated.items()}
    is_loop, ends = isinstance(spec, StatelessWhile), list(spec.output_dtypes)
    test = bodies[spec.cond.name] if isinstance(spec, StatelessWhile) else None
    first = 0 if is_loop else 1  # A branch's first input is no argument.
    handles = {at: node.inputs[first + at] for at in types}
    # What is left as it is here, freezing refuses.
    if not types or (test and test.updated) or any(x.flat.unknown_types for x in bodies.values()):
        return
    if any(node.inputs.count(x) > 1 for x in handles.values()):
        return
    if not is_loop and any(body.returns_any(types) for body in bodies.values()):
        return
    places = {at: at if is_loop else len(ends) + index for index, at in enumerate(types)}
    stored = NodeDef(op=node.op, attr={k: x for k, x in node.stored.attr.items() if k[0] != "_"})
    copies = {name: x.on_values(types, {} if x is test else places) for name, x in bodies.items()}
    for value in stored.attr.values():
        for function in [value.func] if value.HasField("func") else value.list.func:
            function.CopyFrom(copies[function.name].to_proto())
    inputs, waits = list(node.inputs), [*node.controls, *map(graph.anchor, node.inputs)]
    for at, dtype in types.items():
        typed, number = {"dtype": type_attr(dtype)}, dtype.as_datatype_enum
        read = graph.add(f"{node.name}/before", "ReadVariableOp", [handles[at]], waits, typed)
        inputs[first + at], place = read, slice(places[at], places[at] + 1)
        stored.attr["T" if is_loop else "Tin"].list.type[at] = number
        stored.attr["T" if is_loop else "Tout"].list.type[place] = [number]
        if shapes := stored.attr["output_shapes"].list.shape:
            (shapes[at] if is_loop else shapes.add()).CopyFrom(encode_shape(None))
    call, _ = graph.add(f"{node.name}/call", node.op, inputs, node.controls, stored.attr)
    assigns = []
    for at, dtype in types.items():
        given, typed = [handles[at], (call, places[at])], {"dtype": type_attr(dtype)}
        assigns.append(graph.add(f"{node.name}/after", "AssignVariableOp", given, (), typed)[0])
    edges = [handles.get(at, (call, at)) if is_loop else (call, at) for at in range(len(ends))]
    results = [
        graph.add_identity(f"{node.name}/output", edge, dtype, assigns)
        for edge, dtype in zip(edges, ends, strict=True)
    ]
    node.controls = [] if results else assigns
    graph.replace(node, results, ends)


class _Body:
    """A function of a branch or a loop. `updated` has the types of what it updates."""

    def __init__(self, caller: Editor, function: Function) -> None:
        caller.library.traits(function.name)  # Refuses recursion.
        self.function, self.flat = function, flatten(caller.library, function)
        self.graph = graph = caller.beside([*self.flat.arguments, *self.flat.nodes])
        for name, index in map(parse_edge, self.flat.results):
            graph.kept[name].add(index)
        inline_functions_in(graph)
        self.names = [each.name for each in self.flat.arguments]
        self.uses = _uses(graph, (x for x in self.names if graph.dtype((x, 0)) is dtypes.resource))
        # Those of a variable that the function makes stay, for freezing to refuse.
        updates = {x: view for x, view in self.uses.updates.items() if view.variable in self.names}
        self.uses = self.uses._replace(updates=updates)
        self.updated = {
            self.names.index(view.variable): graph.dtype(node.inputs[-1]).base_dtype
            for node, view in updates.items()
        }

    def returns_any(self, positions: Iterable[int]) -> bool:
        views = (self.uses.views.get(parse_edge(each)) for each in self.flat.results)
        return not {x.variable for x in views if x}.isdisjoint(self.names[at] for at in positions)

    def on_values(self, types: Mapping[int, DType], places: Mapping[int, int]) -> Function:
        """Return a copy that takes values at `types`, and gives their last ones at `places`."""
        states = {}
        for at, dtype in types.items():
            name, argument = self.names[at], self.flat.arguments[at]
            argument.attr["dtype"].CopyFrom(type_attr(dtype))
            argument.attr["shape"].shape.CopyFrom(encode_shape(None))
            self.graph.nodes[name].become(argument.op, (), argument.attr)
            states[name] = _State(name, dtype, True, [(name, 0)])
        handles = _thread(self.graph, self.uses, states)
        for at, place in places.items():
            last = states[self.names[at]].versions[-1]
            self.graph.kept.setdefault(last[0], set()).add(last[1])
            self.flat.results[place : place + 1] = [spelled(last)]
        pass_values(self.graph, handles)
        return define(self.graph, self.flat, f"{self.function.name}_on_values", self.function)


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


def _send(graph: Editor, state: _State, version: int, route: Route) -> Edge:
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


def _update(graph: Editor, node: Node, state: _State, route: Route) -> None:
    """Make the node compute the next version. Outside its branch, that may be the old value."""
    if any(graph.nodes[name].op.endswith("Enter") for name, _ in route):
        raise ValueError(
            f"Cannot freeze the variable {state.name!r}: {node.name!r} (op: {node.op}) updates it "
            "within a loop. Choose outputs that only read it, or export a SavedModel."
        )
    version, kind = len(state.versions) - 1, kind_of(node)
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
    node.become(UPDATES[kind], inputs, attrs)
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
