"""The calls in a functional model, whose arguments Keras has written in three ways."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

from dfgraph.converters.keras.architecture import Layer

Key = tuple[str, int]


class Link(NamedTuple):
    """An output of one call of a layer. Keras 3 also tells its type and shape."""

    layer: str
    node: int
    output: int
    facts: Any = None


class Node(NamedTuple):
    layer: Layer
    args: list[Any]
    kwargs: dict[str, Any]


def mapped(function: Callable[[Any], Any], value: Any, kind: type) -> Any:
    """Apply a function to each item of one kind in nested lists and dicts."""
    if isinstance(value, kind):
        return function(value)
    if isinstance(value, dict):
        return {key: mapped(function, value[key], kind) for key in sorted(value)}
    if isinstance(value, list):
        return [mapped(function, each, kind) for each in value]
    return value


def flat(value: Any, kind: type) -> list[Any]:
    found: list[Any] = []
    mapped(found.append, value, kind)
    return found


class Wiring:
    """The nodes of a functional model, each after those that it reads, and its two ends."""

    def __init__(self, model: Layer, version: int) -> None:
        self.layers = {each.name: each for each in model.parts.values()}
        self.inputs = _links(model.config["input_layers"], self.layers)
        self.outputs = _links(model.config["output_layers"], self.layers)
        if version >= 3:  # Here alone it counts the call by which a nested model was defined.
            self.outputs = mapped(self._without_definition, self.outputs, Link)
        nodes = {
            (layer.name, index): Node(layer, *_arguments(node, self.layers))
            for path, layer in model.parts.items()
            for index, node in enumerate(model.nodes[path])
        }
        reads = {key: flat([node.args, node.kwargs], Link) for key, node in nodes.items()}
        links = [*flat(self.outputs, Link), *(link for each in reads.values() for link in each)]
        self._numbers = _renumbered(links, nodes)
        self.uses: dict[Key, list[Link]] = defaultdict(list)
        for link in links:
            self.uses[self.key(link)].append(link)
        order = TopologicalSorter({key: map(self.key, each) for key, each in reads.items()})
        try:
            self.nodes = {key: nodes[key] for key in order.static_order() if key in nodes}
        except CycleError as error:
            raise ValueError(f"the layer {error.args[1][0][0]!r} reads its own output") from None

    def key(self, link: Link) -> Key:
        """Return the node that a link reads."""
        return link.layer, self._numbers.get((link.layer, link.node), link.node)

    def _without_definition(self, link: Link) -> Link:
        is_nested = self.layers[link.layer].kind == "Functional"
        return link._replace(node=max(link.node - is_nested, 0))


def _renumbered(links: list[Link], nodes: Collection[Key]) -> dict[Key, int]:
    """Versions differ in the number of a layer's first call, so go by the order of the numbers."""
    used = defaultdict(set)
    for link in links:
        used[link.layer].add(link.node)
    return {
        (name, number): index
        for name, numbers in used.items()
        if (name, len(numbers)) not in nodes
        for index, number in enumerate(sorted(numbers))
    }


def _arguments(node: Any, names: Collection[str]) -> tuple[list[Any], dict[str, Any]]:
    if isinstance(node, dict) and "args" in node:
        return _links(node["args"], ()), _links(node.get("kwargs", {}), ())
    kwargs: dict[str, Any] = {}
    first = _links(node, names, kwargs)
    return [first[0] if isinstance(first, list) and len(first) == 1 else first], kwargs


def _links(value: Any, names: Collection[str], kwargs: dict[str, Any] | None = None) -> Any:
    """Find the links in a value. Before Keras 3, each also carried the call's `kwargs`."""
    match value:
        case {"class_name": "__keras_tensor__", "config": {"keras_history": [a, b, c]} as facts}:
            return Link(a, b, c, facts)
        case [str(name), int(node), output, *rest] if name in names or name == "_CONSTANT_VALUE":
            if rest and kwargs is not None:
                kwargs.update(_links(rest[0] or {}, names))
            return Link(name, node, output) if name in names else _links(output, names)
        case dict():
            return {key: _links(each, names, kwargs) for key, each in value.items()}
        case list():
            return [_links(each, names, kwargs) for each in value]
    return value
