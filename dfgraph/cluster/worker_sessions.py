"""One session's part in one task."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from distributed import Security

from dfgraph.cluster.channels import Channel, RemotePlan
from dfgraph.cluster.messages import Token
from dfgraph.cluster.mirror import Growth
from dfgraph.cluster.partition import Starter, partition
from dfgraph.cluster.segments import Segment, ir_of
from dfgraph.cluster.tasks import Task, Topology
from dfgraph.core import errors
from dfgraph.core.gc_pause import collector_paused
from dfgraph.core.graph import Graph
from dfgraph.runtime.ir import PlanGraph, prune
from dfgraph.runtime.plan import Observer, Plan
from dfgraph.runtime.state import SessionState, Store
from dfgraph.runtime.tracing import measured, recording
from dfgraph_proto import ConfigProto, RunMetadata

_State = TypeVar("_State")


class Containers(Store):
    """The variables, and the named queues and tables, of a task. They outlive its sessions."""

    def clear(self, names: Sequence[str]) -> None:
        with self._lock:
            self._objects = {key: x for key, x in self._objects.items() if key[-2] not in names}


class WorkerSession(SessionState):
    """Runs a session's plans: whole ones in its master task, and segments in the others."""

    def __init__(
        self,
        graph: Graph,
        config: ConfigProto,
        topology: Topology,
        containers: Containers,
        security: Security,
    ) -> None:
        super().__init__(config)
        self._ended_by: errors.OpError | None = None
        self._graph = graph
        self._config = config
        self._topology = topology
        self._containers = containers
        self._channels = {
            task: Channel(address, security, True, graph, config, self)
            for task, address in topology.addresses.items()
            if task != topology.local
        }
        self._kept: dict[Token, Any] = {}
        self._numbers = itertools.count()

    def get(self, key: object, create: Callable[[], _State]) -> _State:
        match key:
            case (*_, str(), str()) if isinstance(key, tuple):  # A container, and a name in it.
                return self._containers.get(key, create)
        return super().get(key, create)

    def check_running(self) -> None:
        if self._ended_by is not None:
            raise self._ended_by.of(self._ended_by.message)
        super().check_running()

    def end(self, reason: errors.OpError) -> None:
        """Make the runs that are waiting, and all later ones, raise an error like `reason`."""
        self._ended_by = reason
        self._kept = {}

    def close(self) -> None:
        super().close()
        self._kept = {}
        for channel in self._channels.values():
            channel.close()

    def plan(self, ir: PlanGraph, observer: Observer | None) -> Plan:
        """Return the plan of a run for which this task is the master."""
        config = self._config
        tasks = partition(ir, self._topology, config.allow_soft_placement, self._starter)
        if config.log_device_placement:
            for node, task in tasks.items():
                print(f"{node.source.name}: ({node.source.type}): {task.cpu}")
        return Plan(ir, self, observer)

    def _starter(self, task: Task, segment: Segment) -> Starter:
        return RemotePlan(self._channels[task], "compile_segment", segment).start

    # What other processes call.

    def tasks(self) -> list[Task]:
        return sorted(self._topology.addresses)

    @collector_paused()
    def extend(self, growth: Growth) -> None:
        growth.apply_to(self._graph)

    def compile_run(
        self, feeds: list[str], fetches: list[str], targets: list[str], traced: bool
    ) -> Token:
        tensor, operation = self._graph.get_tensor_by_name, self._graph.get_operation_by_name
        ir = prune([*map(tensor, feeds)], [*map(tensor, fetches)], [*map(operation, targets)])
        return self._keep(self.plan(ir, measured if traced else None))

    def compile_segment(self, segment: Segment) -> Token:
        return self._keep(Plan(ir_of(segment, self._graph), self))

    @np.errstate(all="ignore")
    def run(self, plan: Token, inputs: list[Any]) -> list[Any]:
        """Run a plan. Arrays travel, and anything else stays here in exchange for a token."""
        results = self._kept[plan](*[self._kept[x] if isinstance(x, Token) else x for x in inputs])
        return [x if isinstance(x, np.ndarray | np.generic) else self._keep(x) for x in results]

    def trace(self, plan: Token, inputs: list[Any]) -> list[Any]:
        """As `run`, with a serialized `RunMetadata` after the results."""
        with recording(profile := RunMetadata()):
            results = self.run(plan, inputs)
        return [*results, profile.SerializeToString()]

    def read(self, variable: Token) -> Any:
        return self._kept[variable].read()

    def release(self, tokens: Sequence[Token]) -> None:
        for token in tokens:
            self._kept.pop(token, None)

    def _keep(self, item: object) -> Token:
        self._kept[token := Token(next(self._numbers))] = item
        return token
