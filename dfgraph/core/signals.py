"""Holding Python's signal handlers back while a run changes state.

Python runs a handler between any two bytecodes of the main thread, whichever thread the signal
reached, so a signal mask would not stop it. The handlers are swapped for one that takes notes.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # `signal` makes enums, at 20 times the cost.
import _thread
import math
import os
import signal
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from types import FrameType
from typing import Any, TypeVar

_Result = TypeVar("_Result")

GRACE_SECONDS = 2.0
"""How long a held signal waits for a run that blocks or loops, and so may never end."""

_SIGNALS = tuple(map(int, signal.valid_signals()))


class _Hold:
    def __init__(self) -> None:
        self.thread = threading.main_thread().ident
        self.is_on = False
        self.may_break_in = False
        self.installed: tuple[Any, ...] = ()
        self.handlers: dict[int, Any] = {}
        self.pending: dict[int, FrameType | None] = {}
        self.due_at = 0.0


_hold = _Hold()


def hold() -> None:
    """Hold signals until the enclosing `releasing` call ends. Other threads need no hold."""
    if _hold.is_on or _thread.get_ident() != _hold.thread:
        return
    installed = tuple(map(_signal.getsignal, _SIGNALS))
    if installed != _hold.installed:
        _hold.handlers = {
            number: _hold.handlers[number] if handler is _note else handler
            for number, handler in zip(_SIGNALS, installed, strict=True)
            if callable(handler)
        }
        _hold.installed = installed
    _hold.is_on = True
    for number in _hold.handlers:
        _signal.signal(number, _note)


def releasing(function: Callable[..., _Result], *args: Any) -> _Result:
    """Call a function that may `hold` signals, and then the handlers of those that came."""
    if _hold.is_on or _thread.get_ident() != _hold.thread:
        return function(*args)
    try:
        return function(*args)
    finally:
        _release()


def sheltered(function: Callable[[], _Result]) -> _Result:
    """Call code that an exception would ruin, such as a generator, with signals held.

    It may block without calling `deliver_overdue`, so an overdue signal breaks into it.
    """
    if _thread.get_ident() != _hold.thread:
        return function()
    was_on, before = _hold.is_on, _hold.may_break_in
    try:
        _hold.may_break_in = True
        hold()
        return function()
    finally:
        _hold.may_break_in = before
        if not was_on:
            _release()


def deliver_overdue() -> None:
    """Run the handlers that have waited too long. The hold then goes on."""
    if _hold.pending and _thread.get_ident() == _hold.thread and _is_overdue():
        try:
            _release()
        finally:
            hold()


def _is_overdue() -> bool:
    """The grace starts when this is first asked, so slow kernels before a loop do not use it up."""
    now = time.monotonic()
    _hold.due_at = min(_hold.due_at, now + GRACE_SECONDS)
    return now >= _hold.due_at


def is_interruption(error: BaseException) -> bool:
    """Whether `error` came from a signal handler, and so says nothing of the code that it hit."""
    handlers = [_signal.getsignal(number) for number in _SIGNALS] + [*_hold.handlers.values()]
    codes = {getattr(getattr(each, "func", each), "__code__", None) for each in handlers}
    frames = traceback.walk_tb(error.__traceback__)
    return not isinstance(error, Exception) or any(frame.f_code in codes for frame, _ in frames)


def _note(number: int, frame: FrameType | None) -> None:
    if not _hold.is_on:  # Another signal's exception cut `_release` short.
        _signal.signal(number, handler := _hold.handlers[number])
        handler(number, frame)
        return
    if not _hold.pending:
        _hold.due_at = math.inf
        _thread.start_new_thread(_remind, (number, _hold.pending))  # `threading` takes locks.
    _hold.pending[number] = frame
    if _hold.may_break_in:
        deliver_overdue()


def _remind(number: int, pending: dict[int, FrameType | None]) -> None:
    """Send a signal again if it is overdue in sheltered code, which wakes a blocked call."""
    while _hold.pending is pending:
        time.sleep(GRACE_SECONDS / 100)
        if _hold.may_break_in and _is_overdue() and _hold.pending is pending:
            if hasattr(signal, "pthread_kill") and _hold.thread is not None:
                signal.pthread_kill(_hold.thread, number)
            else:
                signal.raise_signal(number)
            return


def _release() -> None:
    if not _hold.is_on:
        return
    try:
        for number, handler in _hold.handlers.items():
            if _signal.getsignal(number) is _note:  # A `py_func` may have set its own.
                _signal.signal(number, handler)
    finally:
        _hold.is_on = False
        if pending := _hold.pending:
            _hold.pending = {}
            with ExitStack() as calls:  # Each runs, even if an earlier one raises.
                for number, frame in reversed(pending.items()):
                    calls.callback(_hold.handlers[number], number, frame)


def _after_fork() -> None:
    """Give a child its handlers back, for it may never return to the run that holds them."""
    _hold.thread, _hold.pending, _hold.may_break_in = _thread.get_ident(), {}, False
    _release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
