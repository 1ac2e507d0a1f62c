"""A stranger's HDF5 file, read with nothing taken from outside it."""

from __future__ import annotations

import math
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
_SKIPPED = ("optimizer", "optimizer_weights")


class Contents(NamedTuple):
    """The arrays of a file and, for each group, the attributes that Keras writes. Both by path."""

    arrays: dict[str, Array]
    attributes: dict[str, dict[str, Any]]


class _OutsideError(ValueError):
    def __init__(self, path: str, means: str) -> None:
        super().__init__(
            f"keeps {path[:200]!r} outside the file, by {means}. Save the model as one file."
        )


def read_hdf5(file: IO[bytes]) -> Contents:
    """Read all but the state of the optimizer."""
    contents, room = Contents({}, {}), file.seek(0, 2)
    with _refusing_damage(), h5py.File(file, "r") as root:
        seen, waiting, total = {root.id}, [("", root)], 0
        for path, group in waiting:
            contents.attributes[path] = _attributes(group)
            for name in group:
                inner = f"{path}/{name}" if path else name
                if inner in _SKIPPED or (item := _member(group, name, inner)) is None:
                    continue
                if isinstance(item, h5py.Dataset):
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
    """Follow only hard links. A soft one could lead to an external one."""
    link = group.get(name, getlink=True)
    if isinstance(link, h5py.ExternalLink):
        raise _OutsideError(path, "an external link")
    return group[name] if isinstance(link, h5py.HardLink) else None


def _checked_size(dataset: Any, path: str) -> int:
    layout = dataset.id.get_create_plist()
    if layout.get_layout() == h5py.h5d.VIRTUAL:
        raise _OutsideError(path, "a virtual dataset")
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
