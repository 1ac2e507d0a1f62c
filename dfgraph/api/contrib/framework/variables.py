"""Creating, finding and restoring a model's variables."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from typing import Any

import numpy as np

import dfgraph as tf
from dfgraph.api import logging
from dfgraph.api.contrib.framework.scopes import add_arg_scope
from dfgraph.core.collections import GraphKeys
from dfgraph.core.dtypes import DTypeLike
from dfgraph.core.shapes import ShapeLike
from dfgraph.core.tensor import TensorLike
from dfgraph.formats.checkpoints import list_variables, load_checkpoint
from dfgraph.formats.saveables import named_items
from dfgraph.formats.saver import Saver
from dfgraph.runtime.session import Session
from dfgraph.variables.scopes import Regularizer, VariableScope
from dfgraph.variables.variable import Variable

Scope = str | VariableScope | None


@add_arg_scope
def variable(
    name: str,
    shape: ShapeLike = None,
    dtype: DTypeLike = None,
    initializer: Any = None,
    regularizer: Regularizer | None = None,
    trainable: bool = True,
    collections: Iterable[str] | None = None,
    caching_device: Any = None,
    device: Any = None,
    **options: Any,
) -> Variable:
    """Like `tf.get_variable`, which gets the further `options`, on a device."""
    keys = [GraphKeys.GLOBAL_VARIABLES] if collections is None else list(collections)
    with tf.device(device) if device else nullcontext():
        return tf.get_variable(
            name, shape, dtype, initializer, regularizer, trainable, keys, caching_device, **options
        )


@add_arg_scope
def model_variable(
    name: str,
    shape: ShapeLike = None,
    dtype: DTypeLike = tf.float32,
    initializer: Any = None,
    regularizer: Regularizer | None = None,
    trainable: bool = True,
    collections: Iterable[str] | None = None,
    **options: Any,
) -> Variable:
    """Like `variable`, and lists it in the collection `MODEL_VARIABLES`."""
    return variable(
        name,
        shape=shape,
        dtype=dtype,
        initializer=initializer,
        regularizer=regularizer,
        trainable=trainable,
        collections=[*(collections or ()), GraphKeys.GLOBAL_VARIABLES, GraphKeys.MODEL_VARIABLES],
        **options,
    )


def local_variable(
    initial_value: TensorLike, validate_shape: bool = True, name: str | None = None
) -> Variable:
    """Create a variable that is neither trained nor saved."""
    return Variable(initial_value, False, [GraphKeys.LOCAL_VARIABLES], validate_shape, name=name)


def add_model_variable(var: Variable) -> None:
    """List a variable in the collection `MODEL_VARIABLES`, once."""
    if var not in get_model_variables():
        tf.add_to_collection(GraphKeys.MODEL_VARIABLES, var)


def get_variables(
    scope: Scope = None, suffix: str | None = None, collection: str = GraphKeys.GLOBAL_VARIABLES
) -> list[Variable]:
    """Return the variables whose names begin with `scope` and end with `suffix`."""
    pattern = scope.name if isinstance(scope, VariableScope) else scope
    if suffix is not None:
        pattern = f"{pattern or ''}.*{suffix}{'' if ':' in suffix else ':'}"
    return tf.get_collection(collection, pattern)


def get_model_variables(scope: Scope = None, suffix: str | None = None) -> list[Variable]:
    """Like `get_variables`, among the model's."""
    return get_variables(scope, suffix, GraphKeys.MODEL_VARIABLES)


def get_local_variables(scope: Scope = None, suffix: str | None = None) -> list[Variable]:
    """Like `get_variables`, among the local ones."""
    return get_variables(scope, suffix, GraphKeys.LOCAL_VARIABLES)


def get_trainable_variables(scope: Scope = None, suffix: str | None = None) -> list[Variable]:
    """Like `get_variables`, among the trainable ones."""
    return get_variables(scope, suffix, GraphKeys.TRAINABLE_VARIABLES)


def get_variables_by_suffix(suffix: str, scope: Scope = None) -> list[Variable]:
    """Return the variables whose names end with `suffix`."""
    return get_variables(scope, suffix)


def get_variables_by_name(given_name: str, scope: Scope = None) -> list[Variable]:
    """Return the variables that were given this name, in whichever scope."""
    return [each for each in get_variables(scope) if re.search(f"(^|/){given_name}:", each.name)]


def get_unique_variable(var_op_name: str) -> Variable:
    """Return the variable of this full name."""
    for each in get_variables():
        if each.op.name == var_op_name:
            return each
    raise ValueError(f"There is no variable {var_op_name!r}.")


def get_variables_to_restore(
    include: Iterable[str] | None = None, exclude: Iterable[str] | None = None
) -> list[Variable]:
    """Return the variables in the scopes `include`, or all, but for those in `exclude`."""
    if isinstance(include, str) or isinstance(exclude, str):
        raise TypeError("include and exclude must be lists of scopes.")
    excluded = {each for scope in exclude or () for each in get_variables(scope)}
    scopes = [""] if include is None else include
    return [each for scope in scopes for each in get_variables(scope) if each not in excluded]


def assign_from_checkpoint_fn(
    model_path: str,
    var_list: Iterable[Variable] | Mapping[str, Variable],
    ignore_missing_vars: bool = False,
    reshape_variables: bool = False,
) -> Callable[[Session], None] | None:
    """Return a function that restores variables in a session, or None if none is in the file."""
    if not var_list:
        raise ValueError("var_list cannot be empty.")
    if ignore_missing_vars:
        named = var_list if isinstance(var_list, Mapping) else {v.op.name: v for v in var_list}
        stored = dict(list_variables(model_path))
        for name in sorted(named.keys() - stored.keys()):
            logging.warning("Variable %s is not in the checkpoint %s.", name, model_path)
        var_list = {name: each for name, each in named.items() if name in stored}
        if not var_list:
            return None
    saver = Saver(var_list, reshape_variables)
    return lambda session: saver.restore(session, model_path)


def filter_variables(
    var_list: Iterable[Variable],
    include_patterns: Iterable[str] | None = None,
    exclude_patterns: Iterable[str] | None = None,
    reg_search: bool = True,
) -> list[Variable]:
    """Return the variables whose names match a pattern to include, if any, and none to exclude."""
    find = re.search if reg_search else re.match
    wanted = [""] if include_patterns is None else list(include_patterns)
    unwanted = list(exclude_patterns or ())
    return [
        each
        for each in var_list
        if any(find(x, each.name) for x in wanted) and not any(find(x, each.name) for x in unwanted)
    ]


def _assignment(values: Iterable[tuple[Variable, Any]]) -> tuple[Any, dict[Any, Any]]:
    updates, feeds = [], {}
    for target, value in values:
        fed = tf.placeholder(target.dtype.base_dtype, target.shape)
        updates.append(target.assign(fed))
        feeds[fed] = np.reshape(value, list(map(int, target.shape)))
    return tf.group(updates), feeds


def assign_from_values(var_names_to_values: Mapping[str, Any]) -> tuple[Any, dict[Any, Any]]:
    """Return an operation and the feeds with which it sets variables, named as `w` or `w:0`."""
    named = {name: each for each in tf.global_variables() for name in (each.name, each.op.name)}
    if unknown := var_names_to_values.keys() - named.keys():
        raise ValueError(f"No variables are named {sorted(unknown)}.")
    return _assignment((named[name], value) for name, value in var_names_to_values.items())


def assign_from_values_fn(var_names_to_values: Mapping[str, Any]) -> Callable[[Session], None]:
    """Return a function that sets variables in a session."""
    update, feeds = assign_from_values(var_names_to_values)
    return lambda session: session.run(update, feeds)


def assign_from_checkpoint(
    model_path: str,
    var_list: Iterable[Variable] | Mapping[str, Variable],
    ignore_missing_vars: bool = False,
) -> tuple[Any, dict[Any, Any]]:
    """Return an operation and the feeds with which it restores variables."""
    reader, values = load_checkpoint(model_path), []
    for name, each in named_items(var_list):
        if not reader.has_tensor(name):
            if not ignore_missing_vars:
                raise ValueError(f"Variable {name} is not in the checkpoint {model_path}.")
            logging.warning("Variable %s is not in the checkpoint %s.", name, model_path)
            continue
        value = reader.get_tensor(name)
        if part := each.save_slice_info:
            ends = np.add(part.var_offset, part.var_shape)
            value = value[tuple(map(slice, part.var_offset, ends))]
        if not each.shape.is_compatible_with(value.shape):
            raise ValueError(f"{name} has the shape {value.shape}, but {each.name} {each.shape}.")
        values.append((each, value))
    return _assignment(values)
