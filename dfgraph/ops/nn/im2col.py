"""Convolution and its gradients as matrix products, for any number of spatial dimensions.

Images are (batch, *space, channels) and filters (*window, input channels, output channels).
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from dfgraph.ops.kit import Array
from dfgraph.ops.nn.windows import Windows, allocate

# A tile of patches should stay in cache, yet be tall enough to repay BLAS for packing the filter.
_TILE_ELEMENTS = 1 << 18
_MIN_TILE_ROWS = 768


def _tiles(batch: int, windows: Windows, patch_size: int) -> Iterator[tuple[slice, ...]]:
    """Split the output into runs of whole images, or else of lines of one image."""
    rows = max(_TILE_ELEMENTS // patch_size, _MIN_TILE_ROWS)
    lines, per_image = windows.steps[0], math.prod(windows.steps)
    if per_image <= rows:
        images = rows // per_image
        for start in range(0, batch, images):
            yield (slice(start, start + images),)
        return
    height = math.ceil(lines / math.ceil(per_image / rows))
    for image in range(batch):
        for start in range(0, lines, height):
            yield slice(image, image + 1), slice(start, start + height)


def _matrix(patches: Array, patch_size: int) -> Array:
    # A plain reshape may leave rows that overlap, which BLAS cannot take.
    return np.ascontiguousarray(patches).reshape(-1, patch_size)


def convolve(x: Array, filter: Array, windows: Windows) -> Array:
    """Return the products of `filter` with each window of `x`."""
    channels = filter.shape[-1]
    weights = filter.reshape(-1, channels)
    out = allocate((len(x), *windows.steps, channels), x.dtype)
    if windows.is_pointwise:
        np.matmul(x.reshape(-1, len(weights)), weights, out.reshape(-1, channels))
        return out
    patches = windows.patches(windows.pad(x))
    for tile in _tiles(len(x), windows, len(weights)):
        np.matmul(_matrix(patches[tile], len(weights)), weights, out[tile].reshape(-1, channels))
    return out


def filter_gradient(x: Array, g: Array, windows: Windows) -> Array:
    """Return the gradient of `convolve` for its filter, given `g` for its output."""
    patch_size, channels = math.prod(windows.window) * x.shape[-1], g.shape[-1]
    patches = windows.patches(windows.pad(x))
    total = np.zeros((patch_size, channels), x.dtype)
    for tile in _tiles(len(x), windows, patch_size):
        total += _matrix(patches[tile], patch_size).T @ g[tile].reshape(-1, channels)
    return total.reshape(*windows.window, x.shape[-1], channels)


def input_gradient(filter: Array, g: Array, windows: Windows) -> Array:
    """Return the gradient of `convolve` for its input, given `g` for its output."""
    depth, channels = filter.shape[-2:]
    # Gathering patches of `g` beats scattering sums, unless it has far more channels to move.
    if (channels <= 4 * depth or windows.is_pointwise) and (back := windows.reversed()):
        return convolve(g, np.flip(filter, tuple(range(filter.ndim - 2))).swapaxes(-1, -2), back)
    weights = filter.reshape(-1, channels).T
    padded = windows.padded_zeros(len(g), depth, g.dtype)
    patches = windows.patches(padded)
    for tile in _tiles(len(g), windows, weights.shape[1]):
        targets = patches[tile]
        shares = (g[tile].reshape(-1, channels) @ weights).reshape(targets.shape)
        for tap in windows.taps():
            target = targets[tap]
            target += shares[tap]
    return windows.crop(padded)
