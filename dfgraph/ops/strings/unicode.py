"""Conversion between encoded strings and Unicode code points."""

from __future__ import annotations

import codecs
import itertools
from collections.abc import Callable
from typing import Any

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
    apply_op,
    convert_to_tensor,
    dims,
    dtypes,
    index_type,
    name_scope,
    no_gradient,
    one_of,
    op,
)
from dfgraph.ops.sparse.partitions import check_splits, splits_of
from dfgraph.ops.strings.elementwise import EachElement
from dfgraph.ops.strings.joining import as_ragged_rows

_OUTPUT_ENCODINGS = ("UTF-8", "UTF-16-BE", "UTF-32-BE")
_MARKS = {
    "utf-16": (codecs.BOM_UTF16_BE, codecs.BOM_UTF16_LE),
    "utf-32": (codecs.BOM_UTF32_BE, codecs.BOM_UTF32_LE),
}
_FIRST_SURROGATE, _LAST_SURROGATE = 0xD800, 0xDFFF


def _mark_fault(error: Any) -> tuple[str, int]:
    """Stand for bad bytes by a surrogate, which no valid text has, that says how many they are."""
    return chr(_FIRST_SURROGATE + error.end - error.start), error.end


codecs.register_error("dfgraph.mark", _mark_fault)


def _is_surrogate(codes: Array) -> Array:
    return (codes >= _FIRST_SURROGATE) & (codes <= _LAST_SURROGATE)


def _encode(codes: Array, encoding: str) -> bytes:
    return codes.astype("<i4").tobytes().decode("utf-32-le").encode(encoding)


class Recoding(Op):
    """An op that refuses, replaces or drops what is not a character."""

    errors: str = one_of(("strict", "replace", "ignore"), "replace")
    replacement_char: int = 0xFFFD

    allocates_outputs = True
    grad = no_gradient

    def repaired(self, codes: Array, faults: Array) -> tuple[Array, Any]:
        """Return the code points without faults, and an index of the ones that were kept."""
        if self.errors == "ignore":
            return codes[~faults], ~faults
        if self.errors == "strict" and faults.any():
            raise ValueError(f"character {faults.argmax()} of the input is not valid")
        return np.where(faults, np.int32(self.replacement_char), codes), slice(None)


class Decoding(Recoding):
    input_encoding: str
    replace_control_characters: bool = False

    def raw_codes(self, data: bytes) -> Array:
        """Return the code points, with the marks of `_mark_fault`."""
        try:
            encoding = codecs.lookup(self.input_encoding).name
            if encoding in _MARKS and not data.startswith(_MARKS[encoding]):
                encoding += "-be"  # Python would take this machine's byte order.
            text = data.decode(encoding, "dfgraph.mark")
        except LookupError:
            raise ValueError(f"unknown input_encoding {self.input_encoding!r}") from None
        return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<i4")

    def cleaned(self, raw: Array) -> tuple[Array, Any]:
        return self.repaired(
            raw, _is_surrogate(raw) | (self.replace_control_characters & (raw < 32))
        )


@op("UnicodeDecode", inputs="input:string", outputs="row_splits:Tsplits char_values:int32")
class UnicodeDecode(Decoding):
    Tsplits: DType = index_type(dtypes.int64)

    def infer_shape(self, input: Tensor) -> list[Dims]:
        splits: Dims = (dims.total([dims.product(input.dims), 1]),)
        return [splits, *[(None,)] * (len(self.output_dtypes) - 1)]

    def columns(self, data: bytes) -> list[Array]:
        """Return one string's part of each output after the splits."""
        return [self.cleaned(self.raw_codes(data))[0]]

    def kernel(self) -> Kernel:
        def decode(input: Array) -> list[Array]:
            rows = [self.columns(data) for data in input.flat]
            splits = splits_of([len(row[0]) for row in rows], self.Tsplits.numpy)
            return [splits, *map(np.concatenate, zip(self.columns(b""), *rows, strict=True))]

        return decode


@op(
    "UnicodeDecodeWithOffsets",
    inputs="input:string",
    outputs="row_splits:Tsplits char_values:int32 char_to_byte_starts:int64",
)
class UnicodeDecodeWithOffsets(UnicodeDecode):
    def columns(self, data: bytes) -> list[Array]:
        raw, encoding = self.raw_codes(data), self.input_encoding
        mark = len("".encode(encoding))  # Some codecs begin with a byte-order mark.
        widths = [
            code - _FIRST_SURROGATE if is_fault else len(chr(code).encode(encoding)) - mark
            for code, is_fault in zip(raw.tolist(), _is_surrogate(raw), strict=True)
        ]
        codes, kept = self.cleaned(raw)
        return [codes, splits_of(widths)[:-1][kept]]


@op("UnicodeTranscode", inputs="input:string", outputs="output:string")
class UnicodeTranscode(Decoding, EachElement):
    output_encoding: str = one_of(_OUTPUT_ENCODINGS)

    def transform(self) -> Callable[[bytes], bytes]:
        return lambda data: _encode(self.cleaned(self.raw_codes(data))[0], self.output_encoding)


@op("UnicodeEncode", inputs="input_values:int32 input_splits:Tsplits", outputs="output:string")
class UnicodeEncode(Recoding):
    output_encoding: str = one_of(_OUTPUT_ENCODINGS)
    Tsplits: DType = index_type(dtypes.int64)

    def infer_shape(self, input_values: Tensor, input_splits: Tensor) -> Dims:
        dims.with_rank(input_values.dims, 1, "input_values")
        return (dims.total([*dims.with_rank(input_splits.dims, 1, "input_splits"), -1]),)

    def kernel(self) -> Kernel:
        def encode_row(codes: Array) -> bytes:
            faults = _is_surrogate(codes) | (codes < 0) | (codes > 0x10FFFF)
            return _encode(self.repaired(codes, faults)[0], self.output_encoding)

        def encode(values: Array, splits: Array) -> Array:
            check_splits(splits, len(values))
            return np.fromiter(
                (encode_row(values[a:b]) for a, b in itertools.pairwise(splits)), object
            )

        return encode


def unicode_decode(
    input: TensorLike,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = 0xFFFD,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the code points of one string."""
    input = convert_to_tensor(input, dtypes.string)
    if input.rank != 0:
        raise ValueError(
            "unicode_decode takes a scalar, as there are no ragged tensors. "
            "For a batch, tf.raw_ops.UnicodeDecode returns row splits and values."
        )
    with name_scope(name, "UnicodeDecode", [input]):
        return apply_op(
            UnicodeDecode,
            input,
            input_encoding=input_encoding,
            errors=errors,
            replacement_char=replacement_char,
            replace_control_characters=replace_control_characters,
        ).outputs[1]


def unicode_encode(
    input: TensorLike,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = 0xFFFD,
    name: str | None = None,
) -> Tensor:
    """Return a string for each row of code points along the last axis."""
    with name_scope(name, "UnicodeEncode", [input]):
        values, shape, splits = as_ragged_rows(convert_to_tensor(input, dtypes.int32, "input"))
        texts = apply(
            UnicodeEncode,
            values,
            splits,
            output_encoding=output_encoding,
            errors=errors,
            replacement_char=replacement_char,
        )
        return apply("Reshape", texts, shape, name="UnicodeEncode/UnicodeEncode")


def unicode_transcode(
    input: TensorLike,
    input_encoding: str,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = 0xFFFD,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return each string in another encoding."""
    return apply(
        UnicodeTranscode,
        input,
        input_encoding=input_encoding,
        output_encoding=output_encoding,
        errors=errors,
        replacement_char=replacement_char,
        replace_control_characters=replace_control_characters,
        name=name,
    )
