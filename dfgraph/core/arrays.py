"""TensorFlow's rules for turning Python and NumPy values into typed arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from dfgraph.core import dtypes
from dfgraph.core.dtypes import DType
from dfgraph.core.shapes import Dimension, TensorShape
from dfgraph_proto.tensors import Array

_INT32 = range(-(2**31), 2**31)


def to_array(value: Any, dtype: DType | None = None) -> tuple[Array, DType]:
    """Return a new array of `value`, and its type.

    Arrays keep their type and are cast on request. Python numbers default to 32 bits, and are
    refused where `dtype` is of a narrower kind, as 0.5 is for int32.
    """
    if type(value) is float and (dtype or dtypes.float32) is dtypes.float32 and abs(value) < 1e38:
        return np.array(value, np.float32), dtypes.float32  # The commonest constant by far.
    if value is None:
        raise ValueError("None values not supported.")
    is_array = hasattr(value, "__array__")
    array = np.asarray(value) if is_array else _from_python(value)
    if is_array and array.dtype.hasobject and dtype not in (None, dtypes.string):
        array = _from_python(array.tolist()).reshape(array.shape)  # As from a mixed data frame.
    if array.dtype.kind in "OSUT":
        if dtype is not None and dtype is not dtypes.string:
            raise TypeError(f"Expected {dtype.name}, got {_describe(value)} instead.")
        return to_strings(value), dtypes.string
    if dtype is None:
        dtype = dtypes.as_dtype(array.dtype) if is_array else _default_dtype(array)
    elif dtype is dtypes.string and array.size == 0:
        return array.astype(object), dtype
    elif dtype is dtypes.string or not (is_array or _fits(array, dtype)):
        raise TypeError(f"Expected {dtype.name}, got {_describe(value)} instead.")
    return _cast(array, dtype), dtype


def as_array(value: Any) -> Array:
    """Return what a kernel or a run gave as an array. NumPy would drop a string's last zeros."""
    return np.asarray(value, object if isinstance(value, bytes) else None)


def to_strings(value: Any) -> Array:
    """Return a new object array of `bytes`. Text is encoded as UTF-8."""
    strings = np.array(value, object)
    flat = strings.reshape(-1)
    items = flat.tolist()
    kinds = set(map(type, items))
    if kinds <= {bytes}:
        return flat.reshape(strings.shape)
    if kinds == {str}:
        return np.fromiter(map(str.encode, items), object, len(items)).reshape(strings.shape)
    for index, item in enumerate(items):
        if isinstance(item, str):
            flat[index] = item.encode()
        elif isinstance(item, bytes | bytearray):
            flat[index] = bytes(item)
        else:
            raise TypeError(f"Expected binary or unicode string, got {_describe(item)}.")
    return flat.reshape(strings.shape)


def _cast(array: Array, dtype: DType) -> Array:
    if array.dtype.kind != "f" or array.dtype == dtype.numpy:
        return array.astype(dtype.numpy, order="C")
    with np.errstate(over="ignore", invalid="ignore"):
        return array.astype(dtype.numpy, order="C")


def _from_python(value: Any) -> Array:
    if isinstance(value, TensorShape):
        if not value.is_fully_defined():
            raise ValueError(f"Cannot convert a partially known TensorShape to a Tensor: {value}")
        return np.array(value.as_list(), np.int64)
    try:
        array = np.array(value)
    except UnicodeDecodeError:  # Among text, NumPy takes bytes for ASCII.
        return np.array(value, object)
    except ValueError:
        raise ValueError(f"Argument must be a dense tensor, got {_describe(value)}.") from None
    if array.dtype.hasobject and any(isinstance(item, Dimension) for item in array.flat):
        sizes = [item.value if isinstance(item, Dimension) else item for item in array.flat]
        if None in sizes:
            raise TypeError(f"Cannot convert an unknown Dimension to a Tensor: {value}")
        return np.array(sizes).reshape(array.shape)
    return array


def _default_dtype(array: Array) -> DType:
    if array.dtype == np.float64:
        return dtypes.float32
    if array.dtype == np.int64 and (
        array.size == 0 or (int(array.min()) in _INT32 and int(array.max()) in _INT32)
    ):
        return dtypes.int32
    return dtypes.as_dtype(array.dtype)


def _fits(array: Array, dtype: DType) -> bool:
    kind = array.dtype.kind
    if array.size == 0 or dtype.is_bool:
        return array.size == 0 or kind == "b"
    return kind in ("biufcV" if dtype.is_complex else "biufV" if dtype.is_floating else "biu")


def _describe(value: Any) -> str:
    import reprlib

    return f"{reprlib.repr(value)} of type {type(value).__name__!r}"


@np.errstate(all="ignore")
def unequal_elements(a: Array, b: Array) -> tuple[Array, Array, Array]:
    """Return the elements in which two arrays of one type and shape differ, and the distances.

    NaN equals NaN. Strings and booleans that differ are infinitely far apart.
    """
    differs = a != b
    a, b = a[differs], b[differs]
    if a.dtype.kind in "bO":
        return a, b, np.full(a.shape, np.inf)
    differs = ~(np.isnan(a) & np.isnan(b))
    a, b = a[differs], b[differs]
    return a, b, np.abs(np.subtract(a, b, dtype=np.result_type(a.dtype, np.float64)))
