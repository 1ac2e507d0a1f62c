"""Conversion between NumPy arrays and `TensorProto`.

String tensors are object arrays of `bytes`. Quantized tensors use their plain integer type.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Iterable
from functools import cache
from itertools import accumulate, pairwise
from typing import Any, cast

import numpy as np

from dfgraph_proto import TensorProto, TensorShapeProto, types
from dfgraph_proto.limits import limits

Array = np.ndarray[Any, Any]
Dims = tuple[int | None, ...] | None
"""A static shape. None stands for an unknown size or, in place of the tuple, an unknown rank."""

_MAX_RANK = 64

# DataType: its NumPy type, and the TensorProto field that lists its values.
_ENCODINGS: dict[int, tuple[str, str]] = {
    types.DT_FLOAT: ("float32", "float_val"),
    types.DT_DOUBLE: ("float64", "double_val"),
    types.DT_HALF: ("float16", "half_val"),
    types.DT_BFLOAT16: ("bfloat16", "half_val"),
    types.DT_INT8: ("int8", "int_val"),
    types.DT_INT16: ("int16", "int_val"),
    types.DT_INT32: ("int32", "int_val"),
    types.DT_INT64: ("int64", "int64_val"),
    types.DT_UINT8: ("uint8", "int_val"),
    types.DT_UINT16: ("uint16", "int_val"),
    types.DT_UINT32: ("uint32", "uint32_val"),
    types.DT_UINT64: ("uint64", "uint64_val"),
    types.DT_COMPLEX64: ("complex64", "scomplex_val"),
    types.DT_COMPLEX128: ("complex128", "dcomplex_val"),
    types.DT_BOOL: ("bool", "bool_val"),
    types.DT_STRING: ("object", "string_val"),
    types.DT_QINT8: ("int8", "int_val"),
    types.DT_QUINT8: ("uint8", "int_val"),
    types.DT_QINT16: ("int16", "int_val"),
    types.DT_QUINT16: ("uint16", "int_val"),
    types.DT_QINT32: ("int32", "int_val"),
}
# Reversed, so that a plain integer type wins over the quantized type stored like it.
_DATA_TYPES = {name: data_type for data_type, (name, _) in reversed(_ENCODINGS.items())}


def type_name(data_type: int) -> str:
    """Return the name of a `DataType`, or its number if a later TensorFlow added it."""
    known = data_type in types.DataType.values()
    return str(types.DataType.Name(data_type) if known else data_type)


@cache
def numpy_dtype(data_type: int) -> np.dtype[Any]:
    """Return the NumPy type that holds values of a `DataType`."""
    if data_type not in _ENCODINGS:
        raise ValueError(f"tensors of type {type_name(data_type)} are not supported as arrays")
    if data_type == types.DT_BFLOAT16:
        import ml_dtypes

        return cast("np.dtype[Any]", np.dtype(ml_dtypes.bfloat16))
    return np.dtype(_ENCODINGS[data_type][0])


@cache
def data_type_of(dtype: np.dtype[Any]) -> int:
    """Return the `DataType` for a NumPy type."""
    if dtype.kind in "SUT":
        return int(types.DT_STRING)
    if dtype.name not in _DATA_TYPES:
        raise TypeError(f"NumPy type {dtype} has no TensorFlow counterpart")
    return _DATA_TYPES[dtype.name]


def decode_shape(shape: TensorShapeProto) -> Dims:
    """Return the static shape that a message describes."""
    if shape.unknown_rank:
        return None
    return tuple([None if dim.size < 0 else dim.size for dim in shape.dim])


def encode_shape(dims: Iterable[int | None] | None) -> TensorShapeProto:
    """Return the message for a static shape."""
    shape = TensorShapeProto(unknown_rank=dims is None)
    for size in dims or ():
        shape.dim.add(size=-1 if size is None else size)
    return shape


def encode_tensor(array: Array, data_type: int | None = None) -> TensorProto:
    """Return `array` as a message; `data_type` is needed only for quantized types."""
    data_type = data_type or data_type_of(array.dtype)
    tensor = TensorProto(dtype=data_type, tensor_shape=encode_shape(array.shape))
    if data_type == types.DT_STRING:
        tensor.string_val.extend(
            item.encode() if isinstance(item, str) else item for item in array.ravel().tolist()
        )
        return tensor
    flat = np.ascontiguousarray(array, numpy_dtype(data_type)).ravel()
    if flat.size != 1:
        tensor.tensor_content = flat.tobytes()
        return tensor
    # A lone value is listed, as TensorFlow does, so that it can be read in the text form.
    encode_listed(flat, tensor)
    return tensor


def encode_listed(flat: Array, tensor: TensorProto) -> None:
    """Append a vector to the field that lists the values of the message's type."""
    field = _ENCODINGS[tensor.dtype][1]
    if field != "string_val":
        flat = flat.view(np.uint16 if field == "half_val" else flat.real.dtype)
    getattr(tensor, field).extend(flat.tolist())


def checked_size(shape: tuple[int, ...], dtype: np.dtype[Any], what: str = "a tensor") -> int:
    """Return the number of elements in a stored shape, unless no array may have that shape."""
    if len(shape) > _MAX_RANK:
        raise ValueError(f"{what} has {len(shape):,} dimensions, and NumPy allows {_MAX_RANK}")
    if shape and min(shape) < 0:
        raise ValueError(f"{what} needs a fully known shape, got {list(shape)}")
    size = math.prod(shape)
    if size * dtype.itemsize > limits.tensor_bytes:
        limits.check("tensor_bytes", size * dtype.itemsize, f"{what} of shape {list(shape)}")
    if not size and math.prod(filter(None, shape)) * dtype.itemsize > sys.maxsize:
        raise ValueError(f"{what} of shape {list(shape)} is too large for NumPy, though empty")
    return size


def decode_tensor(tensor: TensorProto, content: bytes = b"") -> Array:
    """Return the values of a message as an array, which may be read-only.

    `content` stands for the message's `tensor_content`, if that is kept apart.
    """
    dtype = numpy_dtype(tensor.dtype)
    shape = tuple([dim.size for dim in tensor.tensor_shape.dim])
    size = checked_size(shape, dtype)
    if content := content or tensor.tensor_content:
        return _decode_content(content, dtype, size).reshape(shape)
    listed = decode_listed(tensor)
    if listed.size >= size:
        return listed[:size].reshape(shape)
    # A short list is continued with its last value.
    blank = b"" if dtype.hasobject else 0
    filled = np.empty(size, dtype)
    filled[: listed.size] = listed
    filled[listed.size :] = listed[-1:] if listed.size else blank
    return filled.reshape(shape)


def _decode_content(content: bytes, dtype: np.dtype[Any], size: int) -> Array:
    if dtype.hasobject:
        return unpack_strings(content, size)
    if len(content) != size * dtype.itemsize:
        raise ValueError(
            f"{size} {dtype.name} values need {size * dtype.itemsize} bytes, got {len(content)}"
        )
    return np.frombuffer(content, dtype)


def unpack_strings(content: bytes, count: int, gap: int = 0) -> Array:
    """Return strings stored as all their varint lengths, `gap` other bytes, and all their bytes."""
    lengths, position = [], 0
    for _ in range(count):
        length, position = read_varint(content, position)
        lengths.append(length)
    bounds = list(accumulate(lengths, initial=position + gap))
    if bounds[-1] != len(content):
        raise ValueError("the lengths of a string tensor do not add up to its content")
    return np.array([content[start:stop] for start, stop in pairwise(bounds)], object)


def read_varint(data: bytes, position: int) -> tuple[int, int]:
    """Return the base-128 integer at `position`, and the position after it."""
    value = 0
    for index, byte in enumerate(data[position : position + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, position + index + 1
    raise ValueError(f"the integer at byte {position} is truncated or too long")


def encode_varint(value: int) -> bytes:
    """Return an integer that is not negative in base 128, lowest digit first."""
    digits = bytearray()
    while value >= 0x80:
        digits.append(value & 0x7F | 0x80)
        value >>= 7
    digits.append(value)
    return bytes(digits)


def decode_listed(tensor: TensorProto) -> Array:
    """Return the values that a message lists, as a vector."""
    dtype, field = numpy_dtype(tensor.dtype), _ENCODINGS[tensor.dtype][1]
    values = getattr(tensor, field)[:]
    if field == "half_val":
        return np.array(values, np.int32).astype(np.uint16).view(dtype)
    if field == "int_val":
        return np.array(values, np.int32).astype(dtype, copy=False)
    if dtype.kind == "c":
        if len(values) % 2:
            raise ValueError(f"complex values are listed in pairs, got {len(values)} numbers")
        return np.array(values, np.finfo(dtype).dtype).view(dtype)
    return np.array(values, dtype)
