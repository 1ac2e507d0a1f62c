"""`Module`: an object that holds variables and other modules."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator
from typing import Any

from dfgraph.core import nest
from dfgraph.core.default_graph import name_scope
from dfgraph.variables.variable import Variable

__all__ = ["Module"]


class Module:
    """Finds the variables and modules in its attributes, and in their lists and dicts."""

    def __init__(self, name: str | None = None) -> None:
        if name is None:
            name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<!^)(?=[A-Z][a-z])", "_", type(self).__name__)
            name = name.lower()
        elif not name.isidentifier():
            raise ValueError(f"{name!r} is not a valid module name: it must be an identifier.")
        self._name = name
        with name_scope(name) as scope:
            self._scope_name = scope

    @property
    def name(self) -> str:
        return self._name

    @property
    def name_scope(self) -> Any:
        return name_scope(self._scope_name)

    @property
    def variables(self) -> tuple[Variable, ...]:
        """Its own variables by attribute name, and then those of its modules."""
        return tuple(each for each in self._members(set()) if isinstance(each, Variable))

    @property
    def trainable_variables(self) -> tuple[Variable, ...]:
        return tuple(each for each in self.variables if each.trainable)

    @property
    def submodules(self) -> tuple[Module, ...]:
        return tuple(each for each in self._members({id(self)}) if isinstance(each, Module))

    @classmethod
    def with_name_scope(cls, method: Callable[..., Any]) -> Callable[..., Any]:
        """Decorate a method, so that it builds in its module's name scope."""

        @functools.wraps(method)
        def scoped(self: Module, *args: Any, **kwargs: Any) -> Any:
            with self.name_scope:
                return method(self, *args, **kwargs)

        return scoped

    def _members(self, seen: set[int]) -> Iterator[Any]:
        own = {id(each): each for each in nest.flatten(vars(self)) if id(each) not in seen}
        seen.update(own)
        yield from own.values()
        for each in own.values():
            if isinstance(each, Module):
                yield from each._members(seen)
