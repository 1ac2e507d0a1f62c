"""Attribute values and arrays in words, and how two arrays differ."""

from __future__ import annotations

import reprlib
from typing import Any

import numpy as np

from dfgraph.core import dims, dtypes
from dfgraph.core.arrays import unequal_elements
from dfgraph_proto import AttrValue, TensorProto
from dfgraph_proto.tensors import Array, decode_shape, decode_tensor

_MOST_SHOWN = 8
_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 80
_brief.maxlist = _MOST_SHOWN


def show_attribute(value: AttrValue) -> str:
    """Return an attribute on one short line."""
    field = value.WhichOneof("value")
    if field not in ("list", None):
        return _show(field, getattr(value, field))
    shown = [_show(kind.name, each) for kind, items in value.list.ListFields() for each in items]
    return f"[{', '.join(shown[:_MOST_SHOWN])}{', ...' if shown[_MOST_SHOWN:] else ''}]"


def _show(field: str, value: Any) -> str:
    match field:
        case "s":
            return _brief.repr(value.decode(errors="backslashreplace"))
        case "f":
            return str(np.float32(value))
        case "type":
            return dtypes.from_enum(value).name
        case "shape":
            return dims.show(decode_shape(value))
        case "tensor":
            return _show_tensor(value)
        case "func":
            attrs = [f"{key}={show_attribute(each)}" for key, each in sorted(value.attr.items())]
            return f"{value.name}({', '.join(attrs)})"
    return str(value)


def _show_tensor(tensor: TensorProto) -> str:
    dtype, shape = dtypes.from_enum(tensor.dtype), decode_shape(tensor.tensor_shape)
    kind, size = f"{dtype.name} {dims.show(shape)}", dims.product(shape)
    if size is None or size > _MOST_SHOWN or dtype.is_handle or dtype is dtypes.unknown:
        return kind
    items = [_show_item(each) for each in decode_tensor(tensor).flat]
    return f"{kind}: {', '.join(items)}" if items else kind


def _show_item(item: Any) -> str:
    return _show("s", item) if isinstance(item, bytes) else str(item)


def mismatch(a: Array, b: Array, rtol: float = 0.0, atol: float = 0.0) -> str | None:
    """Say how two arrays differ beyond a tolerance, if they do. NaN equals NaN."""
    if (a.dtype, a.shape) != (b.dtype, b.shape):
        return " -> ".join(f"{dtypes.as_dtype(x.dtype).name} {list(x.shape)}" for x in (a, b))
    first, second, gaps = unequal_elements(a, b)
    if a.dtype.kind not in "bOiu":
        with np.errstate(all="ignore"):
            allowed = atol + rtol * np.abs(second).astype(np.float64)
        far = ~np.isfinite(gaps) | (gaps > allowed)
        first, second, gaps = first[far], second[far], gaps[far]
    if not first.size:
        return None
    if a.size == 1:
        return f"{_show_item(first[0])} -> {_show_item(second[0])}"
    gap = "" if a.dtype.kind in "bO" else f", by up to {gaps.max():.3g}"
    return f"{first.size:,} of {a.size:,} values differ{gap}"
