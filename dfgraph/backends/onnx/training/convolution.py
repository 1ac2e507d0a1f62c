"""Convolution and its gradients without copying patches, by the engine's direct convolution.

A line of an image is one run of numbers: pixels times channels. So is a line of the filter. To the
engine, an image is therefore one plane, on which a wide window moves a whole pixel at a time. The
filter's gradient is the same sum, with a plane for each image, and their gradients for a filter.

The engine's standard `Conv` is direct only for constant weights, so this names the op that it
then becomes. That op is not public, and not on every processor: `is_available` tries it.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np

from dfgraph.backends.onnx import engine
from dfgraph.backends.onnx.builder import OnnxBuilder
from dfgraph.backends.onnx.graph import Wire
from dfgraph.backends.onnx.training.models import model
from dfgraph.core import dtypes, workers
from dfgraph.core.dims import Dims
from dfgraph.ops.math.blas import PRODUCTS_PER_PASS, Epilogue
from dfgraph.ops.nn import im2col
from dfgraph.ops.nn.tiles import Tile, sum_over, tiles
from dfgraph.ops.nn.windows import Axis, Ints, Windows, allocate
from dfgraph_proto.tensors import Array

_BLOCKED = "com.microsoft.nchwc"  # Its ops keep channels in blocks as wide as a vector.
_MOST_PLANES = 7  # From a whole block, which is 8 or 16, it would expect blocks of planes too.
_LEAST_CHANNELS = 12  # Fewer leave too much of a block empty.
_MOST_WEIGHTS = 1 << 18  # Each line of the result reads them all, so they must stay in cache.
_LEAST_WIDTH, _LEAST_PIXELS = 4, 32  # Of one result. Smaller ones use each weight too seldom.
_TILE_ELEMENTS = 1 << 18
_MIN_TILE_PIXELS = 512


def _correlation(
    out: OnnxBuilder,
    planes: Wire,
    weights: Wire,
    channels: int,
    attrs: Iterable[tuple[str, Any]],
) -> Wire:
    """Slide `weights` (planes, height, width, channels) over `planes` (batch, planes, *space)."""
    column = out.add("Reshape", weights, [1, 1, -1, channels])
    blocks = out.add(f"{_BLOCKED}.ReorderInput", column, channels_last=1)
    shape = out.add("Concat", out.constant([-1], dtypes.int64), out.shape(weights, 0, 3), axis=0)
    sums = out.add(f"{_BLOCKED}.Conv", planes, out.add("Reshape", blocks, shape), **dict(attrs))
    return out.add(f"{_BLOCKED}.ReorderOutput", sums, channels=channels, channels_last=1)


def _correlate(planes: Array, weights: Array, lines: Axis, **motion: Ints) -> Array:
    """The engine skips the lines of padding, so those are never made."""
    attrs = ("pads", (lines.before, 0, lines.after, 0)), *motion.items()
    return model(_correlation, weights.shape[-1], attrs)(planes, weights)


def _planes(x: Array, windows: Windows) -> Array:
    """Return (images, lines, numbers), with the padding at the sides."""
    return _at_sides(windows).pad(x).reshape(*x.shape[:2], -1)


@lru_cache(maxsize=1024)
def _at_sides(windows: Windows) -> Windows:
    return Windows([windows.axes[0]._replace(before=0, after=0), windows.axes[1]])


def repays(filter: Dims) -> bool:
    """Whether a filter of this shape gains. One of a single tap needs no patches anyway."""
    if filter is None or len(filter) != 4 or not all(sizes := [size or 0 for size in filter]):
        return False
    return math.prod(sizes[:2]) > 1 and math.prod(sizes) <= _MOST_WEIGHTS and _fills(sizes[-1])


def _fills(channels: int) -> bool:
    return channels >= _LEAST_CHANNELS and not channels % 4  # The engine takes only such.


def _suits(weights: Array, windows: Windows) -> bool:
    """Whether these can slide over an image: a filter, or a gradient that gives the filter's."""
    return (
        _fills(weights.shape[-1])
        and all(a.dilation == 1 and max(a.before, a.after) < a.taps for a in windows.axes)
        and im2col.is_finite(weights)  # Or else the padding that is skipped would matter.
    )


def _tiles(x: Array, windows: Windows, channels: int, most_images: int) -> Sequence[Tile]:
    pixels = max(_TILE_ELEMENTS // (x.shape[-1] + channels), _MIN_TILE_PIXELS)
    work = math.prod(windows.window) * x.shape[-1] * channels // PRODUCTS_PER_PASS // 4
    most = min(pixels, most_images * math.prod(windows.steps))
    return tiles(len(x), windows, most, work + channels)


def convolve(x: Array, filter: Array, windows: Windows, epilogue: Epilogue | None = None) -> Array:
    """Return what `im2col.convolve` does, which gets the cases that do not suit the engine."""
    if windows.steps[-1] < _LEAST_WIDTH or not _suits(filter, windows):
        return im2col.convolve(x, filter, windows, epilogue)
    height, _, depth, channels = filter.shape
    weights = np.ascontiguousarray(filter).reshape(1, height, -1, channels)
    out = allocate((len(x), *windows.steps, channels), x.dtype)

    def compute(tile: Tile) -> None:
        lines, pixels = tile.windows.axes
        planes = _planes(x[tile.source], tile.windows)[:, None]
        block = _correlate(planes, weights, lines, strides=(lines.stride, pixels.stride * depth))
        if epilogue:
            epilogue(block.reshape(-1, channels), tile.rows)
        out[tile.target] = block

    workers.parallel_for(compute, _tiles(x, windows, channels, len(x)))
    return out


def filter_gradient(x: Array, g: Array, windows: Windows) -> Array:
    """Likewise for `im2col.filter_gradient`."""
    if math.prod(windows.steps) < _LEAST_PIXELS or not _suits(g, windows):
        return im2col.filter_gradient(x, g, windows)
    (height, width), depth, channels = windows.window, x.shape[-1], g.shape[-1]

    def term(tile: Tile) -> Array:
        lines, pixels = tile.windows.axes
        planes = _planes(x[tile.source], tile.windows)[None]
        gaps = lines.stride, pixels.stride * depth
        sums = _correlate(planes, g[tile.target], lines, dilations=gaps)
        return sums[0, :height, : width * depth]  # Pixels that the strides leave over give more.

    total = sum_over(term, _tiles(x, windows, channels, _MOST_PLANES))
    return np.ascontiguousarray(total).reshape(height, width, depth, channels)


@cache
def is_available() -> bool:
    """Whether this engine has the op, and it gives what NumPy does."""
    windows = Windows([Axis(size=11, taps=3, stride=2, dilation=1, before=1, after=1, steps=6)] * 2)
    x, filter, g = (
        np.arange(math.prod(shape), dtype=np.float32).reshape(shape) % 13
        for shape in ((_MOST_PLANES, 11, 11, 2), (3, 3, 2, 20), (_MOST_PLANES, 6, 6, 20))
    )
    try:
        found = convolve(x, filter, windows), filter_gradient(x, g, windows)
    except engine.failures():
        return False
    expected = im2col.convolve(x, filter, windows), im2col.filter_gradient(x, g, windows)
    return all(map(np.array_equal, found, expected))
