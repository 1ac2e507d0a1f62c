"""A session's way to one other task."""

from __future__ import annotations

import pickle
import threading
import time
import uuid
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from distributed import Security

from dfgraph.cluster.links import Link
from dfgraph.cluster.messages import Request, Token, serve_dfgraph
from dfgraph.cluster.mirror import Mirror
from dfgraph.core import errors
from dfgraph.core.graph import Graph
from dfgraph.runtime.state import SessionState
from dfgraph_proto import ConfigProto
from dfgraph_proto.tensors import Array


class Channel:
    """Connects on first use, and keeps the task's copy of the graph up to date."""

    def __init__(
        self,
        address: str,
        security: Security,
        may_be_starting: bool,
        graph: Graph,
        config: ConfigProto,
        state: SessionState,
    ) -> None:
        self.released: deque[Token] = deque()
        """The objects that the task may drop. They go along with the next call."""
        self._connect = partial(Link.to, address, security, may_be_starting, state.check_running)
        self._graph = graph
        self._config = config
        self._state = state
        self._session = uuid.uuid4().hex
        self._mirror = Mirror(graph)
        self._link: Link | None = None
        self._updating = threading.Lock()

    def call(self, method: str, *args: Any) -> Any:
        """Return the result of a method of this session's `WorkerSession` in the task."""
        return self.start(method, *args)()

    def start(self, method: str, *args: Any) -> Callable[[], Any]:
        """As `call`, but return at once, with a function that waits for the result."""
        with self._updating:
            link = self._link = self._link or self._open()
            if growth := self._mirror.growth():
                # Giving up half-way would leave it unknown what the task has.
                ask(link, Request(self._session, "extend", (growth,)))
        deadline = self._state.deadline.at
        left = None if deadline is None else deadline - time.monotonic()
        released = []
        with suppress(IndexError):
            while True:
                released.append(self.released.popleft())
        request = Request(self._session, method, args, left, tuple(released))
        call = link.start(serve_dfgraph, pickle.dumps(request, pickle.HIGHEST_PROTOCOL))
        return lambda: _opened(link.finish(call, self._state.check_running), self._graph)

    def close(self) -> None:
        if self._link is not None:
            self._link.close()

    def _open(self) -> Link:
        link = self._connect()
        weakref.finalize(self, link.close)
        ending = link.end_with(serve_dfgraph, pickle.dumps(Request(None, "end", (self._session,))))
        link.finish(ending, lambda: None)
        ask(link, Request(None, "open", (self._session, self._config.SerializeToString())))
        return link


def ask(link: Link, request: Request) -> Any:
    """Return the result of a request that does not block."""
    call = link.start(serve_dfgraph, pickle.dumps(request, pickle.HIGHEST_PROTOCOL))
    return _opened(link.finish(call, lambda: None))


def _opened(reply: bytes, graph: Graph | None = None) -> Any:
    result = pickle.loads(reply)
    if not isinstance(result, errors.OpError):
        return result
    if graph is not None and result.node_def is not None:
        result.op = graph.operations.get(result.node_def.name)
    raise result


class Remote:
    """An object that another task keeps for as long as this exists."""

    def __init__(self, channel: Channel, token: Token) -> None:
        self.channel = channel
        self.token = token

    def read(self) -> Array:
        """Return the value of a variable. A plan calls this on a ref, as on a local one."""
        value: Array = self.channel.call("read", self.token)
        return value

    def __del__(self) -> None:
        self.channel.released.append(self.token)


class RemotePlan:
    """A plan that another task compiles, by a method of `WorkerSession`, when it first runs."""

    def __init__(self, channel: Channel, compiler: str, *description: Any) -> None:
        self._channel = channel
        self._compile = partial(channel.call, compiler, *description)
        self._compiled: Remote | None = None

    def start(self, *inputs: Any, method: str = "run") -> Callable[[], Sequence[Any]]:
        """Start a run, and return a function that waits for its results."""
        channel = self._channel
        plan = self._compiled = self._compiled or Remote(channel, self._compile())
        sent = [each.token if isinstance(each, Remote) else each for each in inputs]
        reply = channel.start(method, plan.token, sent)

        def results(_kept_alive: object = inputs) -> Sequence[Any]:
            return [Remote(channel, x) if isinstance(x, Token) else x for x in reply()]

        return results
