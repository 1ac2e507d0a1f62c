"""Templates: functions that create their variables in the first call and share them after."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from dfgraph.core.collections import GraphKeys
from dfgraph.core.default_graph import get_collection_ref
from dfgraph.variables.scopes import CustomGetter, VariableScope, variable_scope
from dfgraph.variables.variable import Variable


class Template:
    """A function with a variable scope of its own, which is fixed by its first call."""

    def __init__(
        self,
        name: str,
        func: Callable[..., Any],
        create_scope_now: bool = False,
        unique_name: str | None = None,
        custom_getter: CustomGetter | None = None,
    ) -> None:
        if name is None:
            raise ValueError("A template needs a name.")
        self.name = name
        self.func = func
        self.variable_scope: VariableScope | None = None
        self._open_first = partial(variable_scope, unique_name, name, custom_getter=custom_getter)
        self._variables_created = False
        if create_scope_now:
            with self._open_first(auxiliary_name_scope=False) as self.variable_scope:
                pass

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        trainable = get_collection_ref(GraphKeys.TRAINABLE_VARIABLES)
        count = len(trainable)
        if self.variable_scope is None:
            block = self._open_first()
        else:
            block = variable_scope(self.variable_scope, reuse=self._variables_created)
        with block as scope:
            self.variable_scope = self.variable_scope or scope
            result = self.func(*args, **kwargs)
        if self._variables_created and len(trainable) > count:
            raise ValueError(
                f"Template {self.name!r} created {trainable[count:]} after its first call. "
                "Create its variables with tf.get_variable, not tf.Variable."
            )
        self._variables_created = True
        return result

    def _collection(self, key: str) -> list[Variable]:
        scope = self.variable_scope
        return scope.get_collection(key) if scope and self._variables_created else []

    @property
    def trainable_variables(self) -> list[Variable]:
        return self._collection(GraphKeys.TRAINABLE_VARIABLES)

    @property
    def non_trainable_variables(self) -> list[Variable]:
        return [each for each in self.global_variables if not each.trainable]

    @property
    def global_variables(self) -> list[Variable]:
        return self._collection(GraphKeys.GLOBAL_VARIABLES)

    @property
    def local_variables(self) -> list[Variable]:
        return self._collection(GraphKeys.LOCAL_VARIABLES)

    @property
    def variables(self) -> list[Variable]:
        return self.global_variables + self.local_variables

    weights = variables
    trainable_weights = trainable_variables
    non_trainable_weights = non_trainable_variables

    @property
    def variable_scope_name(self) -> str | None:
        """The name of the scope with a final slash, once the scope is fixed."""
        scope = self.variable_scope
        return None if scope is None else scope.name.removesuffix("/") + "/"


def make_template(
    name_: str,
    func_: Callable[..., Any],
    create_scope_now_: bool = False,
    unique_name_: str | None = None,
    custom_getter_: CustomGetter | None = None,
    **kwargs: Any,
) -> Template:
    """Wrap `func_` so that all its calls share variables. Each call also gets `kwargs`."""
    func = partial(func_, **kwargs) if kwargs else func_
    return Template(name_, func, create_scope_now_, unique_name_, custom_getter_)
