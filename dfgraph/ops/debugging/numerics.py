"""Ops that fail a run on NaN or infinity."""

from __future__ import annotations

import numpy as np

from dfgraph.core.default_graph import control_dependencies
from dfgraph.core.graph import get_default_graph
from dfgraph.ops.basic import Forwarding, group
from dfgraph.ops.kit import (
    Array,
    DType,
    Kernel,
    Operation,
    Tensor,
    TensorLike,
    apply,
    dtypes,
    name_scope,
    one_of,
    op,
    renamed_argument,
)


@op("CheckNumerics", inputs="tensor:T", outputs="output:T")
class CheckNumerics(Forwarding):
    T: DType = one_of(dtypes.FLOAT)
    message: str

    stateful = True
    is_identity = False

    def faults(self, tensor: Array) -> dict[str, Array]:
        return {"Inf": np.isinf(tensor), "NaN": np.isnan(tensor)}

    def kernel(self) -> Kernel:
        def check(tensor: Array) -> Array:
            if not np.isfinite(tensor).all():
                found = [kind for kind, where in self.faults(tensor).items() if where.any()]
                raise ValueError(f"{self.message} : Tensor had {' and '.join(found)} values")
            return tensor

        return check

    def grad(self, g: Tensor, out: Tensor, input: Tensor) -> list[Tensor]:
        return [apply(type(self), g, message=f"The gradient is not finite. {self.message}")]


@op("CheckNumericsV2", inputs="tensor:T", outputs="output:T")
class CheckNumericsV2(CheckNumerics):
    def faults(self, tensor: Array) -> dict[str, Array]:
        return {"-Inf": tensor == -np.inf, "+Inf": tensor == np.inf, "NaN": np.isnan(tensor)}


def check_numerics(tensor: TensorLike, message: str, name: str | None = None) -> Tensor:
    """Return `tensor`, but fail the run with `message` if it holds a NaN or an infinity."""
    return apply(CheckNumerics, tensor, message=message, name=name)


def verify_tensor_all_finite(
    t: TensorLike = None,
    msg: str | None = None,
    name: str | None = None,
    x: TensorLike = None,
    message: str | None = None,
) -> Tensor:
    """Do as `check_numerics` does, without checking the gradient."""
    x, message = renamed_argument("x", x, "t", t), renamed_argument("message", message, "msg", msg)
    with (
        name_scope(name, "VerifyFinite", [x]),
        control_dependencies([check_numerics(x, message or "")]),
    ):
        return apply("Identity", x, name="control_dependency")


def add_check_numerics_ops() -> Operation:
    """Return an operation that checks every float tensor of the graph, earliest first."""
    tensors = [
        tensor
        for operation in get_default_graph().get_operations()
        for tensor in operation.outputs
        if tensor.dtype in dtypes.FLOAT
    ]
    if any(tensor.op.flow_context is not None for tensor in tensors):
        raise ValueError("add_check_numerics_ops() cannot look into tf.cond or tf.while_loop.")
    latest: list[Tensor] = []
    for tensor in tensors:
        with control_dependencies(latest):
            latest = [check_numerics(tensor, tensor.name)]
    return group(latest)
