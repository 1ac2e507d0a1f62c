"""What a checkpoint holds, whichever its format."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dfgraph_proto import TensorShapeProto
from dfgraph_proto.checkpoints.slices import Slice
from dfgraph_proto.checkpoints.table import CorruptCheckpointError
from dfgraph_proto.tensors import Array, checked_size, numpy_dtype

MOST_HELD_SHARDS = 128
"""How many shards an open checkpoint keeps open. A process may have as few as 256 open files."""


class Saved(NamedTuple):
    """A value to write: all of the tensor `name`, or else `part` of it."""

    name: str
    data_type: int
    value: Array
    part: Slice | None = None


@dataclass
class StoredTensor:
    """A tensor in a checkpoint. Each of its parts comes with its place in the files."""

    data_type: int
    shape: tuple[int, ...]
    parts: dict[Slice, Any] = field(default_factory=dict)

    def overlapping(self, wanted: Slice) -> list[Slice]:
        """Return the parts that share an element with `wanted`. There can be thousands to sift."""
        parts, bounds = self._bounds
        (box,) = _bounds_of([wanted], len(self.shape))
        starts, stops = np.maximum(bounds[..., 0], box[:, 0]), np.minimum(bounds[..., 1], box[:, 1])
        return [parts[index] for index in np.flatnonzero((starts < stops).all(axis=1))]

    @cached_property
    def _bounds(self) -> tuple[list[Slice], Array]:
        parts = list(self.parts)
        return parts, _bounds_of(parts, len(self.shape))


def _bounds_of(parts: Sequence[Slice], rank: int) -> Array:
    pairs = [(axis.start, axis.stop) for part in parts for axis in part.ranges]
    return np.array(pairs, np.int64).reshape(len(parts), rank, 2)


@dataclass
class Checkpoint:
    """An open checkpoint. Values are read when they are asked for, from the files as they were."""

    path: str
    tensors: dict[str, StoredTensor]
    read_part: Callable[[str, Slice, Any], Array]
    """Given a tensor's name, one of its parts and that part's place, returns its values, flat."""

    def read(self, name: str, part: Slice | None = None) -> Array:
        """Return a tensor, or a part of it however it was divided. It may be read-only."""
        stored = self.tensors[name]
        wanted = part or Slice.whole(stored.shape)
        if wanted.full_shape != stored.shape:
            raise ValueError(
                f"{name!r} has shape {list(stored.shape)} in the checkpoint, "
                f"but a slice of shape {list(wanted.full_shape)} was asked for"
            )
        dtype = numpy_dtype(stored.data_type)
        checked_size(wanted.shape, dtype, f"{name!r} in {self.path}")
        if wanted in stored.parts:
            return self.read_part(name, wanted, stored.parts[wanted]).reshape(wanted.shape)
        result, filled = np.empty(wanted.shape, dtype), np.zeros(wanted.shape, bool)
        for have in stored.overlapping(wanted):
            common = [
                range(max(a.start, b.start), min(a.stop, b.stop))
                for a, b in zip(have.ranges, wanted.ranges, strict=True)
            ]
            target = _within(wanted, common)
            values = self.read_part(name, have, stored.parts[have])
            result[target] = values.reshape(have.shape)[_within(have, common)]
            filled[target] = True
        if not filled.all():
            raise CorruptCheckpointError(self.path, f"some slices of {name!r} are missing")
        return result


def _within(part: Slice, box: Sequence[range]) -> tuple[slice, ...]:
    return tuple(
        slice(inner.start - outer.start, inner.stop - outer.start)
        for inner, outer in zip(box, part.ranges, strict=True)
    )


def known_shape(shape: TensorShapeProto) -> tuple[int, ...]:
    """Return a stored tensor's shape, which has no unknown size."""
    sizes = tuple(dim.size for dim in shape.dim)
    if min(sizes, default=0) < 0:
        raise ValueError(f"a tensor has the shape {list(sizes)}")
    return sizes


def check_saved(values: Sequence[Saved]) -> None:
    """Raise `ValueError` unless the values can be in one checkpoint."""
    kinds: dict[str, object] = {}
    seen = set()
    for name, data_type, value, part in values:
        if not name:
            raise ValueError("a saved tensor needs a name")
        if part and part.shape != value.shape:
            raise ValueError(f"the slice of {name!r} has shape {part.shape}, not {value.shape}")
        kind = data_type, part and part.full_shape
        if (name, part) in seen or kinds.setdefault(name, kind) != kind:
            raise ValueError(f"the name {name!r} is given to more than one tensor")
        seen.add((name, part))
