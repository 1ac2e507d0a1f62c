"""State that a forked child must mend, for it has only the thread that forked."""

from __future__ import annotations

import logging  # noqa: F401  # First, or a fork would hold its lock while waiting for `postponed`.
import os
import threading
from collections.abc import Callable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

_Item = TypeVar("_Item")

_repairs: WeakKeyDictionary[Any, Callable[[Any], None]] = WeakKeyDictionary()


postponed = threading.RLock()
"""A fork waits for whoever holds this, as around a slow import that a child could not finish."""


def mended(item: _Item, repair: Callable[[_Item], None]) -> _Item:
    """Return `item`. Every child that is forked while it lives calls `repair` on it."""
    _repairs[item] = repair
    return item


def lock() -> threading.RLock:
    """Return a lock that is free in a child if another thread held it."""
    return mended(threading.RLock(), _free)


def _free(lock: Any) -> None:
    """Take a reentrant lock from a thread that no longer exists."""
    if lock.acquire(blocking=False):
        lock.release()
    else:
        lock._at_fork_reinit()  # As `logging` and `threading` do with their own.


def _repair_all() -> None:
    for item, repair in list(_repairs.items()):
        repair(item)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_repair_all)
    os.register_at_fork(
        before=postponed.acquire,
        after_in_parent=postponed.release,
        after_in_child=postponed.release,
    )
