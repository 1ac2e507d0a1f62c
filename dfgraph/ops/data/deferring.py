"""Putting work off while an iterator replays, since few of those elements are ever looked at."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from dfgraph.ops.queues.rows import Element


class _Replay(threading.local):
    defers = False


replay = _Replay()


class _Deferred(Sequence[Any]):
    """An element that is made when it is first read."""

    def __init__(self, function: Callable[[Any], Element], argument: Any) -> None:
        self._state: Any = function, argument

    def _components(self) -> list[Any]:
        if isinstance(state := self._state, tuple):
            self._state = list(state[0](state[1]))
        components: list[Any] = self._state
        return components

    def __getitem__(self, index: Any) -> Any:
        return self._components()[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._components())

    def __len__(self) -> int:
        return len(self._components())


def deferrable(function: Callable[[Any], Element]) -> Callable[[Any], Element]:
    """Wrap a function that makes one element of each argument, and keeps no state."""
    return lambda argument: _Deferred(function, argument) if replay.defers else function(argument)
