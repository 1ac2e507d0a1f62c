"""`TensorSpec` and its kin: descriptions of tensors."""

from __future__ import annotations

import copy
from typing import Any, ClassVar, Self

from dfgraph.core.composites import IndexedSlices, SparseTensor
from dfgraph.core.dtypes import DTypeLike, as_dtype, float32, int64
from dfgraph.core.shapes import ShapeLike, TensorShape, as_dims
from dfgraph.core.static import constant_dims
from dfgraph.core.tensor import Tensor
from dfgraph.ops.lists.tensor_array import TensorArray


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
        other = spec_or_tensor
        if isinstance(other, self.value_type):
            other = type(self).from_value(other)
        same_kind = getattr(other, "value_type", self.value_type) is self.value_type
        same_type = same_kind and self.dtype.is_compatible_with(other.dtype)
        return same_type and self.shape.is_compatible_with(other.shape)

    def most_specific_compatible_type(self, other: TypeSpec) -> Self:
        """Return the closest description that covers the values of both."""
        if (self.value_type, self.dtype) != (other.value_type, other.dtype):
            raise ValueError(f"No TypeSpec is compatible with both {self} and {other}")
        wider = copy.copy(self)
        wider.shape, wider.name = self.shape.most_specific_compatible_shape(other.shape), None
        return wider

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


class IndexedSlicesSpec(TypeSpec):
    """A description of `IndexedSlices`. `shape` is that of the dense tensor."""

    value_type = IndexedSlices

    def __init__(
        self,
        shape: ShapeLike = None,
        dtype: DTypeLike = float32,
        indices_dtype: DTypeLike = int64,
        dense_shape_dtype: DTypeLike = None,
        indices_shape: ShapeLike = None,
    ) -> None:
        super().__init__(shape, dtype)
        given = (indices_dtype, dense_shape_dtype)
        self.index_types = tuple(as_dtype(each) for each in given if each is not None)

    @classmethod
    def from_value(cls, value: Any) -> Self:
        shape = TensorShape([None]).concatenate(value.values.shape[1:])
        if value.dense_shape is not None:
            shape = shape.merge_with(constant_dims(value.dense_shape))
        return cls(shape, *(each.dtype for each in value.components()))


class TensorArraySpec(TypeSpec):
    """A description of a `TensorArray`. `shape` is that of an element."""

    value_type = TensorArray

    def __init__(
        self,
        element_shape: ShapeLike = None,
        dtype: DTypeLike = float32,
        dynamic_size: bool = False,
        infer_shape: bool = True,
    ) -> None:
        super().__init__(element_shape, dtype)
        self.dynamic_size = dynamic_size

    @classmethod
    def from_value(cls, value: Any) -> Self:
        return cls(value.element_shape, value.dtype, value.dynamic_size)
