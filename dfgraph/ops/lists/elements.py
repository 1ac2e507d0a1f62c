"""Taking arrays apart into the elements of a list, and putting elements together."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from dfgraph.ops.kit import Array, Dim, Dims, DType, dims, dtypes
from dfgraph_proto.limits import limits


def with_leading(size: Dim, element: Dims) -> Dims:
    """Return the shape of `size` elements stacked."""
    return None if element is None else (size, *element)


def without_leading(shape: Dims) -> Dims:
    """Return the shape of one row."""
    shape = dims.at_least_rank(shape, 1)
    return None if shape is None else shape[1:]


def scalar_index(value: Array, what: str = "the index") -> int:
    if value.ndim:
        raise ValueError(f"{what} must be a scalar, but has shape {dims.show(value.shape)}")
    return int(value)


def index_list(value: Array, what: str = "the indices") -> list[int]:
    dims.with_rank(value.shape, 1, what)
    return list(value.tolist())


def zeros(shape: Dims, dtype: DType, what: str) -> Array:
    """Return the value of an element that was never set. `what` names it in errors."""
    if not dims.fully_known(shape):
        raise ValueError(f"{what} was never set, and its shape {dims.show(shape)} is not known")
    if dtype.is_handle:
        raise ValueError(f"{what} was never set, and a {dtype.name} has no zeros")
    limits.check("tensor_bytes", math.prod(shape) * dtype.size, what)
    return np.full(shape, b"", object) if dtype is dtypes.string else np.zeros(shape, dtype.numpy)


def rows(value: Array, count: int | None = None) -> list[Array]:
    """Return views of the rows of `value`, of which there must be `count` if that is given."""
    dims.at_least_rank(value.shape, 1, "the value to unstack")
    if count is not None and count != len(value):
        raise ValueError(f"there are {count} indices for {len(value)} rows")
    if value.dtype.hasobject:
        return [np.array(row, object) if isinstance(row, bytes) else row for row in value]
    return list(value)


def pieces(value: Array, lengths: Array) -> list[Array]:
    """Return views of consecutive runs of rows."""
    dims.at_least_rank(value.shape, 1, "the value to split")
    sizes = index_list(lengths, "the lengths")
    if min(sizes, default=0) < 0 or sum(sizes) != len(value):
        raise ValueError(f"the lengths {sizes} do not add up to the {len(value)} rows of the value")
    return np.split(value, np.cumsum(sizes[:-1], dtype=np.int64)) if sizes else []


def stacked(items: Sequence[Array]) -> Array:
    """Return a new array whose rows are `items`, of which there is at least one."""
    shapes = {item.shape for item in items}
    if len(shapes) > 1:
        listed = " and ".join(map(dims.show, sorted(shapes)[:2]))
        raise ValueError(f"cannot stack elements of the different shapes {listed}")
    stored = items[0].dtype
    limits.check("tensor_bytes", len(items) * items[0].size * stored.itemsize, "the stacked list")
    return np.stack(items) if stored.hasobject else np.array(items, stored)


def concatenated(items: Sequence[Array]) -> tuple[Array, Array]:
    """Return `items` joined along their first axis, and the length of each."""
    if not all(item.ndim for item in items):
        raise ValueError("cannot concatenate elements that are scalars; stack them instead")
    return np.concatenate(items), np.array([len(item) for item in items], np.int64)


def declared_shapes(shapes: Sequence[Dims], count: int) -> list[Dims]:
    """Return an op's `output_shapes`, which must hold one shape for each output."""
    if len(shapes) != count:
        raise ValueError(f"output_shapes has {len(shapes)} shapes for {count} outputs")
    return list(shapes)


def checked(values: Sequence[Any], types: Sequence[DType], shapes: Sequence[Dims]) -> Sequence[Any]:
    """Return the components of an element, which must be of these types and shapes."""
    if len(values) != len(types):
        raise ValueError(f"expected {len(types)} components, got {len(values)}")
    for value, dtype, shape in zip(values, types, shapes, strict=True):
        if not dtype.is_handle and not (
            value.dtype == dtype.numpy and dims.compatible(value.shape, shape)
        ):
            raise ValueError(
                f"expected a component of type {dtype.name} and shape {dims.show(shape)}, "
                f"got {value.dtype} and {dims.show(value.shape)}"
            )
    return values
