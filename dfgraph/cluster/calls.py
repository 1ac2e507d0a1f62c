"""What crosses the wire, and the function that receives it on a Dask worker."""

from __future__ import annotations

import asyncio
import logging
import pickle
import threading
from concurrent.futures import Future
from typing import Any, NamedTuple

from dfgraph.cluster.links import EXTENSION
from dfgraph.core import errors


class Token(NamedTuple):
    """Stands for an object that stays in its task: a plan, or what a handle carries."""

    number: int


class Request(NamedTuple):
    """A call of a method of `Host` or, within a session, of its `Replica`."""

    session: str | None
    method: str
    args: tuple[Any, ...]
    seconds_left: float | None = None
    released: tuple[Token, ...] = ()


async def serve_dfgraph(request: bytes, dask_worker: Any) -> bytes:
    """Return the pickled result of a pickled request, or the `OpError` that it ends in."""
    from dfgraph.cluster.host import Host  # A host makes calls of its own.

    logging.getLogger("distributed.worker").addFilter(_is_about_something_else)
    if EXTENSION not in dask_worker.extensions:
        dask_worker.extensions[EXTENSION] = Host.alone()
    host, reply = dask_worker.extensions[EXTENSION], Future[bytes]()
    reply.set_running_or_notify_cancel()

    def answer() -> None:
        try:
            data = pickle.dumps(host.answer(pickle.loads(request)), pickle.HIGHEST_PROTOCOL)
        except errors.OpError as error:
            data = pickle.dumps(error)
        except Exception as error:
            data = pickle.dumps(errors.error_class(error).of(f"{type(error).__name__}: {error}"))
        reply.set_result(data)

    # Any number of calls may be blocked on queues, which would use up a pool of threads.
    threading.Thread(target=answer, name="dfgraph-call", daemon=True).start()
    return await asyncio.wrap_future(reply)


def _is_about_something_else(record: logging.LogRecord) -> bool:
    """Dask would log a line for every training step."""
    return record.args != (serve_dfgraph.__name__,)
