"""One run of a graph that came from a file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from dfgraph.core.graph import Graph
from dfgraph.formats.left_out import is_left_out, left_out_names, refuse_left_out
from dfgraph.inspection import find_element, likely_outputs
from dfgraph.runtime.session import Session
from dfgraph_proto import ConfigProto


def run_graph(
    graph: Graph,
    fetches: Sequence[str] = (),
    feeds: Mapping[str, Any] | None = None,
    init: Sequence[str] = (),
) -> dict[str, Any]:
    """Return the value of each fetch, keyed as given; with no fetches, of the likely outputs.

    The name `y` stands for the tensor `y:0`. The operations in `init` run first, one by one.
    The devices that nodes ask for are ignored.
    """
    lacking = [each.name for each in graph.get_operations() if is_left_out(each)]
    refuse_left_out(lacking + left_out_names(graph.header), "run")
    names = fetches or [tensor.name for tensor in likely_outputs(graph)]
    if not names:
        raise ValueError("The graph has no likely output. Name a tensor to fetch.")
    wanted = {name: find_element(graph, name) for name in names}
    first = [graph.as_operation(find_element(graph, name)) for name in init]
    feed_dict = {find_element(graph, name): value for name, value in (feeds or {}).items()}
    with Session(graph=graph, config=ConfigProto(allow_soft_placement=True)) as session:
        for operation in first:
            session.run(operation, feed_dict)
        return dict(session.run(wanted, feed_dict))
