"""`tf.keras.regularizers`. Unlike contrib's, the L2 penalty is not halved."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

import dfgraph as tf
from dfgraph.api.keras.configs import Catalog, serialize
from dfgraph.core.tensor import TensorLike

__all__ = ["L1L2", "Regularizer", "deserialize", "get", "l1", "l1_l2", "l2", "serialize"]

_CATALOG = Catalog("regularizer", globals())
deserialize, get = _CATALOG.deserialize, _CATALOG.get


class Regularizer:
    """The base of penalties on weights."""

    def __call__(self, x: TensorLike) -> TensorLike:
        return 0.0

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        return cls(**config)


class L1L2(Regularizer):
    """`l1` times the sum of magnitudes, plus `l2` times the sum of squares."""

    def __init__(self, l1: float = 0.0, l2: float = 0.0) -> None:
        self.l1, self.l2 = float(l1), float(l2)

    def __call__(self, x: TensorLike) -> TensorLike:
        terms = ((self.l1, tf.abs), (self.l2, tf.square))
        penalties = [factor * tf.reduce_sum(size(x)) for factor, size in terms if factor]
        return tf.add_n(penalties) if penalties else tf.constant(0.0)

    def get_config(self) -> dict[str, float]:
        return {"l1": self.l1, "l2": self.l2}


def l1(l: float = 0.01) -> L1L2:
    return L1L2(l1=l)


def l2(l: float = 0.01) -> L1L2:
    return L1L2(l2=l)


def l1_l2(l1: float = 0.01, l2: float = 0.01) -> L1L2:
    return L1L2(l1, l2)
