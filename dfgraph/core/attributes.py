"""Op attributes: how each kind is declared, checked, and written to and read from `AttrValue`."""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from dfgraph.core import dtypes
from dfgraph.core.dims import Dims
from dfgraph.core.dtypes import DType
from dfgraph.core.shapes import as_dims
from dfgraph_proto import AttrValue, NameAttrList, OpDef, TensorProto
from dfgraph_proto.tensors import Array, decode_shape, decode_tensor, encode_shape, encode_tensor

REQUIRED: Any = object()


class Literal:
    """The value of a tensor attribute. One read from a file is decoded when first needed."""

    content = b""
    """The `tensor_content` of its message, if `split_weights` took that out."""

    def __init__(self, dtype: DType, dims: Dims, proto: TensorProto | None = None) -> None:
        self.dtype = dtype
        self.dims = dims
        self._proto = proto

    @classmethod
    def from_array(cls, array: Array, dtype: DType) -> Literal:
        """Wrap an array that nobody else holds."""
        array.setflags(write=False)
        literal = cls(dtype, array.shape)
        literal.array = array
        return literal

    @classmethod
    def from_proto(cls, proto: TensorProto) -> Literal:
        return cls(dtypes.from_enum(proto.dtype), decode_shape(proto.tensor_shape), proto)

    @cached_property
    def array(self) -> Array:
        """The values, read-only."""
        array = decode_tensor(self._proto, self.content)
        array.setflags(write=False)
        return array

    def to_proto(self) -> TensorProto:
        if self._proto is None:
            return encode_tensor(self.array, self.dtype.as_datatype_enum)
        if not self.content:
            return self._proto
        whole = TensorProto(tensor_content=self.content)
        whole.MergeFrom(self._proto)
        return whole


@dataclass(frozen=True)
class Function:
    """The value of a function attribute: a name in the graph's library, and its own attributes."""

    name: str
    encoded_attrs: tuple[tuple[str, bytes], ...] = ()

    @classmethod
    def from_proto(cls, proto: NameAttrList) -> Function:
        attrs = sorted((key, value.SerializeToString()) for key, value in proto.attr.items())
        return cls(proto.name, tuple(attrs))

    def to_proto(self) -> NameAttrList:
        try:
            attrs = {key: AttrValue.FromString(value) for key, value in self.encoded_attrs}
            return NameAttrList(name=self.name, attr=attrs)
        except DecodeError:
            raise ValueError(f"the attributes of {self.name!r} are nested too deeply") from None


class Kind(NamedTuple):
    """One kind of attribute value, and its field in `AttrValue` and in `AttrValue.list`."""

    name: str  # As an `OpDef` writes it.
    field: str
    coerce: Callable[[Any], Any]
    decode: Callable[[Any], Any]
    encode: Callable[[Any], Any]


def _as_int(value: Any) -> int:
    """Programs from Python 2 divide with `/`, and so give whole numbers as floats."""
    return int(value) if isinstance(value, float) and value.is_integer() else operator.index(value)


def _as_bytes(value: str | bytes) -> bytes:
    return value.encode() if isinstance(value, str) else bytes(memoryview(value))


def as_str(value: str | bytes) -> str:
    """Return text that may have been given as UTF-8."""
    return _as_bytes(value).decode()


def _as_literal(value: Literal | TensorProto) -> Literal:
    return value if isinstance(value, Literal) else Literal.from_proto(value)


def _as_function(value: Function | str) -> Function:
    return value if isinstance(value, Function) else Function(value)


# Keyed by the annotation that declares the attribute; `tuple[X, ...]` declares a list.
KINDS = {
    "int": Kind("int", "i", _as_int, int, int),
    "float": Kind("float", "f", float, float, float),
    "bool": Kind("bool", "b", bool, bool, bool),
    "str": Kind("string", "s", as_str, bytes.decode, str.encode),
    "bytes": Kind("string", "s", _as_bytes, bytes, bytes),
    "DType": Kind(
        "type",
        "type",
        lambda value: dtypes.as_dtype(value).base_dtype,
        dtypes.from_enum,
        lambda dtype: dtype.as_datatype_enum,
    ),
    "Dims": Kind("shape", "shape", as_dims, decode_shape, encode_shape),
    "Literal": Kind("tensor", "tensor", _as_literal, Literal.from_proto, Literal.to_proto),
    "Function": Kind("func", "func", _as_function, Function.from_proto, Function.to_proto),
}


class Choice(NamedTuple):
    """The declaration of an attribute that takes only some values."""

    allowed: Collection[Any]
    default: Any


def one_of(allowed: Collection[Any], default: Any = REQUIRED) -> Any:
    """Declare an attribute that is limited to `allowed`, and required unless given a default."""
    return Choice(allowed, default)


def index_type(default: DType = dtypes.int32) -> Any:
    """Declare the usual type attribute of an input that holds indices, axes or sizes."""
    return one_of(dtypes.INDEX, default)


class Addition(NamedTuple):
    """The declaration of an attribute that TensorFlow 1 does not know."""

    declared: Any


def since_v2(declared: Any) -> Any:
    """Declare an attribute that is written only when it is set, since 1.15 refuses its name."""
    return Addition(declared)


class Attribute:
    """One attribute of an op type."""

    __slots__ = ("name", "is_list", "kind", "allowed", "default", "is_addition")

    def __init__(self, name: str, annotation: str, declared: Any = REQUIRED) -> None:
        self.name = name
        self.is_addition = isinstance(declared, Addition)
        declared = declared.declared if self.is_addition else declared
        self.is_list = annotation.startswith("tuple[")
        self.kind = KINDS[annotation.removeprefix("tuple[").removesuffix(", ...]")]
        self.allowed = declared.allowed if isinstance(declared, Choice) else None
        self.default = declared.default if isinstance(declared, Choice) else declared

    def coerce(self, value: Any) -> Any:
        """Return a value given by a program in the form that ops use."""
        try:
            return tuple(map(self.kind.coerce, value)) if self.is_list else self.kind.coerce(value)
        except TypeError as error:
            raise TypeError(f"attribute {self.name!r} cannot be {value!r}: {error}") from None

    def check(self, value: Any) -> None:
        if self.allowed is None:
            return
        for item in value if self.is_list else (value,):
            if item not in self.allowed:
                is_type = isinstance(item, DType)
                names = sorted(each.name if is_type else repr(each) for each in self.allowed)
                raise (TypeError if is_type else ValueError)(
                    f"attribute {self.name!r} must be one of {', '.join(names)}; "
                    f"got {item.name if is_type else repr(item)}"
                )

    def decode(self, message: AttrValue) -> Any:
        field, found = self.kind.field, message.WhichOneof("value")
        if self.is_list and found in ("list", None):
            return tuple(map(self.kind.decode, getattr(message.list, field)))
        if self.is_list or found != field:
            expected = f"a list of {field!r}" if self.is_list else repr(field)
            raise ValueError(f"attribute {self.name!r} must hold {expected}, but holds {found!r}")
        return self.kind.decode(getattr(message, field))

    def encode(self, value: Any) -> AttrValue:
        if self.is_list:
            items = [self.kind.encode(item) for item in value]
            return AttrValue(list=AttrValue.ListValue(**{self.kind.field: items}))
        return AttrValue(**{self.kind.field: self.kind.encode(value)})

    def to_proto(self) -> OpDef.AttrDef:
        kind = f"list({self.kind.name})" if self.is_list else self.kind.name
        default = None if self.default is REQUIRED else self.encode(self.default)
        return OpDef.AttrDef(name=self.name, type=kind, default_value=default)


def python_value(message: AttrValue) -> Any:
    """Return an attribute as `Operation.get_attr` does."""
    field = message.WhichOneof("value")
    if field == "list" or field is None:
        for descriptor, items in message.list.ListFields():
            return list(map(dtypes.from_enum, items) if descriptor.name == "type" else items)
        return []
    return dtypes.from_enum(message.type) if field == "type" else getattr(message, field)
