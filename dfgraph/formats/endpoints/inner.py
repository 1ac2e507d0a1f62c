"""Reaching the tensors within functions, by names such as `call/dense/MatMul`."""

from __future__ import annotations

import threading
from itertools import accumulate
from operator import attrgetter
from typing import Any

from dfgraph.core.attributes import Function
from dfgraph.core.callees import with_callees
from dfgraph.core.edges import parse_edge
from dfgraph.core.function_defs import flatten, inline
from dfgraph.core.graph import Graph
from dfgraph.core.importer import Importer
from dfgraph.core.library import (
    LibraryCall,
    functions_of,
    has_effect,
    library_of,
    runs_every_effect,
)
from dfgraph.core.tensor import Operation
from dfgraph.core.traversal import sources_of
from dfgraph.ops.basic import IdentityN, NoOp
from dfgraph.ops.flow.frames import FlowOp
from dfgraph.ops.functional.calls import Branching, PartitionedCall, StatelessWhile
from dfgraph_proto import AttrValue, GraphDef, NodeDef

_opening = threading.Lock()


def open_calls(graph: Graph, name: str) -> None:
    """Put the bodies of the calls that `name` lies within into the graph, under the calls' names.

    Every tensor of the graph keeps its name and its value.
    """
    node = parse_edge(name)[0]
    if node in graph.operations:
        return
    with _opening:
        for scope in accumulate(node.split("/")[:-1], "{}/{}".format):
            call = graph.operations.get(scope)
            if call is None or node in graph.operations:
                continue
            if isinstance(call.spec, Branching | StatelessWhile):
                raise ValueError(
                    f"{name!r} would lie within the loop or branch {scope!r}, where a tensor has "
                    "no one value. Name an input or an output of that."
                )
            if isinstance(call.spec, PartitionedCall | LibraryCall):
                _open(call, functions_of(call.spec)[0])


def _open(call: Operation, function: Function) -> None:
    graph, library = call.graph, library_of(call.graph)
    library.traits(function.name)  # Refuses recursion.
    waits = [each.name for each in call.control_inputs]
    edges = [each.name for each in call.inputs]
    body = inline(flatten(library, function), f"{call.name}/", edges, waits)
    nodes = {node.name: node for node in body.nodes}
    if not any(has_effect(x.spec) or isinstance(x.spec, FlowOp) for x in with_callees([call])[1:]):
        # These edges only order reads, and would make a run need what lies before a fed tensor.
        for node in body.nodes:
            node.input[:] = [x for x in node.input if not (x[0] == "^" and x[1:] in nodes)]
        body.control_results = []
    importer = Importer(
        graph, GraphDef(node=body.nodes, versions={"producer": library.producer}), "", {}
    )
    importer.built = {each.name: each for each in sources_of(call)}
    later = [each for each in graph.get_operations() if each.serial >= call.serial]
    importer.build()
    importer.commit()
    added = [importer.built[name] for name in nodes]
    effects = [importer.built[name] for name in body.control_results]
    if runs_every_effect(call.type, call.stored, (each.type for each in added)):
        effects += [each for each in added if has_effect(each.spec)]
    for operation in added:
        operation.device = call.device
    results: list[Any] = [importer.element("{}:{}".format(*parse_edge(x))) for x in body.results]
    types = {"T": AttrValue(list={"type": [x.dtype.as_datatype_enum for x in call.outputs]})}
    call.stored = NodeDef(op="IdentityN", attr=types) if results else NodeDef(op="NoOp")
    call.spec = (IdentityN if results else NoOp).from_node_def(call.stored, library.producer)
    call.rewire(results, [*call.control_inputs, *effects])
    for operation in sorted(later, key=attrgetter("serial")):
        operation.serial = next(graph.serials)
