"""Matrix products of operands that are read where they lie, with bias and ReLU joined on.

Tables of offsets describe an operand, so one loop multiplies matrices, their transposes and the
patches of an image. The right operand is first packed, which constant weights need only once.
"""

from __future__ import annotations

import math
from functools import lru_cache, reduce
from typing import Any, NamedTuple

import numpy as np

from dfgraph.backends.numba import spin_pool
from dfgraph.backends.numba.native import (
    FLOAT,
    NOTHING,
    OFFSET,
    Shape,
    compiled,
    flat,
    inlined,
    output,
    runs_of,
)
from dfgraph.backends.numba.vectors import WIDTH, clip, load, prefetch, splat, splat_from, store
from dfgraph.core import workers
from dfgraph.ops.nn.windows import Windows, check_size
from dfgraph_proto.tensors import Array

STRIP = 6  # Rows at a time: their sums take 12 registers, of 16 or more.
_BLOCK_ELEMENTS = 1 << 16  # Of the left operand, which stay in cache for all panels.
_LEAST_STRIPS = 8  # In a block. Fewer would wait for the weights to come from memory.
_ITEM_PRODUCTS = 1 << 21  # About 50 microseconds of work.
_ITEMS_PER_THREAD = 6
_PACKED_ROWS = 128  # By one item.
_DEPTH_AT_ONCE = 2048
_LEAST_PRODUCTS = 1 << 20


class MatrixLayout(NamedTuple):
    """A stack of matrices: element (n, i, j) lies at `starts[n] + rows[i] + columns[j]`."""

    starts: Array
    rows: Array
    columns: Array

    @staticmethod
    def of(x: Array, stack_axes: int) -> tuple[Array, MatrixLayout]:
        """Return the elements and layout of `x`. A transposed array is not copied."""
        stored = sorted(range(x.ndim), key=x.strides.__getitem__, reverse=True)
        data, order = x.transpose(stored), tuple(map(stored.index, range(x.ndim)))
        return data, MatrixLayout.plain(data.shape, stack_axes, x.ndim - stack_axes - 1, order)

    @staticmethod
    @lru_cache(maxsize=256)
    def plain(shape: Shape, stack_axes: int, row_axes: int, order: Shape = ()) -> MatrixLayout:
        """Describe a contiguous array, whose axes in `order` are those of stack, row and column."""
        steps = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        axes = [(shape[axis], steps[axis]) for axis in order or range(len(shape))]
        runs = axes[:stack_axes], axes[stack_axes:][:row_axes], axes[stack_axes + row_axes :]
        return MatrixLayout(*[_offsets(*run) for run in runs])

    @staticmethod
    def of_patches(image: Shape, windows: Windows, stack_axes: int = 0) -> MatrixLayout:
        """Describe a row for each patch, in a batch of this shape once it is padded."""
        (down, across), (height, width), depth = windows.axes, windows.padded_sizes, image[-1]
        line = width * depth
        pixels = (down.steps, down.stride * line), (across.steps, across.stride * depth)
        taps = (down.taps, down.dilation * line), (across.taps, across.dilation * depth)
        axes = (image[0], height * line), *pixels
        starts, rows = _offsets(*axes[:stack_axes]), _offsets(*axes[stack_axes:])
        return MatrixLayout(starts, rows, _offsets(*taps, (depth, 1)))

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.starts), len(self.rows), len(self.columns)

    def transposed(self, really: bool = True) -> MatrixLayout:
        return MatrixLayout(self.starts, self.columns, self.rows) if really else self


@lru_cache(maxsize=256)
def _offsets(*axes: tuple[int, int]) -> Array:
    """Return the offset of every element, given the size and step of each axis."""
    check_size(tuple(size for size, _ in axes), FLOAT)
    along = [np.arange(size) * step for size, step in axes]
    return flat(reduce(np.add.outer, along, np.zeros((), OFFSET)), OFFSET)


class Epilogue(NamedTuple):
    """What becomes of each sum: `clip((earlier + sum + bias) * scale + shift + addend, ...)`."""

    earlier: Array = NOTHING
    bias: Array = NOTHING
    scale: Array = NOTHING
    shift: Array = NOTHING
    addend: Array = NOTHING
    low: float = -math.inf
    high: float = math.inf


@inlined
def finish(sums: Any, out: Array, at: int, column: int, count: int, epilogue: Epilogue) -> None:
    if len(epilogue.earlier):
        sums += load(epilogue.earlier, at, count)
    if len(epilogue.bias):
        sums += load(epilogue.bias, column, count)
    if len(epilogue.scale):
        sums = sums * load(epilogue.scale, column, count)
    if len(epilogue.shift):
        sums += load(epilogue.shift, column, count)
    if len(epilogue.addend):
        sums += load(epilogue.addend, at, count)
    store(out, at, count, clip(sums, epilogue.low, epilogue.high))


@compiled
def _pack_rows(item: int, _: int, b: Array, layout: MatrixLayout, packed: Array) -> None:
    starts, rows, columns = layout
    matrix, block = divmod(item, runs_of(_PACKED_ROWS, len(rows)))
    panels = runs_of(WIDTH, len(columns))
    for panel in range(panels):
        first = panel * WIDTH
        count = min(WIDTH, len(columns) - first)
        is_run = columns[first + count - 1] - columns[first] == count - 1
        for row in range(block * _PACKED_ROWS, min((block + 1) * _PACKED_ROWS, len(rows))):
            source = starts[matrix] + rows[row]
            target = ((matrix * panels + panel) * len(rows) + row) * WIDTH
            store(packed, target, WIDTH, load(b, source + columns[first], count if is_run else 0))
            for lane in range(0 if is_run else count):
                packed[target + lane] = b[source + columns[first + lane]]


@compiled
def _pack(slot: Array, count: int, *arguments: Any) -> None:
    spin_pool.share(slot, count, spin_pool.addresses(_pack_rows, arguments))


def pack(b: Array, layout: MatrixLayout) -> Array:
    """Return matrices in panels of `WIDTH` columns. Their columns' offsets must increase."""
    matrices, rows, columns = layout.shape
    packed = output((matrices, runs_of(WIDTH, columns), rows, WIDTH))
    _pack(spin_pool.task_slot(), matrices * runs_of(_PACKED_ROWS, rows), flat(b), layout, packed)
    return packed


@inlined
def _strip(a: Array, at: Any, columns: Array, packed: Array, panel: int, ahead: Any) -> Any:
    """Return the products of one panel with the rows that start `at` six offsets."""
    s0 = s1 = s2 = s3 = s4 = s5 = splat(0.0)
    for k in range(len(columns)):
        weights, offset = load(packed, panel + k * WIDTH, WIDTH), columns[k]
        prefetch(packed, ahead[0] + k * ahead[1])
        s0 += splat_from(a, at[0] + offset) * weights
        s1 += splat_from(a, at[1] + offset) * weights
        s2 += splat_from(a, at[2] + offset) * weights
        s3 += splat_from(a, at[3] + offset) * weights
        s4 += splat_from(a, at[4] + offset) * weights
        s5 += splat_from(a, at[5] + offset) * weights
    return s0, s1, s2, s3, s4, s5


@compiled
def multiply_block(
    item: int,
    _: int,
    a: Array,
    layout: MatrixLayout,
    packed: Array,
    out: Array,
    cut: Any,
    epilogue: Epilogue,
) -> None:
    (starts, rows, columns), (width, block_rows, block_panels) = layout, cut
    panels, panel_size = runs_of(WIDTH, width), len(columns) * WIDTH
    item, across = divmod(item, runs_of(block_panels, panels))
    matrix, down = divmod(item, runs_of(block_rows, len(rows)))
    top, last = down * block_rows, min((down + 1) * block_rows, len(rows)) - 1
    # Between them, the strips of one panel prefetch the next.
    pace = runs_of(runs_of(STRIP, last + 1 - top), WIDTH)
    for panel in range(across * block_panels, min((across + 1) * block_panels, panels)):
        column, here = panel * WIDTH, (matrix * panels + panel) * panel_size
        for row in range(top, last + 1, STRIP):
            start = starts[matrix]
            at = (
                start + rows[row],
                start + rows[min(row + 1, last)],
                start + rows[min(row + 2, last)],
                start + rows[min(row + 3, last)],
                start + rows[min(row + 4, last)],
                start + rows[min(row + 5, last)],
            )
            ahead = here + panel_size + (row - top) // STRIP * pace * len(columns)
            sums = _strip(a, at, columns, packed, here, (ahead, pace))
            for index in range(STRIP):
                if row + index <= last:
                    target = (matrix * len(rows) + row + index) * width + column
                    finish(sums[index], out, target, column, width - column, epilogue)


@compiled
def _multiply(slot: Array, count: int, *arguments: Any) -> None:
    spin_pool.share(slot, count, spin_pool.addresses(multiply_block, arguments))


@lru_cache(maxsize=1024)
def _cut(matrices: int, rows: int, depth: int, width: int, threads: int) -> tuple[int, Shape]:
    """Return how many blocks the product has, and `(width, rows of a block, its panels)`."""
    strips, panels = runs_of(STRIP, rows), runs_of(WIDTH, width)
    wanted = max(threads * _ITEMS_PER_THREAD, matrices * rows * depth * width // _ITEM_PRODUCTS)
    wanted = runs_of(matrices, wanted)
    # Dividing the rows comes first: a thread then finds its input in its own cache.
    down = min(max(wanted, rows * depth // _BLOCK_ELEMENTS), strips // _LEAST_STRIPS)
    block_strips = runs_of(down - down % threads or 1, strips)
    down = runs_of(block_strips, strips)
    block_panels = runs_of(runs_of(down, wanted), panels)
    count = matrices * down * runs_of(block_panels, panels)
    return count, (width, block_strips * STRIP, block_panels)


def multiply(
    a: Array, layout: MatrixLayout, packed: Array, out: Array, epilogue: Epilogue
) -> Array:
    """Fill the flat array `out` with the products of `a` and packed matrices."""
    matrices, rows, depth = layout.shape
    count, cut = _cut(matrices, rows, depth, len(out) // (matrices * rows), workers.thread_count())
    _multiply(spin_pool.task_slot(), count, flat(a), layout, packed, out, cut, epilogue)
    return out


def product(
    a: Array, left: MatrixLayout, b: Array, right: MatrixLayout, epilogue: Epilogue
) -> Array:
    """Return the products of two stacks, flat. A long sum is packed and added up part by part."""
    (matrices, rows, depth), width = left.shape, len(right.columns)
    out = output((matrices, rows, width))
    parts = workers.cut(depth, runs_of(_DEPTH_AT_ONCE, depth))
    for part in parts:
        packed = pack(b, MatrixLayout(right.starts, right.rows[part], right.columns))
        now = epilogue if part.stop == depth else Epilogue()
        now = now._replace(earlier=flat(out)) if part.start else now
        multiply(a, MatrixLayout(left.starts, left.rows, left.columns[part]), packed, out, now)
    return out


def repays(matrices: int, rows: int, depth: int, width: int) -> bool:
    """Whether a product is large enough, and fills enough of each strip and panel, to beat BLAS."""
    fills = 2 * rows > STRIP and 2 * width >= WIDTH
    return fills and matrices * rows * depth * width >= _LEAST_PRODUCTS
