"""Max pooling and its gradient."""

from __future__ import annotations

from typing import Any

import numpy as np

from dfgraph.backends.numba import spin_pool
from dfgraph.backends.numba.native import FLOAT, compiled, flat, inlined, output
from dfgraph.backends.numba.vectors import WIDTH, load, splat, store, where
from dfgraph.ops.nn.windows import Axis, Windows, check_size
from dfgraph_proto.tensors import Array

_LOWEST = float(np.finfo(np.float32).min)


@inlined
def inside(axis: Axis, step: int) -> tuple[int, int, int]:
    """Return where a window starts, and the range of its taps that miss the padding."""
    start = step * axis.stride - axis.before
    first, stop = 0, axis.taps
    while first < stop and start + first * axis.dilation < 0:
        first += 1
    while first < stop and start + (stop - 1) * axis.dilation >= axis.size:
        stop -= 1
    return start, first, stop


@inlined
def _peak(x: Array, corner: int, lines: Any, pixels: Any, count: int, floor: float) -> Any:
    peak = splat(floor)
    for line in lines:
        for pixel in pixels:
            value = load(x, corner + line + pixel, count)
            peak = where(value > peak, value, peak)  # This passes over a NaN.
    return peak


@inlined
def _window(axis: Axis, step: int, unit: int) -> range:
    """Return the offsets of a window's taps along an axis whose elements are `unit` apart."""
    start, first, stop = inside(axis, step)
    return range((start + first) * unit, (start + stop) * unit, unit)


@compiled
def _pool_line(line: int, _: int, x: Array, out: Array, axes: Any, channels: int) -> None:
    down, across = axes
    image, row = divmod(line, down.steps)
    corner = image * down.size * across.size * channels
    lines = _window(down, row, across.size * channels)
    for column in range(across.steps):
        pixels = _window(across, column, channels)
        target = (line * across.steps + column) * channels
        for c in range(0, channels, WIDTH):
            peak = _peak(x, corner + c, lines, pixels, channels - c, _LOWEST)
            store(out, target + c, channels - c, peak)


@compiled
def _unpool_image(
    image: int, _: int, x: Array, g: Array, out: Array, axes: Any, channels: int
) -> None:
    down, across = axes
    size = down.size * across.size * channels
    corner, source = image * size, image * down.steps * across.steps * channels
    for at in range(0, size, WIDTH):
        store(out, corner + at, size - at, splat(0.0))
    for row in range(down.steps):
        lines = _window(down, row, across.size * channels)
        for column in range(across.steps):
            pixels = _window(across, column, channels)
            for c in range(0, channels, WIDTH):
                count = channels - c
                peak = _peak(x, corner + c, lines, pixels, count, -np.inf)
                share = load(g, source + c, count)
                for line in lines:
                    for pixel in pixels:
                        at = corner + c + line + pixel
                        wins = load(x, at, count) == peak
                        store(out, at, count, load(out, at, count) + where(wins, share, 0.0))
                        share = where(wins, 0.0, share)  # The first of equals takes it all.
            source += channels


@compiled
def _pool(slot: Array, count: int, *arguments: Any) -> None:
    spin_pool.share(slot, count, spin_pool.addresses(_pool_line, arguments))


@compiled
def _unpool(slot: Array, count: int, *arguments: Any) -> None:
    spin_pool.share(slot, count, spin_pool.addresses(_unpool_image, arguments))


def _axes(windows: Windows) -> tuple[Axis, ...]:
    check_size(windows.padded_sizes, FLOAT)  # Nothing is padded, but offsets must not overflow.
    return windows.axes


def max_pool(x: Array, windows: Windows) -> Array:
    shape = (len(x), *windows.steps, x.shape[-1])
    out = output(shape)
    _pool(spin_pool.task_slot(), shape[0] * shape[1], flat(x), out, _axes(windows), shape[-1])
    return out.reshape(shape)


def max_pool_gradient(x: Array, g: Array, windows: Windows) -> Array:
    out = output(x.shape)
    _unpool(spin_pool.task_slot(), len(x), flat(x), flat(g), out, _axes(windows), x.shape[-1])
    return out.reshape(x.shape)
