"""Data formats: where an array keeps its channels, and arithmetic with one value per channel."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from dfgraph.ops.kit import Array

FORMATS_2D = ("NHWC", "NCHW")
FORMATS_3D = ("NDHWC", "NCDHW")

_Item = TypeVar("_Item")
_WORTH_TILING = 1 << 14  # Elements.


def channel_axis(data_format: str) -> int:
    return 1 if data_format.startswith("NC") else -1


def to_channels_last(items: Sequence[_Item], data_format: str) -> tuple[_Item, ...]:
    """Reorder one item per axis from `data_format` to batch, space, channels."""
    return tuple(items) if channel_axis(data_format) == -1 else (items[0], *items[2:], items[1])


def from_channels_last(items: Sequence[_Item], data_format: str) -> tuple[_Item, ...]:
    """Undo `to_channels_last`."""
    return tuple(items) if channel_axis(data_format) == -1 else (items[0], items[-1], *items[1:-1])


def per_channel(vector: Array, x: Array, axis: int) -> Array:
    """Return `vector` in a shape that broadcasts along `axis` of `x`, which is 1 or -1."""
    if axis == 1:
        return vector.reshape(vector.shape + (1,) * (x.ndim - 2))
    if x.ndim > 2 and x.size >= _WORTH_TILING:
        # NumPy then loops over a whole row at a time, and not over a few channels.
        return np.repeat(vector[None], x.shape[-2], 0)
    return vector


def channel_sums(x: Array, axis: int) -> Array:
    """Sum over every axis but `axis`, which is 1 or -1."""
    if axis == 1:
        return np.asarray(x.sum((0, *range(2, x.ndim)), x.dtype))
    # One axis at a time keeps the inner loops long and the rounding errors small.
    while x.ndim > 1:
        x = x[0] if len(x) == 1 and x.ndim > 2 else x.sum(0, x.dtype)
    return x
