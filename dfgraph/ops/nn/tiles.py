"""Cutting a convolution into tiles, each of which one worker pads and computes in its cache."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from typing import NamedTuple

from dfgraph.core import workers
from dfgraph.ops.kit import Array
from dfgraph.ops.nn.windows import Windows


class Tile(NamedTuple):
    """Some whole images, or some lines of one image."""

    source: tuple[slice, ...]  # Of the input.
    target: tuple[slice, ...]  # Of the output.
    rows: slice  # The same pixels of the output, when it is a matrix with a row for each.
    windows: Windows

    def patches(self, x: Array) -> Array:
        return self.windows.patches(self.windows.pad(x[self.source]))


def tiles(batch: int, windows: Windows, most_pixels: int, work_per_pixel: int) -> Sequence[Tile]:
    """Return tiles of about `most_pixels` at most, in a number that the workers share evenly."""
    pixels = batch * math.prod(windows.steps)
    shares = workers.threads_for(pixels * work_per_pixel)
    return _cut(batch, windows, shares * math.ceil(pixels / most_pixels / shares))


def sum_over(term: Callable[[Tile], Array], every_tile: Sequence[Tile]) -> Array:
    """Add up a new array for each tile, in an order that does not depend on timing."""
    shares = workers.cut(len(every_tile), workers.thread_count())
    totals: dict[int, Array] = {}

    def add_up(index: int) -> None:
        totals[index] = reduce(operator.iadd, map(term, every_tile[shares[index]]))

    workers.parallel_for(add_up, range(len(shares)))
    return reduce(operator.iadd, [totals[index] for index in range(len(shares))])


@lru_cache(maxsize=1024)
def _cut(batch: int, windows: Windows, count: int) -> Sequence[Tile]:
    per_image = math.prod(windows.steps)
    if count <= batch:
        return [
            Tile((some,), (some,), slice(some.start * per_image, some.stop * per_image), windows)
            for some in workers.cut(batch, count)
        ]
    axis, found = windows.axes[0], []
    per_line = per_image // axis.steps
    for lines in workers.cut(axis.steps, math.ceil(count / batch)):
        top = lines.start * axis.stride - axis.before
        bottom = (lines.stop - 1) * axis.stride + axis.span - axis.before
        first, last = (min(max(edge, 0), axis.size) for edge in (top, bottom))
        before = min(max(first - top, 0), bottom - top)
        band = axis._replace(
            size=last - first,
            before=before,
            after=bottom - top - before - (last - first),
            steps=lines.stop - lines.start,
        )
        within = Windows([band, *windows.axes[1:]])
        for index in range(batch):
            image, start = slice(index, index + 1), index * per_image
            rows = slice(start + lines.start * per_line, start + lines.stop * per_line)
            found.append(Tile((image, slice(first, last)), (image, lines), rows, within))
    return found
