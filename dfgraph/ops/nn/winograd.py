"""3x3 and 5x5 convolution by Winograd's method: under half of the products.

Each patch and the filter are evaluated at a few points, multiplied there, and interpolated back to
a square block of the output. All three steps are matrix products.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from dfgraph.core import workers
from dfgraph.ops.kit import Array
from dfgraph.ops.math.blas import PRODUCTS_PER_PASS, Finish
from dfgraph.ops.nn.tiles import Tile, sum_over, tiles
from dfgraph.ops.nn.windows import Axis, Ints, Windows, allocate

_POINTS = (0, 1, -1, 2, -2, 0.5, -0.5)  # The first of these, and infinity.
_LEAST_DEPTH: dict[Ints, int] = {(3, 3): 32, (5, 5): 16}  # Channels that repay the transforms.
_LEAST_PATCHES = 32  # With fewer, reading the larger filter does.
_PATCHES_PER_TILE = 128


class Scheme(NamedTuple):
    """The matrices that take a line of a patch, of the filter and of a block to the points."""

    patch: Array
    filter: Array
    block: Array


@cache
def scheme(taps: int, block: int, dtype: np.dtype[Any]) -> Scheme:
    points = block + taps - 1

    def powers(count: int) -> Array:
        finite = np.vander(_POINTS[: points - 1], count, increasing=True)
        return np.vstack([finite, np.eye(count)[-1]])

    matrices = np.linalg.inv(powers(points)).T, powers(taps), powers(block)
    return Scheme(*[np.ascontiguousarray(matrix, dtype) for matrix in matrices])


def _both_ways(matrix: Array, squares: Array) -> Array:
    """Apply a matrix along each of the first two axes, and return (square, all other axes)."""
    columns = squares.reshape(matrix.shape[1], matrix.shape[1], -1).swapaxes(0, 1)
    result: Array = matrix @ (matrix @ columns).swapaxes(0, 1)
    return result.reshape(len(matrix) ** 2, -1)


def suits(batch: int, filter: Ints, windows: Windows, is_fixed: bool = False) -> bool:
    """Whether this way is quicker than a plain product. A fixed filter is transformed once."""
    return (
        min(filter[2:]) >= _LEAST_DEPTH.get(windows.window, math.inf)
        and windows.is_dense
        and all(axis.dilation == 1 for axis in windows.axes)
        and batch * math.prod(windows.steps) >= _LEAST_PATCHES * (2**2 if is_fixed else 3 * 4**2)
    )


def block_size(batch: int, windows: Windows) -> int:
    """Return the side of a block. Small ones save less, but their filter is smaller too."""
    return 4 if batch * math.prod(windows.steps) >= _LEAST_PATCHES * 4**2 else 2


@lru_cache(maxsize=256)
def patches_of(windows: Windows, block: int) -> Windows:
    """Return the patches that cover the output of `windows` in whole blocks."""
    return Windows([axis.grouped(block) for axis in windows.axes])


@lru_cache(maxsize=256)
def blocks_of(sizes: Ints, block: int) -> Windows:
    """Return the blocks that cover an output of these sizes."""
    return Windows([Axis(size, 1, 1, 1, 0, 0, size).grouped(block) for size in sizes])


def _part_of(output: Array, tile: Tile, block: int) -> Array:
    """Return the pixels of an output that a tile of `patches_of` covers."""
    images, *lines = tile.target
    return output[images, *[slice(some.start * block, some.stop * block) for some in lines]]


def filter_at_points(filter: Array, block: int) -> Array:
    """Return a filter as `convolve` takes it: (points, input channels, output channels)."""
    matrix = scheme(len(filter), block, filter.dtype).filter
    return _both_ways(matrix, np.ascontiguousarray(filter)).reshape(-1, *filter.shape[2:])


def filter_from_points(gradient: Array, taps: int, block: int) -> Array:
    """Turn a gradient for the result of `filter_at_points` into that for the filter."""
    total = _both_ways(scheme(taps, block, gradient.dtype).filter.T, gradient)
    return total.reshape(taps, taps, *gradient.shape[1:])


def _at_points(matrix: Array, patches: Array) -> Array:
    """Return (points, patches, channels)."""
    values = _both_ways(matrix, np.ascontiguousarray(patches.transpose(3, 4, 0, 1, 2, 5)))
    return values.reshape(len(values), -1, patches.shape[-1])


def _tiles(x: Array, windows: Windows, channels: int) -> Sequence[Tile]:
    """Return tiles of whole patches, for a convolution of `x` to this many channels."""
    patches, depth = patches_of(windows, block_size(len(x), windows)), x.shape[-1]
    work = 2 * (depth + channels) + depth * channels // PRODUCTS_PER_PASS // 4
    return tiles(len(x), patches, _PATCHES_PER_TILE, math.prod(patches.window) * work)


def convolve(x: Array, weights: Array, windows: Windows, finish: Finish | None = None) -> Array:
    """Convolve a finite `x`: an infinity or NaN would spread to its whole block."""
    channels, (height, width) = weights.shape[-1], windows.steps
    block = block_size(len(x), windows)
    matrices = scheme(windows.window[0], block, x.dtype)
    out = allocate((len(x), height, width, channels), x.dtype)

    def compute(tile: Tile) -> None:
        target, (down, across) = _part_of(out, tile, block), tile.windows.steps
        products = _at_points(matrices.patch, tile.patches(x)) @ weights
        blocks = _both_ways(matrices.block.T, products)
        blocks = blocks.reshape(block, block, -1, down, across, channels)
        in_order = blocks.transpose(2, 3, 0, 4, 1, 5)
        if target.size == blocks.size:
            target.reshape(in_order.shape)[...] = in_order
        else:
            whole = in_order.reshape(-1, down * block, across * block, channels)
            target[...] = whole[:, : target.shape[1], :width]
        if finish:
            top = tile.target[1].start * block if len(tile.target) > 1 else 0
            start = (tile.target[0].start * height + top) * width
            finish(target.reshape(-1, channels), slice(start, start + target.size // channels))

    workers.each(compute, _tiles(x, windows, channels))
    return out


def filter_gradient(x: Array, g: Array, windows: Windows) -> Array:
    """Return the gradient of `convolve` for its filter, given a finite `g` for its output."""
    taps, block = windows.window[0], block_size(len(x), windows)
    matrices = scheme(taps, block, x.dtype)

    def share(tile: Tile) -> Array:
        part = _part_of(g, tile, block)
        blocks = blocks_of(part.shape[1:3], block)
        values = _at_points(matrices.patch, tile.patches(x)).swapaxes(1, 2)
        slopes = _at_points(matrices.block, blocks.patches(blocks.pad(part)))
        return np.asarray(values @ slopes)

    return filter_from_points(sum_over(share, _tiles(x, windows, g.shape[-1])), taps, block)
