"""What the resizing ops share: size rules, and weighted sums along one axis of images."""

from __future__ import annotations

from typing import Any

import numpy as np

from dfgraph.ops.kit import (
    Array,
    Dims,
    Tensor,
    constant_dims,
    dims,
)
from dfgraph_proto.limits import limits


def size_dims(size: Tensor) -> dims.Ranked:
    """Return what is known of the height and width that `size` holds."""
    dims.merge(size.dims, (2,))
    return dims.with_rank(constant_dims(size), 2, "the shape in size")


def resized_dims(images: Tensor, size: Tensor) -> Dims:
    """Return the static shape of `images` at another height and width."""
    batch, _, _, channels = dims.with_rank(images.dims, 4, "images")
    return (batch, *size_dims(size), channels)


def height_and_width(size: Array) -> list[int]:
    if size.shape != (2,) or size.min() < 1:
        raise ValueError(f"size must be two positive numbers, got {size.tolist()}")
    return list(size.tolist())


def check_images(images: Array) -> None:
    dims.with_rank(images.shape, 4, "images")
    if not all(images.shape[1:]):
        raise ValueError(f"images must not be empty, got shape {dims.show(images.shape)}")


def checked_size(images: Array, size: Array) -> list[int]:
    """Return the height and width in `size`, once the images are found fit to be resized so."""
    check_images(images)
    height, width = height_and_width(size)
    pixels = max(height, images.shape[1]) * max(width, images.shape[2])
    needed = max(len(images), 1) * pixels * images.shape[3] * max(images.itemsize, 4)
    limits.check("tensor_bytes", needed, "a resized image")
    return [height, width]


def add_along(values: Array, positions: Array, size: int, axis: int) -> Array:
    """Undo `take` for gradients: sum the slices of `values` that share a sorted position."""
    total = np.zeros((*values.shape[:axis], size, *values.shape[axis + 1 :]), values.dtype)
    targets, starts = np.unique(positions, return_index=True)
    total[(slice(None),) * axis + (targets,)] = np.add.reduceat(values, starts, axis)
    return total


class Taps:
    """A row for each new pixel along an axis: the old pixels that make it, and their weights."""

    def __init__(self, old: int, sources: Array, weights: Array, used: Array | None = None) -> None:
        """`used` marks the taps within a window. The others must not spread a NaN."""
        self._old = old
        self._sources = np.clip(sources, 0, old - 1).astype(np.intp).T
        self._weights = weights.astype(np.float32).T
        self._spare = np.zeros(self._weights.shape, bool) if used is None else ~used.T

    def _weighted(self, values: Array, tap: int, axis: int, dtype: Any = None) -> Array:
        weights = self._weights[tap].reshape((-1,) + (1,) * (3 - axis))
        term: Array = np.multiply(values, weights, dtype=dtype, casting="unsafe")
        term[(slice(None),) * axis + (self._spare[tap],)] = 0
        return term

    def gather(self, images: Array, axis: int) -> Array:
        """Return the new pixels as float32."""
        terms = (
            self._weighted(images.take(sources, axis), tap, axis, np.float32)
            for tap, sources in enumerate(self._sources)
        )
        total: Array = next(terms)
        for term in terms:
            total += term
        return total

    def scatter(self, g: Array, axis: int) -> Array:
        """Return the gradient of `gather`."""
        terms = (
            add_along(self._weighted(g, tap, axis), sources, self._old, axis)
            for tap, sources in enumerate(self._sources)
        )
        return sum(terms, next(terms))
