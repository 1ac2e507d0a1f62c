"""`TensorSpec`: a description of a tensor."""

from __future__ import annotations

from typing import Any

from dfgraph.core.dtypes import DTypeLike, as_dtype, float32
from dfgraph.core.shapes import ShapeLike, TensorShape, as_dims
from dfgraph.core.tensor import Tensor


class TensorSpec:
    """A shape and a type. It equals the `element_spec` of a dataset of such tensors."""

    value_type = Tensor

    def __init__(self, shape: ShapeLike, dtype: DTypeLike = float32, name: str | None = None):
        self.shape = TensorShape(shape)
        self.dtype = as_dtype(dtype)
        self.name = name

    @classmethod
    def from_spec(cls, spec: TensorSpec, name: str | None = None) -> TensorSpec:
        """Return a copy of `spec`, perhaps under another name."""
        return cls(spec.shape, spec.dtype, name or spec.name)

    @classmethod
    def from_tensor(cls, tensor: Tensor, name: str | None = None) -> TensorSpec:
        """Return what is known of `tensor`."""
        return cls(tensor.shape, tensor.dtype, name or tensor.op.name)

    def is_compatible_with(self, spec_or_tensor: Any) -> bool:
        """Return whether one tensor could fit both descriptions."""
        same_type = self.dtype.is_compatible_with(spec_or_tensor.dtype)
        return same_type and self.shape.is_compatible_with(spec_or_tensor.shape)

    def __eq__(self, other: Any) -> bool:
        if getattr(other, "value_type", None) is not Tensor:
            return False
        return (self.dtype, as_dims(self.shape)) == (other.dtype, as_dims(other.shape))

    def __hash__(self) -> int:
        return hash((self.dtype, as_dims(self.shape)))

    def __repr__(self) -> str:
        return f"TensorSpec(shape={self.shape}, dtype={self.dtype!r}, name={self.name!r})"
