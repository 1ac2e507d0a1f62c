"""Winograd's method (see `ops/nn/winograd.py`), compiled.

A thread takes a group of patches through transform, product and transform within its own cache.
At the points, a group is laid out as a packed operand: (point, panel, patch, lane).
"""

from __future__ import annotations

import math
from functools import cache, lru_cache
from typing import Any

from dfgraph.backends.numba import gemm, spin_pool
from dfgraph.backends.numba.gemm import STRIP, Epilogue, MatrixLayout, finish, multiply_block
from dfgraph.backends.numba.native import FLOAT, compiled, flat, inlined, output, runs_of
from dfgraph.backends.numba.sliding import inside
from dfgraph.backends.numba.vectors import WIDTH, load, splat, store
from dfgraph.core import workers
from dfgraph.ops.nn import winograd
from dfgraph.ops.nn.windows import Ints, Windows
from dfgraph_proto.tensors import Array

_GROUP = 3 * STRIP  # Patches.
_CACHED_WEIGHTS = 1 << 18
_SQUARE = 36 * WIDTH  # Room for a square that is transformed along one axis only.


@inlined
def _mixed(weights: Any, first: int, stop: int, x: Array, at: int, step: int, count: int) -> Any:
    """Return the sum of some vectors that lie `step` apart, each times its weight."""
    sums = splat(0.0)
    for index in range(len(weights)):
        if first <= index < stop:
            sums += load(x, at + index * step, count) * weights[index]
    return sums


@compiled
def _to_points(image: Any, first: int, group: int, square: Array, out: Array) -> None:
    """Transform a group of windows. Those past the end of the batch give zeros.

    `image` is the array, its two axes, its channels and the matrix to apply.
    """
    x, (down, across), depth, matrix = image
    points, taps, pitch = len(matrix), len(matrix[0]), across.size * depth
    plane = runs_of(WIDTH, depth) * group * WIDTH
    for patch in range(group):
        line, column = divmod(first + patch, across.steps)
        example, row = divmod(line, down.steps)
        top, first_i, stop_i = inside(down, row)
        left, first_j, stop_j = inside(across, column)
        stop_j *= example * down.size * pitch < len(x)
        for c in range(0, depth, WIDTH):
            corner = (example * down.size + top) * pitch + left * depth + c
            for j in range(taps):
                stop, at = stop_i * (first_j <= j < stop_j), corner + j * depth
                for a in range(points):
                    half = _mixed(matrix[a], first_i, stop, x, at, pitch, depth - c)
                    store(square, (a * taps + j) * WIDTH, WIDTH, half)
            for a in range(points):
                for b in range(points):
                    value = _mixed(matrix[b], 0, taps, square, a * taps * WIDTH, WIDTH, WIDTH)
                    store(out, (a * points + b) * plane + c * group + patch * WIDTH, WIDTH, value)


@compiled
def _to_pixels(sums: Array, first: int, group: int, square: Array, result: Any) -> None:
    """Turn sums of shape (point, patch, channel) into blocks of the result."""
    out, (batch, height, width, depth), matrix, epilogue = result
    block, points, plane = len(matrix), len(matrix[0]), group * depth
    down, across = runs_of(block, height), runs_of(block, width)
    for patch in range(min(group, batch * down * across - first)):
        line, column = divmod(first + patch, across)
        example, row = divmod(line, down)
        for c in range(0, depth, WIDTH):
            for b in range(points):
                at = b * plane + patch * depth + c
                for i in range(block):
                    half = _mixed(matrix[i], 0, points, sums, at, points * plane, depth - c)
                    store(square, (i * points + b) * WIDTH, WIDTH, half)
            for i in range(min(block, height - row * block)):
                start = (example * height + row * block + i) * width + column * block
                for j in range(min(block, width - column * block)):
                    value = _mixed(matrix[j], 0, points, square, i * points * WIDTH, WIDTH, WIDTH)
                    finish(value, out, (start + j) * depth + c, c, depth - c, epilogue)


@compiled
def _convolve_group(
    item: int,
    thread: int,
    image: Any,
    layout: MatrixLayout,
    packed: Array,
    result: Any,
    scratch: Any,
) -> None:
    square, values, sums = scratch[0][thread], scratch[1][thread], scratch[2][thread]
    group, channels = len(layout.rows), result[1][3]
    _to_points(image, item * group, group, square, values)
    whole = channels, group, runs_of(WIDTH, channels)
    none = sums[:0]
    plain = Epilogue(none, none, none, none, none, -math.inf, math.inf)
    for point in range(len(layout.starts)):
        multiply_block(point, thread, values, layout, packed, sums, whole, plain)
    _to_pixels(sums, item * group, group, square, result)


@compiled
def _convolve(slot: Array, count: int, *arguments: Any) -> None:
    spin_pool.share(slot, count, spin_pool.addresses(_convolve_group, arguments))


@cache
def _matrices(taps: int) -> list[Any]:
    """Return those for patches and for results. As tuples, their sizes are compiled in."""
    patch, _, block = winograd.scheme(taps, FLOAT)
    return [tuple(map(tuple, matrix)) for matrix in (patch, block.T)]


@lru_cache(maxsize=256)
def _layout(room: Ints, depth: int) -> MatrixLayout:
    """Describe a group at the points as matrices with a row for each patch."""
    starts, rows, columns = MatrixLayout.plain(room, 1, 1, order=(0, 2, 1, 3))
    return MatrixLayout(starts, rows, columns[:depth])


def _scratch(*shapes: Ints) -> tuple[Array, ...]:
    """Return arrays with a row for each thread: one for a square, and one for each shape."""
    threads = workers.thread_count()
    return tuple([output((threads, *each)).reshape(threads, -1) for each in ((_SQUARE,), *shapes)])


def pack(filter: Array) -> Array:
    """Return a filter as `convolve` takes it."""
    weights = winograd.filter_at_points(filter)
    return gemm.pack(weights, MatrixLayout.plain(weights.shape, 1, 1))


def convolve(x: Array, packed: Array, windows: Windows, channels: int, epilogue: Epilogue) -> Array:
    for_patches, for_results = _matrices(windows.window[0])
    patches, shape = winograd.patches_of(windows), (len(x), *windows.steps, channels)
    count, threads = len(x) * math.prod(patches.steps), workers.thread_count()
    # Each group reads all the weights, so the larger they are, the larger it is.
    most = _GROUP if len(packed) < _CACHED_WEIGHTS else 2 * _GROUP
    group = runs_of(runs_of(most * threads, count) * threads, count)
    room = math.prod(patches.window), runs_of(WIDTH, x.shape[-1]), group, WIDTH
    out = output(shape)
    image, layout = (flat(x), patches.axes, x.shape[-1], for_patches), _layout(room, x.shape[-1])
    result, scratch = (
        (out, shape, for_results, epilogue),
        _scratch(room, (room[0], group, channels)),
    )
    _convolve(spin_pool.task_slot(), runs_of(group, count), image, layout, packed, result, scratch)
    return out.reshape(shape)
