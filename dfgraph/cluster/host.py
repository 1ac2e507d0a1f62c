"""What dfgraph keeps in a Dask worker: one task of a cluster."""

from __future__ import annotations

import time
import weakref
from collections.abc import Sequence
from typing import Any

from distributed import Security

from dfgraph.cluster.calls import Request
from dfgraph.cluster.replicas import Containers, Replica
from dfgraph.cluster.tasks import LONE_TASK, Layout
from dfgraph.core import errors
from dfgraph.core.graph import Graph
from dfgraph_proto import ConfigProto


class Host:
    """A task's state, and the sessions that use it. `defaults` underlie each session's config."""

    def __init__(self, layout: Layout, security: Security, defaults: ConfigProto) -> None:
        self.layout = layout
        self.security = security
        self._defaults = defaults
        self._containers = Containers()
        self._replicas: weakref.WeakSet[Replica] = weakref.WeakSet()
        self._remote: dict[str, Replica] = {}

    @classmethod
    def alone(cls) -> Host:
        """Return the host of a worker that no `Server` started."""
        return cls(Layout(LONE_TASK, {LONE_TASK: ""}), Security(), ConfigProto())

    def replica(self, graph: Graph, config: ConfigProto) -> Replica:
        merged = ConfigProto()
        merged.CopyFrom(self._defaults)
        merged.MergeFrom(config)
        replica = Replica(graph, merged, self.layout, self._containers, self.security)
        self._replicas.add(replica)
        return replica

    def answer(self, request: Request) -> Any:
        if request.session is None:
            return getattr(self, request.method)(*request.args)
        replica = self._remote.get(request.session)
        if replica is None:
            raise errors.UnavailableError.of(
                f"{self.layout.home} has restarted, and lost the variables that it held."
            )
        replica.release(request.released)
        if request.seconds_left is not None:
            replica.deadline.at = time.monotonic() + request.seconds_left
        replica.check_running()
        return getattr(replica, request.method)(*request.args)

    def close(self) -> None:
        """Dask calls this when the worker stops."""
        for replica in list(self._replicas):
            replica.end(errors.UnavailableError.of(f"{self.layout.home} has stopped."))

    # What other processes call.

    def open(self, session: str, config: bytes) -> None:
        self._remote[session] = self.replica(Graph(), ConfigProto.FromString(config))

    def end(self, session: str) -> None:
        if replica := self._remote.pop(session, None):
            replica.close()

    def reset(self, containers: Sequence[str]) -> list[str]:
        """Empty these containers and end all sessions. Return the other tasks' addresses."""
        for replica in list(self._replicas):
            replica.end(errors.AbortedError.of("Session.reset has ended this session."))
        self._containers.clear(containers)
        return [where for task, where in self.layout.addresses.items() if task != self.layout.home]
