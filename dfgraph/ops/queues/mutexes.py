"""`CriticalSection`, and the ops with which one run at a time holds it."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from dfgraph.core import forks, nest
from dfgraph.core.composites import Composite
from dfgraph.core.default_graph import control_dependencies, init_scope
from dfgraph.core.graph import Graph
from dfgraph.core.traversal import sources_of, upstream_of
from dfgraph.ops.basic import group, identity
from dfgraph.ops.kit import (
    Context,
    Dims,
    Kernel,
    Operation,
    Tensor,
    apply,
    apply_op,
    dtypes,
    name_scope,
    op,
)
from dfgraph.ops.lists.tensor_array import TensorArray
from dfgraph.ops.lists.variants import Variant
from dfgraph.ops.queues.handles import MakesResource, Poll, Resource, UsesResource, expect, wait

_locks_of_run: ContextVar[set[_Lock]] = ContextVar("locks_of_run")


class Mutex(Resource):
    def __init__(self) -> None:
        self.holder: _Lock | None = None
        self.changed = threading.Condition()
        forks.mended(self, Mutex._lose_threads)

    def _lose_threads(self) -> None:
        self.changed = threading.Condition()
        if self.holder and self.holder.thread != threading.get_ident():
            self.holder = None


class _Lock(Variant):
    """One turn at a mutex."""

    def __init__(self, mutex: Mutex) -> None:
        self.mutex, self.thread = mutex, threading.get_ident()

    def acquire(self, poll: Poll) -> None:
        with self.mutex.changed:
            while self.mutex.holder:
                wait(self.mutex.changed, poll, untouched=True)
            _locks_of_run.get().add(self)
            self.mutex.holder = self

    def release(self) -> None:
        with self.mutex.changed:
            if self.mutex.holder is self:
                self.mutex.holder = None
                self.mutex.changed.notify_all()
        _locks_of_run.get(set()).discard(self)


def releasing_locks(function: Callable[..., Any], *feeds: Any) -> Any:
    """Call a plan. However that ends, it holds no mutex afterwards."""
    outer = _locks_of_run.set(held := set[_Lock]())
    try:
        return function(*feeds)
    finally:
        _locks_of_run.reset(outer)
        for each in held:
            each.release()


@op("MutexV2", outputs="resource:resource")
class MutexV2(MakesResource):
    def create(self, context: Context) -> Mutex:
        return Mutex()


@op("MutexLock", inputs="mutex:resource", outputs="mutex_lock:variant")
class MutexLock(UsesResource):
    mutates = True
    waits = True

    def infer_shape(self, mutex: Tensor) -> Dims:
        return ()

    def bind(self, context: Context) -> Kernel:
        def take(handle: Any) -> _Lock:
            (lock := _Lock(expect(Mutex, handle))).acquire(context.check_running)
            return lock

        return take


@op("ConsumeMutexLock", inputs="mutex_lock:variant")
class ConsumeMutexLock(UsesResource):
    def kernel(self) -> Kernel:
        def release(lock: Any) -> None:
            if not isinstance(lock, _Lock):
                raise ValueError("the input is not the lock of a mutex")
            lock.release()

        return release


class _Use(NamedTuple):
    """The resources that one `execute` uses, by name."""

    mutex: str
    resources: set[str]
    is_exclusive: bool


_uses: WeakKeyDictionary[Graph, list[_Use]] = WeakKeyDictionary()


class CriticalSection:
    """Runs one `execute` at a time, among the threads of a session and within one run."""

    def __init__(self, name: str | None = None, shared_name: str | None = None) -> None:
        with init_scope(), name_scope(name, "CriticalSection") as scope:
            self._shared_name = shared_name or scope
            self._handle = apply(MutexV2, shared_name=self._shared_name, name=scope)

    @property
    def name(self) -> str:
        return self._handle.op.name

    def execute(
        self, fn: Callable[[], Any], exclusive_resource_access: bool = True, name: str | None = None
    ) -> Any:
        """Return the results of `fn()`, whose operations run while the section is held."""
        with name_scope(name, "critical_section_execute"):
            lock = apply(MutexLock, self._handle)
            with control_dependencies([lock]):
                results = nest.map_structure(passed_on, fn())
            ends = _ends_of(results)
            inner = {x for x in upstream_of(ends) if x.serial > lock.op.serial}
            self._check(lock.graph, inner, exclusive_resource_access)
            # What comes from outside must be ready first, for it may need this section too.
            outer = {x for each in inner for x in sources_of(each)} - inner - {lock.op}
            ready = group(sorted(outer, key=lambda x: x.serial))
            lock.op.rewire(control_inputs=[*lock.op.control_inputs, ready])
            with control_dependencies(ends):
                release = apply_op(ConsumeMutexLock, lock)
            with control_dependencies([release]):
                return nest.map_structure(passed_on, results)

    def _check(self, graph: Graph, inner: set[Operation], is_exclusive: bool) -> None:
        handles = {x for each in inner for x in each.inputs if x.dtype is dtypes.resource}
        if any(getattr(x.op.spec, "shared_name", None) == self._shared_name for x in handles):
            raise ValueError(f"The function uses {self.name!r} itself, which would never end.")
        use = _Use(self._shared_name, {x.op.name for x in handles}, is_exclusive)
        for other in _uses.setdefault(graph, []):
            shared = use.resources & other.resources
            if shared and other.mutex != use.mutex and (is_exclusive or other.is_exclusive):
                raise ValueError(
                    f"The sections {self.name!r} and {other.mutex!r} both use {sorted(shared)}. "
                    "If they may, pass exclusive_resource_access=False to both."
                )
        _uses[graph].append(use)


def _ends_of(results: Any) -> list[Operation]:
    leaves = [x for x in nest.flatten(results) if x is not None]
    parts = [x.components() if isinstance(x, Composite | TensorArray) else x for x in leaves]
    return [x if isinstance(x, Operation) else x.op for x in nest.flatten(parts)]


def passed_on(result: Any) -> Any:
    """Return a result again, under the open control dependencies."""
    if isinstance(result, Composite | TensorArray):
        return result.with_components(list(map(identity, result.components())))
    if isinstance(result, Operation):
        return group(result)
    return None if result is None else identity(result)
