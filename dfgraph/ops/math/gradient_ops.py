"""Ops that give the gradient of a function in one step, from its output `y` and `dy`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from dfgraph.core.dtypes import INEXACT
from dfgraph.ops.kit import Array, Dims, DType, Kernel, Op, Tensor, apply, dims, one_of, op
from dfgraph.ops.math.complex_numbers import conj
from dfgraph.ops.math.elementwise import Elementwise


class Slope(Elementwise):
    T: DType = one_of(INEXACT)

    def infer_shape(self, y: Tensor, dy: Tensor) -> Dims:
        return dims.merge(y.dims, dy.dims)


def _register(
    op_type: str, product: Kernel, curvature: Callable[[Tensor], Tensor], has_pole: bool = True
) -> None:
    """Register an op. `product` is `dy` times a slope in `y`, whose derivative is `curvature`.

    A slope that `has_pole` counts for nothing where `dy` is zero, as for an unused `sqrt(0)`.
    """

    def scale(y: Array, dy: Array) -> Any:
        dims.merge(y.shape, dy.shape)
        return np.where(dy == 0, 0, product(y.conj(), dy)) if has_pole else product(y, dy)

    def grad(self: Op, g: Tensor, out: Tensor, y: Tensor, dy: Tensor) -> list[Tensor]:
        dy_slope = apply(op_type, conj(y), g)
        return [(conj(g) * dy if has_pole else g * conj(dy)) * conj(curvature(y)), dy_slope]

    fields = {"function": staticmethod(scale), "grad": grad}
    op(op_type, inputs="y:T dy:T", outputs="z:T")(type(op_type, (Slope,), fields))


# TensorFlow leaves it to the callers of the first two to conjugate `y`.
_register("SigmoidGrad", lambda y, dy: y * (1 - y) * dy, lambda y: 1 - 2 * y, has_pole=False)
_register("TanhGrad", lambda y, dy: (1 - y * y) * dy, lambda y: -2 * y, has_pole=False)
_register("SqrtGrad", lambda y, dy: 0.5 * dy / y, lambda y: -0.5 / (y * y))
_register("RsqrtGrad", lambda y, dy: -0.5 * (dy * y) * (y * y), lambda y: -1.5 * y * y)
_register("ReciprocalGrad", lambda y, dy: -dy * y * y, lambda y: -2 * y)
_register("InvGrad", lambda y, dy: -dy * y * y, lambda y: -2 * y)
