"""The tables of a flatbuffer, read by a one-line description of their fields."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

import flatbuffers
import numpy as np
from flatbuffers.number_types import UOffsetTFlags

from dfgraph_proto.tensors import Array


class DamageError(ValueError):
    """The file contradicts itself or the format."""


@cache
def _fields(layout: str) -> dict[str, tuple[int, str, str]]:
    found = {}
    for number, field in enumerate(layout.split()):
        name, _, rest = field.partition(":")
        kind, _, default = rest.partition("=")
        found[name] = number, kind, default or "0"
    return found


def numbers(data: bytes, start: int, count: int, kind: str) -> Array:
    """Return a view of `count` little-endian numbers of a NumPy type."""
    dtype = np.dtype(f"<{kind}")
    if not 0 <= start <= len(data) - count * dtype.itemsize:
        raise DamageError("it points past its own end")
    return np.frombuffer(data, dtype, count, start)


class Table:
    """A table whose fields are attributes. With no position, it has only defaults.

    `layout` lists the fields in the schema's order, as `name:type=default`, or `_` for one that is
    skipped. A type is NumPy's, as `i4` or `[i4]`, or else `text`, `table` or `[table]`.
    """

    def __init__(self, data: bytes, position: int | None, layout: str = "") -> None:
        self._data, self._position, self._layout = data, position, _fields(layout)

    def read_as(self, layout: str) -> Table:
        """Return the same table with these fields. One that is reached from another has none."""
        return Table(self._data, self._position, layout)

    def __bool__(self) -> bool:
        return self._position is not None

    def __contains__(self, name: str) -> bool:
        return name in self._layout

    def __getattr__(self, name: str) -> Any:
        number, kind, default = self._layout[name]
        data, at = self._data, self._find(number)
        if kind == "table":
            return Table(data, at and self._follow(at))
        if kind != "text" and not kind.startswith("["):
            return (numbers(data, at, 1, kind)[0] if at else np.array(int(default), kind)).item()
        start = self._follow(at) + 4 if at else 0
        count = int(numbers(data, start - 4, 1, "u4")[0]) if at else 0
        if kind == "text":
            return bytes(numbers(data, start, count, "u1")[:_LONGEST_TEXT]).decode(errors="replace")
        if kind == "[table]":
            return _Tables(data, start, numbers(data, start, count, "u4"))
        return numbers(data, start, count, kind[1:-1])

    def _find(self, number: int) -> int | None:
        if self._position is None:
            return None
        table = flatbuffers.table.Table(self._data, self._position)
        offset: int = table.Offset(4 + 2 * number)
        return self._position + offset if offset else None

    def _follow(self, at: int) -> int:
        return at + int(flatbuffers.encode.Get(UOffsetTFlags.packer_type, self._data, at))


_LONGEST_TEXT = 1024  # Names of fused ops run on, and any number of tables may share one.


class _Tables(Sequence[Table]):
    def __init__(self, data: bytes, start: int, offsets: Array) -> None:
        self._data, self._start, self._offsets = data, start, offsets

    def __len__(self) -> int:
        return len(self._offsets)

    def __getitem__(self, index: Any) -> Any:
        if not 0 <= index < len(self):
            raise IndexError(f"it refers to item {index} of a list of {len(self)}")
        return Table(self._data, self._start + 4 * int(index) + int(self._offsets[index]))
