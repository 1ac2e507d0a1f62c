"""`tf.compat`: conversions between text and bytes, and `v1`, which is dfgraph itself."""

from __future__ import annotations

import numbers
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from dfgraph.api.importing import declare_namespace
from dfgraph.core.shapes import dimension_at_index as dimension_at_index
from dfgraph.core.shapes import dimension_value as dimension_value

if TYPE_CHECKING:
    import dfgraph as v1

__all__ = [
    "as_bytes",
    "as_str",
    "as_str_any",
    "as_text",
    "bytes_or_text_types",
    "complex_types",
    "dimension_value",
    "forward_compatibility_horizon",
    "forward_compatible",
    "integral_types",
    "path_to_str",
    "real_types",
    "v1",
]

_horizons = [(2019, 8, 21)]

bytes_or_text_types = (bytes, str)
integral_types = (numbers.Integral, np.integer)
real_types = (numbers.Real, np.integer, np.floating)
complex_types = (numbers.Complex, np.number)


def as_bytes(bytes_or_text: bytes | bytearray | str, encoding: str = "utf-8") -> bytes:
    """Return text encoded, and bytes as they are."""
    if isinstance(bytes_or_text, str):
        return bytes_or_text.encode(encoding)
    if isinstance(bytes_or_text, bytes | bytearray):
        return bytes(bytes_or_text)
    raise TypeError(f"Expected bytes or text, got {bytes_or_text!r}.")


def as_text(bytes_or_text: bytes | str, encoding: str = "utf-8") -> str:
    """Return bytes decoded, and text as it is."""
    if isinstance(bytes_or_text, str):
        return bytes_or_text
    return as_bytes(bytes_or_text).decode(encoding)


as_str = as_text


def as_str_any(value: object) -> str:
    """Return bytes decoded, and `str` of anything else."""
    return as_text(value) if isinstance(value, bytes) else str(value)


def path_to_str(path: Any) -> Any:
    """Return a path object as text, and anything else as it is."""
    return os.fsdecode(path) if isinstance(path, os.PathLike) else path


def forward_compatible(year: int, month: int, day: int) -> bool:
    """Return whether TensorFlow 1.15 would build the ops that were new on that day."""
    return (year, month, day) < _horizons[-1]


@contextmanager
def forward_compatibility_horizon(year: int, month: int, day: int) -> Iterator[None]:
    """Move the day that `forward_compatible` compares with. dfgraph's own ops do not ask it."""
    _horizons.append((year, month, day))
    try:
        yield
    finally:
        _horizons.pop()


declare_namespace(__name__, lazy={"v1": "dfgraph"})
