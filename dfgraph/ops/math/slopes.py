"""Ops that give the gradient of a function in one step, from its output `y` and `dy`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from dfgraph.core.dtypes import INEXACT
from dfgraph.ops.kit import Array, Kernel, Tensor, apply, dims
from dfgraph.ops.math.complex_numbers import conj
from dfgraph.ops.math.elementwise import binary


def _times_slope(op_type: str, slope: Kernel, curvature: Callable[[Tensor], Tensor]) -> None:
    """Register an op. `slope` makes a new array from `y`, and `curvature` is its derivative."""

    def scale(y: Array, dy: Array) -> Any:
        dims.merge(y.shape, dy.shape)
        result = slope(y.conj())
        result *= dy
        return result

    binary(
        op_type,
        INEXACT,
        scale,
        lambda g, out, y, dy: conj(g) * dy * conj(curvature(y)),
        lambda g, out, y, dy: apply(op_type, conj(y), g),
        inputs="y:T dy:T",
    )


_times_slope("SigmoidGrad", lambda y: y * (1 - y), lambda y: 1 - 2 * y)
_times_slope("TanhGrad", lambda y: 1 - y * y, lambda y: -2 * y)
_times_slope("SqrtGrad", lambda y: 0.5 / y, lambda y: -0.5 / (y * y))
_times_slope("RsqrtGrad", lambda y: -0.5 * y * y * y, lambda y: -1.5 * y * y)
_times_slope("ReciprocalGrad", lambda y: -y * y, lambda y: -2 * y)
_times_slope("InvGrad", lambda y: -y * y, lambda y: -2 * y)
