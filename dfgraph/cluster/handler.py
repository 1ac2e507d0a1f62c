"""Answering a request that has reached a Dask worker."""

from __future__ import annotations

import asyncio
import logging
import pickle
import threading
from concurrent.futures import Future
from typing import Any

from dfgraph.cluster.links import EXTENSION
from dfgraph.cluster.messages import serve_dfgraph
from dfgraph.cluster.worker import Worker
from dfgraph.core import errors


async def handle(request: bytes, dask_worker: Any) -> bytes:
    """Return the pickled result of a pickled request, or the `OpError` that it ends in."""
    logging.getLogger("distributed.worker").addFilter(_is_about_something_else)
    if EXTENSION not in dask_worker.extensions:
        dask_worker.extensions[EXTENSION] = Worker.alone()
    worker, reply = dask_worker.extensions[EXTENSION], Future[bytes]()
    reply.set_running_or_notify_cancel()

    def answer() -> None:
        try:
            data = pickle.dumps(worker.answer(pickle.loads(request)), pickle.HIGHEST_PROTOCOL)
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
