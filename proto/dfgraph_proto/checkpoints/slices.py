"""The parts in which a partitioned variable is saved."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from dfgraph_proto import TensorSliceProto

_WHOLE_AXIS = -1


class Slice(NamedTuple):
    """A box within a tensor of `full_shape`: a start and a length on each axis."""

    full_shape: tuple[int, ...]
    extents: tuple[tuple[int, int], ...]

    @classmethod
    def whole(cls, shape: Sequence[int]) -> Slice:
        return cls(tuple(shape), ((0, _WHOLE_AXIS),) * len(shape))

    @classmethod
    def parse(cls, spec: str) -> Slice | None:
        """Read a spec such as "7 2 0,3:-": rows 0 to 2 of a 7x2 tensor. An empty one gives None."""
        if not spec:
            return None
        if not re.fullmatch(r"(\d+ )+(-|\d+,\d+)(:(-|\d+,\d+))*", spec):
            raise ValueError(f'expected a shape and a slice, such as "7 2 0,3:-", got {spec!r}')
        *sizes, box = spec.split()
        pairs = [each.replace("-", f"0,{_WHOLE_AXIS}").split(",") for each in box.split(":")]
        extents = tuple((int(start), int(length)) for start, length in pairs)
        return cls(tuple(map(int, sizes)), extents).checked()

    @classmethod
    def from_proto(cls, full_shape: tuple[int, ...], proto: TensorSliceProto) -> Slice:
        extents = [
            (each.start, each.length) if each.HasField("length") else (0, _WHOLE_AXIS)
            for each in proto.extent
        ]
        return cls(full_shape, tuple(extents)).checked()

    def to_proto(self) -> TensorSliceProto:
        return TensorSliceProto(
            extent=[
                {} if length == _WHOLE_AXIS else {"start": start, "length": length}
                for start, length in self.extents
            ]
        )

    def checked(self) -> Slice:
        """Return this slice, or raise `ValueError` if it is not within its tensor."""
        if len(self.extents) != len(self.full_shape) or not all(
            0 <= axis.start <= axis.stop <= size
            for axis, size in zip(self.ranges, self.full_shape, strict=True)
        ):
            raise ValueError(f"the slice {self.extents} is outside the shape {self.full_shape}")
        return self

    @property
    def ranges(self) -> list[range]:
        """The indices that it covers on each axis."""
        return [
            range(size) if length == _WHOLE_AXIS else range(start, start + length)
            for (start, length), size in zip(self.extents, self.full_shape, strict=True)
        ]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.ranges))

    def key(self, name: str) -> bytes:
        """Return the table key of this slice of the tensor `name`. Keys sort as their parts do."""
        escaped = name.encode().replace(b"\0", b"\0\xff")
        rank = bytes([1, len(self.extents)]) if self.extents else b"\0"
        numbers = b"".join(_ordered(number) for extent in self.extents for number in extent)
        return b"\0" + escaped + b"\0\x01" + rank + numbers


def _ordered(number: int) -> bytes:
    """Two's complement in n bytes, with the first n bits flipped so that longer sorts further."""
    size = (~number if number < 0 else number).bit_length() // 7 + 1
    flipped = ((1 << size) - 1) << 7 * size
    return (number % (1 << 8 * size) ^ flipped).to_bytes(size)
