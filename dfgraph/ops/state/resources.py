"""Ops that read parts of resource variables, and those that end a variable's life."""

from __future__ import annotations

from typing import Any

import numpy as np

from dfgraph.ops.array.arguments import filled, zero_of
from dfgraph.ops.array.gathering import GatherNd, GatherV2, gathered_rows_grad, scatter_nd
from dfgraph.ops.kit import (
    Array,
    Context,
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    apply,
    dims,
    dtypes,
    errors,
    one_of,
    op,
)
from dfgraph.ops.state.assignment import Update
from dfgraph.ops.state.storage import VariableShape, stored_dims
from dfgraph.ops.state.variable_storage import VariableStorage


def _as_value(resource: Tensor, dtype: DType) -> Tensor:
    """Return a stand-in for the variable's value, to ask the shape rule of a plain op."""
    return Tensor(resource.op, 0, dtype, stored_dims(resource, dtype))


@op("ResourceGather", inputs="resource:resource indices:Tindices", outputs="output:dtype")
class ResourceGather(Op):
    batch_dims: int = 0
    validate_indices: bool = True  # TensorFlow checks them whatever this says.
    dtype: DType
    Tindices: DType = one_of(dtypes.INDEX)

    stateful = True
    allocates_outputs = True

    def infer_shape(self, resource: Tensor, indices: Tensor) -> Dims:
        held = dims.at_least_rank(stored_dims(resource, self.dtype), self.batch_dims + 1, "params")
        if held is None or indices.dims is None:
            return None
        return indices.dims + held[self.batch_dims + 1 :]

    def kernel(self) -> Kernel:
        types = {"Tparams": self.dtype, "Tindices": self.Tindices, "Taxis": dtypes.int32}
        gather = GatherV2.of(batch_dims=self.batch_dims, **types).shared_kernel
        axis = np.int32(self.batch_dims)
        return lambda storage, indices: gather(storage.read(), indices, axis)

    def grad(self, g: Tensor, out: Tensor, resource: Tensor, indices: Tensor) -> list[Any]:
        if self.batch_dims:
            raise LookupError("No gradient defined for ResourceGather with batch_dims")
        return [gathered_rows_grad(g, apply(VariableShape, resource), indices)]


@op("ResourceGatherNd", inputs="resource:resource indices:Tindices", outputs="output:dtype")
class ResourceGatherNd(Op):
    dtype: DType
    Tindices: DType = one_of(dtypes.INDEX)

    stateful = True
    allocates_outputs = True

    def _plain(self) -> GatherNd:
        return GatherNd.of(Tparams=self.dtype, Tindices=self.Tindices)

    def infer_shape(self, resource: Tensor, indices: Tensor) -> Dims:
        return self._plain().infer_shape(_as_value(resource, self.dtype), indices)

    def kernel(self) -> Kernel:
        gather = self._plain().shared_kernel
        return lambda storage, indices: gather(storage.read(), indices)

    def grad(self, g: Tensor, out: Tensor, resource: Tensor, indices: Tensor) -> list[Tensor]:
        return [scatter_nd(indices, g, apply(VariableShape, resource, out_type=self.Tindices))]


@op("DisableCopyOnRead", inputs="resource:resource")
class DisableCopyOnRead(Op):
    """A read never copies here, so there is nothing to switch off."""

    stateful = True

    def kernel(self) -> Kernel:
        return lambda storage: ()


@op("DestroyResourceOp", inputs="resource:resource")
class DestroyResourceOp(Update):
    ignore_lookup_error: bool = True

    def kernel(self) -> Kernel:
        def destroy(resource: object) -> tuple[()]:
            if not isinstance(resource, VariableStorage):
                raise NotImplementedError("only a variable can be destroyed")
            with resource.lock:
                if resource.value is None and not self.ignore_lookup_error:
                    raise errors.NotFoundError.of(f"Variable {resource.name} does not exist")
                resource.value = None
            return ()

        return destroy


@op("TemporaryVariable", outputs="ref:&dtype")
class TemporaryVariable(Op):
    shape: Dims
    dtype: DType
    var_name: str = ""

    stateful = True

    def infer_shape(self) -> Dims:
        return self.shape

    def bind(self, context: Context) -> Kernel:
        name, shape = self.var_name or context.node.name, self.shape

        def create() -> VariableStorage:
            storage = VariableStorage(name, shape)
            if dims.fully_known(shape):
                storage.write(filled(shape, zero_of(self.dtype)))
            return storage

        return create


@op("DestroyTemporaryVariable", inputs="ref:&T", outputs="value:T")
class DestroyTemporaryVariable(Update):
    var_name: str

    def infer_shape(self, ref: Tensor) -> Dims:
        return ref.dims

    def kernel(self) -> Kernel:
        def destroy(storage: VariableStorage) -> Array:
            if storage.name != self.var_name:
                raise errors.NotFoundError.of(f"No temporary variable is named {self.var_name!r}")
            return storage.read()

        return destroy
