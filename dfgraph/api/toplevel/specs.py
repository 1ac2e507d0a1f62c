"""`TensorSpec` and its kin: descriptions of tensors."""

from __future__ import annotations

from typing import Any, ClassVar, Self

from dfgraph.core.composites import SparseTensor
from dfgraph.core.dtypes import DTypeLike, as_dtype, float32
from dfgraph.core.shapes import ShapeLike, TensorShape, as_dims
from dfgraph.core.tensor import Tensor


class TypeSpec:
    """A shape and a type. It equals the `element_spec` of a dataset of such values."""

    value_type: ClassVar[type]

    def __init__(
        self, shape: ShapeLike = None, dtype: DTypeLike = float32, name: str | None = None
    ) -> None:
        self.shape = TensorShape(shape)
        self.dtype = as_dtype(dtype)
        self.name = name

    @classmethod
    def from_value(cls, value: Any) -> Self:
        """Return what is known of `value`."""
        return cls(value.shape, value.dtype)

    def is_compatible_with(self, spec_or_tensor: Any) -> bool:
        """Return whether one value could fit both descriptions."""
        same_type = self.dtype.is_compatible_with(spec_or_tensor.dtype)
        return same_type and self.shape.is_compatible_with(spec_or_tensor.shape)

    def most_specific_compatible_type(self, other: TypeSpec) -> Self:
        """Return the closest description that covers the values of both."""
        if (self.value_type, self.dtype) != (other.value_type, other.dtype):
            raise ValueError(f"No TypeSpec is compatible with both {self} and {other}")
        return type(self)(self.shape.most_specific_compatible_shape(other.shape), self.dtype)

    def __eq__(self, other: Any) -> bool:
        if getattr(other, "value_type", None) is not self.value_type:
            return False
        return (self.dtype, as_dims(self.shape)) == (other.dtype, as_dims(other.shape))

    def __hash__(self) -> int:
        return hash((self.dtype, as_dims(self.shape)))

    def __repr__(self) -> str:
        fields = f"shape={self.shape}, dtype={self.dtype!r}, name={self.name!r}"
        return f"{type(self).__name__}({fields})"


class TensorSpec(TypeSpec):
    """A description of a dense tensor."""

    value_type = Tensor

    @classmethod
    def from_spec(cls, spec: TensorSpec, name: str | None = None) -> TensorSpec:
        """Return a copy of `spec`, perhaps under another name."""
        return cls(spec.shape, spec.dtype, name or spec.name)

    @classmethod
    def from_tensor(cls, tensor: Tensor, name: str | None = None) -> TensorSpec:
        """Return what is known of `tensor`."""
        return cls(tensor.shape, tensor.dtype, name or tensor.op.name)


class SparseTensorSpec(TypeSpec):
    """A description of a sparse tensor."""

    value_type = SparseTensor
