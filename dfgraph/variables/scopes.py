"""Variable scopes: the prefix, the right to share and the defaults that `get_variable` uses."""

from __future__ import annotations

import copy
import enum
import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

from dfgraph.core import dtypes
from dfgraph.core.collections import GraphKeys
from dfgraph.core.default_graph import Reusable, get_collection
from dfgraph.core.dtypes import DTypeLike
from dfgraph.core.graph import get_default_graph, graph_of
from dfgraph.core.scopes import DeviceRule
from dfgraph.core.tensor import Tensor
from dfgraph.variables.variable import Constraint, Variable


class _ReuseMode(enum.Enum):
    AUTO_REUSE = 1


AUTO_REUSE = _ReuseMode.AUTO_REUSE
"""The `reuse` that shares a variable if it exists and creates it if not."""

Reuse = bool | _ReuseMode | None
Regularizer = Callable[[Variable], Tensor | None]
CustomGetter = Callable[..., Any]
"""Takes the getter that it replaces, and then that getter's arguments."""


class VariableScope:
    """The settings of one `variable_scope` block. Give it to `variable_scope` to re-enter it."""

    def __init__(
        self,
        reuse: Reuse,
        name: str = "",
        initializer: Any = None,
        regularizer: Regularizer | None = None,
        caching_device: DeviceRule | None = None,
        partitioner: object = None,
        custom_getter: CustomGetter | None = None,
        name_scope: str = "",
        dtype: DTypeLike = dtypes.float32,
        use_resource: bool | None = None,
        constraint: Constraint | None = None,
    ) -> None:
        self.reuse = reuse
        self.name = name
        self.initializer = initializer
        self.regularizer = regularizer
        self.caching_device = caching_device
        self.partitioner = partitioner
        self.custom_getter = custom_getter
        self.original_name_scope = name_scope
        self.dtype = dtype
        self.use_resource = use_resource
        self.constraint = constraint
        self.taken: dict[str, None] = {}
        """The names that a `default_name` must avoid, oldest first. Nested scopes share it."""

    def full_name(self, name: str) -> str:
        """Return the name of a variable or scope inside this one."""
        return f"{self.name}/{name}" if self.name else name

    def reuse_variables(self) -> None:
        """Share variables instead of creating them, for the rest of the block."""
        self.reuse = True

    def set_initializer(self, initializer: Any) -> None:
        self.initializer = initializer

    def set_regularizer(self, regularizer: Regularizer | None) -> None:
        self.regularizer = regularizer

    def set_caching_device(self, caching_device: DeviceRule | None) -> None:
        self.caching_device = caching_device

    def set_partitioner(self, partitioner: object) -> None:
        self.partitioner = partitioner

    def set_custom_getter(self, custom_getter: CustomGetter | None) -> None:
        self.custom_getter = custom_getter

    def set_dtype(self, dtype: DTypeLike) -> None:
        self.dtype = dtype

    def set_use_resource(self, use_resource: bool | None) -> None:
        self.use_resource = use_resource

    def get_collection(self, name: str) -> list[Any]:
        """Return the items of a collection that are inside this scope."""
        return get_collection(name, self.full_name(""))

    def trainable_variables(self) -> list[Variable]:
        return self.get_collection(GraphKeys.TRAINABLE_VARIABLES)

    def global_variables(self) -> list[Variable]:
        return self.get_collection(GraphKeys.GLOBAL_VARIABLES)

    def local_variables(self) -> list[Variable]:
        return self.get_collection(GraphKeys.LOCAL_VARIABLES)


def get_variable_scope() -> VariableScope:
    """Return the innermost variable scope that this thread has open in the default graph."""
    scope_state = get_default_graph().scope_state
    if scope_state.variable_scope is None:
        scope_state.variable_scope = VariableScope(reuse=False)
    scope: VariableScope = scope_state.variable_scope
    return scope


def variable_scope(
    name_or_scope: str | VariableScope | None,
    default_name: str | None = None,
    values: Iterable[Any] | None = None,
    initializer: Any = None,
    regularizer: Regularizer | None = None,
    caching_device: DeviceRule | None = None,
    partitioner: object = None,
    custom_getter: CustomGetter | None = None,
    reuse: Reuse = None,
    dtype: DTypeLike = None,
    use_resource: bool | None = None,
    constraint: Constraint | None = None,
    auxiliary_name_scope: bool = True,
) -> Reusable[VariableScope]:
    """Open a scope for `get_variable`, and a name scope for the ops built in it.

    A name nests in the open scope and inherits its settings; a `VariableScope` brings its own. With
    neither, `default_name` is numbered until it is new. Settings left as None are inherited.
    """
    if not isinstance(
        default_name if name_or_scope is None else name_or_scope, str | VariableScope
    ):
        raise TypeError("variable_scope needs a name, a VariableScope or a default_name.")
    if name_or_scope is None and reuse:
        raise ValueError("reuse=True cannot be used without a name_or_scope")
    if reuse not in (True, False, None, AUTO_REUSE):
        raise ValueError(f"reuse must be True, False, None or AUTO_REUSE, got {reuse!r}.")
    if not isinstance(auxiliary_name_scope, bool):
        raise TypeError(f"auxiliary_name_scope must be a bool, got {auxiliary_name_scope!r}.")
    settings = {
        "initializer": initializer,
        "regularizer": regularizer,
        "caching_device": caching_device,
        "partitioner": partitioner,
        "reuse": reuse or None,  # False does not undo the sharing of an outer scope.
        "dtype": dtype,
        "use_resource": use_resource,
    }

    @contextmanager
    def block() -> Iterator[VariableScope]:
        nonlocal name_or_scope
        graph = graph_of(values or ())
        with graph.as_default():
            outer = get_variable_scope()
            scope, label = _derive(outer, name_or_scope, default_name or "")
            if name_or_scope is None:  # Entered again, it keeps the number that it got.
                name_or_scope = scope.name.removeprefix(outer.full_name(""))
            vars(scope).update({key: value for key, value in settings.items() if value is not None})
            scope.constraint = constraint  # The one setting that TensorFlow does not pass inward.
            if custom_getter is not None:
                scope.custom_getter = _chain(custom_getter, scope.custom_getter)
            with (
                graph.name_scope(label) if label and auxiliary_name_scope else nullcontext(),
                graph.setting(variable_scope=scope),
                _taking_name(scope),
            ):
                if not isinstance(name_or_scope, VariableScope):
                    scope.original_name_scope = graph.scope_state.prefix
                yield scope

    return Reusable(block)


def _derive(
    outer: VariableScope, name_or_scope: str | VariableScope | None, default_name: str
) -> tuple[VariableScope, str]:
    """Return the scope for a new block, and the name that its name scope asks for."""
    if isinstance(name_or_scope, VariableScope):
        scope = copy.copy(name_or_scope)
        scope.taken = outer.taken
        return scope, scope.name.rpartition("/")[2]
    scope = copy.copy(outer)
    if name_or_scope is not None:
        scope.name = outer.full_name(name_or_scope)
        return scope, name_or_scope
    wanted = outer.full_name(default_name)
    numbered = (f"{wanted}_{number}" if number else wanted for number in itertools.count())
    scope.name = next(name for name in numbered if name not in outer.taken)
    return scope, default_name


@contextmanager
def _taking_name(scope: VariableScope) -> Iterator[None]:
    """Take a scope's name, and free those of its inner scopes after the block.

    So a second pass through a scope gives each layer the default name that it had in the first.
    """
    taken = scope.taken
    taken[scope.name] = None
    count = len(taken)
    try:
        yield
    finally:
        while len(taken) > count:
            taken.popitem()


def _chain(inner: CustomGetter, outer: CustomGetter | None) -> CustomGetter:
    if outer is None:
        return inner
    return lambda getter, *args, **kwargs: inner(partial(outer, getter), *args, **kwargs)


def variable_op_scope(
    values: Iterable[Any] | None,
    name_or_scope: str | VariableScope | None,
    default_name: str | None = None,
    initializer: Any = None,
    regularizer: Regularizer | None = None,
    caching_device: DeviceRule | None = None,
    partitioner: object = None,
    custom_getter: CustomGetter | None = None,
    reuse: Reuse = None,
    dtype: DTypeLike = None,
    use_resource: bool | None = None,
    constraint: Constraint | None = None,
) -> AbstractContextManager[VariableScope]:
    """The 0.x spelling of `variable_scope` with `values`."""
    return variable_scope(
        name_or_scope,
        default_name,
        values,
        initializer,
        regularizer,
        caching_device,
        partitioner,
        custom_getter,
        reuse,
        dtype,
        use_resource,
        constraint,
    )
