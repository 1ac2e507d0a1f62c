"""The weights of a layer, in the form that its kernel wants."""

from __future__ import annotations

from collections.abc import Callable
from typing import ClassVar
from weakref import WeakValueDictionary

import numpy as np

from dfgraph.core.registry import Op
from dfgraph.ops.math.products import MatMul
from dfgraph.ops.nn.depthwise import Depthwise
from dfgraph_proto.tensors import Array


class FixedWeights:
    """Constant weights with a scale folded in. All plans that need them share one copy."""

    _in_use: ClassVar[WeakValueDictionary[object, FixedWeights]] = WeakValueDictionary()

    def __init__(self, head: Op, stored: Array, scale: Array | None) -> None:
        self._stored = stored  # Held, so that no other array gets its `id`.
        self._scale = None if scale is None else _along_outputs(head, stored, scale)
        self._latest: tuple[object, Array] | None = None
        self.shape = stored.shape

    @classmethod
    def of(cls, head: Op, stored: Array, scale: Array | None) -> FixedWeights:
        key = (head, id(stored), None if scale is None else scale.tobytes())
        return cls._in_use.get(key) or cls._in_use.setdefault(key, cls(head, stored, scale))

    def kept(self, form: object = None, make: Callable[[Array], Array] = np.asarray) -> Array:
        """Return `make(weights)`, which `form` names. Only the latest form takes up memory."""
        latest = self._latest
        if latest is None or latest[0] != form:
            latest = self._latest = None  # So that the new form can take the old one's memory.
            scaled = self._stored if self._scale is None else self._stored * self._scale
            latest = self._latest = form, make(scaled)
        return latest[1]


Weights = FixedWeights | Array


def in_form(
    weights: Weights, form: object = None, make: Callable[[Array], Array] = np.asarray
) -> Array:
    """Return `make(weights)`, which for fixed weights is done once."""
    return weights.kept(form, make) if isinstance(weights, FixedWeights) else make(weights)


def _along_outputs(head: Op, weights: Array, vector: Array) -> Array:
    """Shape a value per output channel so that it broadcasts against the weights."""
    if isinstance(head, Depthwise):
        return vector.reshape(weights.shape[2:])
    return vector[:, None] if isinstance(head, MatMul) and head.transpose_b else vector
