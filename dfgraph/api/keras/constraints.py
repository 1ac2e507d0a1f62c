"""`tf.keras.constraints`: what an optimizer applies to a variable after each step."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import dfgraph as tf
from dfgraph.api.keras.configs import Catalog, serialize
from dfgraph.core.tensor import Tensor, TensorLike

__all__ = [
    "Constraint",
    "MaxNorm",
    "MinMaxNorm",
    "NonNeg",
    "UnitNorm",
    "deserialize",
    "get",
    "max_norm",
    "min_max_norm",
    "non_neg",
    "serialize",
    "unit_norm",
]

_EPSILON = 1e-7
_CATALOG = Catalog("constraint", globals())
deserialize, get = _CATALOG.deserialize, _CATALOG.get


class Constraint:
    """The base of constraints."""

    def __call__(self, w: TensorLike) -> TensorLike:
        return w

    def get_config(self) -> dict[str, Any]:
        return dict(vars(self))


def _norms(w: TensorLike, axis: Any) -> Tensor:
    return tf.sqrt(tf.reduce_sum(tf.square(w), axis, keepdims=True))


class NonNeg(Constraint):
    """Sets negative weights to zero."""

    def __call__(self, w: TensorLike) -> TensorLike:
        return tf.nn.relu(w)


@dataclass(eq=False)
class UnitNorm(Constraint):
    """Scales the weights along `axis` to a norm of 1."""

    axis: Any = 0

    def __call__(self, w: TensorLike) -> TensorLike:
        return w / (_EPSILON + _norms(w, self.axis))


@dataclass(eq=False)
class MaxNorm(Constraint):
    """Scales the weights along `axis` down to a norm of at most `max_value`."""

    max_value: float = 2
    axis: Any = 0

    def __call__(self, w: TensorLike) -> TensorLike:
        return MinMaxNorm(0.0, self.max_value, axis=self.axis)(w)


@dataclass(eq=False)
class MinMaxNorm(Constraint):
    """Moves the norm of the weights along `axis` by `rate` of the way into a range."""

    min_value: float = 0.0
    max_value: float = 1.0
    rate: float = 1.0
    axis: Any = 0

    def __call__(self, w: TensorLike) -> TensorLike:
        norms = _norms(w, self.axis)
        allowed = tf.clip_by_value(norms, self.min_value, self.max_value)
        return w * ((self.rate * allowed + (1 - self.rate) * norms) / (_EPSILON + norms))


max_norm, min_max_norm, non_neg, unit_norm = MaxNorm, MinMaxNorm, NonNeg, UnitNorm
