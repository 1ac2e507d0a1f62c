"""Calling a function on one Dask worker, and noticing when that worker is gone."""

from __future__ import annotations

import asyncio
import atexit
import gc
import logging
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

from distributed import Client, Security
from distributed.comm.core import FatalCommClosedError
from distributed.utils import LoopRunner

from dfgraph.cluster.credentials import failure_to_connect
from dfgraph.core import errors

STARTUP_SECONDS = 300
"""How long a task that has never been reached may take to start."""
CONNECT_SECONDS = 10
"""How long any other may take to accept a connection."""
SILENCE_SECONDS = 60
"""How long a worker may fail to answer before it counts as lost."""
EXTENSION = "dfgraph"
"""The key of dfgraph's `Worker` among a Dask worker's extensions."""

_POLL_SECONDS = 0.1
_PROBE_SECONDS = 1
_GOODBYE_SECONDS = 2
_Result = TypeVar("_Result")
_reached: set[str] = set()
_open: set[Link] = set()
_closing: set[Future[None]] = set()
_starting_loop = threading.RLock()  # A finalizer may close a link at any moment.

Poll = Callable[[], None]
"""Raises once the caller should give up waiting."""


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="dfgraph-cluster", daemon=True).start()
    return loop


def spawn(work: Coroutine[Any, Any, _Result]) -> Future[_Result]:
    """Run `work` on the thread that all of this process's Dask clients and servers share."""
    with _starting_loop:
        return asyncio.run_coroutine_threadsafe(work, _event_loop())


def _result(future: Future[_Result], poll: Poll) -> _Result:
    try:
        while not wait([future], _POLL_SECONDS).done:
            poll()
    except BaseException:
        future.cancel()
        raise
    return future.result()


class _LockWithoutCollection:
    """Dask's lock for starting and stopping event loops, with no garbage collection while held.

    A client that failed to connect takes that lock when it is collected. If that happens as another
    client starts, that one hangs, and so does every later one in the process.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._was_collecting = False

    def __enter__(self) -> None:
        self._lock.acquire()
        self._was_collecting = gc.isenabled()
        gc.disable()

    def __exit__(self, *error: object) -> None:
        if self._was_collecting:
            gc.enable()
        self._lock.release()


LoopRunner._lock = _LockWithoutCollection()


class FailFastClient(Client):  # type: ignore[misc]
    """Closes when its scheduler goes. One that came back would have neither state nor jobs."""

    async def _reconnect(self) -> None:
        await self._close()


class Link:
    """A client of one scheduler, tied to the one worker of it that holds state."""

    def __init__(self, address: str, client: Client, worker: str) -> None:
        self.address = address
        self._last_call: tuple[Any, ...] = ()
        self._client = client
        self._worker = worker
        self._loss: str | None = None
        _open.add(self)

    @classmethod
    def to(cls, address: str, security: Security, may_be_starting: bool, poll: Poll) -> Link:
        """Connect to a scheduler. One that was reached before is lost, and is not waited for."""
        patience = STARTUP_SECONDS if may_be_starting and address not in _reached else 0
        give_up = time.monotonic() + patience
        while True:
            try:
                link = cls(address, *_result(spawn(_connect(address, security)), poll))
            except OSError as error:
                if time.monotonic() > give_up or isinstance(error, FatalCommClosedError):
                    raise failure_to_connect(address, error) from None
                logging.getLogger(__name__).warning("Still waiting for %s to start.", address)
            else:
                _reached.add(address)
                return link

    def start(self, function: Callable[..., Any], *args: Any) -> Future[Any]:
        """Call `function` on the worker. It is never retried, for it may change state."""
        if self._loss is not None:
            raise errors.UnavailableError.of(self._loss)

        async def run() -> Any:
            self._check_connected()
            return (await self._client.run(function, *args, workers=[self._worker]))[self._worker]

        return spawn(run())

    def end_with(self, function: Callable[..., Any], *args: Any) -> Future[Any]:
        """Have the worker call `function` once this link is closed, or this process is killed."""
        self._last_call = (function, *args)
        return self.start(_watch_client, self._client.id, function, args)

    def finish(self, call: Future[_Result], poll: Poll) -> _Result:
        """Wait for a call, which may block for any time, as long as the worker is there."""
        probe: Future[None] | None = None
        asked = time.monotonic()

        def watch() -> None:
            nonlocal probe, asked
            poll()
            waited = time.monotonic() - asked
            self._check_connected()
            if probe is not None and probe.done():
                probe.result()
                probe = None
            elif probe is None and waited > _PROBE_SECONDS:
                probe, asked = spawn(self._probe()), time.monotonic()
            elif waited > SILENCE_SECONDS:
                raise OSError(f"it has been silent for {SILENCE_SECONDS} seconds")

        try:
            return _result(call, watch)
        except (OSError, RuntimeError) as error:  # The latter is from a client that has closed.
            poll()
            self._loss = self._loss or (
                f"Lost the worker at {self.address}, and the variables that it held: {error}"
            )
            self.close()
            raise errors.UnavailableError.of(self._loss) from None

    def _check_connected(self) -> None:
        if self._client.status != "running":
            raise OSError("the connection was closed")

    async def _probe(self) -> None:
        self._check_connected()
        if not await self._client.nthreads([self._worker]):
            raise OSError("it has left its scheduler")
        await self._client.run(_holds_state, workers=[self._worker])

    def close(self) -> None:
        """Disconnect in the background, after the last call if the worker is still there."""
        if self not in _open:
            return
        _open.discard(self)

        async def hang_up() -> None:
            if self._last_call and self._loss is None and self._client.status == "running":
                with suppress(OSError):
                    call = self._client.run(*self._last_call, workers=[self._worker])
                    await asyncio.wait_for(call, _GOODBYE_SECONDS)
            await self._client.close()

        _closing.add(closing := spawn(hang_up()))
        closing.add_done_callback(_closing.discard)


@atexit.register
def _finish_closing() -> None:
    """A task would keep a session that nobody ends, and leave its runs blocked."""
    for link in _open.copy():
        link.close()
    wait(_closing.copy(), _GOODBYE_SECONDS)


async def _connect(address: str, security: Security) -> tuple[Client, str]:
    client = FailFastClient(
        address, timeout=CONNECT_SECONDS, security=security, asynchronous=True, set_as_default=False
    )
    try:
        await client
        await client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        holding = await client.run(_holds_state)
    except BaseException:
        await client.close()
        raise
    # Every session makes the same choice, and so finds the variables that earlier ones left.
    return client, min(holding, key=lambda worker: (not holding[worker], worker))


async def _watch_client(
    client: str, function: Callable[..., Any], args: tuple[Any, ...], dask_worker: Any
) -> None:
    async def watch() -> None:
        with suppress(OSError):  # The scheduler has stopped.
            while not any(
                event["action"] == "remove-client"
                for _, event in await dask_worker.scheduler.events(topic=client)
            ):
                await asyncio.sleep(_PROBE_SECONDS)
            await function(*args, dask_worker)

    dask_worker._ongoing_background_tasks.call_soon(watch)  # Dask cancels these when it stops.


def _holds_state(dask_worker: Any) -> bool:
    return EXTENSION in dask_worker.extensions
