"""Convolution to few channels, where copying each patch would cost more than multiplying it.

Neighbouring outputs of a line share one wider patch, and a banded filter gives them all from it.
"""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np

from dfgraph.ops.kit import Array
from dfgraph.ops.nn.windows import Axis, Windows

_GROUPS = (2, 4, 8, 16, 32)
_PRODUCTS_PER_COPY = 20  # An element of a patch is copied by us, and then again by BLAS.
_WORTHWHILE = 0.7  # The cost, against that of a patch for each output, that repays the extra steps.
_LEAST_COPIES = 1 << 17


@lru_cache(maxsize=1024)
def plan(batch: int, filter: tuple[int, ...], windows: Windows) -> Windows | None:
    """Return the wider windows for a filter of this shape, unless the plain ones are as quick."""
    *others, line = windows.axes
    lines, channels = batch * math.prod(windows.steps[:-1]), filter[-1]
    if lines * line.steps * math.prod(filter[:-1]) < _LEAST_COPIES:
        return None

    def cost(axis: Axis) -> int:
        patches, columns = lines * axis.steps, axis.stride // line.stride * channels
        return axis.taps * ((patches + columns) * _PRODUCTS_PER_COPY + patches * columns)

    best = min(map(line.grouped, _GROUPS), key=cost)
    return Windows([*others, best]) if cost(best) < _WORTHWHILE * cost(line) else None


def widen(filter: Array, windows: Windows, wider: Windows) -> Array:
    """Return the filter as a matrix, with columns for all the outputs that share a patch."""
    line, (depth, channels) = windows.axes[-1], filter.shape[-2:]
    starts = range(0, wider.axes[-1].stride, line.stride)
    bands = np.zeros((*wider.window, depth, len(starts), channels), filter.dtype)
    for member, start in enumerate(starts):
        bands[..., start : start + line.span : line.dilation, :, member, :] = filter
    return bands.reshape(-1, len(starts) * channels)
