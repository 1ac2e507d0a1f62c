"""3x3 and 5x5 convolution by Winograd's method: under half of the products.

Each patch and the filter are evaluated at a few points, multiplied there, and interpolated back to
a block of 2x2 outputs. All three steps are matrix products.

In a line of two outputs, each is computed from its own window alone. Larger blocks, and the same
method for the filter's gradient, rely on other pixels cancelling out, which a huge one does not.
"""

from __future__ import annotations

import math
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from dfgraph.core import workers
from dfgraph.ops.kit import Array
from dfgraph.ops.math.blas import PRODUCTS_PER_PASS, Epilogue
from dfgraph.ops.nn.tiles import Tile, tiles
from dfgraph.ops.nn.windows import Ints, Windows, allocate

BLOCK = 2

_POINTS = (0, 1, -1, 2, -0.5)  # A filter of n taps uses the first n of these, and infinity.
_LEAST_DEPTH: dict[Ints, int] = {(3, 3): 32, (5, 5): 16}  # Channels that repay the transforms.
# Output pixels, by whether the filter is constant. With fewer, making and reading the transformed
# filter, which is larger, costs more than the saved products.
_LEAST_PIXELS = {True: 128, False: 1536}
_PATCHES_PER_TILE = 128
# With its sum of squares in this range, a filter neither underflows nor overflows at the points.
_SAFE_SQUARES = 1e-18, 1e18
_WEIGHTS_PER_ZERO = 4096  # Fewer zeros than this are there by chance.


class Scheme(NamedTuple):
    """The matrices that take a line of a patch, of the filter and of a block to the points."""

    patch: Array
    filter: Array
    block: Array


@cache
def scheme(taps: int, dtype: np.dtype[Any]) -> Scheme:
    from numpy.polynomial.polynomial import polyfromroots, polyval

    # Multiplying out the roots leaves the zeros exact, where inverting a matrix would not.
    points = _POINTS[:taps]
    bases = [polyfromroots([other for other in points if other != point]) for point in points]
    patch = [*[np.append(basis, 0) for basis in bases], polyfromroots(points)]
    divisors = np.array([*map(polyval, points, bases), 1])[:, None]

    def powers(count: int) -> Array:
        return np.vstack([np.vander(points, count, increasing=True), np.eye(count)[-1]])

    matrices = patch, powers(taps) / divisors, powers(BLOCK)
    return Scheme(*[np.array(matrix, dtype) for matrix in matrices])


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
        and batch * math.prod(windows.steps) >= _LEAST_PIXELS[is_fixed]
    )


def keeps(filter: Array) -> bool:
    """Whether the method only rounds this filter. Its zeros, as in a mask, would not stay exact."""
    low, high = _SAFE_SQUARES
    is_safe = low < float(np.vdot(filter, filter)) < high
    return is_safe and int(np.count_nonzero(filter == 0)) * _WEIGHTS_PER_ZERO < filter.size


@lru_cache(maxsize=256)
def patches_of(windows: Windows) -> Windows:
    """Return the patches that cover the output of `windows` in whole blocks."""
    return Windows([axis.grouped(BLOCK) for axis in windows.axes])


def filter_at_points(filter: Array) -> Array:
    """Return a filter as `convolve` takes it: (points, input channels, output channels)."""
    matrix = scheme(len(filter), filter.dtype).filter
    return _both_ways(matrix, np.ascontiguousarray(filter)).reshape(-1, *filter.shape[2:])


def convolve(x: Array, weights: Array, windows: Windows, epilogue: Epilogue | None = None) -> Array:
    """Convolve a finite `x`: an infinity or NaN would spread to its whole block."""
    (points, depth, channels), (height, width) = weights.shape, windows.steps
    matrices = scheme(windows.window[0], x.dtype)
    out = allocate((len(x), height, width, channels), x.dtype)

    def compute(tile: Tile) -> None:
        (images, *lines), (down, across) = tile.target, tile.windows.steps
        target = out[images, *[slice(some.start * BLOCK, some.stop * BLOCK) for some in lines]]
        patches = np.ascontiguousarray(tile.patches(x).transpose(3, 4, 0, 1, 2, 5))
        products = _both_ways(matrices.patch, patches).reshape(points, -1, depth) @ weights
        blocks = _both_ways(matrices.block.T, products)
        blocks = blocks.reshape(BLOCK, BLOCK, -1, down, across, channels)
        in_order = blocks.transpose(2, 3, 0, 4, 1, 5)
        if target.size == blocks.size:
            target.reshape(in_order.shape)[...] = in_order
        else:
            whole = in_order.reshape(-1, down * BLOCK, across * BLOCK, channels)
            target[...] = whole[:, : target.shape[1], :width]
        if epilogue:
            top = lines[0].start * BLOCK if lines else 0
            start = (images.start * height + top) * width
            epilogue(target.reshape(-1, channels), slice(start, start + target.size // channels))

    work = 2 * (depth + channels) + depth * channels // PRODUCTS_PER_PASS // 4
    workers.parallel_for(
        compute, tiles(len(x), patches_of(windows), _PATCHES_PER_TILE, points * work)
    )
    return out
