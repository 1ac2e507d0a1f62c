"""The `Target` of a session in a cluster: its master, the task that plans its runs."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from dfgraph.cluster.channels import Channel, RemotePlan, ask
from dfgraph.cluster.credentials import route
from dfgraph.cluster.links import Link
from dfgraph.cluster.messages import Request
from dfgraph.cluster.servers import local_workers
from dfgraph.cluster.tasks import Task, dask_address
from dfgraph.cluster.worker_sessions import WorkerSession
from dfgraph.core.graph import Graph
from dfgraph.runtime.ir import prune
from dfgraph.runtime.placement import DeviceAttributes
from dfgraph.runtime.plan import Observer
from dfgraph.runtime.requests import Feeds, Fetches
from dfgraph.runtime.state import SessionState
from dfgraph.runtime.targets import Target
from dfgraph.runtime.tracing import recording
from dfgraph_proto import ConfigProto, RunMetadata


class ClusterPlan:
    """An `Executable` that may call other tasks."""

    def __init__(self, run: Callable[..., Sequence[Any]], owned: Sequence[bool]) -> None:
        self._run = run
        self.owned = owned

    def __call__(self, *feeds: Any) -> Sequence[Any]:
        return self._run(*feeds)


class _Master(ABC):
    @abstractmethod
    def tasks(self) -> list[Task]: ...

    def list_devices(self) -> list[DeviceAttributes]:
        return [DeviceAttributes(task.cpu, "CPU") for task in self.tasks()]

    def restrict_files(self, folders: list[Path], only_imported: bool) -> None:
        raise NotImplementedError("The tasks of a cluster cannot be kept from their files.")


class LocalMaster(_Master):
    """A target that is a `Server` of this process, which uses the graph and feeds as they are."""

    def __init__(self, session: WorkerSession) -> None:
        self.state = session

    def plan(self, feeds: Feeds, fetches: Fetches, observer: Observer | None) -> ClusterPlan:
        plan = self.state.plan(prune(feeds.tensors, fetches.tensors, fetches.targets), observer)

        def run(*values: Any) -> Sequence[Any]:
            self.state.check_running()
            return plan(*values)

        return ClusterPlan(run, plan.owned)

    def recording(self, run_metadata: RunMetadata) -> AbstractContextManager[None]:
        return recording(run_metadata)

    def tasks(self) -> list[Task]:
        return self.state.tasks()

    def close(self) -> None:
        self.state.close()


class RemoteMaster(_Master):
    """A target in another process. A run is one call."""

    def __init__(self, target: str, graph: Graph, config: ConfigProto) -> None:
        self.state = SessionState(config)
        is_task = target.startswith("grpc://")
        self._channel = Channel(*route(target), is_task, graph, config, self.state)
        self._traced = threading.local()

    def plan(self, feeds: Feeds, fetches: Fetches, observer: Observer | None) -> ClusterPlan:
        ends = (feeds.tensors, fetches.tensors, fetches.targets)
        names = [[each.name for each in elements] for elements in ends]
        plan = RemotePlan(self._channel, "compile_run", *names, observer is not None)

        def run(*values: Any) -> Sequence[Any]:
            if observer is None:
                return plan.start(*values)()
            *results, self._traced.profile = plan.start(*values, method="trace")()
            return results

        # A constant arrives read-only, and a tensor that is fetched twice as one array.
        return ClusterPlan(run, [False] * len(fetches.tensors))

    @contextmanager
    def recording(self, run_metadata: RunMetadata) -> Iterator[None]:
        yield
        run_metadata.ParseFromString(self._traced.profile)

    def tasks(self) -> list[Task]:
        tasks: list[Task] = self._channel.call("tasks")
        return tasks

    def close(self) -> None:
        self.state.close()
        self._channel.close()


def connect(target: str, graph: Graph, config: ConfigProto) -> Target:
    """Return the master of a new session. Nothing is sent before the first run."""
    worker = local_workers.get(dask_address(target))
    if worker is None:
        return RemoteMaster(target, graph, config)
    return LocalMaster(worker.new_session(graph, config))


def reset(target: str, containers: Sequence[str]) -> None:
    """Empty `containers`, and end every session, in all tasks of the cluster of `target`."""
    master = dask_address(target)
    worker = local_workers.get(master)
    master, security = (master, worker.security) if worker else route(target)

    def reset_task(address: str) -> list[str]:
        link = Link.to(address, security, False, lambda: None)
        try:
            others: list[str] = ask(link, Request(None, "reset", (containers,)))
            return others
        finally:
            link.close()

    for address in reset_task(master):
        reset_task(address)
