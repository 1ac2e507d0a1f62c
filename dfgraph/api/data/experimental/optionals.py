"""`Optional`: an element that may be missing, as that of an iterator at its end."""

from __future__ import annotations

from typing import Any

from dfgraph.api.data import structure
from dfgraph.api.data.iterator import Iterator
from dfgraph.api.data.structure import Component, Spec, Structure, VariantSpec
from dfgraph.ops.kit import Dims, Tensor, apply, apply_op


class OptionalSpec(VariantSpec):
    """A description of an `Optional`. Its `dtype` is the form of the value."""

    def __init__(self, dtype: Structure, dims: Dims = ()) -> None:
        super().__init__(structure.from_specs(dtype), dims)

    @staticmethod
    def from_value(value: Optional) -> OptionalSpec:
        return OptionalSpec(value.value_structure)

    def decode(self, tensor: Tensor) -> Optional:
        return Optional(tensor, self.dtype)


class Optional(Component):
    """A value of the form `value_structure`, or nothing. Each run decides which."""

    def __init__(self, variant_tensor: Tensor, value_structure: Structure) -> None:
        self._variant_tensor = variant_tensor
        self.value_structure = value_structure

    def encoded(self) -> tuple[Spec, Tensor]:
        return OptionalSpec.from_value(self), self._variant_tensor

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


OptionalSpec.value_type = Optional


def get_next_as_optional(iterator: Iterator) -> Optional:
    """Return the next element, which after the last is missing."""
    attrs = structure.attrs(spec := iterator.element_spec)
    return Optional(apply("IteratorGetNextAsOptional", iterator._iterator_resource, **attrs), spec)
