"""The tasks of a run whose ops may wait for each other, such as the two ends of a queue.

They run in order on the caller's thread. One that must wait before it has done anything is tried
again later. Only one that must wait half way keeps its thread, and a new thread takes the rest.
"""

from __future__ import annotations

import contextvars
import heapq
import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

from dfgraph.core import errors

POLL_SECONDS = 0.05
"""How long a blocked thread waits before it asks again whether its run may go on."""


class Task(NamedTuple):
    """The place of one task among the others."""

    needs: int
    """How many tasks must end before it starts."""
    followers: Sequence[int]
    may_restart: bool


class _Postponed(BaseException):
    """Unwinds a task that is to be tried again."""


class _Current(threading.local):
    run: _Run | None = None
    may_postpone = False
    is_cancelled: Callable[[], bool] | None = None


_current = _Current()


def run(tasks: Sequence[Task], check: Callable[[], None], *bodies: Callable[[], None]) -> None:
    """Call the body of each task. `check` raises if the run must stop."""
    _Run(tasks, bodies).finish(check)


def before_waiting(untouched: bool = False) -> None:
    """Let the other tasks go on. A kernel that is `untouched` so far may be called again."""
    if untouched and _current.may_postpone:
        raise _Postponed
    each = _current.run
    while each is not None:
        each.add_thread()
        each = each.outer


def cancel_when(condition: Callable[[], bool]) -> None:
    """Give a thread that works for no run its own reason to stop."""
    _current.is_cancelled = condition


def check_others() -> None:
    """Raise if another task of this thread's run has failed, or nobody wants its work."""
    if _current.is_cancelled is not None and _current.is_cancelled():
        raise errors.CancelledError.of("The work is no longer wanted.")
    each = _current.run
    while each is not None:
        if each.error is not None:
            raise errors.CancelledError.of("Another op of the run failed.")
        each = each.outer


class _Run:
    def __init__(self, tasks: Sequence[Task], bodies: Sequence[Callable[[], None]]) -> None:
        self.tasks, self.bodies = tasks, bodies
        self.outer = _current.run
        self.needs = [task.needs for task in tasks]
        self.ready = [index for index, count in enumerate(self.needs) if not count]
        self.postponed: list[int] = []
        self.left = len(tasks)
        self.error: BaseException | None = None
        self.lock = threading.RLock()
        self.helpers: list[threading.Thread] = []
        self.changed: threading.Condition | None = None  # Only while the caller's thread is idle.

    def finish(self, check: Callable[[], None]) -> None:
        try:
            self.work()
            while self.left and self.error is None:
                before_waiting()
                check()
                with self.lock:
                    if self.left and not (self.ready or self.postponed):
                        self.changed = threading.Condition(self.lock)
                        self.changed.wait(POLL_SECONDS)
                        self.changed = None
                self.work()
        except BaseException as error:
            self.fail(error)
        for helper in self.helpers:
            helper.join()
        if self.error is not None:
            raise self.error

    def add_thread(self) -> None:
        with self.lock:
            if (self.ready or self.postponed) and self.error is None:
                # The context holds NumPy's error state and the profile.
                enter = contextvars.copy_context().run
                helper = threading.Thread(None, enter, "dfgraph-task", [self.work], daemon=True)
                helper.start()
                self.helpers.append(helper)

    def work(self) -> None:
        """Run tasks until none is ready."""
        outer = _current.run, _current.may_postpone
        _current.run = self
        try:
            while (index := self.claim()) is not None:
                try:
                    self.bodies[index]()
                except _Postponed:
                    with self.lock:
                        self.postponed.append(index)
                else:
                    self.complete(index)
        except BaseException as error:
            self.fail(error)
        finally:
            _current.run, _current.may_postpone = outer

    def claim(self) -> int | None:
        with self.lock:
            if self.changed is not None:  # The caller's thread is better: it has the workers.
                self.changed.notify()
            elif self.error is None and self.ready:
                index = heapq.heappop(self.ready)
                _current.may_postpone = self.tasks[index].may_restart
                return index
            elif self.error is None and self.postponed:
                _current.may_postpone = False
                return self.postponed.pop(0)
            return None

    def complete(self, index: int) -> None:
        with self.lock:
            self.left -= 1
            for follower in self.tasks[index].followers:
                self.needs[follower] -= 1
                if not self.needs[follower]:
                    heapq.heappush(self.ready, follower)
            while self.postponed:
                heapq.heappush(self.ready, self.postponed.pop())

    def fail(self, error: BaseException) -> None:
        with self.lock:
            if self.error is None or not isinstance(error, Exception):
                self.error = error
