"""Keeping another process's copy of a graph up to date. Each node travels once."""

from __future__ import annotations

from typing import NamedTuple

from dfgraph.core.graph import Graph
from dfgraph.core.importer import Importer
from dfgraph.core.tensor import Operation, Origin
from dfgraph_proto import GraphDef
from dfgraph_proto.nodes import copy_of

_Wiring = tuple[list[str], list[str]]


class Growth(NamedTuple):
    """How a graph has changed."""

    graph_def: bytes
    origins: list[Origin]
    rewired: dict[str, _Wiring]
    """The inputs and control inputs of older nodes, where closing a loop has changed them."""

    def apply_to(self, graph: Graph) -> None:
        importer = Importer(graph, GraphDef.FromString(self.graph_def), "", {})
        importer.built.update(graph.operations)
        importer.build()
        importer.commit()
        for name, origin in zip(importer.nodes, self.origins, strict=True):
            graph.operations[name].origin = origin
        for name, (inputs, control) in self.rewired.items():
            graph.operations[name].rewire(
                list(map(graph.get_tensor_by_name, inputs)),
                list(map(graph.get_operation_by_name, control)),
            )


class Mirror:
    """What one copy has been told of a graph."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._edits = graph.edits
        self._functions = 0
        self._edges: dict[Operation, tuple[object, object]] = {}

    def growth(self) -> Growth | None:
        """Return the changes since the last call, if there are any."""
        graph, edits = self._graph, self._graph.edits
        if (graph.version, edits) == (len(self._edges), self._edits):
            return None
        new = graph.get_operations()[len(self._edges) :]
        rewired = [
            op
            for op, edges in (self._edges.items() if edits != self._edits else ())
            if edges != (op.inputs, op.control_inputs)
        ]
        graph_def = copy_of(graph.header)
        if self._functions:
            del graph_def.library.function[: self._functions]
        for op in new:
            op.write_node_def(graph_def.node.add())
        data = graph_def.SerializeToString()
        self._edits = edits
        self._functions += len(graph_def.library.function)
        self._edges.update((op, (op.inputs, op.control_inputs)) for op in (*rewired, *new))
        wiring = {
            op.name: ([each.name for each in op.inputs], [each.name for each in op.control_inputs])
            for op in rewired
        }
        return Growth(data, [op.origin for op in new], wiring)
