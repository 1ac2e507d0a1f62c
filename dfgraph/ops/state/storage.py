"""The ops that hold a variable, in either of its two kinds, and those that look at one.

A reference variable is a tensor of a `_ref` type. A resource variable is a handle, which ops read
explicitly. In a run both are a `VariableStorage`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dfgraph.core.operators import Operand
from dfgraph.ops.kit import (
    Array,
    Contents,
    Context,
    Dims,
    DType,
    Kernel,
    Op,
    Operation,
    Tensor,
    apply,
    dims,
    dtypes,
    index_type,
    no_gradient,
    op,
)
from dfgraph.ops.state.variable_storage import VariableStorage

# The `shared_name` by which TensorFlow 2 asks for a variable that is shared with nothing.
_ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"


class Storage(Op):
    """An op whose output is a variable. Nodes with one `shared_name` are the same variable."""

    shape: Dims
    dtype: DType
    container: str = ""
    shared_name: str = ""

    stateful = True

    @property
    def declared_dims(self) -> Dims:
        return self.shape

    def key(self, node_name: str) -> tuple[DType, DType, str, str]:
        """Return what the nodes of one variable have in common. The last part is its name."""
        name = node_name if self.shared_name in ("", _ANONYMOUS) else self.shared_name
        return self.output_dtypes[0], self.dtype, self.container, name

    def bind(self, context: Context) -> Kernel:
        storage = self.storage(context, context.node.name)
        return lambda: storage

    def storage(self, context: Context, node_name: str) -> VariableStorage:
        """Return the variable of a node, in the session of `context`."""
        key = self.key(node_name)
        return context.state(lambda: self._new_cell(key[-1]), key)

    def _new_cell(self, name: str) -> VariableStorage:
        shape = self.declared_dims
        storage = VariableStorage(name, shape, is_resource=self.output_dtypes[0].is_handle)
        # To TensorFlow, a reference variable without elements has nothing left to initialize.
        if not storage.is_resource and dims.fully_known(shape) and 0 in shape:
            storage.write(np.empty(shape, self.dtype.numpy))
        return storage


@op("VariableV2", outputs="ref:&dtype")
class VariableV2(Storage):
    def infer_shape(self) -> Dims:
        return self.declared_dims


@op("Variable", outputs="ref:&dtype")
class LegacyVariable(VariableV2):
    @property
    def declared_dims(self) -> Dims:
        # This op is older than unknown ranks, and wrote them as it wrote scalars.
        return self.shape or None


@op("VarHandleOp", outputs="resource:resource")
class VarHandleOp(Storage):
    def infer_shape(self) -> Dims:
        return ()

    def infer_contents(self) -> list[Contents]:
        return [((self.dtype, self.shape),)]


def stored_dims(variable: Tensor, dtype: DType | None = None) -> Dims:
    """Return the static shape of the value behind a ref or a handle, which must hold `dtype`."""
    if variable.dtype is not dtypes.resource:
        return variable.dims
    if not variable.contents:
        return None
    held, shape = variable.contents[0]
    if dtype is not None and held is not dtype:
        raise ValueError(f"the variable holds {held.name}, not {dtype.name}")
    return shape


def stored_dtype(variable: Tensor) -> DType:
    """Return the type of the value behind a ref or a handle."""
    if variable.dtype is not dtypes.resource:
        return variable.dtype.base_dtype
    if not variable.contents:
        raise TypeError(f"{variable!r} is not known to be the handle of a variable.")
    return variable.contents[0][0]


def storage_key(node: Operation) -> tuple[Any, ...]:
    """Return what is equal for two nodes only if they are one variable. It ends with a name."""
    return node.spec.key(node.name) if isinstance(node.spec, Storage) else (node.name,)


def storage_of(variable: Operand) -> Tensor:
    """Return the ref or the handle through which a variable is updated."""
    if isinstance(variable, Operand):
        tensor = variable.as_tensor(as_ref=True)
        if tensor.dtype.is_ref or tensor.dtype is dtypes.resource:
            return tensor
    raise TypeError(f"Expected a variable, got {variable!r}.")


@op("ReadVariableOp", inputs="resource:resource", outputs="value:dtype")
class ReadVariableOp(Op):
    dtype: DType

    stateful = True
    takes_raw_grads = True

    def infer_shape(self, resource: Tensor) -> Dims:
        return stored_dims(resource, self.dtype)

    def kernel(self) -> Kernel:
        expected = self.dtype.numpy

        def read(storage: VariableStorage) -> Array:
            value = storage.read()
            if value.dtype != expected:
                raise ValueError(f"the variable holds {value.dtype}, not {self.dtype.name}")
            return value

        return read

    def grad(self, g: Tensor, out: Tensor, resource: Tensor) -> Sequence[Tensor]:
        return [g]


def read_variable(variable: Tensor, name: str | None = None) -> Tensor:
    """Return the value that a ref or a handle has when the new op runs."""
    if variable.dtype is dtypes.resource:
        return apply(ReadVariableOp, variable, dtype=stored_dtype(variable), name=name)
    return apply("Identity", variable, name=name or "read")


@op("VariableShape", inputs="input:resource", outputs="output:out_type")
class VariableShape(Op):
    out_type: DType = index_type()

    stateful = True
    grad = no_gradient

    def infer_shape(self, input: Tensor) -> Dims:
        shape = stored_dims(input)
        return (None if shape is None else len(shape),)

    def kernel(self) -> Kernel:
        return lambda storage: np.array(storage.read().shape, self.out_type.numpy)


@op("IsVariableInitialized", inputs="ref:&dtype", outputs="is_initialized:bool")
class IsVariableInitialized(Op):
    stateful = True
    grad = no_gradient

    def infer_shape(self, variable: Tensor) -> Dims:
        return ()

    def kernel(self) -> Kernel:
        return lambda storage: np.bool_(storage.value is not None)


@op("VarIsInitializedOp", inputs="resource:resource", outputs="is_initialized:bool")
class VarIsInitializedOp(IsVariableInitialized):
    pass


def is_variable_initialized(variable: Operand) -> Tensor:
    """Return a boolean that says whether `variable` has a value in the session."""
    storage = storage_of(variable)
    return apply(IsVariableInitialized if storage.dtype.is_ref else VarIsInitializedOp, storage)
