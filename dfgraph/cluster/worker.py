"""What dfgraph keeps in a Dask worker: one task of a cluster."""

from __future__ import annotations

import time
import weakref
from collections.abc import Sequence
from typing import Any

from distributed import Security

from dfgraph.cluster.messages import Request
from dfgraph.cluster.tasks import LONE_TASK, Topology
from dfgraph.cluster.worker_sessions import Containers, WorkerSession
from dfgraph.core import errors
from dfgraph.core.graph import Graph
from dfgraph_proto import ConfigProto


class Worker:
    """A task's state, and the sessions that use it. `defaults` underlie each session's config."""

    def __init__(self, topology: Topology, security: Security, defaults: ConfigProto) -> None:
        self.topology = topology
        self.security = security
        self._defaults = defaults
        self._containers = Containers()
        self._sessions: weakref.WeakSet[WorkerSession] = weakref.WeakSet()
        self._remote: dict[str, WorkerSession] = {}

    @classmethod
    def alone(cls) -> Worker:
        """Return the `Worker` of a Dask worker that no `Server` started."""
        return cls(Topology(LONE_TASK, {LONE_TASK: ""}), Security(), ConfigProto())

    def new_session(self, graph: Graph, config: ConfigProto) -> WorkerSession:
        merged = ConfigProto()
        merged.CopyFrom(self._defaults)
        merged.MergeFrom(config)
        session = WorkerSession(graph, merged, self.topology, self._containers, self.security)
        self._sessions.add(session)
        return session

    def answer(self, request: Request) -> Any:
        if request.session is None:
            return getattr(self, request.method)(*request.args)
        session = self._remote.get(request.session)
        if session is None:
            raise errors.UnavailableError.of(
                f"{self.topology.local} has restarted, and lost the variables that it held."
            )
        session.release(request.released)
        if request.seconds_left is not None:
            session.deadline.at = time.monotonic() + request.seconds_left
        session.check_running()
        return getattr(session, request.method)(*request.args)

    def close(self) -> None:
        """Dask calls this when the worker stops."""
        for session in list(self._sessions):
            session.end(errors.UnavailableError.of(f"{self.topology.local} has stopped."))

    # What other processes call.

    def open(self, key: str, config: bytes) -> None:
        self._remote[key] = self.new_session(Graph(), ConfigProto.FromString(config))

    def end(self, key: str) -> None:
        if session := self._remote.pop(key, None):
            session.close()

    def reset(self, containers: Sequence[str]) -> list[str]:
        """Empty these containers and end all sessions. Return the other tasks' addresses."""
        for session in list(self._sessions):
            session.end(errors.AbortedError.of("Session.reset has ended this session."))
        self._containers.clear(containers)
        local, addresses = self.topology
        return [address for task, address in addresses.items() if task != local]
