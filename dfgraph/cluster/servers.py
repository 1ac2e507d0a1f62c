"""A task in this process: a Dask scheduler at the task's address, with one worker beside it."""

from __future__ import annotations

import logging
import tempfile
from collections.abc import Mapping

import dask.config
from distributed import Security

from dfgraph.cluster import credentials
from dfgraph.cluster.host import Host
from dfgraph.cluster.links import EXTENSION, spawn
from dfgraph.cluster.nodes import Scheduler, Worker
from dfgraph.cluster.tasks import LOOPBACK, Layout, Task
from dfgraph.core import errors
from dfgraph_proto import ConfigProto

local_hosts: dict[str, Host] = {}
"""The tasks of this process by address. A session reaches them without the network."""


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
            spawn(self._start(Layout(task, addresses), security, config)).result()
        except RuntimeError as error:  # Dask's wrapper for whatever kept a server from starting.
            self._scratch.cleanup()
            cause = error.__cause__ or error
            problem = f"Could not start {task} at {addresses[task]}: {cause}"
            raise errors.UnknownError.of(problem) from None

    async def _start(self, layout: Layout, security: Security, config: ConfigProto) -> None:
        asked = layout.addresses[layout.home]
        shared = {"security": security, "local_directory": self._scratch.name, "dashboard": False}
        self._scheduler = Scheduler(host=asked, worker_ttl="1000d", **shared)
        await self._scheduler
        self.address = f"{asked.rpartition(':')[0]}:{self._scheduler.port}"
        layout = Layout(layout.home, {**layout.addresses, layout.home: self.address})
        # Only the scheduler talks to the worker. Its memory limit would pause a parameter server.
        self._worker = Worker(
            self._scheduler.address, host=LOOPBACK, nthreads=1, memory_limit=0, **shared
        )
        host = self._worker.extensions[EXTENSION] = Host(layout, security, config)
        await self._worker
        local_hosts[self.address] = host

    def stop(self) -> None:
        async def stop() -> None:
            await self._worker.close()
            await self._scheduler.close()

        del local_hosts[self.address]
        spawn(stop()).result()
        self._scratch.cleanup()
