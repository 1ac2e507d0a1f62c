"""What a session would really run, to read."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from dfgraph.core import nest
from dfgraph.core.graph import Graph, get_default_graph
from dfgraph.runtime.ir import prune
from dfgraph.runtime.placement import place
from dfgraph.runtime.plan import Plan
from dfgraph.runtime.requests import Feeds, Fetches
from dfgraph.runtime.state import SessionState
from dfgraph_proto import ConfigProto


def plan_of(
    fetches: Any,
    feeds: Iterable[Any] = (),
    graph: Graph | None = None,
    config: ConfigProto | None = None,
) -> Plan:
    """Return the plan that a new session makes for `run(fetches, feeds)`. Only feeds' keys count.

    `print(plan)` lists its nodes after all rewrites, and `plan.source` is the generated Python.
    """
    graph = get_default_graph() if graph is None else graph
    config = ConfigProto() if config is None else config
    wanted = Fetches(graph, nest.flatten(fetches))
    ir = prune(Feeds(graph, feeds).tensors, wanted.tensors, wanted.targets)
    place(ir, config)
    return Plan(ir, SessionState(config))
