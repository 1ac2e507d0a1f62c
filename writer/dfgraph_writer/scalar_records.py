"""Scalar events, decoded by the thousand: parsing each message takes several times longer.

The events of one tag differ only in their time, their step and four bytes of number. NumPy cuts
those out. What is left is a template, which protobuf need parse only once.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dfgraph_proto import Event, Summary, types

# The keys of the fields of an Event, a Summary and a Summary.Value.
_WALL_TIME, _STEP, _SUMMARY = 0x09, 0x10, 0x2A
_VALUE = 0x0A
_TAG, _SIMPLE_VALUE, _TENSOR = 0x0A, 0x15, 0x42
_LONGEST_RECORD = 1 << 10

STAND_IN = np.float32(-1.2345678e-29)
"""The number in every template. One that parses to any other was cut in the wrong place."""


class Cut(NamedTuple):
    """The records that seem to hold one float32: their indices, and the parts of each."""

    indices: NDArray[np.intp]
    steps: NDArray[np.int64]
    wall_times: NDArray[np.float64]
    numbers: NDArray[np.float32]
    templates: list[bytes]


def cut_scalars(records: list[bytes]) -> Cut:
    """Take apart those of some serialized events that have a time and one small value."""
    sizes = np.fromiter(map(len, records), np.int64, len(records))
    data = np.frombuffer(bytearray().join([*records, b"\0"]), np.uint8)
    ends = np.cumsum(sizes)
    starts = ends - sizes

    def is_key(at: NDArray[Any], key: int) -> Any:
        return data.take(at, mode="clip") == key

    has_step = is_key(starts + 9, _STEP)
    steps, after_step = _varints(data, starts + 10)
    summary = np.where(has_step, after_step, starts + 9)
    _, value = _varints(data, summary + 1)
    value_size, tag = _varints(data, value + 1)
    tag_size, text = _varints(data, tag + 1)
    field = text + tag_size
    is_simple = is_key(field, _SIMPLE_VALUE)
    # A tensor's type is its first field, and its number the last.
    number = np.where(is_simple, field + 1, field + data.take(field + 1, mode="clip") - 2)
    (found,) = np.nonzero(
        (sizes <= _LONGEST_RECORD)
        & is_key(starts, _WALL_TIME)
        & is_key(summary, _SUMMARY)
        & is_key(value, _VALUE)
        & is_key(tag, _TAG)
        & (tag + value_size == ends)
        & (is_simple | is_key(field, _TENSOR) & is_key(field + 3, types.DT_FLOAT))
        & (text <= number)
        & (number <= ends - 4)
    )
    wall_times = data[starts[found, None] + np.arange(1, 9)].view("<f8")[:, 0]
    number_bytes = number[found, None] + np.arange(4)
    numbers = data[number_bytes].view("<f4")[:, 0]
    data[number_bytes] = np.array([STAND_IN], "<f4").view(np.uint8)
    blanked = data.tobytes()
    spans = zip(summary[found].tolist(), ends[found].tolist(), strict=True)
    templates = [blanked[start:end] for start, end in spans]
    return Cut(found, (steps * has_step)[found], wall_times, numbers, templates)


def value_in(template: bytes) -> Summary.Value:
    """Return the one value of a template."""
    return Event.FromString(template).summary.value[0]


def _varints(data: NDArray[np.uint8], at: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the int64 that starts at each offset, and the offset after it."""
    values = np.zeros(len(at), np.int64)
    goes_on = np.ones(len(at), bool)
    for shift in range(0, 64, 7):
        byte = data.take(at, mode="clip") * goes_on
        values |= (byte & 127).astype(np.int64) << shift
        at = at + goes_on
        goes_on = byte > 127
        if not goes_on.any():
            break
    return values, at
