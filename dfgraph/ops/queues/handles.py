"""Objects that a session keeps for an input pipeline, and the ops that name and use them."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, TypeVar

import numpy as np

from dfgraph.core import tasks
from dfgraph.core.registry import lookup
from dfgraph.ops.kit import Array, Context, Dims, Kernel, Op, Tensor, dtypes, no_gradient, op

Poll = Callable[[], None]
"""Raises once the run has timed out or its session is closed."""

_Kind = TypeVar("_Kind", bound="Resource")
_OpClass = TypeVar("_OpClass", bound=type[Op])


class Resource:
    """What the handle of a queue, a reader or an iterator carries in a run."""

    name = ""
    settings: dict[str, Any]

    def read(self) -> Array:
        """Return the value of an old-style handle, which is a ref to a container and a name."""
        return np.array([b"localhost", self.name.encode()], object)


def expect(kind: type[_Kind], handle: object) -> _Kind:
    """Return `handle`, which a graph file could have wired to anything."""
    if not isinstance(handle, kind):
        raise ValueError(f"the handle is not that of a {kind.__name__.lower()}")
    return handle


def wait(changed: threading.Condition, poll: Poll, untouched: bool) -> None:
    """Wait a while for a change. A kernel that is `untouched` so far may be called again."""
    poll()
    tasks.before_waiting(untouched)
    changed.wait(tasks.POLL_SECONDS)
    poll()  # A run that has ended meanwhile must not take an element.


def acquire(lock: threading.Lock | threading.RLock, poll: Poll) -> None:
    """Take a lock whose present holder may be blocked for any length of time."""
    while not lock.acquire(True, tasks.POLL_SECONDS):
        poll()
        tasks.before_waiting()


@contextmanager
def holding(lock: threading.Lock | threading.RLock, poll: Poll) -> Iterator[None]:
    acquire(lock, poll)
    try:
        yield
    finally:
        lock.release()


class MakesResource(Op):
    """An op whose output is its session's one object for this node, or for its `shared_name`."""

    container: str = ""
    shared_name: str = ""

    stateful = True
    grad = no_gradient

    def infer_shape(self) -> Dims:
        return () if self.output_dtypes[0] is dtypes.resource else (2,)

    def create(self, context: Context) -> Resource:
        raise NotImplementedError

    def bind(self, context: Context) -> Kernel:
        name = self.shared_name or context.node.name
        settings = self.attrs | {"op": self.signature.type.removesuffix("V2")}
        unseeded = not (settings.get("seed") or settings.get("seed2"))  # Then any seeds will do.

        def create() -> Resource:
            made = self.create(context)
            made.name, made.settings = name, settings
            return made

        resource = context.state(create, self.shared_name and (Resource, self.container, name))
        for key, value in resource.settings.items():
            if settings.get(key, value) != value and not (unseeded and key.startswith("seed")):
                raise ValueError(f"the shared {name!r} has {key} {value}, not {settings[key]}")
        return lambda: resource


class UsesResource(Op):
    """An op that acts on the object behind a handle."""

    waits: ClassVar[bool] = False
    """Its kernel may `wait` for another op, so the rest of its run must be able to go on."""

    stateful = True
    grad = no_gradient


def both_handles(
    op_type: str, inputs: str = "", outputs: str = ""
) -> Callable[[_OpClass], _OpClass]:
    """Register a class as `<op_type>V2`, and as `op_type` with string refs for its resources."""

    def register(cls: _OpClass) -> _OpClass:
        with_refs = (each.replace(":resource", ":&string") for each in (inputs, outputs))
        op(op_type, *with_refs)(type(op_type, (cls,), {}))
        return op(f"{op_type}V2", inputs, outputs)(cls)

    return register


def taking(handle: Tensor, op_type: str) -> type[Op]:
    """Return the version of an op type that takes this kind of handle."""
    return lookup(f"{op_type}V2" if handle.dtype is dtypes.resource else op_type)
