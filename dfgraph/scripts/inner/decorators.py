"""`tf_decorator`, `tf_inspect`, `deprecation`, `tf_export` and the other helpers of `util`."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from typing import Any, TypeVar

from dfgraph.core.building import renamed_argument
from dfgraph.scripts.bridges.python_3_7 import ArgSpec as ArgSpec
from dfgraph.scripts.bridges.python_3_7 import as_argspec

_Target = TypeVar("_Target")


def make_decorator(
    target: Callable[..., Any],
    decorator_func: Any,
    decorator_name: str | None = None,
    decorator_doc: str = "",
    decorator_argspec: Any = None,
) -> Any:
    """Give `decorator_func` the name, docstring and arguments of the function that it wraps."""
    functools.update_wrapper(decorator_func, target, updated=())
    decorator_func.__doc__ = decorator_doc or decorator_func.__doc__
    return decorator_func


def unwrap(maybe_tf_decorator: Any) -> tuple[list[Any], Any]:
    """Return the wrappers around a function, outermost first, and the function."""
    chain = [maybe_tf_decorator]
    while hasattr(chain[-1], "__wrapped__"):
        chain.append(chain[-1].__wrapped__)
    return chain[:-1], chain[-1]


def getfullargspec(obj: Any) -> inspect.FullArgSpec:
    """Like `inspect.getfullargspec`, but of the function within any wrappers."""
    return inspect.getfullargspec(inspect.unwrap(obj))


def getargspec(obj: Any) -> ArgSpec:
    return as_argspec(getfullargspec(obj))


def fn_args(fn: Callable[..., Any]) -> tuple[str, ...]:
    """Return the names of the arguments that a call may give by position."""
    parameters = inspect.signature(fn).parameters.values()
    bound = fn.keywords if isinstance(fn, functools.partial) else {}
    return tuple(
        each.name
        for each in parameters
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD) and each.name not in bound
    )


def has_kwargs(fn: Callable[..., Any]) -> bool:
    return getfullargspec(fn).varkw is not None


def _annotation(*args: object, **kwargs: object) -> Callable[[_Target], _Target]:
    """These decorators only warn, or tell TensorFlow's own build where a name belongs."""
    return lambda target: target


deprecated = deprecated_args = deprecated_arg_values = deprecated_endpoints = _annotation
tf_export = keras_export = estimator_export = _annotation
deprecated_argument_lookup = renamed_argument
silence = nullcontext


def deprecated_alias(
    deprecated_name: str, name: str, func_or_class: _Target, warn_once: bool = True
) -> _Target:
    return func_or_class


def make_all(module_name: str, doc_string_modules: Iterable[Any] | None = None) -> list[str]:
    """Return the names of a module that docstrings list as `@@name`."""
    module = sys.modules[module_name]
    words = (
        word for each in doc_string_modules or [module] for word in (each.__doc__ or "").split()
    )
    listed = {word.removeprefix("@@") for word in words if word.startswith("@@")}
    return sorted(listed & vars(module).keys())


def remove_undocumented(
    module_name: str,
    allowed_exception_list: Iterable[str] | None = None,
    doc_string_modules: Iterable[Any] | None = None,
) -> None:
    """Delete the public names of a module that neither `make_all` nor the list has."""
    kept = {*make_all(module_name, doc_string_modules), *(allowed_exception_list or ())}
    names = vars(sys.modules[module_name])
    for name in [each for each in names if each not in kept and not each.startswith("_")]:
        del names[name]
