"""What crosses the wire between the processes of a cluster."""

from __future__ import annotations

import importlib
from typing import Any, NamedTuple

_HANDLER = "dfgraph.cluster.handler"
"""It lies above this module, for a worker that answers a request sends requests of its own."""


class Token(NamedTuple):
    """Stands for an object that stays in its task: a plan, or what a handle carries."""

    number: int


class Request(NamedTuple):
    """A call of a method of `Worker` or, within a session, of its `WorkerSession`."""

    session: str | None
    method: str
    args: tuple[Any, ...]
    seconds_left: float | None = None
    released: tuple[Token, ...] = ()


async def serve_dfgraph(request: bytes, dask_worker: Any) -> bytes:
    """What Dask runs for every request. The handler is found by name, in the receiving process."""
    reply: bytes = await importlib.import_module(_HANDLER).handle(request, dask_worker)
    return reply
