"""The thread pool that divides one kernel's work. NumPy lets go of the GIL, so it runs at once.

Within a `thread_scope`, BLAS is held to one thread. Each worker then takes a whole tile through
copy, product and activation within its own cache, which BLAS's own threads could not.
"""

from __future__ import annotations

import contextlib
import os
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from typing import Any, TypeVar

import numpy as np

_Item = TypeVar("_Item")

MIN_WORK = 1 << 16
"""The least work that repays waking a thread, in elements passed over once."""

requests = np.zeros(1, np.int64)
"""Counts the calls of `parallel_for` that wanted workers, in an array that compiled code sees."""


def cpu_allowance() -> int:
    """Return how many processors this process may run on, which can be fewer than there are."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@cache
def _raise_mmap_threshold() -> None:
    """Make glibc's allocator keep large arrays' pages, which would otherwise fault in every run.

    It raises the size from which it maps blocks afresh to that of the largest freed, up to 32 MiB.
    """
    np.empty(30 << 20, np.uint8)


@cache
def _blas_libraries() -> list[Any]:
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _set_threads(library: Any, count: int) -> None:
    # In newer threadpoolctl the public method ignores all threads but the first that called it.
    getattr(library, "_real_set_num_threads", library.set_num_threads)(count)


class _Job:
    """One worker's part in a `parallel_for`. Whoever takes `claim` first decides if it runs."""

    def __init__(self, drain: Callable[[], None]) -> None:
        self.drain: Callable[[], None] | None = drain
        self.claim = threading.Lock()
        self.error: BaseException | None = None

    def run(self) -> None:
        if self.claim.acquire(blocking=False):
            try:
                if self.drain is not None:
                    self.drain()
            except BaseException as error:
                self.error = error
            finally:
                self.claim.release()


class _Pool:
    """Lighter than `ThreadPoolExecutor`, whose futures cost as much as a small tile."""

    def __init__(self) -> None:
        self.jobs: queue.SimpleQueue[_Job] = queue.SimpleQueue()
        self.lock = threading.RLock()  # A signal handler may run a graph, or fork.
        self.workers = 0
        self.open_scopes = 0
        self.blas_threads: list[int] = []

    def grow(self, workers: int) -> None:
        with self.lock:
            for _ in range(self.workers, workers):
                threading.Thread(target=self._serve, name="dfgraph-worker", daemon=True).start()
                self.workers += 1

    def _serve(self) -> None:
        np.seterr(all="ignore")
        while True:
            self.jobs.get().run()

    def hold_blas(self) -> int:
        """Return how many threads BLAS had, which follows the user's environment."""
        with self.lock:
            if not self.open_scopes:
                self.blas_threads = [library.num_threads for library in _blas_libraries()]
                for library in _blas_libraries():
                    _set_threads(library, 1)
            self.open_scopes += 1
            return max(self.blas_threads, default=0) or cpu_allowance()

    def release_blas(self) -> None:
        with self.lock:
            self.open_scopes -= 1
            if not self.open_scopes:
                for library, count in zip(_blas_libraries(), self.blas_threads, strict=True):
                    _set_threads(library, count)


class _Current(threading.local):
    size = 1
    in_thread_scope = False

    def __init__(self) -> None:
        self.kept: dict[object, Any] = {}


_pool, _current = _Pool(), _Current()


def _start_afresh() -> None:
    """A forked child has none of the threads, so BLAS gets back what their scopes took from it."""
    global _pool
    inherited, _pool = _pool, _Pool()
    _current.kept.clear()
    if inherited.open_scopes:
        _pool.open_scopes, _pool.blas_threads = 1, inherited.blas_threads
        if not _current.in_thread_scope:
            _pool.release_blas()


if hasattr(os, "register_at_fork"):
    # BLAS holds a lock of its own while it changes its threads, which a child must not inherit.
    os.register_at_fork(
        before=lambda: _pool.lock.acquire(),
        after_in_parent=lambda: _pool.lock.release(),
        after_in_child=_start_afresh,
    )


@contextlib.contextmanager
def thread_scope(threads: int = 0) -> Iterator[None]:
    """Let this thread's kernels use `threads` threads or, given 0, as many as BLAS would."""
    _raise_mmap_threshold()
    available = _pool.hold_blas()
    _current.size, _current.in_thread_scope = threads or available, True
    try:
        yield
    finally:
        _current.size, _current.in_thread_scope = 1, False
        _pool.release_blas()


def in_thread_scope() -> bool:
    return _current.in_thread_scope


def thread_count() -> int:
    return _current.size


def kept_in_thread_scope(create: Callable[[int], _Item]) -> _Item:
    """Return what `create` made, from the thread count, for this thread's scopes of that count."""
    key, kept = (create, _current.size), _current.kept
    found: _Item = kept.get(key) or kept.setdefault(key, create(_current.size))
    return found


def threads_for(work: int) -> int:
    """Return how many threads should divide `work`, which is measured as `MIN_WORK` is."""
    return max(1, min(_current.size, work // MIN_WORK))


@lru_cache(maxsize=1024)
def cut(count: int, parts: int) -> tuple[slice, ...]:
    """Divide `count` items into at most `parts` runs of nearly equal length."""
    parts = max(1, min(parts, count))
    return tuple([slice(count * i // parts, count * (i + 1) // parts) for i in range(parts)])


def start(task: Callable[[], None]) -> None:
    """Have a worker call `task`, which should return soon after `requests` changes."""
    _pool.grow(_current.size - 1)
    _pool.jobs.put(_Job(task))


def parallel_for(task: Callable[[_Item], object], items: Sequence[_Item]) -> None:
    """Call `task` on every item, in any order, on the threads of the current scope."""
    size = _current.size
    helpers = min(size, len(items)) - 1
    remaining = iter(items)

    def drain() -> None:
        for item in remaining:
            task(item)

    if helpers < 1:
        return drain()
    if _pool.workers < helpers:
        _pool.grow(helpers)
    requests[0] += 1
    jobs = [_Job(drain) for _ in range(helpers)]
    for job in jobs:
        _pool.jobs.put(job)
    _current.size = 1  # The pool is busy, so a task works alone.
    try:
        drain()
    finally:
        _current.size = size
        for job in jobs:
            job.claim.acquire()
            job.drain = None  # The queue may hold the job for a while, but not its arrays.
    for job in jobs:
        if job.error is not None:
            raise job.error
    return None
