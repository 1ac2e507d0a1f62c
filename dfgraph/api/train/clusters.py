"""Describing a cluster, serving one task of it, and spreading variables over its tasks."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from dfgraph.core.devices import DeviceSpec
from dfgraph.core.tensor import Operation
from dfgraph_proto import ConfigProto, ServerDef

if TYPE_CHECKING:
    from dfgraph.cluster.servers import RunningTask

ClusterDef = type(ConfigProto().cluster_def)
JobDef = type(ClusterDef().job.add())
_PS_OPS = (
    *("Variable", "VariableV2", "VarHandleOp"),
    *("MutableHashTable", "MutableHashTableOfTensors", "MutableDenseHashTable"),
    *("MutableHashTableV2", "MutableHashTableOfTensorsV2", "MutableDenseHashTableV2"),
)


class ClusterSpec:
    """The `host:port` of each task of each job, from lists, dicts by index, or a `ClusterDef`."""

    def __init__(self, cluster: Any) -> None:
        if isinstance(cluster, ClusterSpec):
            cluster = cluster._jobs
        elif isinstance(cluster, ClusterDef):
            cluster = {job.name: job.tasks for job in cluster.job}
        if not isinstance(cluster, Mapping):
            raise TypeError(
                f"A cluster is a dict from job names to lists of addresses, got {cluster!r}."
            )
        self._jobs: dict[str, dict[int, str]] = {
            job: _by_index(job, tasks) for job, tasks in cluster.items()
        }

    @property
    def jobs(self) -> list[str]:
        return list(self._jobs)

    def num_tasks(self, job_name: str) -> int:
        return len(self._tasks(job_name))

    def task_indices(self, job_name: str) -> list[int]:
        return list(self._tasks(job_name))

    def task_address(self, job_name: str, task_index: int) -> str:
        if task_index not in self._tasks(job_name):
            raise ValueError(f"No task with index {task_index!r} in job {job_name!r}")
        return self._jobs[job_name][task_index]

    def job_tasks(self, job_name: str) -> list[str | None]:
        """Return a job's addresses by index, with None where it has no task."""
        tasks = self._tasks(job_name)
        return [tasks.get(index) for index in range(max(tasks, default=-1) + 1)]

    def as_dict(self) -> dict[str, Any]:
        """Return each job's addresses: as a list, or as a dict if the indices have gaps."""
        return {
            job: dict(tasks) if None in self.job_tasks(job) else list(tasks.values())
            for job, tasks in self._jobs.items()
        }

    def as_cluster_def(self) -> Any:
        jobs = sorted(self._jobs.items())
        return ClusterDef(job=[{"name": job, "tasks": tasks} for job, tasks in jobs])

    def _tasks(self, job_name: str) -> dict[int, str]:
        if job_name not in self._jobs:
            raise ValueError(f"No such job in cluster: {job_name!r}. It has {self.jobs}.")
        return self._jobs[job_name]

    def __bool__(self) -> bool:
        return bool(self._jobs)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ClusterSpec) and self._jobs == other._jobs

    def __repr__(self) -> str:
        return f"ClusterSpec({dict(sorted(self.as_dict().items()))})"


def _by_index(job: str, tasks: Any) -> dict[int, str]:
    if isinstance(tasks, list | tuple):
        tasks = dict(enumerate(tasks))
    if not isinstance(tasks, Mapping) or not all(isinstance(x, str) for x in tasks.values()):
        raise TypeError(f"The tasks of job {job!r} must be a list or dict of strings: {tasks!r}")
    return dict(sorted(tasks.items()))


class Server:
    """One task of a cluster, served by this process at the address that the cluster gives it.

    Only holders of the user's credentials file may connect, unless `security`, a
    `distributed.Security`, or Dask's configuration names other certificates. `config` gives the
    defaults of the task's sessions.
    """

    def __init__(
        self,
        server_or_cluster_def: Any,
        job_name: str | None = None,
        task_index: int | None = None,
        protocol: str | None = None,
        config: ConfigProto | None = None,
        start: bool = True,
        *,
        security: Any = None,
    ) -> None:
        from dfgraph.cluster.extra import require_dask
        from dfgraph.cluster.tasks import Task, dask_address

        if isinstance(given := server_or_cluster_def, ServerDef):
            server_or_cluster_def, job_name = given.cluster, job_name or given.job_name
            task_index = given.task_index if task_index is None else task_index
            protocol = protocol or given.protocol or None
            if config is None and given.HasField("default_session_config"):
                config = given.default_session_config
        cluster = ClusterSpec(server_or_cluster_def)
        if job_name is None:
            job_name = _only(cluster.jobs, "job_name")
        if task_index is None:
            task_index = _only(cluster.task_indices(job_name), "task_index")
        self._address = cluster.task_address(job_name, task_index)
        if protocol not in (None, "grpc", "tcp"):
            raise ValueError(f"protocol must be 'grpc', got {protocol!r}.")
        require_dask("tf.train.Server")
        self.server_def = ServerDef(
            cluster=cluster.as_cluster_def(),
            job_name=job_name,
            task_index=task_index,
            default_session_config=config,
            protocol=protocol or "grpc",
        )
        self._task = Task(job_name, task_index)
        self._addresses = {
            Task(job, index): dask_address(cluster.task_address(job, index)).replace("tcp:", "tls:")
            for job in cluster.jobs
            for index in cluster.task_indices(job)
        }
        self._security = security
        self._config = config or ConfigProto()
        self._running: RunningTask | None = None
        self._stopped = threading.Event()
        if start:
            self.start()

    @staticmethod
    def create_local_server(config: ConfigProto | None = None, start: bool = True) -> Server:
        """Return a cluster of one task, on a free port of the loopback interface."""
        return Server({"localhost": ["127.0.0.1:0"]}, config=config, start=start)

    @property
    def target(self) -> str:
        """What to pass to `Session`."""
        if self._running is None and self._address.endswith(":0"):
            raise RuntimeError("The server has no port until it is started.")
        address = self._running.address if self._running else self._addresses[self._task]
        return address if self._security else address.replace("tls://", "grpc://")

    def start(self) -> None:
        """Begin to listen. The other tasks may start earlier or later."""
        from dfgraph.cluster.servers import RunningTask

        if self._stopped.is_set():
            raise RuntimeError("A server that has stopped cannot start again.")
        if self._running is None:
            self._running = RunningTask(self._task, self._addresses, self._security, self._config)

    def join(self) -> None:
        """Block until `stop` is called, which for a parameter server is usually for ever."""
        while not self._stopped.wait(1):  # Only a wait that ends lets Ctrl-C in on Windows.
            pass

    def stop(self) -> None:
        """Stop listening, and drop the task's variables."""
        if self._running is not None and not self._stopped.is_set():
            self._running.stop()
        self._stopped.set()


def _only(choices: Sequence[Any], argument: str) -> Any:
    if len(choices) != 1:
        raise ValueError(f"Must specify an explicit `{argument}`: one of {choices}.")
    return choices[0]


def replica_device_setter(
    ps_tasks: int = 0,
    ps_device: str = "/job:ps",
    worker_device: str = "/job:worker",
    merge_devices: bool = True,
    cluster: Any = None,
    ps_ops: Sequence[str] | None = None,
    ps_strategy: Callable[[Operation], int] | None = None,
) -> Callable[[Operation], str] | None:
    """Return a rule for `tf.device` that deals variables out to the ps tasks, if there are any."""
    ps, worker = (DeviceSpec.from_string(each or "") for each in (ps_device, worker_device))
    if cluster is not None:
        cluster = ClusterSpec(cluster)
        ps_tasks = cluster.num_tasks(ps.job) if ps.job in cluster.jobs else 0
    if not ps_tasks:
        return None
    if ps_strategy is not None and not callable(ps_strategy):
        raise TypeError(f"ps_strategy must be callable, got {ps_strategy!r}.")
    turns = itertools.cycle(range(ps_tasks))
    next_task = ps_strategy or (lambda operation: next(turns))

    def choose_device(operation: Operation) -> str:
        if operation.device and not merge_devices:
            return operation.device
        given, default = DeviceSpec.from_string(operation.device), worker
        if ps_device and operation.type in (_PS_OPS if ps_ops is None else ps_ops):
            takes_a_turn = ps.job is not None and given.job in (None, ps.job)
            default = replace(ps, task=next_task(operation)) if takes_a_turn else ps
        return default.make_merged_spec(given).to_string()

    return choose_device
