"""The graph of a program's objects: describing it, and matching it with a checkpoint's."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from dfgraph.api.layers.base import Layer
from dfgraph.api.toplevel.modules import Module
from dfgraph.api.train.optimizer import Optimizer
from dfgraph.core import nest
from dfgraph.core.graph import get_default_graph
from dfgraph.variables.template import Template
from dfgraph.variables.variable import Variable
from dfgraph_proto import TrackableObjectGraph


class Tracked:
    """An object whose attributes are saved."""


class PythonState(Tracked):
    """An object that a `Checkpoint` saves as the text that it gives."""

    def serialize(self) -> str | bytes:
        raise NotImplementedError

    def deserialize(self, string_value: Any) -> None:
        raise NotImplementedError


def _attribute(value: Any) -> str | None:
    """Return the name under which an object's own value is saved, if it has one."""
    if isinstance(value, PythonState):
        return "py_state"
    return "VARIABLE_VALUE" if isinstance(value, Variable) else None


def holds_state(value: Any) -> bool:
    """Whether a value is, or as a list or dict contains, something to save."""
    leaves = nest.flatten(value)
    if unsupported := [x for x in leaves if isinstance(x, Template) or hasattr(x, "saveable")]:
        raise NotImplementedError(f"Only tf.train.Saver saves {unsupported[0]!r}.")
    return any(isinstance(x, Variable | Optimizer | Layer | Module | Tracked) for x in leaves)


def _children(parent: Any) -> dict[str, Any]:
    if _attribute(parent):
        return {}
    if isinstance(parent, Optimizer):
        graph = get_default_graph()
        counters = {name: x for (name, home), x in parent._non_slots.items() if home is graph}
        return {**counters, **parent._parts}
    if isinstance(parent, list | tuple):
        named: dict[Any, Any] = dict(enumerate(parent))
    else:
        named = dict(parent if isinstance(parent, Mapping) else vars(parent))
    if isinstance(parent, Layer):  # Its weights go by the names that it gave them.
        weights = {x.op.name.removeprefix(f"{parent.scope_name}/"): x for x in parent._variables}
        own = set(map(id, weights.values()))
        named = weights | {k: x for k, x in named.items() if set(map(id, nest.flatten(x))) - own}
    return {str(name): child for name, child in named.items() if holds_state(child)}


def _escaped(name: str) -> str:
    return name.replace(".", "..").replace("/", ".S")


def describe(root: Any) -> tuple[TrackableObjectGraph, dict[str, Any]]:
    """Return the graph of all that `root` leads to, and each value by its checkpoint key."""
    graph, variables = TrackableObjectGraph(), {}
    found, numbers = [(root, "")], {id(root): 0}

    def add_value(node: Any, value: Any, path: str) -> None:
        key = f"{path}/.ATTRIBUTES/{_attribute(value)}".lstrip("/")
        full_name = value.op.name if isinstance(value, Variable) else ""
        node.attributes.add(name=_attribute(value), full_name=full_name, checkpoint_key=key)
        variables[key] = value

    for parent, path in found:  # It grows, so each object gets its shortest path.
        node = graph.nodes.add()
        if _attribute(parent):
            add_value(node, parent, path)
        for name, child in _children(parent).items():
            if numbers.setdefault(id(child), len(found)) == len(found):
                found.append((child, f"{path}/{_escaped(name)}"))
            node.children.add(node_id=numbers[id(child)], local_name=name)
    for number, (optimizer, path) in enumerate(found):
        for name, original, slot in _slots(optimizer):
            if (owner := numbers.get(id(original))) is not None:
                graph.nodes[number].slot_variables.add(
                    original_variable_node_id=owner,
                    slot_name=name,
                    slot_variable_node_id=len(graph.nodes),
                )
                place = f"{found[owner][1]}/.OPTIMIZER_SLOT{path}/{_escaped(name)}"
                add_value(graph.nodes.add(), slot, place)
    return graph, variables


def _slots(optimizer: Any) -> Iterator[tuple[str, Variable, Variable]]:
    if isinstance(optimizer, Optimizer):
        for name, by_variable in optimizer._slots.items():
            yield from ((name, *pair) for pair in by_variable.items())


def matches(root: Any, saved: TrackableObjectGraph) -> dict[Any, str]:
    """Return the saved key of each variable that the same attributes lead to in both graphs."""
    found, numbers = [(root, 0)], {id(root): 0}
    for parent, number in found:
        children = _children(parent)
        for edge in saved.nodes[number].children:
            if (child := children.get(edge.local_name)) is not None and id(child) not in numbers:
                numbers[id(child)] = edge.node_id
                found.append((child, edge.node_id))
    for optimizer, number in list(found):
        places = {
            (x.original_variable_node_id, x.slot_name): x.slot_variable_node_id
            for x in saved.nodes[number].slot_variables
        }
        for name, original, slot in _slots(optimizer):
            if (place := places.get((numbers.get(id(original), -1), name))) is not None:
                found.append((slot, place))
    return {
        each: value.checkpoint_key
        for each, number in found
        for value in saved.nodes[number].attributes
        if value.name == _attribute(each)
    }
