"""Where the time of a run goes, by op type and by scope."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from dfgraph.core.graph import Graph
from dfgraph.core.library import Call
from dfgraph.core.registry import Kernel
from dfgraph.core.tensor import Operation
from dfgraph.inspection.observing import ObservedSession
from dfgraph.runtime.ir import PlanNode
from dfgraph.runtime.session import Session
from dfgraph.runtime.tracing import Cost, costs_by, measured, recording
from dfgraph_proto import RunMetadata

TOP_LEVEL = "(top level)"
_LARGEST_SHARE = 0.5
_DEEPEST_SCOPE = 8


@dataclass(frozen=True)
class Profile:
    """The time that the kernels of one run took. Each table is slowest first, and sums to it."""

    seconds: float
    ops: dict[str, Cost]
    scopes: dict[str, Cost]
    nodes: dict[str, Cost]


class Profiler(ObservedSession):
    """A session that times each node. `run_metadata` holds the latest run, for TensorBoard."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.run_metadata = RunMetadata()
        self._seen = Graph()  # Only an index, which has the nodes of functions too.

    def run(self, *args: Any, **kwargs: Any) -> Any:
        with recording(self.run_metadata):
            return super().run(*args, **kwargs)

    def observe(self, node: PlanNode, kernel: Kernel) -> Kernel:
        self._seen.operations[node.source.name] = node.source
        return super().observe(node, measured(node, kernel))

    def profile(self) -> Profile:
        """Sum up the latest run. A scope that takes over half of it is split into those within."""
        ops = self._costs_by(lambda node: node.type)
        seconds = sum(cost.seconds for cost in ops.values())
        opened: set[str] = set()
        for _ in range(_DEEPEST_SCOPE):
            scopes = self._costs_by(lambda node: _outermost_scope(node.name, opened))
            slowest = next(iter(scopes), TOP_LEVEL)
            if (
                slowest in {TOP_LEVEL, *opened}
                or scopes[slowest].seconds <= seconds * _LARGEST_SHARE
            ):
                break
            opened.add(slowest)
        return Profile(seconds, ops, scopes, self._costs_by(lambda node: node.name))

    def _costs_by(self, key: Callable[[Operation], str]) -> dict[str, Cost]:
        """The time of a call is already in the nodes of its function."""
        costs = costs_by(
            lambda node: "" if isinstance(node.spec, Call) else key(node),
            self.run_metadata,
            self._seen,
        )
        return {name: cost for name, cost in costs.items() if name}


def _outermost_scope(name: str, opened: set[str]) -> str:
    parts = name.split("/", _DEEPEST_SCOPE)
    scopes = ["/".join(parts[:end]) for end in range(1, len(parts))] or [TOP_LEVEL]
    return next((scope for scope in scopes if scope not in opened), scopes[-1]) or TOP_LEVEL
