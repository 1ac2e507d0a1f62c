"""`get_variable`: variables that are created once under a name, and found again by it."""

from __future__ import annotations

import inspect
from collections.abc import Hashable, Iterable, Sequence
from functools import partial
from typing import Any

from dfgraph.core import dims, dtypes
from dfgraph.core.building import convert_to_tensor
from dfgraph.core.collections import GraphKeys
from dfgraph.core.default_graph import init_scope, name_scope
from dfgraph.core.dims import Dims
from dfgraph.core.dtypes import DType, DTypeLike
from dfgraph.core.graph import get_default_graph
from dfgraph.core.scopes import DeviceRule
from dfgraph.core.shapes import ShapeLike, as_dims
from dfgraph.variables.initializers import GlorotUniform, Initializer, Zeros
from dfgraph.variables.partitioned import PartitionedVariable, Partitioner, partition, split_of
from dfgraph.variables.scopes import (
    AUTO_REUSE,
    CustomGetter,
    Regularizer,
    Reuse,
    get_variable_scope,
    variable_scope,
)
from dfgraph.variables.variable import (
    Constraint,
    Variable,
    VariableAggregation,
    VariableSynchronization,
)

Shared = Variable | PartitionedVariable

_STORE = ("__variable_store",)  # A collection's key that is no string is never exported.


def get_variable(
    name: str,
    shape: ShapeLike = None,
    dtype: DTypeLike = None,
    initializer: Any = None,
    regularizer: Regularizer | None = None,
    trainable: bool | None = None,
    collections: Iterable[Hashable] | None = None,
    caching_device: DeviceRule | None = None,
    partitioner: object = None,
    validate_shape: bool = True,
    use_resource: bool | None = None,
    custom_getter: CustomGetter | None = None,
    constraint: Constraint | None = None,
    synchronization: VariableSynchronization = VariableSynchronization.AUTO,
    aggregation: VariableAggregation = VariableAggregation.NONE,
) -> Variable:
    """Create a variable in the open variable scope or, if the scope reuses, return the one there.

    `initializer` is an initializer or a value. Arguments left as None come from the scope. With
    a `partitioner`, the result is a `PartitionedVariable`.
    """
    scope, graph = get_variable_scope(), get_default_graph()
    inheritable = {
        "dtype": dtype,
        "initializer": initializer,
        "regularizer": regularizer,
        "caching_device": caching_device,
        "partitioner": partitioner,
        "use_resource": use_resource,
        "constraint": constraint,
    }
    settings = {key: getattr(scope, key) if x is None else x for key, x in inheritable.items()}
    custom_getter = custom_getter or scope.custom_getter
    if not (custom_getter is None or callable(custom_getter)):
        raise ValueError(f"custom_getter must be callable, got {custom_getter!r}.")
    getter = _get_or_create if custom_getter is None else partial(custom_getter, _get_or_create)
    if trainable is None:
        trainable = synchronization is not VariableSynchronization.ON_READ
    # Only variable scopes name these variables, so that any name scope can find them again.
    with graph.name_scope(None):
        if dtype is not None and initializer is not None and not callable(initializer):
            _check_value_type(initializer, dtypes.as_dtype(dtype))
        variable: Variable = getter(
            name=scope.full_name(name),
            shape=shape,
            reuse=scope.reuse,
            trainable=trainable,
            collections=collections,
            validate_shape=validate_shape,
            synchronization=synchronization,
            aggregation=aggregation,
            **settings,
        )
    return variable


def get_local_variable(
    name: str,
    shape: ShapeLike = None,
    dtype: DTypeLike = None,
    initializer: Any = None,
    regularizer: Regularizer | None = None,
    trainable: bool = False,
    collections: Iterable[Hashable] | None = None,
    caching_device: DeviceRule | None = None,
    partitioner: object = None,
    validate_shape: bool = True,
    use_resource: bool | None = None,
    custom_getter: CustomGetter | None = None,
    constraint: Constraint | None = None,
    synchronization: VariableSynchronization = VariableSynchronization.AUTO,
    aggregation: VariableAggregation = VariableAggregation.NONE,
) -> Variable:
    """Like `get_variable`, for a local variable. It is never trainable."""
    return get_variable(
        name,
        shape,
        dtype,
        initializer,
        regularizer,
        False,
        [*(collections or ()), GraphKeys.LOCAL_VARIABLES],
        caching_device,
        partitioner,
        validate_shape,
        use_resource,
        custom_getter,
        constraint,
        synchronization,
        aggregation,
    )


def create_partitioned_variables(
    shape: ShapeLike,
    slicing: Sequence[int],
    initializer: Any,
    dtype: DTypeLike = dtypes.float32,
    trainable: bool = True,
    collections: Iterable[Hashable] | None = None,
    name: str | None = None,
    reuse: Reuse = None,
) -> list[Variable]:
    """Return the parts of a new variable. `slicing` gives their number along each axis."""
    with variable_scope(name, "PartitionedVariable", reuse=reuse) as scope, name_scope(None):
        whole = _get_or_create(
            scope.name,
            shape,
            dtype,
            initializer,
            reuse=scope.reuse,
            trainable=trainable,
            collections=collections,
            partitioner=lambda **_: slicing,
        )
    return list(whole)


def no_regularizer(_: Variable) -> None:
    """Give this as a regularizer to keep a variable free of that of its scope."""


def _check_value_type(value: Any, dtype: DType) -> None:
    found = convert_to_tensor(value).dtype.base_dtype
    if found is not dtype.base_dtype:
        raise ValueError(f"Initializer type {found.name} and dtype {dtype.name} don't match.")


def _get_or_create(
    name: str,
    shape: ShapeLike = None,
    dtype: DTypeLike = dtypes.float32,
    initializer: Any = None,
    regularizer: Regularizer | None = None,
    reuse: Reuse = None,
    trainable: bool | None = None,
    collections: Iterable[Hashable] | None = None,
    caching_device: DeviceRule | None = None,
    partitioner: Partitioner | None = None,
    validate_shape: bool = True,
    use_resource: bool | None = None,
    constraint: Constraint | None = None,
    synchronization: VariableSynchronization = VariableSynchronization.AUTO,
    aggregation: VariableAggregation = VariableAggregation.NONE,
) -> Any:
    """The getter that a custom getter receives. `name` is a full name."""
    wanted_dims, wanted_dtype = as_dims(shape), dtypes.as_dtype(dtype).base_dtype
    is_value = initializer is not None and not callable(initializer)
    if is_value and partitioner is not None:
        initializer = convert_to_tensor(initializer)
        wanted_dims, wanted_dtype = (
            dims.merge(wanted_dims, initializer.dims),
            initializer.dtype.base_dtype,
        )
    elif is_value and shape is not None:
        raise ValueError(f"If the initializer of {name} is a constant, do not specify shape.")
    store = _store()
    if name in store:
        _check_sharing(name, store[name], reuse, wanted_dims, wanted_dtype)
        _check_split(name, store[name], partitioner)
        return store[name]
    if reuse and reuse is not AUTO_REUSE:
        raise ValueError(
            f"Variable {name} does not exist, or was not created with tf.get_variable(). "
            "To create it when it is missing, open its scope with reuse=tf.AUTO_REUSE."
        )
    fill_part = initializer if partitioner is not None and _fills_parts(initializer) else None
    if not is_value:
        initializer = _bind_initializer(name, initializer, wanted_dims, wanted_dtype)
    if partitioner is not None and wanted_dims and dims.fully_known(wanted_dims):
        get_part = partial(
            _get_or_create,
            dtype=wanted_dtype,
            regularizer=regularizer,
            trainable=trainable,
            collections=collections,
            caching_device=caching_device,
            use_resource=use_resource,
            constraint=constraint,
        )
        start = (lambda: initializer) if is_value else initializer
        store[name] = partition(
            name, wanted_dims, wanted_dtype, partitioner, start, get_part, fill_part
        )
        return store[name]
    variable = store[name] = Variable(
        initializer,
        trainable,
        collections,
        validate_shape,
        caching_device,
        name,
        dtype=wanted_dtype if dims.fully_known(wanted_dims) else None,
        constraint=constraint,
        use_resource=use_resource,
        synchronization=synchronization,
        aggregation=aggregation,
    )
    if regularizer:  # Sonnet gives {} for none.
        graph = variable.graph
        with graph.as_default(), init_scope(), name_scope(f"{name}/Regularizer/"):
            loss = regularizer(variable)
        if loss is not None:
            graph.add_to_collection(GraphKeys.REGULARIZATION_LOSSES, loss)
    return variable


def _store() -> dict[str, Shared]:
    """Return the default graph's shareable variables by name."""
    holder: list[dict[str, Shared]] = get_default_graph().get_collection_ref(_STORE)
    if not holder:
        holder.append({})
    return holder[0]


def _check_sharing(name: str, found: Shared, reuse: Reuse, shape: Dims, dtype: DType) -> None:
    if not reuse:
        file, line = (found if isinstance(found, Variable) else next(iter(found))).op.origin
        raise ValueError(
            f"Variable {name} already exists, from {file}:{line}. "
            "To share it, open its scope with reuse=True or reuse=tf.AUTO_REUSE."
        )
    if not found.shape.is_compatible_with(shape):
        raise ValueError(
            f"Trying to share variable {name} with shape {dims.show(shape)}, "
            f"but it has shape {dims.show(as_dims(found.shape))}."
        )
    if found.dtype.base_dtype is not dtype:
        raise ValueError(
            f"Trying to share variable {name} with dtype {dtype.name}, "
            f"but it has dtype {found.dtype.base_dtype.name}."
        )


def _check_split(name: str, found: Shared, partitioner: Partitioner | None) -> None:
    if isinstance(found, PartitionedVariable) and partitioner is not None:
        _, count = split_of(name, list(map(int, found.shape)), found.dtype, partitioner)
        if count != len(found):
            raise ValueError(f"Trying to share {name} in {count} parts, but it has {len(found)}.")


def _fills_parts(initializer: Any) -> bool:
    if inspect.isfunction(initializer):
        return "partition_info" in inspect.signature(initializer).parameters
    return isinstance(initializer, Initializer) and initializer.fills_parts


def _bind_initializer(name: str, initializer: Any, shape: Dims, dtype: DType) -> Any:
    """Return a function without arguments that builds the initial value."""
    if initializer is None:
        if dtype.is_complex or dtype.is_handle:
            raise ValueError(f"Variable {name}, of type {dtype.name}, needs an initializer.")
        initializer = GlorotUniform() if dtype.is_floating else Zeros()
    elif isinstance(initializer, type):
        initializer = initializer()
    signature = inspect.signature(initializer)
    if dims.fully_known(shape):
        # The initializers of 0.x take no `partition_info`; some later ones require it.
        extra = {"partition_info": None} if "partition_info" in signature.parameters else {}
        return partial(initializer, list(shape), dtype=dtype, **extra)
    try:
        signature.bind()
    except TypeError:
        raise ValueError(
            f"Shape of a new variable ({name}) must be fully defined, but is {dims.show(shape)}."
        ) from None
    return initializer
