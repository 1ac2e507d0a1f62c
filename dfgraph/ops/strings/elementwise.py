"""Ops that treat each string by itself: length, case, stripping, substrings and Base64."""

from __future__ import annotations

import base64
import binascii
import functools
import re
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    dims,
    dtypes,
    no_gradient,
    one_of,
    op,
)
from dfgraph_proto.limits import limits

UNITS = ("BYTE", "UTF8_CHAR")
_BYTES_PER_STRING = 32  # What Python needs beside the text, roughly.
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


def mapped(function: Callable[..., Any], *arrays: Array, dtype: Any = object) -> Array:
    """Apply `function` to the Python values of arrays of one shape."""
    results = map(function, *(each.ravel().tolist() for each in arrays))
    return np.fromiter(results, dtype, arrays[0].size).reshape(arrays[0].shape)


def joined_elementwise(arrays: Sequence[Array], separator: bytes) -> Array:
    """Join the strings at each place in arrays of one shape."""
    parts = zip(*(each.ravel().tolist() for each in arrays), strict=True)
    return np.fromiter(map(separator.join, parts), object, arrays[0].size).reshape(arrays[0].shape)


def check_result(count: int, text_bytes: int) -> None:
    """Refuse to make `count` strings of this many bytes in all, if that is past the limit."""
    limits.check("expanded_bytes", _BYTES_PER_STRING * count + text_bytes, "the resulting text")


def total_length(texts: Array) -> int:
    return sum(map(len, texts.ravel().tolist()))


def scalar_item(value: Array, what: str) -> Any:
    """Return the Python value of an input that must be a scalar."""
    dims.with_rank(value.shape, 0, what)
    return value.item()


def utf8_characters(text: bytes) -> list[bytes]:
    """Split before every byte that starts a character, whether or not the text is valid."""
    return re.findall(rb"(?s).[\x80-\xbf]*", text)


class EachElement(Op):
    """An op whose output has one element for each of its first input."""

    allocates_outputs = True
    grad = no_gradient

    def transform(self) -> Callable[[Any], Any]:
        """Return the function that computes one element."""
        raise NotImplementedError

    def infer_shape(self, input: Tensor, *scalars: Tensor) -> Dims:
        for each in scalars:
            dims.with_rank(each.dims, 0)
        return input.dims

    def kernel(self) -> Kernel:
        return functools.partial(mapped, self.transform(), dtype=self.output_dtypes[0].numpy)


@op("StringLength", inputs="input:string", outputs="output:int32")
class StringLength(EachElement):
    unit: str = one_of(UNITS, "BYTE")

    def transform(self) -> Callable[[bytes], int]:
        if self.unit == "BYTE":
            return len
        return lambda text: len(text.translate(None, _CONTINUATION_BYTES))


@op("StringStrip", inputs="input:string", outputs="output:string")
class StringStrip(EachElement):
    def transform(self) -> Callable[[bytes], bytes]:
        return bytes.strip


class ChangeOfCase(EachElement):
    """Without an encoding, only ASCII letters change."""

    encoding: str = ""

    method: ClassVar[str]

    def transform(self) -> Callable[[bytes], bytes]:
        if self.encoding not in ("", "utf-8"):
            raise ValueError(f"encoding must be '' or 'utf-8', got {self.encoding!r}")
        change: Callable[[Any], Any] = getattr(str if self.encoding else bytes, self.method)
        if not self.encoding:
            return change
        return lambda text: change(text.decode(errors="replace")).encode()


@op("StringLower", inputs="input:string", outputs="output:string")
class StringLower(ChangeOfCase):
    method = "lower"


@op("StringUpper", inputs="input:string", outputs="output:string")
class StringUpper(ChangeOfCase):
    method = "upper"


@op("Substr", inputs="input:string pos:T len:T", outputs="output:string")
class Substr(Op):
    T: DType = one_of(dtypes.INDEX)
    unit: str = one_of(UNITS, "BYTE")

    allocates_outputs = True
    grad = no_gradient

    def infer_shape(self, input: Tensor, pos: Tensor, len: Tensor) -> Dims:
        return dims.broadcast(input.dims, dims.merge(pos.dims, len.dims))

    def kernel(self) -> Kernel:
        def cut_characters(text: bytes, start: int, length: int) -> bytes:
            return b"".join(_cut(utf8_characters(text), start, length))

        def substr(input: Array, pos: Array, len: Array) -> Array:
            dims.merge(pos.shape, len.shape)
            cut = _cut if self.unit == "BYTE" else cut_characters
            return mapped(cut, *np.broadcast_arrays(input, pos, len))

        return substr


def _cut(units: Any, start: int, length: int) -> Any:
    if abs(start) > len(units):
        raise ValueError(f"pos {start} is out of range for a string of length {len(units)}")
    return units[start:] if length < 0 else units[start:][:length]


@op("EncodeBase64", inputs="input:string", outputs="output:string")
class EncodeBase64(EachElement):
    pad: bool = False

    def transform(self) -> Callable[[bytes], bytes]:
        padding = b"" if self.pad else b"="
        return lambda data: base64.urlsafe_b64encode(data).rstrip(padding)


@op("DecodeBase64", inputs="input:string", outputs="output:string")
class DecodeBase64(EachElement):
    def transform(self) -> Callable[[bytes], bytes]:
        # The ordinary alphabet's two signs become one that neither alphabet has.
        to_ordinary = bytes.maketrans(b"-_+/", b"+/!!")

        def decode(text: bytes) -> bytes:
            padded = text.translate(to_ordinary) + b"=" * (-len(text) % 4)
            try:
                return binascii.a2b_base64(padded, strict_mode=True)
            except binascii.Error as error:
                raise ValueError(f"the input is not web-safe Base64: {error}") from None

        return decode


def string_length(input: TensorLike, name: str | None = None, unit: str = "BYTE") -> Tensor:
    """Return the length of each string, in bytes or in `"UTF8_CHAR"`s."""
    return apply(StringLength, input, unit=unit, name=name)


def string_strip(input: TensorLike, name: str | None = None) -> Tensor:
    """Return each string without the ASCII whitespace at its ends."""
    return apply(StringStrip, input, name=name)


def string_lower(input: TensorLike, encoding: str = "", name: str | None = None) -> Tensor:
    """Return each string in lower case. Letters beyond ASCII need `encoding="utf-8"`."""
    return apply(StringLower, input, encoding=encoding, name=name)


def string_upper(input: TensorLike, encoding: str = "", name: str | None = None) -> Tensor:
    """Return each string in upper case. Letters beyond ASCII need `encoding="utf-8"`."""
    return apply(StringUpper, input, encoding=encoding, name=name)


def substr(
    input: TensorLike, pos: TensorLike, len: TensorLike, name: str | None = None, unit: str = "BYTE"
) -> Tensor:
    """Return up to `len` units of each string from `pos`, which may count from the end."""
    return apply(Substr, input, pos, len, unit=unit, name=name)


def encode_base64(input: TensorLike, pad: bool = False, name: str | None = None) -> Tensor:
    """Return each string in web-safe Base64."""
    return apply(EncodeBase64, input, pad=pad, name=name)


def decode_base64(input: TensorLike, name: str | None = None) -> Tensor:
    """Return the bytes behind each string of web-safe Base64, padded or not."""
    return apply(DecodeBase64, input, name=name)
