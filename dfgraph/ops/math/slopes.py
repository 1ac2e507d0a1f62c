"""Ops that give the gradient of a function in one step, from its output `y` and `dy`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from dfgraph.core.dtypes import INEXACT
from dfgraph.ops.kit import Array, Dims, DType, Kernel, Op, Tensor, apply, dims, one_of, op
from dfgraph.ops.math.complex_numbers import conj
from dfgraph.ops.math.elementwise import Elementwise


class Slope(Elementwise):
    T: DType = one_of(INEXACT)

    def infer_shape(self, y: Tensor, dy: Tensor) -> Dims:
        return dims.merge(y.dims, dy.dims)


def _register(
    op_type: str, slope: Kernel, curvature: Callable[[Tensor], Tensor], conjugates: bool = True
) -> None:
    """Register an op. `slope` makes a new array from `y`, and `curvature` is its derivative."""

    def scale(y: Array, dy: Array) -> Any:
        dims.merge(y.shape, dy.shape)
        result = slope(y.conj() if conjugates else y)
        result *= dy
        return result

    def grad(self: Op, g: Tensor, out: Tensor, y: Tensor, dy: Tensor) -> list[Tensor]:
        dy_slope = apply(op_type, conj(y), g)
        return [(conj(g) * dy if conjugates else g * conj(dy)) * conj(curvature(y)), dy_slope]

    fields = {"function": staticmethod(scale), "grad": grad}
    op(op_type, inputs="y:T dy:T", outputs="z:T")(type(op_type, (Slope,), fields))


# TensorFlow leaves it to the callers of the first two to conjugate `y`.
_register("SigmoidGrad", lambda y: y * (1 - y), lambda y: 1 - 2 * y, conjugates=False)
_register("TanhGrad", lambda y: 1 - y * y, lambda y: -2 * y, conjugates=False)
_register("SqrtGrad", lambda y: 0.5 / y, lambda y: -0.5 / (y * y))
_register("RsqrtGrad", lambda y: -0.5 * y * y * y, lambda y: -1.5 * y * y)
_register("ReciprocalGrad", lambda y: -y * y, lambda y: -2 * y)
_register("InvGrad", lambda y: -y * y, lambda y: -2 * y)
