"""Reading the small tensors that steer an array op: axes, sizes and pairs of margins."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import numpy as np

from dfgraph.core.dims import Ranked
from dfgraph.ops.kit import (
    Array,
    Dim,
    Dims,
    DType,
    Tensor,
    constant_int,
    dims,
    dtypes,
    partial_ints,
)
from dfgraph_proto.limits import limits


def one_int(value: Array, what: str) -> int:
    """Return the integer in a scalar, or in the vector of one that old graphs use instead."""
    if value.size != 1:
        raise ValueError(f"{what} must be one integer, got shape {dims.show(value.shape)}")
    return int(value.item())


def int_vector(value: Array, what: str) -> list[int]:
    """Return the elements of a vector. A scalar counts as a vector of one."""
    if value.ndim > 1:
        raise ValueError(f"{what} must be a vector, got shape {dims.show(value.shape)}")
    return value.tolist() if value.ndim else [value.item()]


def known_vector(tensor: Tensor, what: str) -> Ranked | None:
    """Return what is statically known of the elements of a vector."""
    dims.with_rank(tensor.dims, 1, what)
    return partial_ints(tensor)


def known_axis(axis: Tensor, rank: int) -> int | None:
    """Return an axis counted from the front, if it is known statically."""
    index = constant_int(axis)
    return None if index is None else dims.normalize_axis(index, rank)


def require_sizes(sizes: Iterable[Dim], what: str) -> None:
    """Raise if any known size is negative."""
    for size in sizes:
        if size is not None and size < 0:
            raise ValueError(f"{what} must not be negative, got {size}")


def margins(value: Array, count: int, what: str) -> list[list[int]]:
    """Return a `[before, after]` pair for each of `count` axes."""
    if value.shape != (count, 2):
        raise ValueError(f"{what} must have shape [{count},2], got {dims.show(value.shape)}")
    require_sizes(value.ravel().tolist(), what)
    pairs: list[list[int]] = value.tolist()
    return pairs


def known_margins(tensor: Tensor, count: Dim, what: str) -> Ranked | None:
    """Return `before + after` for each of `count` axes, where that is known statically."""
    rows, _ = dims.with_rank(dims.merge(tensor.dims, (count, 2)), 2)
    if rows is None:
        return None
    dims.check_rank(rows)
    flat = partial_ints(tensor) or (None,) * (2 * rows)
    require_sizes(flat, what)
    return tuple(map(dims.total, zip(flat[::2], flat[1::2], strict=True)))


def replaced(sizes: Ranked, axis: int, *new: Dim) -> Ranked:
    """Return a shape with any number of `new` sizes in the place of one axis."""
    return (*sizes[:axis], *new, *sizes[axis + 1 :])


def unknown_sizes(rank: Dim) -> Dims:
    """Return the shape of which only the rank, if that, is known."""
    return None if rank is None else dims.with_rank(None, rank)


def filled(sizes: Sequence[int], value: Array) -> Array:
    """Return a new array in which every element is the scalar `value`."""
    require_sizes(sizes, "dimensions")
    limits.check("tensor_bytes", math.prod(sizes) * value.itemsize, "the result")
    result = np.empty(sizes, value.dtype)
    result[...] = value
    return result


def zero_of(dtype: DType) -> Array:
    """Return the scalar that blank places hold: zero, False or the empty string."""
    return np.array(b"", object) if dtype is dtypes.string else np.zeros((), dtype.numpy)
