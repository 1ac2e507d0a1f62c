"""`arg_scope`: default arguments for layer functions, within a block."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ParamSpec, TypeVar

from dfgraph.core.default_stacks import DefaultStack

Function = Callable[..., Any]
ArgScope = dict[Function, dict[str, Any]]
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_scopes: DefaultStack[ArgScope] = DefaultStack()


def current_arg_scope() -> ArgScope:
    """Return the defaults that are in force, by function."""
    return _scopes.items[-1] if _scopes.items else {}


def add_arg_scope(func: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Make a function take its defaults from `arg_scope`."""

    @functools.wraps(func)
    def scoped(*args: Any, **kwargs: Any) -> _Result:
        return func(*args, **{**current_arg_scope().get(scoped, {}), **kwargs})

    vars(scoped)["_takes_arg_scope"] = True
    return scoped


def has_arg_scope(func: Function) -> bool:
    """Return whether a function takes its defaults from `arg_scope`."""
    return hasattr(func, "_takes_arg_scope")


@contextmanager
def arg_scope(
    list_ops_or_scope: Sequence[Function] | ArgScope, **kwargs: Any
) -> Iterator[ArgScope]:
    """Give functions defaults in a block, or bring back the scope that an earlier block yielded."""
    if isinstance(list_ops_or_scope, dict):
        if kwargs:
            raise ValueError("A scope that is reused takes no further arguments.")
        scope = dict(list_ops_or_scope)
    elif isinstance(list_ops_or_scope, list | tuple):
        scope = dict(current_arg_scope())
        for function in list_ops_or_scope:
            if not has_arg_scope(function):
                raise ValueError(f"{function!r} is not decorated with @add_arg_scope.")
            scope[function] = {**scope.get(function, {}), **kwargs}
    else:
        raise TypeError(f"Expected a list of functions or a scope, got {list_ops_or_scope!r}.")
    _scopes.items.append(scope)
    try:
        yield scope
    finally:
        _scopes.items.pop()
