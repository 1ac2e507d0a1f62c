"""`Coordinator`: stopping a group of threads together, and passing on the first error."""

from __future__ import annotations

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from dfgraph.core import errors

_POLL_SECONDS = 0.05


class Coordinator:
    """Tells threads when to stop. Errors of `clean_stop_exception_types` are a normal end."""

    def __init__(self, clean_stop_exception_types: Iterable[type[Exception]] | None = None) -> None:
        clean = clean_stop_exception_types
        self._clean_types = (errors.OutOfRangeError,) if clean is None else tuple(clean)
        self._lock = threading.Lock()
        self._stop = threading.Event()
        self._error: BaseException | None = None
        self._threads: set[threading.Thread] = set()
        self.joined = False

    def request_stop(self, ex: BaseException | tuple[Any, ...] | None = None) -> None:
        """Ask all threads to stop. `join` raises the error, or `exc_info`, of the first to ask."""
        error = ex[1] if isinstance(ex, tuple) else ex
        if isinstance(error, self._clean_types):
            error = None
        with self._lock:
            if self.joined and error is not None:  # Nobody is left to report it.
                raise error
            if not self._stop.is_set():
                self._error = error
                self._stop.set()

    def clear_stop(self) -> None:
        """Forget the request to stop, and its error."""
        with self._lock:
            self.joined, self._error = False, None
            self._stop.clear()

    def should_stop(self) -> bool:
        """Return whether a stop was requested."""
        return self._stop.is_set()

    def wait_for_stop(self, timeout: float | None = None) -> bool:
        """Wait for a request to stop. Return False if `timeout` seconds passed first."""
        return self._stop.wait(timeout)

    @contextmanager
    def stop_on_exception(self) -> Iterator[None]:
        """Turn an exception in a block into a request to stop."""
        try:
            yield
        except BaseException:
            self.request_stop(sys.exception())

    def register_thread(self, thread: threading.Thread) -> None:
        """Have `join` wait for a thread."""
        with self._lock:
            self._threads.add(thread)

    def join(
        self,
        threads: Iterable[threading.Thread] | None = None,
        stop_grace_period_secs: float = 120,
        ignore_live_threads: bool = False,
    ) -> None:
        """Wait for `threads` and the registered ones, then raise the error that stopped them."""
        with self._lock:
            waiting = self._threads.union(threads or ())
        deadline = float("inf")
        while (
            alive := [each for each in waiting if each.is_alive()]
        ) and time.monotonic() < deadline:
            if self.should_stop():
                deadline = min(deadline, time.monotonic() + stop_grace_period_secs)
            alive[0].join(_POLL_SECONDS)
        with self._lock:
            self.joined, self._threads = True, set()
        self.raise_requested_exception()
        if alive:
            names = " ".join(each.name for each in alive)
            message = f"Coordinator stopped with threads still running: {names}"
            if not ignore_live_threads:
                raise RuntimeError(message)
            logging.getLogger(__name__).info(message)

    def raise_requested_exception(self) -> None:
        """Raise the error that was passed to `request_stop`, if any."""
        if self._error is not None:
            raise self._error


class LooperThread(threading.Thread):
    """Calls `target`, or `run_loop`, until `coord` stops: on a timer or, given None, at once."""

    def __init__(
        self,
        coord: Coordinator,
        timer_interval_secs: float | None,
        target: Callable[..., object] | None = None,
        args: Sequence[Any] | None = None,
        kwargs: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(coord, Coordinator):
            raise ValueError(f"'coord' argument must be a Coordinator: {coord!r}")
        if target is None and (args or kwargs):
            raise ValueError("'args' and 'kwargs' need a 'target'")
        super().__init__(daemon=True)
        self._coord = coord
        self._interval = timer_interval_secs or 0
        self._call = target and (lambda: target(*args or (), **kwargs or {}))
        coord.register_thread(self)

    @staticmethod
    def loop(
        coord: Coordinator,
        timer_interval_secs: float | None,
        target: Callable[..., object],
        args: Sequence[Any] | None = None,
        kwargs: Mapping[str, Any] | None = None,
    ) -> LooperThread:
        """Start a thread that keeps calling `target`."""
        thread = LooperThread(coord, timer_interval_secs, target, args, kwargs)
        thread.start()
        return thread

    def run(self) -> None:
        with self._coord.stop_on_exception():
            self.start_loop()
            due = time.monotonic()
            while not self._coord.wait_for_stop(due - time.monotonic()):
                due += self._interval
                self.run_loop()
            self.stop_loop()

    def start_loop(self) -> None:
        """Called when the thread starts."""

    def run_loop(self) -> None:
        """Called in each turn."""
        if self._call:
            self._call()

    def stop_loop(self) -> None:
        """Called when the thread stops."""
