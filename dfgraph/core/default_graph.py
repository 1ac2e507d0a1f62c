"""The scopes and collections of the default graph, as plain functions."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ContextDecorator, contextmanager
from functools import partial
from typing import Any, Generic, TypeVar

from dfgraph.core.devices import DeviceSpec
from dfgraph.core.graph import Graph, get_default_graph, graph_of, outer_graph
from dfgraph.core.scopes import DeviceRule

_Entered = TypeVar("_Entered")


class Reusable(ContextDecorator, Generic[_Entered]):
    """A context manager that a program can keep. It opens a new block each time it is entered."""

    def __init__(self, new_block: Callable[[], AbstractContextManager[_Entered]]) -> None:
        self._new_block = new_block
        self._open: list[AbstractContextManager[_Entered]] = []

    def _recreate_cm(self) -> Any:
        return self._new_block()  # As a decorator, it may serve several threads.

    def __enter__(self) -> _Entered:
        entered = (block := self._new_block()).__enter__()
        self._open.append(block)
        return entered

    def __exit__(self, *error: Any) -> None:
        self._open.pop().__exit__(*error)


def name_scope(
    name: str | None, default_name: str | None = None, values: Iterable[Any] | None = None
) -> Reusable[str]:
    """Prefix new names with `name`, or `default_name` if it is None, in the graph of `values`.

    Yields the scope. Given as an op's `name`, that names the op after the scope itself.
    """
    if default_name is not None and not isinstance(default_name, str):
        raise TypeError("`default_name` must be a string; pass tensors as `values`.")
    values = () if values is None else list(values)
    return Reusable(partial(_name_block, default_name if name is None else name, values))


@contextmanager
def _name_block(name: str | None, values: Sequence[Any]) -> Iterator[str]:
    graph = graph_of(values)
    for value in () if graph.building_function else values:
        if isinstance(other := getattr(value, "graph", None), Graph) and other is not graph:
            raise ValueError(f"{value!r} must be from the same graph as the other inputs.")
    with graph.as_default(), graph.name_scope(name) as scope:
        yield scope


def op_scope(
    values: Iterable[Any], name: str | None, default_name: str | None = None
) -> AbstractContextManager[str]:
    """The 0.x spelling of `name_scope`."""
    return name_scope(name, default_name, values)


@contextmanager
def init_scope() -> Iterator[None]:
    """Build outside any loop, branch, function and control dependency."""
    graph = outer_graph()
    inner, outer = get_default_graph().scope_state, graph.scope_state
    carried = {"prefix": inner.prefix, "devices": (*outer.devices, *inner.devices)}
    if inner.variable_scope is not None:
        carried["variable_scope"] = inner.variable_scope
    with (
        graph.as_default(),
        graph.control_dependencies(None),
        graph.setting(**({} if inner is outer else carried)),
    ):
        yield


def control_dependencies(control_inputs: Iterable[Any] | None) -> AbstractContextManager[None]:
    """Make the operations built in a block wait for `control_inputs`; None clears them."""
    return get_default_graph().control_dependencies(control_inputs)


def device(device_name_or_function: DeviceRule | DeviceSpec | None) -> AbstractContextManager[None]:
    """Place the operations built in a block on a device."""
    return get_default_graph().device(device_name_or_function)


def colocate_with(op: Any, ignore_existing: bool = False) -> AbstractContextManager[None]:
    """Place the operations built in a block on the device of `op`."""
    return get_default_graph().colocate_with(op, ignore_existing)


def container(container_name: str) -> AbstractContextManager[str]:
    """Keep the variables, queues and tables built in a block in a container of this name."""
    return get_default_graph().container(container_name)


def add_to_collection(name: Hashable, value: Any) -> None:
    """Append `value` to a collection of the default graph."""
    get_default_graph().add_to_collection(name, value)


def add_to_collections(names: str | Iterable[Hashable], value: Any) -> None:
    """Append `value` to several collections of the default graph."""
    get_default_graph().add_to_collections(names, value)


def get_collection(key: Hashable, scope: str | None = None) -> list[Any]:
    """Return a copy of a collection of the default graph, or of its items within `scope`."""
    return get_default_graph().get_collection(key, scope)


def get_collection_ref(key: Hashable) -> list[Any]:
    """Return a collection of the default graph itself, so that changes to the list last."""
    return get_default_graph().get_collection_ref(key)
