"""A task in this process: a Dask scheduler at the task's address, with one worker beside it."""

from __future__ import annotations

import logging
import tempfile
from collections.abc import Mapping

import dask.config
from distributed import Security

from dfgraph.cluster import credentials
from dfgraph.cluster.dask_nodes import DaskScheduler, DaskWorker
from dfgraph.cluster.links import EXTENSION, spawn
from dfgraph.cluster.tasks import LOOPBACK, Task, Topology
from dfgraph.cluster.worker import Worker
from dfgraph.core import errors
from dfgraph_proto import ConfigProto

local_workers: dict[str, Worker] = {}
"""The tasks of this process by address. A session reaches them without the network."""
_running: set[RunningTask] = set()  # Collecting one would remove a folder that Dask still uses.


class RunningTask:
    """A task that listens from its creation until it is stopped. Port 0 picks a free one."""

    def __init__(
        self,
        task: Task,
        addresses: Mapping[Task, str],
        security: Security | None,
        config: ConfigProto,
    ) -> None:
        security = credentials.for_tasks(security)
        # Dask imports from its scratch folder, which by default lies in one that all users share.
        self._scratch = tempfile.TemporaryDirectory(prefix="dfgraph-", ignore_cleanup_errors=True)
        if (log := logging.getLogger("distributed")).level == logging.INFO:  # Dask's default.
            log.setLevel(logging.WARNING)
        dask.config.update_defaults({"distributed": {"scheduler": {"reuse-broadcast-comm": True}}})
        try:
            spawn(self._start(Topology(task, addresses), security, config)).result()
        except RuntimeError as error:  # Dask's wrapper for whatever kept a server from starting.
            self._scratch.cleanup()
            cause = error.__cause__ or error
            problem = f"Could not start {task} at {addresses[task]}: {cause}"
            raise errors.UnknownError.of(problem) from None

    async def _start(self, topology: Topology, security: Security, config: ConfigProto) -> None:
        asked = topology.addresses[topology.local]
        shared = {"security": security, "local_directory": self._scratch.name, "dashboard": False}
        self._scheduler = DaskScheduler(host=asked, worker_ttl="1000d", **shared)
        await self._scheduler
        self.address = f"{asked.rpartition(':')[0]}:{self._scheduler.port}"
        topology = Topology(topology.local, {**topology.addresses, topology.local: self.address})
        # Only the scheduler talks to the worker. Its memory limit would pause a parameter server.
        self._dask_worker = DaskWorker(
            self._scheduler.address, host=LOOPBACK, nthreads=1, memory_limit=0, **shared
        )
        worker = self._dask_worker.extensions[EXTENSION] = Worker(topology, security, config)
        await self._dask_worker
        local_workers[self.address] = worker
        _running.add(self)

    def stop(self) -> None:
        async def stop() -> None:
            await self._dask_worker.close()
            await self._scheduler.close()

        del local_workers[self.address]
        spawn(stop()).result()
        _running.remove(self)
        self._scratch.cleanup()
