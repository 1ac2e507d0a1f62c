"""Replacing calls of library functions with their bodies."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache

from dfgraph.core.attributes import Function
from dfgraph.core.edges import parse_edge
from dfgraph.core.function_defs import FlatFunction, flatten, inline
from dfgraph.core.library import LibraryCall, runs_every_effect
from dfgraph.core.registry import Op
from dfgraph.ops.functional.calls import PartitionedCall
from dfgraph.transforms.editing import Editor, Node, edited, spelled
from dfgraph_proto import GraphDef
from dfgraph_proto.limits import limits


def inline_functions(graph_def: GraphDef, keep: Iterable[str]) -> GraphDef:
    """Return the graph with the body of each called function in place of the call.

    `If`, `Case` and `While` keep their functions, and so does a call of one with unknown op types.
    """
    return edited(graph_def, keep, inline_functions_in)


def inline_functions_in(graph: Editor) -> None:
    @cache
    def body_of(function: Function) -> FlatFunction:
        graph.library.traits(function.name)  # Refuses recursion.
        return flatten(graph.library, function)

    size, changed = 0, bool(graph.header.library.function)
    while changed:  # Once for each level of nesting.
        after_control_flow, changed = graph.after_control_flow(), False
        for node in graph.sweep():
            function = _callee(node.spec)
            if function and not body_of(function).unknown_types:
                size += graph.library[function.name].ByteSize()
                limits.check("file_bytes", size, "the graph with its functions inlined")
                limits.check(
                    "graph_nodes", len(graph.nodes), "the graph with its functions inlined"
                )
                is_gated = not after_control_flow.isdisjoint(node.sources)
                _inline(graph, node, body_of(function), is_gated)
                changed = True


def _callee(spec: Op | None) -> Function | None:
    if isinstance(spec, LibraryCall):
        return spec.function
    return spec.f if isinstance(spec, PartitionedCall) else None


def _inline(graph: Editor, call: Node, flat: FlatFunction, is_gated: bool) -> None:
    types = [] if call.spec is None else call.spec.output_dtypes
    waits = call.controls
    if is_gated:  # All of the body must be in the call's branch or loop, and after its inputs.
        waits = [*waits, *map(graph.anchor, call.inputs)]
    if len(waits) > 1:
        waits = [graph.add(f"{call.name}/begin", "NoOp", (), waits)[0]]
    prefix = f"{call.name}/"
    while any(prefix + each.name in graph.nodes for each in (*flat.arguments, *flat.nodes)):
        prefix = f"{prefix[:-1]}_/"
    body = inline(flat, prefix, list(map(spelled, call.inputs)), waits)
    for stored in body.nodes:
        stored.device = stored.device or call.stored.device
    nodes = list(map(graph.adopt, body.nodes))
    effects = body.control_results
    if runs_every_effect(call.op, call.stored, (each.op for each in nodes)):
        effects += [each.name for each in nodes if each.has_effect]
    if len(effects) > 1:
        effects = [graph.add(f"{call.name}/end", "NoOp", (), effects)[0]]
    results = [
        graph.add_identity(f"{call.name}/output_{index}", parse_edge(edge), dtype, effects)
        for index, (edge, dtype) in enumerate(zip(body.results, types, strict=True))
    ]
    call.controls = [] if results else [*waits, *effects]
    graph.replace(call, results, types)
