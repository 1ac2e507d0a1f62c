"""Another framework's graph as a GraphDef that TensorBoard can draw. Nothing can run it."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import count, takewhile

from dfgraph_proto import GraphDef, NodeDef

Shape = Sequence[int] | None
"""-1 is an unknown size, and None an unknown rank."""

PRODUCER = 22
"""The version that PyTorch and tensorboardX give their drawings too."""

_LONGEST_ATTR = 200


class Drawing:
    """Takes nodes whose inputs and outputs are the framework's own keys for values."""

    def __init__(self) -> None:
        self.graph_def = GraphDef(versions={"producer": PRODUCER})
        self.edges: dict[Hashable, list[str]] = {}  # The outputs that make up each value.
        self._names: set[str] = set()
        self._copies: Counter[str] = Counter()

    def add(
        self,
        name: str,
        op: str,
        inputs: Iterable[Hashable] = (),
        outputs: Mapping[Hashable, Shape] | None = None,
        attrs: Mapping[str, object] | None = None,
    ) -> NodeDef:
        """Add a node. A name that is taken gets a number, and unknown inputs get no edge."""
        # In an input, a colon would start an output's index and a caret mark a control edge.
        name = stem = "/".join(filter(None, re.sub("[:^]", "_", name).split("/"))) or op
        while name in self._names or name == "constructor":  # That one breaks the dashboard.
            self._copies[stem] += 1
            name = f"{stem}_{self._copies[stem]}"
        self._names.add(name)
        edges = [edge for key in inputs for edge in self.edges.get(key, ())]
        node = self.graph_def.node.add(name=name, op=op, input=edges)
        for attr, value in (attrs or {}).items():
            node.attr[attr].s = str(value)[:_LONGEST_ATTR].encode(errors="replace")
        for index, (key, sizes) in enumerate((outputs or {}).items()):
            self.edges[key] = [f"{name}:{index}" if index else name]
            dims = [{"size": size} for size in sizes or ()]
            node.attr["_output_shapes"].list.shape.add(dim=dims, unknown_rank=sizes is None)
        return node


def shared_scope(names: Iterable[str]) -> list[str]:
    """Return the parts of the innermost scope that holds all these nodes."""
    levels = zip(*(name.split("/")[:-1] for name in names), strict=False)
    return [parts[0] for parts in takewhile(lambda parts: len(set(parts)) == 1, levels)]


def add_forks(graph_def: GraphDef) -> None:
    """Lead a value that a scope uses more than once through one `Fork` in that scope.

    Otherwise the dashboard labels the edge "2 tensors", where it would give the shape.
    """
    nodes = {node.name: node for node in graph_def.node}
    places = {name: float(place) for place, name in enumerate(nodes)}
    uses: dict[str, list[NodeDef]] = defaultdict(list)
    for node in graph_def.node:
        for edge in node.input:
            uses[edge].append(node)
    pending = [(edge, users) for edge, users in uses.items() if len(users) > 1]
    for edge, users in pending:
        source, _, index = edge.partition(":")
        if source not in nodes or nodes[source].op == "Const":  # Each user gets a copy of that.
            continue
        scopes: dict[tuple[str, ...], list[NodeDef]] = defaultdict(list)
        for user in users:
            depth = len(shared_scope([source, user.name]))
            if len(parts := user.name.split("/")[:-1]) > depth:
                scopes[tuple(parts[: depth + 1])].append(user)
        for inside in (each for each in scopes.values() if len(each) > 1):
            stem = "/".join([*shared_scope(user.name for user in inside), "input"])
            name = next(x for n in count() if (x := f"{stem}_{n}" if n else stem) not in nodes)
            nodes[name] = fork = graph_def.node.add(name=name, op="Fork", input=[edge])
            places[name] = places[inside[0].name] - 0.5
            if shapes := nodes[source].attr.get("_output_shapes"):
                fork.attr["_output_shapes"].list.shape.extend(
                    shapes.list.shape[int(index or 0) :][:1]
                )
            for user in inside:
                user.input[:] = [name if each == edge else each for each in user.input]
            pending.append((name, inside))
    graph_def.node.sort(key=lambda node: places[node.name])
