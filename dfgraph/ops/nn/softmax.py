"""Softmax and its logarithm."""

from __future__ import annotations

import numpy as np

from dfgraph.ops.kit import (
    Array,
    Dims,
    Op,
    Tensor,
    TensorLike,
    apply,
    convert_to_tensor,
    dims,
    op,
    renamed_argument,
)
from dfgraph.ops.nn.precision import Widening


def shifted(logits: Array) -> Array:
    """Return a new array in which the largest logit of each row is 0, so none can overflow."""
    dims.at_least_rank(logits.shape, 1, "logits")
    result: Array = logits - logits.max(-1, keepdims=True, initial=-np.inf)
    return result


def log_probabilities(logits: Array) -> Array:
    result = shifted(logits)
    result -= np.log(np.exp(result).sum(-1, keepdims=True))
    return result


def _row_sums(x: Tensor) -> Tensor:
    return apply("Sum", x, -1, keep_dims=True)


def softmax_gradient(g: Tensor, probabilities: Tensor) -> Tensor:
    return (g - _row_sums(g * probabilities)) * probabilities


class OverClasses(Widening):
    cost_per_element = 16

    def independent_axes(self, rank: int) -> int:
        return rank - 1

    def infer_shape(self, logits: Tensor) -> Dims:
        return dims.at_least_rank(logits.dims, 1, "logits")


@op("Softmax", inputs="logits:T", outputs="softmax:T")
class Softmax(OverClasses):
    def compute(self, logits: Array) -> Array:
        result = shifted(logits)
        np.exp(result, result)
        result /= result.sum(-1, keepdims=True)
        return result

    def grad(self, g: Tensor, out: Tensor, logits: Tensor) -> list[Tensor]:
        return [softmax_gradient(g, out)]


@op("LogSoftmax", inputs="logits:T", outputs="logsoftmax:T")
class LogSoftmax(OverClasses):
    def compute(self, logits: Array) -> Array:
        return log_probabilities(logits)

    def grad(self, g: Tensor, out: Tensor, logits: Tensor) -> list[Tensor]:
        return [g - _row_sums(g) * apply("Exp", out)]


def order_with_last(x: Tensor, axis: int) -> list[int] | None:
    """Return the order of axes that moves `axis` to the end, or None if it is there already."""
    if axis == -1:
        return None
    if x.rank is None:
        raise ValueError(f"axis {axis} needs a known rank; call set_shape on {x.name}")
    axis = dims.normalize_axis(axis, x.rank)
    return None if axis == x.rank - 1 else [*range(axis), *range(axis + 1, x.rank), axis]


def _along(op_type: type[Op], logits: TensorLike, axis: int | None, name: str | None) -> Tensor:
    x = convert_to_tensor(logits)
    order = order_with_last(x, -1 if axis is None else axis)
    if order is None:
        return apply(op_type, x, name=name)
    result = apply(op_type, apply("Transpose", x, order, name="transpose"))
    return apply("Transpose", result, np.argsort(order).tolist(), name=name or "transpose")


def softmax(
    logits: TensorLike, axis: int | None = None, name: str | None = None, dim: int | None = None
) -> Tensor:
    """Return `exp(logits)` scaled to sum to 1 along `axis`, by default the last."""
    return _along(Softmax, logits, renamed_argument("axis", axis, "dim", dim), name)


def log_softmax(
    logits: TensorLike, axis: int | None = None, name: str | None = None, dim: int | None = None
) -> Tensor:
    """Return the logarithm of `softmax`, without its loss of precision."""
    return _along(LogSoftmax, logits, renamed_argument("axis", axis, "dim", dim), name)
