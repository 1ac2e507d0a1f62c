"""A stranger's HDF5 file, read with nothing taken from outside it."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

import h5py
import numpy as np

from dfgraph_proto.limits import LimitError, limits
from dfgraph_proto.tensors import Array

_ATTRIBUTES = ("model_config", "keras_version", "backend", "layer_names", "weight_names")
# Any other filter is a plug-in, which HDF5 would look for on disk.
_FILTERS = {h5py.h5z.FILTER_DEFLATE, h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_FLETCHER32}
_FILTERS |= {h5py.h5z.FILTER_LZF}
_HEADER = struct.Struct("<H6xQ")  # Of a heap and of each object in it: an index and a size.
_SKIPPED = ("optimizer", "optimizer_weights")


class Contents(NamedTuple):
    """The arrays of a file and, for each group, the attributes that Keras writes. Both by path."""

    arrays: dict[str, Array]
    attributes: dict[str, dict[str, Any]]


class _OutsideError(ValueError):
    def __init__(self, path: str, means: str) -> None:
        super().__init__(
            f"refers to something outside the file: {path[:200]!r} has {means}. "
            "Save the model as one plain file."
        )


class _CheckedFile:
    """A file that checks each heap of strings before HDF5 sees it. A bad one can hang HDF5."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.seek, self.tell, self.read = file, file.seek, file.tell, file.read

    def readinto(self, buffer: Any) -> int:
        start = self.tell()
        if self.read(5) == b"GCOL\x01":
            self._check_heap(start)
        self.seek(start)
        count: int = self._file.readinto(buffer)  # type: ignore[attr-defined]
        return count

    def _check_heap(self, start: int) -> None:
        end, place = start + self._header(start)[1], start + _HEADER.size
        while place + _HEADER.size <= end:
            index, size = self._header(place)
            step = _HEADER.size + size + -size % 8 if index else size  # Index 0 is free space.
            if not _HEADER.size <= step <= end - place:
                raise ValueError
            place += step

    def _header(self, place: int) -> tuple[int, ...]:
        self.seek(place)
        return _HEADER.unpack(self.read(_HEADER.size).ljust(_HEADER.size, b"\0"))


def read_hdf5(file: IO[bytes]) -> Contents:
    """Read all but the state of the optimizer, and arrays whose items have no fixed size."""
    contents, room = Contents({}, {}), file.seek(0, 2)
    with _refusing_damage(), h5py.File(_CheckedFile(file), "r") as root:
        seen, waiting, total = {root.id}, [("", root)], 0
        for path, group in waiting:
            contents.attributes[path] = _attributes(group)
            for name in group:
                inner = f"{path}/{name}" if path else name
                item = None if inner in _SKIPPED else _member(group, name, inner)
                if isinstance(item, h5py.Dataset) and not item.dtype.hasobject:
                    total += _checked_size(item, inner)
                    limits.check("expanded_bytes", total - 4 * room, "What the weights expand to")
                    contents.arrays[inner] = np.asarray(item[()])
                elif isinstance(item, h5py.Group) and item.id not in seen:
                    seen.add(item.id)
                    waiting.append((inner, item))
                    limits.check("text_nesting", inner.count("/"), "The nesting of groups")
    return contents


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (_OutsideError, LimitError):
        raise
    except (ArithmeticError, LookupError, OSError, RuntimeError, TypeError, ValueError) as error:
        state = "truncated" if "truncated" in str(error) else "damaged"
        raise ValueError(f"is an HDF5 file that is {state}. Copy or download it again.") from None


def _member(group: Any, name: str, path: str) -> Any:
    """Follow only hard links, the kind that Keras writes. A soft one could lead anywhere."""
    link = group.get(name, getlink=True)
    if isinstance(link, h5py.ExternalLink):
        raise _OutsideError(path, "an external link")
    if isinstance(link, h5py.SoftLink):
        raise _OutsideError(path, "a soft link")
    return group[name]


def _checked_size(dataset: Any, path: str) -> int:
    layout = dataset.id.get_create_plist()
    if layout.get_layout() == h5py.h5d.VIRTUAL:
        raise _OutsideError(path, "virtual storage")
    if layout.get_external_count():
        raise _OutsideError(path, "external storage")
    if any(layout.get_filter(index)[0] not in _FILTERS for index in range(layout.get_nfilters())):
        raise _OutsideError(path, "a compression plug-in")
    itemsize: int = dataset.dtype.itemsize
    if layout.get_layout() == h5py.h5d.CHUNKED:
        limits.check("expanded_bytes", math.prod(layout.get_chunk()) * itemsize, "A chunk")
    size: int = math.prod(dataset.shape or ()) * itemsize
    limits.check("tensor_bytes", size, f"The weight {path[:200]!r}")
    return size


def _attributes(group: Any) -> dict[str, Any]:
    """Long lists are stored in pieces, as `layer_names0`, `layer_names1` and so on."""
    found: dict[str, Any] = {}
    for name in sorted(group.attrs, key=lambda each: (len(each), each)):
        if name in _ATTRIBUTES:
            found[name] = _text(group.attrs[name])
        elif (stem := name.rstrip("0123456789")) in _ATTRIBUTES:
            found.setdefault(stem, []).extend(_text(group.attrs[name]))
    return found


def _text(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return [_text(each) for each in value.ravel()]
    return value.decode() if isinstance(value, bytes) else str(value)
