"""Convolution and its gradients as matrix products, for any number of spatial dimensions.

Images are (batch, *space, channels) and filters (*window, input channels, output channels).
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from dfgraph.core import workers
from dfgraph.ops.kit import Array
from dfgraph.ops.math.blas import ALL, PRODUCTS_PER_PASS, Epilogue, product
from dfgraph.ops.nn import banded
from dfgraph.ops.nn.tiles import Tile, sum_over, tiles
from dfgraph.ops.nn.windows import Windows, allocate

# A tile of patches should stay in cache, yet be tall enough to repay BLAS for packing the filter.
_TILE_ELEMENTS = 1 << 17
_MIN_TILE_PIXELS = 512
_SHORT_RUN = 16


def _tiles(batch: int, windows: Windows, patch_size: int, channels: int) -> Sequence[Tile]:
    pixels = max(_TILE_ELEMENTS // (patch_size + channels), _MIN_TILE_PIXELS)
    return tiles(batch, windows, pixels, patch_size * (1 + channels // PRODUCTS_PER_PASS) // 4)


def _matrix(patches: Array) -> Array:
    """Return a row for each patch."""
    pixel_axes = patches.ndim // 2
    rows = math.prod(patches.shape[:pixel_axes])
    if patches.shape[-1] * patches.shape[-2] < _SHORT_RUN <= patches.shape[pixel_axes - 1]:
        # With few channels, lines of the image are longer runs to copy than lines of a patch.
        order = (*range(pixel_axes, patches.ndim), *range(pixel_axes))
        return np.ascontiguousarray(patches.transpose(order)).reshape(-1, rows).T
    # A plain reshape may leave rows that overlap, which BLAS cannot take.
    return np.ascontiguousarray(patches).reshape(rows, -1)


def convolve(x: Array, filter: Array, windows: Windows, epilogue: Epilogue | None = None) -> Array:
    """Return the products of `filter` with each window of `x`."""
    wider = banded.plan(len(x), filter.shape, windows)
    if wider is None or not is_finite(x):  # The zeros of a band would spread a NaN.
        return _patch_by_patch(x, filter, windows, epilogue)
    weights, channels = banded.widen(filter, windows, wider), filter.shape[-1]
    out = allocate((len(x), *windows.steps, channels), x.dtype)

    def compute(tile: Tile) -> None:
        target, groups = out[tile.target], _matrix(tile.patches(x)) @ weights
        target[...] = groups.reshape(*target.shape[:-2], -1, channels)[..., : out.shape[-2], :]

    workers.parallel_for(compute, _tiles(len(x), wider, *weights.shape))
    if epilogue:
        epilogue(out.reshape(-1, channels), ALL)
    return out


def is_finite(x: Array) -> bool:
    """Whether all of `x` is finite, and far from overflowing. It takes one pass and no mask."""
    return math.isfinite(np.vdot(x, x))


def _patch_by_patch(x: Array, filter: Array, windows: Windows, epilogue: Epilogue | None) -> Array:
    channels = filter.shape[-1]
    weights, shape = filter.reshape(-1, channels), (len(x), *windows.steps, channels)
    pixels = math.prod(shape[:-1])
    if windows.is_pointwise:
        return product(x.reshape(pixels, -1), weights, epilogue).reshape(shape)
    if pixels * 2 < channels:  # The filter is the larger matrix, so it is the one to share out.
        return product(_matrix(windows.patches(windows.pad(x))), weights, epilogue).reshape(shape)
    out = allocate((pixels, channels), x.dtype)

    def compute(tile: Tile) -> None:
        block = np.matmul(_matrix(tile.patches(x)), weights, out[tile.rows])
        if epilogue:
            epilogue(block, tile.rows)

    workers.parallel_for(compute, _tiles(len(x), windows, *weights.shape))
    return out.reshape(shape)


def filter_gradient(x: Array, g: Array, windows: Windows) -> Array:
    """Return the gradient of `convolve` for its filter, given `g` for its output."""
    patch_size, channels = math.prod(windows.window) * x.shape[-1], g.shape[-1]
    every_tile, g = _tiles(len(x), windows, patch_size, channels), g.reshape(-1, channels)
    total = sum_over(lambda tile: _matrix(tile.patches(x)).T @ g[tile.rows], every_tile)
    return total.reshape(*windows.window, x.shape[-1], channels)


def turned(filter: Array) -> Array:
    """Return the filter that leads from the output back to the input."""
    return np.flip(filter, tuple(range(filter.ndim - 2))).swapaxes(-1, -2)


def input_gradient(filter: Array, g: Array, windows: Windows) -> Array:
    """Return the gradient of `convolve` for its input, given `g` for its output."""
    depth, channels = filter.shape[-2:]
    # Gathering patches of `g` beats scattering sums, unless it has far more channels to move.
    if (channels <= 4 * depth or windows.is_pointwise) and (back := windows.reversed):
        return convolve(g, turned(filter), back)
    weights = filter.reshape(-1, channels).T
    padded = windows.padded_zeros(len(g), depth, g.dtype)
    patches = windows.patches(padded)

    def scatter(tile: Tile) -> None:
        targets = patches[tile.target]
        shares = product(g[tile.target].reshape(-1, channels), weights).reshape(targets.shape)
        for tap in windows.taps():
            target = targets[tap]
            target += shares[tap]

    every_tile = _tiles(len(g), windows, *weights.T.shape)
    if len(every_tile) <= len(g):
        workers.parallel_for(scatter, every_tile)
    else:  # The bands of one image overlap, so they take turns.
        for tile in every_tile:
            scatter(tile)
    return windows.crop(padded)
