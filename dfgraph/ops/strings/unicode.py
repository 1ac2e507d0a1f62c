"""Conversion between encoded strings and Unicode code points."""

from __future__ import annotations

import codecs
import itertools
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


def _kept_splits(splits: Array, kept: Any) -> Array:
    return splits if isinstance(kept, slice) else splits_of(kept)[splits]


def _encode(codes: Array, kept: Any, splits: Array, encoding: str) -> Array:
    """Return a string for each row, given the code points that were `kept` of all rows."""
    text = codes.astype("<i4").tobytes().decode("utf-32-le")
    spans = itertools.pairwise(_kept_splits(splits, kept).tolist())
    return np.array([text[start:stop].encode(encoding) for start, stop in spans], object)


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

    def text(self, data: bytes) -> str:
        """Return the characters, with the marks of `_mark_fault`."""
        try:
            encoding = codecs.lookup(self.input_encoding).name
            if encoding in _MARKS and not data.startswith(_MARKS[encoding]):
                encoding += "-be"  # Python would take this machine's byte order.
            return data.decode(encoding, "dfgraph.mark")
        except LookupError:
            raise ValueError(f"unknown input_encoding {self.input_encoding!r}") from None

    def raw_codes(self, input: Array) -> tuple[Array, Array]:
        """Return the code points of all the strings, with the marks, and their row splits."""
        texts = list(map(self.text, input.ravel().tolist()))
        packed = "".join(texts).encode("utf-32-le", "surrogatepass")
        return np.frombuffer(packed, "<i4"), splits_of(list(map(len, texts)))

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

    def extras(self, raw: Array, splits: Array) -> list[Array]:
        """Return what the outputs after the code points say of each character."""
        return []

    def kernel(self) -> Kernel:
        def decode(input: Array) -> list[Array]:
            raw, splits = self.raw_codes(input)
            codes, kept = self.cleaned(raw)
            extras = [each[kept] for each in self.extras(raw, splits)]
            return [_kept_splits(splits, kept).astype(self.Tsplits.numpy), codes, *extras]

        return decode


@op(
    "UnicodeDecodeWithOffsets",
    inputs="input:string",
    outputs="row_splits:Tsplits char_values:int32 char_to_byte_starts:int64",
)
class UnicodeDecodeWithOffsets(UnicodeDecode):
    def extras(self, raw: Array, splits: Array) -> list[Array]:
        encoding, (distinct, places) = self.input_encoding, np.unique(raw, return_inverse=True)
        mark = len("".encode(encoding))  # Some codecs begin with a byte-order mark.
        widths = [
            code - _FIRST_SURROGATE if is_fault else len(chr(code).encode(encoding)) - mark
            for code, is_fault in zip(distinct.tolist(), _is_surrogate(distinct), strict=True)
        ]
        starts = splits_of(np.array(widths, np.int64)[places])
        return [starts[:-1] - starts[splits[:-1]].repeat(np.diff(splits))]


@op("UnicodeTranscode", inputs="input:string", outputs="output:string")
class UnicodeTranscode(Decoding, EachElement):
    output_encoding: str = one_of(_OUTPUT_ENCODINGS)

    def kernel(self) -> Kernel:
        def transcode(input: Array) -> Array:
            raw, splits = self.raw_codes(input)
            return _encode(*self.cleaned(raw), splits, self.output_encoding).reshape(input.shape)

        return transcode


@op("UnicodeEncode", inputs="input_values:int32 input_splits:Tsplits", outputs="output:string")
class UnicodeEncode(Recoding):
    output_encoding: str = one_of(_OUTPUT_ENCODINGS)
    Tsplits: DType = index_type(dtypes.int64)

    def infer_shape(self, input_values: Tensor, input_splits: Tensor) -> Dims:
        dims.with_rank(input_values.dims, 1, "input_values")
        return (dims.total([*dims.with_rank(input_splits.dims, 1, "input_splits"), -1]),)

    def kernel(self) -> Kernel:
        def encode(values: Array, splits: Array) -> Array:
            check_splits(splits, len(values))
            faults = _is_surrogate(values) | (values < 0) | (values > 0x10FFFF)
            return _encode(*self.repaired(values, faults), splits, self.output_encoding)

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
