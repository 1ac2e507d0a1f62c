"""`Optional`: an element that may be missing, as that of an iterator at its end."""

from __future__ import annotations

from typing import Any

from dfgraph.api.data import structure
from dfgraph.api.data.iterator import Iterator
from dfgraph.api.data.structure import Structure
from dfgraph.ops.kit import Tensor, apply, apply_op


class Optional:
    """A value of the form `value_structure`, or nothing. Each run decides which."""

    def __init__(self, variant_tensor: Tensor, value_structure: Structure) -> None:
        self._variant_tensor = variant_tensor
        self.value_structure = value_structure

    @staticmethod
    def from_value(value: Any) -> Optional:
        spec, tensors = structure.encode(value)
        return Optional(apply("OptionalFromValue", tensors), spec)

    @staticmethod
    def none_from_structure(value_structure: Structure) -> Optional:
        return Optional(apply("OptionalNone"), structure.from_specs(value_structure))

    def has_value(self, name: str | None = None) -> Tensor:
        return apply("OptionalHasValue", self._variant_tensor, name=name)

    def get_value(self, name: str | None = None) -> Any:
        """Return the value. Without one, a run raises `InvalidArgumentError`."""
        attrs = structure.attrs(self.value_structure)
        operation = apply_op("OptionalGetValue", self._variant_tensor, name=name, **attrs)
        return structure.decode(self.value_structure, operation.outputs)


def get_next_as_optional(iterator: Iterator) -> Optional:
    """Return the next element, which after the last is missing."""
    attrs = structure.attrs(spec := iterator.element_spec)
    return Optional(apply("IteratorGetNextAsOptional", iterator._resource, **attrs), spec)
