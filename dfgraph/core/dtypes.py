"""Element types. Each `DType` exists once, so `is` compares them."""

from __future__ import annotations

import builtins
from functools import cached_property
from typing import Any

import numpy as np

from dfgraph_proto import types
from dfgraph_proto.tensors import data_type_of, numpy_dtype

_REF_OFFSET = 100
_BY_ENUM: dict[int, DType] = {}
_BY_NAME: dict[str, DType] = {}


class DType:
    """The type of a tensor's elements. A `_ref` type marks a variable that can be assigned to."""

    def __new__(cls, type_enum: Any, *definition: Any) -> DType:
        """Programs write `DType(number)` for `as_dtype(number)`."""
        return super().__new__(cls) if definition else as_dtype(type_enum)

    def __init__(self, name: Any, enum: int = 0, kind: str = "", base: DType | None = None) -> None:
        if not kind:  # It is defined already.
            return
        self.name: str = name
        self.as_datatype_enum = enum
        self.base_dtype = base or self
        self.is_ref = base is not None
        self.is_floating = kind == "float"
        self.is_integer = kind in ("int", "uint")
        self.is_unsigned = kind == "uint"
        self.is_complex = kind == "complex"
        self.is_quantized = kind == "quantized"
        self.is_bool = kind == "bool"
        self.is_handle = kind == "handle"
        _BY_ENUM[enum] = _BY_NAME[name] = self
        self.ref: DType = self if base else DType(f"{name}_ref", enum + _REF_OFFSET, kind, self)

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        """The NumPy type that holds these values."""
        return numpy_dtype(self.base_dtype.as_datatype_enum)

    @property
    def as_numpy_dtype(self) -> Any:
        return object if self.base_dtype is string else self.numpy.type

    @property
    def is_numpy_compatible(self) -> builtins.bool:
        return not self.is_handle

    @property
    def real_dtype(self) -> DType:
        """The type of the real part."""
        return {complex64: float32, complex128: float64}.get(self.base_dtype, self)

    @property
    def size(self) -> int:
        return self.numpy.itemsize

    @property
    def min(self) -> Any:
        return self._range().min

    @property
    def max(self) -> Any:
        return self._range().max

    def _range(self) -> Any:
        if self.base_dtype is bfloat16:
            import ml_dtypes

            return ml_dtypes.finfo(self.numpy)  # type: ignore[no-untyped-call, unused-ignore]
        if self.is_floating:
            return np.finfo(self.numpy)
        if self.is_integer or self.is_quantized:
            return np.iinfo(self.numpy)
        raise TypeError(f"{self.name} has no smallest or largest value")

    def is_compatible_with(self, other: DTypeLike) -> builtins.bool:
        """Whether a tensor of type `other` can stand where this type is expected."""
        given = as_dtype(other)
        return self is given or self is given.base_dtype

    def __eq__(self, other: object) -> builtins.bool:
        try:
            return self is as_dtype(other)
        except TypeError:
            return False

    __hash__ = object.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        return as_dtype, (self.name,)

    def __repr__(self) -> str:
        return f"tf.{self.name}"

    def __str__(self) -> str:
        return f"<dtype: {self.name!r}>"


DTypeLike = Any
"""A `DType`, its name, its `DataType` number, or a NumPy or Python type."""

float16 = half = DType("float16", types.DT_HALF, "float")
bfloat16 = DType("bfloat16", types.DT_BFLOAT16, "float")
float32 = DType("float32", types.DT_FLOAT, "float")
float64 = double = DType("float64", types.DT_DOUBLE, "float")
int8 = DType("int8", types.DT_INT8, "int")
int16 = DType("int16", types.DT_INT16, "int")
int32 = DType("int32", types.DT_INT32, "int")
int64 = DType("int64", types.DT_INT64, "int")
uint8 = DType("uint8", types.DT_UINT8, "uint")
uint16 = DType("uint16", types.DT_UINT16, "uint")
uint32 = DType("uint32", types.DT_UINT32, "uint")
uint64 = DType("uint64", types.DT_UINT64, "uint")
complex64 = DType("complex64", types.DT_COMPLEX64, "complex")
complex128 = DType("complex128", types.DT_COMPLEX128, "complex")
qint8 = DType("qint8", types.DT_QINT8, "quantized")
quint8 = DType("quint8", types.DT_QUINT8, "quantized")
qint16 = DType("qint16", types.DT_QINT16, "quantized")
quint16 = DType("quint16", types.DT_QUINT16, "quantized")
qint32 = DType("qint32", types.DT_QINT32, "quantized")
bool = bool_ = DType("bool", types.DT_BOOL, "bool")
string = DType("string", types.DT_STRING, "string")
resource = DType("resource", types.DT_RESOURCE, "handle")
variant = DType("variant", types.DT_VARIANT, "handle")
unknown = DType("unknown", types.DT_INVALID, "unknown")
"""The type of an unknown op's output, where nothing in the graph reveals it."""

_BY_NAME |= {"half": float16, "float": float32, "double": float64}

FLOAT = frozenset({float16, bfloat16, float32, float64})
COMPLEX = frozenset({complex64, complex128})
SIGNED = frozenset({int8, int16, int32, int64})
INTEGER = SIGNED | {uint8, uint16, uint32, uint64}
QUANTIZED = frozenset({qint8, quint8, qint16, quint16, qint32})
INDEX = frozenset({int16, int32, int64})
INEXACT = FLOAT | COMPLEX
REAL = FLOAT | INTEGER
NUMERIC = REAL | COMPLEX


def from_enum(enum: int) -> DType:
    """Return the type with this `DataType` number. One from a newer TensorFlow has no arrays."""
    if enum not in _BY_ENUM:
        base = enum % _REF_OFFSET
        if base not in _BY_ENUM:
            named = base in types.DataType.values()
            name = types.DataType.Name(base).removeprefix("DT_").lower() if named else f"type{base}"
            DType(name, base, "unknown")
        if enum not in _BY_ENUM:
            raise ValueError(f"{enum} is not a data type")
    return _BY_ENUM[enum]


def as_dtype(type_value: DTypeLike) -> DType:
    """Return the `DType` that a name, number, NumPy type or Python type stands for."""
    if isinstance(type_value, DType):
        return type_value
    if type_value is float:
        return float32
    if isinstance(type_value, str) and type_value in _BY_NAME:
        return _BY_NAME[type_value]
    if isinstance(type_value, int) and type_value in _BY_ENUM:
        return _BY_ENUM[type_value]
    if isinstance(type_value, type | np.dtype):
        return _BY_ENUM[data_type_of(np.dtype(type_value))]
    raise TypeError(f"Cannot convert value {type_value!r} to a TensorFlow DType.")
