"""Ops that change some rows or elements of a variable, or one strided slice of it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import ClassVar

import numpy as np

from dfgraph.core import registry
from dfgraph.core.operators import Operand
from dfgraph.ops.array.gathering import (
    Locator,
    MultiIndexed,
    check_indices,
    check_scatter,
    check_updates,
)
from dfgraph.ops.array.rows import combine_rows, distinct_rounds, passed_over_nan
from dfgraph.ops.array.strided import Strided
from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply_op,
    dims,
    dtypes,
    one_of,
    op,
)
from dfgraph.ops.state.assignment import Update, value_after
from dfgraph.ops.state.storage import storage_of, stored_dims, stored_dtype
from dfgraph.ops.state.variable_storage import VariableStorage

Writer = Callable[[Array, Array, Array], None]
"""Given a table, a vector of row numbers and an update for each, changes the table."""


def _replace(table: Array, rows: Array, updates: Array) -> None:
    table[rows] = updates


def _divide(table: Array, rows: Array, updates: Array) -> None:
    # No ufunc truncates integers as TensorFlow does.
    divide = registry.lookup("Div").of(T=dtypes.as_dtype(table.dtype)).shared_kernel
    for positions in distinct_rounds(rows):
        table[rows[positions]] = divide(table[rows[positions]], updates[positions])


def _extreme(ufunc: np.ufunc, table: Array, rows: Array, updates: Array) -> None:
    combine_rows(ufunc, table, rows, passed_over_nan(ufunc, updates))


_WRITERS: dict[str, Writer] = {
    "Update": _replace,
    "Add": partial(combine_rows, np.add),
    "Sub": partial(combine_rows, np.subtract),
    "Mul": partial(combine_rows, np.multiply),
    "Div": _divide,
    "Min": partial(_extreme, np.minimum),
    "Max": partial(_extreme, np.maximum),
}


class Scatter(Update):
    """An update of the rows at `indices`. A scalar update goes to all their elements."""

    Tindices: DType = one_of(dtypes.INDEX)

    how: ClassVar[str]

    def check(self, variable: Dims, indices: Dims, updates: Dims) -> None:
        dims.at_least_rank(variable, 1, "the variable")
        if updates and variable is not None and indices is not None:
            check_updates(updates, indices + variable[1:])

    def locator(self) -> Locator:
        """Return a function from the variable and the indices to a table and its row numbers."""

        def locate(variable: Array, indices: Array) -> tuple[Array, Array]:
            check_indices(indices, len(variable))
            return variable, indices

        return locate

    def infer_shape(self, variable: Tensor, indices: Tensor, updates: Tensor) -> Dims | list[Dims]:
        held = stored_dims(variable, self.input_dtypes[2])
        self.check(held, indices.dims, updates.dims)
        return self.outputs_of_shape(held)

    def kernel(self) -> Kernel:
        write, locate = _WRITERS[self.how], self.locator()

        def scatter(storage: VariableStorage, indices: Array, updates: Array) -> VariableStorage:
            with storage.lock:
                variable = storage.writable()
                self.check(variable.shape, indices.shape, updates.shape)
                table, rows = locate(variable, indices)
                shape = (rows.size, *table.shape[1:])
                each = updates.reshape(shape) if updates.ndim else np.broadcast_to(updates, shape)
                write(table, rows.reshape(-1), each)
            return storage

        return scatter


class ScatterAtCoordinates(MultiIndexed, Scatter):
    """An update at the coordinates along the last axis of `indices`. A vector numbers rows."""

    allocates_outputs = False

    def check(self, variable: Dims, indices: Dims, updates: Dims) -> None:
        check_scatter(variable, indices, updates)


def _register(op_type: str, base: type[Scatter], how: str, variable: str, **attrs: bool) -> None:
    dtype = "dtype" if variable == "resource:resource" else "T"
    fields = {"how": how, "__annotations__": dict.fromkeys(attrs, "bool"), **attrs}
    inputs = f"{variable} indices:Tindices updates:{dtype}"
    op(op_type, inputs, "output_ref:&T" if "&" in variable else "")(type(op_type, (base,), fields))


for _how in _WRITERS:
    _locks = _how == "Update"
    _register(f"Scatter{_how}", Scatter, _how, "ref:&T", use_locking=_locks)
    _register(f"ResourceScatter{_how}", Scatter, _how, "resource:resource")
    if _how not in ("Mul", "Div"):
        _register(f"ScatterNd{_how}", ScatterAtCoordinates, _how, "ref:&T", use_locking=_locks)
        _register(
            f"ResourceScatterNd{_how}", ScatterAtCoordinates, _how, "ref:resource", use_locking=True
        )


def scatter(
    op_type: str,
    ref: Operand,
    indices: TensorLike,
    updates: TensorLike,
    use_locking: bool,
    name: str | None,
) -> Tensor:
    """Add `op_type`, or its form for a resource, and return the variable's new value."""
    storage = storage_of(ref)
    cls = registry.lookup(op_type if storage.dtype.is_ref else f"Resource{op_type}")
    dtype = stored_dtype(storage)
    takes_dtype = "dtype" in cls.signature.attributes
    attrs = {"dtype": dtype} if takes_dtype else {"T": dtype, "use_locking": use_locking}
    return value_after(apply_op(cls, storage, indices, updates, name=name, **attrs))


def scatter_update(
    ref: Operand,
    indices: TensorLike,
    updates: TensorLike,
    use_locking: bool = True,
    name: str | None = None,
) -> Tensor:
    """Replace the rows of a variable at `indices`, and return its new value."""
    return scatter("ScatterUpdate", ref, indices, updates, use_locking, name)


def scatter_add(
    ref: Operand,
    indices: TensorLike,
    updates: TensorLike,
    use_locking: bool = False,
    name: str | None = None,
) -> Tensor:
    """Add to the rows of a variable at `indices`. Repeated indices add up."""
    return scatter("ScatterAdd", ref, indices, updates, use_locking, name)


def scatter_sub(
    ref: Operand,
    indices: TensorLike,
    updates: TensorLike,
    use_locking: bool = False,
    name: str | None = None,
) -> Tensor:
    """Subtract from the rows of a variable at `indices`."""
    return scatter("ScatterSub", ref, indices, updates, use_locking, name)


def scatter_mul(
    ref: Operand,
    indices: TensorLike,
    updates: TensorLike,
    use_locking: bool = False,
    name: str | None = None,
) -> Tensor:
    """Multiply the rows of a variable at `indices`."""
    return scatter("ScatterMul", ref, indices, updates, use_locking, name)


def scatter_div(
    ref: Operand,
    indices: TensorLike,
    updates: TensorLike,
    use_locking: bool = False,
    name: str | None = None,
) -> Tensor:
    """Divide the rows of a variable at `indices`."""
    return scatter("ScatterDiv", ref, indices, updates, use_locking, name)


def scatter_min(
    ref: Operand,
    indices: TensorLike,
    updates: TensorLike,
    use_locking: bool = False,
    name: str | None = None,
) -> Tensor:
    """Lower the rows of a variable at `indices` to at most `updates`."""
    return scatter("ScatterMin", ref, indices, updates, use_locking, name)


def scatter_max(
    ref: Operand,
    indices: TensorLike,
    updates: TensorLike,
    use_locking: bool = False,
    name: str | None = None,
) -> Tensor:
    """Raise the rows of a variable at `indices` to at least `updates`."""
    return scatter("ScatterMax", ref, indices, updates, use_locking, name)


def scatter_nd_update(
    ref: Operand,
    indices: TensorLike,
    updates: TensorLike,
    use_locking: bool = True,
    name: str | None = None,
) -> Tensor:
    """Replace the slices of a variable at the coordinates in `indices`."""
    return scatter("ScatterNdUpdate", ref, indices, updates, use_locking, name)


def scatter_nd_add(
    ref: Operand,
    indices: TensorLike,
    updates: TensorLike,
    use_locking: bool = False,
    name: str | None = None,
) -> Tensor:
    """Add to the slices of a variable at the coordinates in `indices`."""
    return scatter("ScatterNdAdd", ref, indices, updates, use_locking, name)


def scatter_nd_sub(
    ref: Operand,
    indices: TensorLike,
    updates: TensorLike,
    use_locking: bool = False,
    name: str | None = None,
) -> Tensor:
    """Subtract from the slices of a variable at the coordinates in `indices`."""
    return scatter("ScatterNdSub", ref, indices, updates, use_locking, name)


@op(
    "StridedSliceAssign",
    inputs="ref:&T begin:Index end:Index strides:Index value:T",
    outputs="output_ref:&T",
)
class StridedSliceAssign(Update, Strided):
    T: DType

    def infer_shape(self, variable: Tensor, *_: Tensor) -> Dims | list[Dims]:
        return self.outputs_of_shape(stored_dims(variable, self.T))

    def kernel(self) -> Kernel:
        read_key = self.key_reader()

        def assign(
            storage: VariableStorage, begin: Array, end: Array, strides: Array, value: Array
        ) -> VariableStorage:
            with storage.lock:
                try:
                    storage.writable()[read_key(begin, end, strides)] = value
                except IndexError as error:
                    raise ValueError(str(error)) from None
            return storage

        return assign


@op("ResourceStridedSliceAssign", inputs="ref:resource begin:Index end:Index strides:Index value:T")
class ResourceStridedSliceAssign(StridedSliceAssign):
    pass


def assign_slice(ref: Operand, part: Tensor, value: TensorLike, name: str | None = None) -> Tensor:
    """Set the `part` of a variable that a subscript selected, and return the whole new value."""
    storage = storage_of(ref)
    op_type: type[Op] = StridedSliceAssign if storage.dtype.is_ref else ResourceStridedSliceAssign
    name = name or f"{part.op.name}/_assign"
    bounds, attrs = part.op.inputs[1:], part.op.spec.attrs
    return value_after(apply_op(op_type, storage, *bounds, value, name=name, **attrs))
