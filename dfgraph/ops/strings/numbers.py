"""Conversion between strings and numbers."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from dfgraph.ops.kit import (
    Array,
    DType,
    DTypeLike,
    Kernel,
    Tensor,
    TensorLike,
    apply,
    dtypes,
    one_of,
    op,
    renamed_argument,
)
from dfgraph.ops.strings.elementwise import EachElement

_PARSED_TYPES = frozenset(
    {dtypes.float32, dtypes.float64, dtypes.int32, dtypes.int64, dtypes.uint32, dtypes.uint64}
)
_LONGEST_QUOTE = 80  # Bytes of a bad string that its error shows.


def _parse_float(text: bytes) -> float:
    """Read the spellings that C takes and Python's `float` does not: hexadecimal and `nan(..)`."""
    try:
        return float(text)
    except ValueError:
        if re.fullmatch(rb"(?i)\s*[+-]?nan\(\w*\)\s*", text):
            return math.nan
        if b"0x" not in text.lower():
            raise
    try:
        return float.fromhex(text.decode("ascii"))
    except OverflowError:
        return -math.inf if text.lstrip().startswith(b"-") else math.inf


def _is_python_only(text: bytes, dtype: DType) -> bool:
    """Python alone allows digit separators, and "-0" for an unsigned type."""
    return b"_" in text or (dtype.numpy.kind == "u" and b"-" in text)


def number_parser(dtype: DType) -> Callable[[bytes], float]:
    """Return a function that reads one number, which must fit `dtype` if that is an integer."""
    read = _parse_float if dtype.is_floating else int
    allowed = None if dtype.is_floating else range(int(dtype.min), int(dtype.max) + 1)

    def parse(text: bytes) -> float:
        try:
            number = read(text)
            if not _is_python_only(text, dtype) and (allowed is None or number in allowed):
                return number
        except ValueError:
            pass
        raise ValueError(f"could not convert string {text[:_LONGEST_QUOTE]!r} to {dtype.name}")

    return parse


def parse_numbers(texts: Sequence[bytes], dtype: DType) -> Array:
    """Return the number that each string spells."""
    if not _is_python_only(b"".join(texts), dtype):
        with suppress(OverflowError, ValueError):  # The careful parser says which one is wrong.
            return np.array(list(map(float if dtype.is_floating else int, texts)), dtype.numpy)
    return np.fromiter(map(number_parser(dtype), texts), dtype.numpy)


@op("StringToNumber", inputs="string_tensor:string", outputs="output:out_type")
class StringToNumber(EachElement):
    out_type: DType = one_of(_PARSED_TYPES, dtypes.float32)

    def kernel(self) -> Kernel:
        return lambda x: parse_numbers(x.ravel().tolist(), self.out_type).reshape(x.shape)


def string_to_number(
    string_tensor: TensorLike = None,
    out_type: DTypeLike = dtypes.float32,
    name: str | None = None,
    input: TensorLike = None,
) -> Tensor:
    """Return the number that each string spells. Whitespace around it is ignored."""
    texts = renamed_argument("input", input, "string_tensor", string_tensor)
    return apply(StringToNumber, texts, out_type=out_type, name=name)
