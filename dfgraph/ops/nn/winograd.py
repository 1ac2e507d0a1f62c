"""3x3 convolution by Winograd's F(4x4, 3x3): a quarter of the products, for a fixed filter.

Each 6x6 patch and the filter are evaluated at the points 0, 1, -1, 2, -2 and infinity, multiplied
there, and interpolated back to a 4x4 block of the output. All three steps are matrix products.
"""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np

from dfgraph.core import workers
from dfgraph.ops.kit import Array
from dfgraph.ops.math.blas import Finish
from dfgraph.ops.nn.tiles import Tile, tiles
from dfgraph.ops.nn.windows import Windows, allocate

_BLOCK, _PATCH = 4, 6
_LEAST_DEPTH = 48  # With fewer channels, the transforms cost what the products save.
_LEAST_PATCHES = 32  # With fewer, reading the larger filter does.
_PATCHES_PER_TILE = 128


def _powers(count: int) -> Array:
    """Return the matrix that evaluates a polynomial of `count` coefficients at the points."""
    finite = np.vander([0.0, 1.0, -1.0, 2.0, -2.0], count, increasing=True)
    return np.vstack([finite, np.eye(count)[-1]])


def _in_two_dimensions(matrix: Array, dtype: np.dtype[np.floating]) -> Array:
    return np.kron(matrix, matrix).astype(dtype)


def suits(batch: int, filter: Array, windows: Windows) -> bool:
    """Whether this way is quicker than a plain matrix product."""
    return (
        windows.window == (3, 3)
        and windows.is_dense
        and all(axis.dilation == 1 for axis in windows.axes)
        and min(filter.shape[2:]) >= _LEAST_DEPTH
        and batch * math.prod(windows.steps) >= _LEAST_PATCHES * _BLOCK**2
    )


@lru_cache(maxsize=256)
def _blocks(windows: Windows) -> Windows:
    """Return the patches that cover the output of `windows` in whole blocks."""
    return Windows([axis.grouped(_BLOCK) for axis in windows.axes])


class Winograd:
    """Convolves with one filter."""

    def __init__(self, filter: Array) -> None:
        dtype = filter.dtype
        self._to_points = _in_two_dimensions(np.linalg.inv(_powers(_PATCH)).T, dtype)
        self._to_pixels = _in_two_dimensions(_powers(_BLOCK).T, dtype)
        at_points = _in_two_dimensions(_powers(3), dtype) @ filter.reshape(9, -1)
        self._weights = at_points.reshape(-1, *filter.shape[2:])

    def __call__(self, x: Array, windows: Windows, finish: Finish | None) -> Array:
        (points, depth, channels), (height, width) = self._weights.shape, windows.steps
        out = allocate((len(x), height, width, channels), x.dtype)

        def compute(tile: Tile) -> None:
            patches = tile.patches(x)
            images, down, across = patches.shape[:3]
            values = self._to_points @ patches.transpose(3, 4, 0, 1, 2, 5).reshape(points, -1)
            products = values.reshape(points, -1, depth) @ self._weights
            blocks = (self._to_pixels @ products.reshape(points, -1)).reshape(
                _BLOCK, _BLOCK, images, down, across, channels
            )
            top = tile.target[1].start * _BLOCK if len(tile.target) > 1 else 0
            target = out[tile.target[0], top : top + down * _BLOCK]
            in_order = blocks.transpose(2, 3, 0, 4, 1, 5)
            if target.size == blocks.size:
                target.reshape(in_order.shape)[...] = in_order
            else:
                whole = in_order.reshape(images, down * _BLOCK, across * _BLOCK, channels)
                target[...] = whole[:, : target.shape[1], :width]
            if finish:
                start = (tile.target[0].start * height + top) * width
                rows = slice(start, start + target.size // channels)
                finish(target.reshape(-1, channels), rows)

        workers.each(compute, tiles(len(x), _blocks(windows), _PATCHES_PER_TILE, depth * channels))
        return out
