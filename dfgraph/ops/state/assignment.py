"""Ops that set a variable, add to it or count with it."""

from __future__ import annotations

from contextlib import nullcontext
from typing import Any, ClassVar

import numpy as np

from dfgraph.core.operators import Operand
from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    Kernel,
    Op,
    Operation,
    Tensor,
    TensorLike,
    apply,
    apply_op,
    dims,
    dtypes,
    errors,
    no_gradient,
    one_of,
    op,
    since_v2,
)
from dfgraph.ops.state.storage import read_variable, storage_of, stored_dims, stored_dtype
from dfgraph.ops.state.variable_storage import VariableStorage


class Update(Op):
    """An op that changes a variable. It outputs the variable if it takes a ref, or else nothing.

    Every update holds the variable's lock, whatever its `use_locking` says.
    """

    stateful = True
    mutates = True
    grad = no_gradient

    def outputs_of_shape(self, shape: Dims) -> Dims | list[Dims]:
        return shape if self.output_dtypes else []


def check_same_shape(variable: Dims, value: Dims, what: str = "the value") -> Dims:
    """Return the shape that a variable and an operand share. Updates never broadcast."""
    if not dims.compatible(variable, value):
        raise ValueError(
            f"the variable has shape {dims.show(variable)}, but {what} has {dims.show(value)}"
        )
    return dims.merge(variable, value)


def _overwrite(storage: VariableStorage, value: Array) -> VariableStorage:
    storage.write(value)
    return storage


def _overwrite_same_shape(storage: VariableStorage, value: Array) -> VariableStorage:
    with storage.lock:
        current = storage.dims if storage.value is None else storage.value.shape
        if current != value.shape:
            check_same_shape(current, value.shape)
        storage.write(value)
    return storage


@op("Assign", inputs="ref:&T value:T", outputs="output_ref:&T")
class Assign(Update):
    validate_shape: bool = True
    use_locking: bool = True

    def infer_shape(self, ref: Tensor, value: Tensor) -> Dims:
        return check_same_shape(ref.dims, value.dims) if self.validate_shape else value.dims

    def kernel(self) -> Kernel:
        return _overwrite_same_shape if self.validate_shape else _overwrite


@op("AssignVariableOp", inputs="resource:resource value:dtype")
class AssignVariableOp(Update):
    dtype: DType
    validate_shape: bool = since_v2(False)

    def infer_shape(self, resource: Tensor, value: Tensor) -> list[Dims]:
        check_same_shape(stored_dims(resource, self.dtype), value.dims)
        return []

    def kernel(self) -> Kernel:
        return _overwrite_same_shape if self.validate_shape else _overwrite


class Accumulate(Update):
    """An update that combines a variable with a value of the same shape."""

    combine: ClassVar[np.ufunc]

    def infer_shape(self, variable: Tensor, value: Tensor) -> Dims | list[Dims]:
        held = stored_dims(variable, self.input_dtypes[1])
        return self.outputs_of_shape(check_same_shape(held, value.dims))

    def kernel(self) -> Kernel:
        combine = self.combine

        def accumulate(storage: VariableStorage, value: Array) -> VariableStorage:
            with storage.lock:
                target = storage.writable()
                if target.shape != value.shape:
                    check_same_shape(target.shape, value.shape)
                combine(target, value, target)
            return storage

        return accumulate


@op("AssignAdd", inputs="ref:&T value:T", outputs="output_ref:&T")
class AssignAdd(Accumulate):
    T: DType = one_of(dtypes.NUMERIC)
    use_locking: bool = False

    combine: ClassVar[np.ufunc] = np.add


@op("AssignSub", inputs="ref:&T value:T", outputs="output_ref:&T")
class AssignSub(AssignAdd):
    combine: ClassVar[np.ufunc] = np.subtract


@op("AssignAddVariableOp", inputs="resource:resource value:dtype")
class AssignAddVariableOp(Accumulate):
    dtype: DType = one_of(dtypes.NUMERIC)

    combine: ClassVar[np.ufunc] = np.add


@op("AssignSubVariableOp", inputs="resource:resource value:dtype")
class AssignSubVariableOp(AssignAddVariableOp):
    combine: ClassVar[np.ufunc] = np.subtract


def add_update(
    op_types: tuple[type[Op], type[Op]],
    variable: Operand,
    value: TensorLike,
    name: str | None,
    **ref_attrs: Any,
) -> Operation:
    """Add the first of `op_types` for a reference variable, or the second for a resource."""
    storage = storage_of(variable)
    with storage.graph.device_of(storage) if storage.device else nullcontext():
        if storage.dtype.is_ref:
            return apply_op(op_types[0], storage, value, name=name, **ref_attrs)
        return apply_op(op_types[1], storage, value, name=name, dtype=stored_dtype(storage))


def value_after(update: Operation) -> Tensor:
    """Return a tensor that runs `update` and has the variable's new value."""
    if update.outputs:
        return update.outputs[0]
    with update.graph.control_dependencies([update]):
        return read_variable(update.inputs[0])


ASSIGN = (Assign, AssignVariableOp)
ASSIGN_ADD = (AssignAdd, AssignAddVariableOp)
ASSIGN_SUB = (AssignSub, AssignSubVariableOp)


def assign(
    ref: Operand,
    value: TensorLike,
    validate_shape: bool | None = None,
    use_locking: bool | None = None,
    name: str | None = None,
) -> Tensor:
    """Return a tensor that, when run, sets a variable to `value` and has the new value."""
    if isinstance(ref, Tensor) and hasattr(ref, "assign"):  # A slice of a variable.
        return ref.assign(value, name=name)
    return value_after(
        add_update(ASSIGN, ref, value, name, validate_shape=validate_shape, use_locking=use_locking)
    )


def assign_add(
    ref: Operand, value: TensorLike, use_locking: bool | None = None, name: str | None = None
) -> Tensor:
    """Return a tensor that, when run, adds `value` to a variable and has the new value."""
    return value_after(add_update(ASSIGN_ADD, ref, value, name, use_locking=use_locking))


def assign_sub(
    ref: Operand, value: TensorLike, use_locking: bool | None = None, name: str | None = None
) -> Tensor:
    """Return a tensor that, when run, takes `value` from a variable and has the new value."""
    return value_after(add_update(ASSIGN_SUB, ref, value, name, use_locking=use_locking))


@op("CountUpTo", inputs="ref:&T", outputs="output:T")
class CountUpTo(Update):
    limit: int
    T: DType = one_of({dtypes.int32, dtypes.int64})

    def infer_shape(self, variable: Tensor) -> Dims:
        return dims.with_rank(stored_dims(variable, self.T), 0, "a counter")

    def kernel(self) -> Kernel:
        def count(storage: VariableStorage) -> Array:
            with storage.lock:
                before = storage.read()
                dims.with_rank(before.shape, 0, "a counter")
                if int(before) >= self.limit:
                    raise errors.OutOfRangeError.of(f"Reached limit of {self.limit}")
                storage.write(before + 1)
            return before

        return count


@op("ResourceCountUpTo", inputs="resource:resource", outputs="output:T")
class ResourceCountUpTo(CountUpTo):
    pass


def count_up_to(ref: Operand, limit: int, name: str | None = None) -> Tensor:
    """Return a counter's value and then add one to it. At `limit` a run raises OutOfRangeError."""
    storage = storage_of(ref)
    op_type = CountUpTo if storage.dtype.is_ref else ResourceCountUpTo
    return apply(op_type, storage, limit=limit, T=stored_dtype(storage), name=name)
