"""Conversions to tensors that leave sparse values as they are, and those that programs add."""

from __future__ import annotations

from typing import Any

from dfgraph.core.building import convert_to_tensor, register_tensor_conversion_function
from dfgraph.core.composites import Composite, SparseTensor, SparseTensorValue
from dfgraph.core.dtypes import DTypeLike, as_dtype

__all__ = [
    "convert_to_tensor_or_indexed_slices",
    "convert_to_tensor_or_sparse_tensor",
    "register_tensor_conversion_function",
]


def convert_to_tensor_or_indexed_slices(
    value: Any, dtype: DTypeLike = None, name: str | None = None
) -> Any:
    """Like `convert_to_tensor`, but `IndexedSlices` and sparse tensors stay as they are."""
    if not isinstance(value, Composite):
        return convert_to_tensor(value, dtype, name)
    if dtype is not None and not as_dtype(dtype).is_compatible_with(value.dtype):
        raise ValueError(f"Tensor conversion requested dtype {dtype!r} for {value}")
    return value


def convert_to_tensor_or_sparse_tensor(
    value: Any, dtype: DTypeLike = None, name: str | None = None
) -> Any:
    """Like `convert_to_tensor`, but a sparse tensor or its value gives a sparse tensor."""
    if isinstance(value, SparseTensorValue):
        value = SparseTensor.from_value(value)
    if isinstance(value, SparseTensor):
        return convert_to_tensor_or_indexed_slices(value, dtype)
    return convert_to_tensor(value, dtype, name)
