"""A task in this process: a Dask scheduler at the task's address, with one worker beside it."""

from __future__ import annotations

import logging
from collections.abc import Mapping

import dask.config
from distributed import Scheduler, Security, Worker

from dfgraph.cluster.host import Host
from dfgraph.cluster.links import EXTENSION, spawn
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
        security = security or Security()
        if security.require_encryption:
            addresses = {key: x.replace("tcp://", "tls://") for key, x in addresses.items()}
        logging.getLogger("distributed").setLevel(logging.WARNING)
        dask.config.set({"distributed.scheduler.reuse-broadcast-comm": True})
        try:
            spawn(self._start(Layout(task, addresses), security, config)).result()
        except RuntimeError as error:  # Dask's wrapper for whatever kept a server from starting.
            cause = error.__cause__ or error
            problem = f"Could not start {task} at {addresses[task]}: {cause}"
            raise errors.UnknownError.of(problem) from None

    async def _start(self, layout: Layout, security: Security, config: ConfigProto) -> None:
        asked = layout.addresses[layout.home]
        # Dask always opens a web server, which is shut again before it can answer anyone.
        unwanted = {"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"}
        self._scheduler = Scheduler(host=asked, security=security, worker_ttl="1000d", **unwanted)
        self._scheduler.http_server.stop()
        await self._scheduler
        self.address = f"{asked.rpartition(':')[0]}:{self._scheduler.port}"
        layout = Layout(layout.home, {**layout.addresses, layout.home: self.address})
        # Only the scheduler talks to the worker. Its memory limit would pause a parameter server.
        self._worker = Worker(
            self._scheduler.address,
            host=LOOPBACK,
            security=security,
            nthreads=1,
            memory_limit=0,
            **unwanted,
        )
        host = self._worker.extensions[EXTENSION] = Host(layout, security, config)
        await self._worker
        self._worker.http_server.stop()
        local_hosts[self.address] = host

    def stop(self) -> None:
        async def stop() -> None:
            await self._worker.close()
            await self._scheduler.close()

        del local_hosts[self.address]
        spawn(stop()).result()
