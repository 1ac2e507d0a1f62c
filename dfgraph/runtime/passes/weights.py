"""The weights of a layer, in the form that its kernel wants."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import ClassVar
from weakref import WeakValueDictionary

from dfgraph.core.registry import Op
from dfgraph.ops.nn import im2col, winograd
from dfgraph_proto.tensors import Array


class FixedWeights:
    """Constant weights. All plans that need them in some form share one copy."""

    _in_use: ClassVar[WeakValueDictionary[object, FixedWeights]] = WeakValueDictionary()

    def __init__(self, stored: Array) -> None:
        self.stored = stored  # Held, so that no other array gets its `id`.
        self._latest: tuple[object, Array] | None = None
        self.shape = stored.shape

    @classmethod
    def of(cls, head: Op, stored: Array) -> FixedWeights:
        key = (head, id(stored))
        return cls._in_use.get(key) or cls._in_use.setdefault(key, cls(stored))

    def kept(self, form: object, make: Callable[[Array], Array]) -> Array:
        """Return `make(weights)`, which `form` names. Only the latest form takes up memory."""
        latest = self._latest
        if latest is None or latest[0] != form:
            latest = self._latest = None  # So that the new form can take the old one's memory.
            latest = self._latest = form, make(self.stored)
        return latest[1]

    @cached_property
    def allow_winograd(self) -> bool:
        return winograd.keeps(self.stored)


Weights = FixedWeights | Array


def as_stored(weights: Weights) -> Array:
    return weights.stored if isinstance(weights, FixedWeights) else weights


def in_form(weights: Weights, form: object, make: Callable[[Array], Array]) -> Array:
    """Return `make(weights)`, which for fixed weights is done once."""
    return weights.kept(form, make) if isinstance(weights, FixedWeights) else make(weights)


def allow_winograd(x: Array, weights: Weights) -> bool:
    """Whether, for these values, Winograd's method changes nothing but the rounding."""
    if isinstance(weights, FixedWeights):
        return weights.allow_winograd and im2col.is_finite(x)
    return winograd.keeps(weights) and im2col.is_finite(x)
