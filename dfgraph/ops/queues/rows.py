"""Elements, which are one array per component, joined into batches and taken out of them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from dfgraph.ops.kit import Array, dims, errors
from dfgraph.ops.lists import elements
from dfgraph_proto.limits import limits

Element = Sequence[Any]


def row_count(columns: Sequence[Array]) -> int:
    """Return the size of the first axis, which all `columns` must share."""
    if len({column.shape[:1] for column in columns}) != 1 or not columns[0].ndim:
        shapes = ", ".join(dims.show(column.shape) for column in columns)
        raise ValueError(f"all components must have the same first dimension, but got {shapes}")
    return len(columns[0])


def unbatched(columns: Sequence[Array]) -> list[Element]:
    """Return the elements of a batch, as views."""
    row_count(columns)
    return list(zip(*map(elements.rows, columns), strict=True))


def batched(batch: Sequence[Element]) -> list[Array]:
    """Return one array per component, with a row for each of one or more elements."""
    width, *others = set(map(len, batch))
    if others:
        raise ValueError("the elements of a batch have different numbers of components")
    # `zip(*batch)` would keep an iterator per element, which the cycle collector scans repeatedly.
    return [elements.stacked([*map(itemgetter(at), batch)]) for at in range(width)]


def padded(items: Sequence[Array], shape: dims.Ranked, fill: Array) -> Array:
    """Stack `items`, each padded to `shape`. An unknown size is that of the largest item."""
    for item in items:
        if item.ndim != len(shape):
            raise ValueError(f"cannot pad shape {dims.show(item.shape)} to {dims.show(shape)}")
    largest = [max((item.shape[axis] for item in items), default=0) for axis in range(len(shape))]
    sizes = [most if size is None else size for size, most in zip(shape, largest, strict=True)]
    if any(most > size for most, size in zip(largest, sizes, strict=True)):
        raise errors.DataLossError.of(f"Padding to {dims.show(shape)} would cut off {largest}.")
    limits.check("tensor_bytes", len(items) * math.prod(sizes) * fill.itemsize, "the padded batch")
    batch = np.full((len(items), *sizes), fill, fill.dtype)
    for index, item in enumerate(items):
        corner: tuple[Any, ...] = (index, *map(slice, item.shape), ...)
        batch[corner] = item
    return batch
