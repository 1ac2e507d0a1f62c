"""Making the items of an iterator on threads before they are asked for, and giving them in order.

A thread ends soon after it runs out of work, so none outlives a session or keeps it alive.
"""

from __future__ import annotations

import os
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from time import monotonic
from typing import Any

import numpy as np

from dfgraph.core import errors, forks, tasks
from dfgraph.ops.data.deferring import replay
from dfgraph.ops.data.streams import Items, is_stop
from dfgraph.ops.queues.handles import Poll

_MOST_THREADS = 64
_PATIENCE_SECONDS = 1.0  # How long a fork, or the end of a pass, waits for items in the making.
_QUICK_SECONDS, _SLOW_SECONDS = 0.001, 0.01
_THREAD_NAME = "dfgraph-data"


class Pace:
    """Whether a node's items take long enough to repay handing them from thread to thread.

    A thread cannot tell, for it also waits for the GIL. So after a while the reader makes the
    items itself, and times them.
    """

    def __init__(self) -> None:
        self.left_to_threads = 256
        self.excess = 0.0

    def made_by_thread(self, seconds: float) -> None:
        self.left_to_threads -= seconds < _SLOW_SECONDS

    def made_by_reader(self, seconds: float) -> None:
        self.excess = max(self.excess + min(seconds, _SLOW_SECONDS) - _QUICK_SECONDS, 0)
        if self.excess > _SLOW_SECONDS:  # One slow item is not enough.
            self.left_to_threads, self.excess = 1024, 0


class _Slot:
    """The place of one item, which its thread fills."""

    is_filled = False
    item: Any = None
    error: BaseException | None = None


class _Makers:
    """The threads of one pass. They take turns to read `items`, and call `function` together."""

    def __init__(
        self, items: Items, function: Callable[[Any], Any], pace: Pace, threads: int, depth: int
    ) -> None:
        self.items, self.function, self.pace = items, function, pace
        self.most_threads, self.depth = min(threads, _MOST_THREADS), depth
        self.turns: AbstractContextManager[Any] = nullcontext()
        self.slots: deque[_Slot] = deque()
        self.threads: set[threading.Thread] = set()
        self.changed = threading.Condition()
        self.is_reading = self.has_ended = self.is_abandoned = False
        _all_makers.add(forks.mended(self, _Makers._lose_threads))

    def is_wanted(self) -> bool:
        return self.pace.left_to_threads > 0 and not (self.has_ended or self.is_abandoned or _forks)

    def take(self, poll: Poll) -> _Slot | None:
        """Wait for the next item. Return None if it is the reader's to make."""
        with self.changed:
            while not (self.slots and self.slots[0].is_filled):
                self._start_threads()
                if not self.threads:
                    return None
                poll()
                self.changed.wait(tasks.POLL_SECONDS)
            self._start_threads()
            self.changed.notify_all()
            return self.slots.popleft()

    def abandon(self) -> None:
        self.is_abandoned = True
        _await_threads([self])

    def _start_threads(self) -> None:
        while len(self.threads) < self.most_threads and self.is_wanted():
            thread = threading.Thread(target=self._work, name=_THREAD_NAME, daemon=True)
            thread.start()
            self.threads.add(thread)

    def _work(self) -> None:
        np.seterr(all="ignore")
        tasks.cancel_when(lambda: self.is_abandoned)
        while slot := self._claim():
            began = monotonic()
            try:
                slot.item = self.function(self._read())
            except BaseException as error:
                slot.error = error
                self.has_ended |= is_stop(error)
            with self.changed:
                slot.is_filled = True
                self.pace.made_by_thread(monotonic() - began)
                self.changed.notify_all()

    def _claim(self) -> _Slot | None:
        """Return the next slot, with the turn to read; or None if this thread is to end."""
        with self.changed:
            while self.is_wanted():
                if len(self.slots) < self.depth and not self.is_reading:
                    self.is_reading = True
                    self.slots.append(slot := _Slot())
                    return slot
                if not self.changed.wait(tasks.POLL_SECONDS) and len(self.slots) >= self.depth:
                    break
            self.threads.discard(threading.current_thread())
            self.changed.notify_all()
            return None

    def _read(self) -> Any:
        try:
            with self.turns:
                return next(self.items)
        except StopIteration:
            self.has_ended = True
            raise
        finally:
            with self.changed:
                self.is_reading = False
                if self.most_threads > 1:
                    self.changed.notify_all()

    def _lose_threads(self) -> None:
        self.changed, self.threads, self.is_reading = threading.Condition(), set(), False
        self.turns = nullcontext()
        for slot in self.slots:
            if not slot.is_filled:
                slot.is_filled = True
                slot.error = errors.AbortedError.of("The process forked while making this element.")


class Ahead:
    """`map(function, items)`, with up to `depth` results made early on some `threads`."""

    def __init__(
        self,
        items: Items,
        pace: Pace,
        poll: Poll,
        depth: int,
        function: Callable[[Any], Any] | None = None,
        threads: int = 1,
        turns: AbstractContextManager[Any] | None = None,
    ) -> None:
        """A thread holds `turns` while it reads, which lets several passes share a limit."""
        self._makers = _Makers(items, function or (lambda item: item), pace, threads, depth)
        self._makers.turns = turns or self._makers.turns
        self._results = items if function is None else map(function, items)
        self._poll = poll
        weakref.finalize(self, self._makers.abandon)

    def __iter__(self) -> Ahead:
        return self

    def __next__(self) -> Any:
        makers = self._makers
        if replay.defers and not (makers.threads or makers.slots):  # Threads would defer nothing.
            return next(self._results)
        pace = makers.pace
        may_be_made = pace.left_to_threads > 0 or makers.threads or makers.slots
        if may_be_made and (slot := makers.take(self._poll)):
            if slot.error is None:
                return slot.item
            try:
                raise slot.error
            finally:
                del slot  # A cycle through the traceback would keep this pass going.
        began = monotonic()
        item = next(self._results)
        if (seconds := monotonic() - began) > _QUICK_SECONDS or pace.excess:
            pace.made_by_reader(seconds)
        return item


_all_makers: weakref.WeakSet[_Makers] = weakref.WeakSet()
_forks: list[None] = []
"""An entry for each fork that is under way."""


def _await_threads(stopped: Iterable[_Makers]) -> None:
    due, threads = monotonic() + _PATIENCE_SECONDS, set()
    for makers in stopped:
        with makers.changed:
            makers.changed.notify_all()
            threads |= makers.threads
    if threading.current_thread() not in threads:  # The others may be waiting for this one.
        for thread in threads:
            thread.join(max(due - monotonic(), 0))


def _before_fork() -> None:
    """Let the threads finish their items, so that a child finds none half made."""
    _forks.append(None)
    _await_threads(list(_all_makers))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_forks.pop, after_in_child=_forks.clear
    )
