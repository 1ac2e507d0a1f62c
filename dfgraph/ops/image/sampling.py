"""What the resizing ops share: size rules, and weighted sums along one axis of images."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from dfgraph.core import workers
from dfgraph.ops.kit import (
    Array,
    Dims,
    Tensor,
    constant_dims,
    dims,
    dtypes,
)
from dfgraph.ops.math.elementwise import HALVES
from dfgraph_proto.limits import limits

_PART_BYTES = 1 << 18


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


def cached_parts(array: Array) -> Sequence[slice]:
    """Cut the first axis into parts that stay in the cache while many passes are made over each."""
    return workers.cut(len(array), array.nbytes // _PART_BYTES)


class Taps:
    """A row for each new pixel along an axis: the old pixels that make it, and their weights."""

    def __init__(self, old: int, sources: Array, weights: Array, used: Array | None = None) -> None:
        """`used` marks the taps within a window. The others must not spread a NaN."""
        used = np.ones(sources.shape, bool) if used is None else used
        self._old = old
        self._sources = np.clip(sources[used], 0, old - 1).astype(np.intp)
        self._weights = weights[used].astype(np.float32)
        self._counts = used.sum(1)

    def _matrix(self, copies: int, dtype: Any) -> Any:
        """Return the weights as a sparse matrix, with some copies along its diagonal."""
        from scipy.sparse import csr_array

        columns = np.arange(copies)[:, None] * self._old + self._sources
        starts = np.append(0, np.tile(self._counts, copies).cumsum())
        weights = np.tile(self._weights.astype(dtype), copies)
        return csr_array((weights, columns.ravel(), starts), (len(starts) - 1, copies * self._old))

    def gather(self, images: Array, axis: int) -> Array:
        """Return the new pixels as float32."""
        matrix = self._matrix(math.prod(images.shape[:axis]), np.float32)
        return _along(matrix, images.astype(np.float32, copy=False), axis, len(self._counts))

    def scatter(self, g: Array, axis: int) -> Array:
        """Return the gradient of `gather`."""
        wide = g.astype(np.float32) if dtypes.as_dtype(g.dtype) in HALVES else g
        matrix = self._matrix(math.prod(g.shape[:axis]), wide.dtype)
        return _along(matrix.T, wide, axis, self._old).astype(g.dtype, copy=False)


def _along(matrix: Any, images: Array, axis: int, size: int) -> Array:
    rest = images.shape[axis + 1 :]
    product: Array = matrix @ images.reshape(matrix.shape[1], math.prod(rest))
    return product.reshape(*images.shape[:axis], size, *rest)
