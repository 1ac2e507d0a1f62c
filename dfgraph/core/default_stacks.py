"""The default graph and the default session, each a stack per thread."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

if TYPE_CHECKING:
    from dfgraph.core.graph import Graph

_Item = TypeVar("_Item")


class Runner(Protocol):
    """What `Tensor.eval` and `Operation.run` need of a session."""

    @property
    def graph(self) -> Graph: ...

    def run(self, fetches: Any, feed_dict: Any = None) -> Any: ...


class DefaultStack(threading.local, Generic[_Item]):
    """The objects that this thread has made the default, innermost last."""

    def __init__(self) -> None:
        self.items: list[_Item] = []

    @contextmanager
    def holding(self, item: _Item) -> Iterator[_Item]:
        items = self.items
        items.append(item)
        try:
            yield item
        finally:
            # Interactive sessions close in any order, so this may not be the innermost.
            del items[len(items) - 1 - items[::-1].index(item)]


graphs: DefaultStack[Graph] = DefaultStack()
sessions: DefaultStack[Runner] = DefaultStack()


def get_default_session() -> Any:
    """Return this thread's innermost default session, or None."""
    return sessions.items[-1] if sessions.items else None


def run_in_session(fetch: Any, feed_dict: Any, session: Runner | None) -> Any:
    """Run one tensor or operation in `session`, or else in the default session."""
    session = session or get_default_session()
    if session is None:
        raise ValueError(
            f"Cannot run {fetch.name!r}: No default session is registered. "
            "Use `with sess.as_default():` or pass `session=sess`."
        )
    if session.graph is not fetch.graph:
        raise ValueError(f"Cannot run {fetch.name!r}: its graph is not the session's graph.")
    return session.run(fetch, feed_dict)
