"""Scalar events, encoded by hand: building the three nested messages takes several times longer."""

from __future__ import annotations

import math
import struct
from functools import lru_cache

from dfgraph_proto import Event, Summary, SummaryMetadata, types

_pack_float = struct.Struct("<f").pack
# Each packs the key and value of `wall_time`, then the key of `step` and a varint of some length.
_pack_start_1, _pack_start_2, _pack_start_3, _pack_start_4 = (
    struct.Struct(f"<BdB{length}B").pack for length in (1, 2, 3, 4)
)
_WALL_TIME, _STEP = 0x09, 0x10


def scalar_event(tag: str, value: float, step: int, wall_time: float) -> bytes:
    """Return a serialized `Event` that holds `value` as a float32 `simple_value`."""
    if not 0 <= step < 1 << 28:
        start: bytes = Event(wall_time=wall_time, step=step).SerializeToString()
    elif step < 1 << 7:
        start = _pack_start_1(_WALL_TIME, wall_time, _STEP, step)
    elif step < 1 << 14:
        start = _pack_start_2(_WALL_TIME, wall_time, _STEP, step & 127 | 128, step >> 7)
    else:
        low, middle, high = step & 127 | 128, step >> 7 & 127 | 128, step >> 14
        if high < 1 << 7:
            start = _pack_start_3(_WALL_TIME, wall_time, _STEP, low, middle, high)
        else:
            start = _pack_start_4(
                _WALL_TIME, wall_time, _STEP, low, middle, high & 127 | 128, high >> 7
            )
    try:
        number = _pack_float(value)
    except OverflowError:
        number = _pack_float(math.copysign(math.inf, value))
    return start + _summary_up_to_number(tag) + number


def described_scalar(
    tag: str, number: float, name: str, description: str, as_tensor: bool, is_double: bool
) -> Summary.Value:
    """Return a scalar with a name and a description to display, or in the form of a tensor."""
    metadata = SummaryMetadata(
        plugin_data={"plugin_name": "scalars"},
        display_name=name,
        summary_description=description,
        data_class="DATA_CLASS_SCALAR",
    )
    if not (as_tensor or is_double):
        return Summary.Value(tag=tag, metadata=metadata, simple_value=number)
    # TensorBoard's fast loader shows only float32, so the full number rides in a spare field.
    exact = [number] if is_double else []
    tensor = {"dtype": types.DT_FLOAT, "float_val": [number], "double_val": exact}
    return Summary.Value(tag=tag, metadata=metadata, tensor=tensor)


@lru_cache(maxsize=1 << 14)
def _summary_up_to_number(tag: str) -> bytes:
    summary = Summary(value=[Summary.Value(tag=tag, simple_value=0)])
    encoded: bytes = Event(summary=summary).SerializeToString()
    return encoded[:-4]
