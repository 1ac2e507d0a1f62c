"""Dask's scheduler and worker without their web servers, which would answer anyone."""

from __future__ import annotations

from typing import Any

import distributed


class _NoWebServer:
    def start_http_server(self, *args: Any, **kwargs: Any) -> None:
        """Dask has no setting that keeps this port shut, even with the dashboard off."""


class DaskScheduler(_NoWebServer, distributed.Scheduler):  # type: ignore[misc]
    pass


class DaskWorker(_NoWebServer, distributed.Worker):  # type: ignore[misc]
    pass
