"""Resolving the conditionals whose predicates are constant."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from dfgraph.core import dims, dtypes
from dfgraph.core.edges import CONTROL, Edge
from dfgraph.core.library import LOWERED
from dfgraph.core.traversal import is_back_edge
from dfgraph.ops.basic import Const
from dfgraph.ops.flow.frames import ControlTrigger, Enter, Merge, Switch
from dfgraph.ops.functional.calls import Branching, StatelessIf
from dfgraph.transforms.editing import Editor, Node, edited
from dfgraph_proto import AttrValue, GraphDef


def remove_dead_branches(graph_def: GraphDef, keep: Iterable[str]) -> GraphDef:
    """Return the graph without the branches that a constant predicate never takes.

    A `Switch` and its `Merge` become identities, and an `If` or `Case` a call of one function.
    """
    return edited(graph_def, keep, remove_dead_branches_in)


def remove_dead_branches_in(graph: Editor) -> None:
    resolver = _Resolver(graph)
    for node in graph.sweep():
        resolver.visit(node)
    for name, index in graph.kept_edges():
        if resolver.is_dead((name, index)):
            raise ValueError(f"{name!r} is in a branch that is never taken, so it has no value.")


class _Resolver:
    """Dead nodes are only cut off, so whatever still reaches one finds it as dead as before."""

    def __init__(self, graph: Editor) -> None:
        self.graph = graph
        self.uses = graph.uses()
        self.dead: set[Edge] = set()  # A dead control edge stands for its whole node.
        self.scalars: dict[Edge, int] = {}

    def is_dead(self, edge: Edge) -> bool:
        return edge in self.dead or (edge[0], CONTROL) in self.dead

    def visit(self, node: Node) -> None:
        spec = node.spec
        if isinstance(spec, Merge | ControlTrigger):  # Dead control inputs do not stop these.
            live = [each for each in node.controls if (each, CONTROL) not in self.dead]
            node.controls = live if live or isinstance(spec, Merge) else node.controls
        elif any(map(self.is_dead, [*node.inputs, *((each, CONTROL) for each in node.controls)])):
            self.dead.add((node.name, CONTROL))
            return
        if isinstance(spec, Merge):
            self.merge(node)
        elif isinstance(spec, Switch):
            self.switch(node)
        elif isinstance(spec, Branching) and node.inputs[0] in self.scalars:
            self.choose(node, spec)
        elif isinstance(spec, Const):
            is_selector = spec.dtype in (dtypes.bool, dtypes.int32)
            if is_selector and dims.compatible(spec.value.dims, ()):
                self.scalars[node.name, 0] = int(spec.value.array)
        elif node.op == "Identity" or (isinstance(spec, Enter) and spec.is_constant):
            self.pass_on(node.inputs[0], (node.name, 0))

    def pass_on(self, source: Edge, *edges: Edge) -> None:
        if source in self.scalars:
            self.scalars.update(dict.fromkeys(edges, self.scalars[source]))

    def switch(self, node: Node) -> None:
        graph, (data, predicate) = self.graph, node.inputs
        self.pass_on(data, (node.name, 0), (node.name, 1))
        if (side := self.scalars.get(predicate)) is None:
            return
        dtype = graph.dtype((node.name, 0) if graph.may_be_ref(data) else data)
        waits = [*node.controls, graph.anchor(predicate)]
        taken = graph.add_identity(f"{node.name}/taken", data, dtype, waits)
        graph.redirects[node.name, side] = graph.redirects[node.name, CONTROL] = taken
        self.dead.add((node.name, 1 - side))
        self.pass_on(data, taken)

    def merge(self, node: Node) -> None:
        graph = self.graph
        live = [index for index, edge in enumerate(node.inputs) if not self.is_dead(edge)]
        edges = [node.inputs[index] for index in live]
        if all(is_back_edge(graph.nodes[name].op) for name, _ in edges):
            self.dead.add((node.name, CONTROL))
        elif len(live) == 1 and not node.controls:
            dtype = graph.dtype((node.name, 0) if graph.may_be_ref(edges[0]) else edges[0])
            value = np.array(live[0], np.int32)
            waits = [graph.anchor(edges[0])]
            index = graph.add_constant(f"{node.name}/index", value, dtypes.int32, waits)
            graph.replace(node, [edges[0], index], [dtype, dtypes.int32])
            del graph.redirects[node.name, 0]  # It may read a variable, so it stays an identity.
            self.pass_on(edges[0], (node.name, 0))
        elif len(live) < len(node.inputs) and not self.uses[node.name, 1]:
            node.inputs = edges
            node.amend(N=AttrValue(i=len(edges)))

    def choose(self, node: Node, spec: Branching) -> None:
        selector, *inputs = node.inputs
        value, choices = self.scalars[selector], spec.choices()
        index = int(not value) if isinstance(spec, StatelessIf) else value
        function = choices[index if 0 <= index < len(choices) else -1].to_proto()
        lowered = {name: each for name, each in node.stored.attr.items() if name == LOWERED}
        node.wait_for([self.graph.anchor(selector)])
        node.become(function.name, inputs, {**function.attr, **lowered})
