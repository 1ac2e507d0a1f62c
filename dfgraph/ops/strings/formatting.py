"""Tensors as text: each element in a `printf` format, or a whole tensor in brief."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dfgraph.core.arrays import as_array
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
from dfgraph.ops.strings.elementwise import EachElement, check_result

_ESCAPES = {b"\n": rb"\n", b"\r": rb"\r", b"\t": rb"\t", b'"': rb"\"", b"'": rb"\'", b"\\": rb"\\"}


@op("AsString", inputs="input:T", outputs="output:string")
class AsString(EachElement):
    T: DType = one_of(dtypes.NUMERIC | {dtypes.bool, dtypes.string})
    precision: int = -1
    scientific: bool = False
    shortest: bool = False
    width: int = -1
    fill: str = ""

    def kernel(self) -> Kernel:
        format_all = super().kernel()
        least = max(self.width, self.precision) * (2 if self.T in dtypes.COMPLEX else 1)

        def checked(input: Array) -> Any:
            if least > 0:
                check_result(input.size, input.size * least)
            return format_all(input)

        return checked

    def transform(self) -> Callable[[Any], bytes]:
        pattern = self._pattern()
        if self.T is dtypes.bool:
            return lambda value: b"true" if value else b"false"
        if self.T in dtypes.COMPLEX:
            pair = b"(%s,%s)" % (pattern, pattern)
            return lambda value: pair % (value.real, value.imag)
        return pattern.__mod__

    def _pattern(self) -> bytes:
        inexact = self.T in dtypes.INEXACT
        if not inexact and (self.scientific or self.shortest or self.precision >= 0):
            raise ValueError(f"precision, scientific and shortest do not apply to {self.T.name}")
        if self.scientific and self.shortest:
            raise ValueError("scientific and shortest cannot both be set")
        if self.fill not in ("", " ", "+", "-", "0", "#"):
            raise ValueError(f"fill must be a space or one of + - 0 #, got {self.fill!r}")
        if inexact:
            conversion = "g" if self.shortest else "e" if self.scientific else "f"
        else:
            conversion = "s" if self.T is dtypes.string else "d"
        width = self.width if self.width > 0 else ""
        precision = f".{self.precision}" if self.precision >= 0 else ""
        return f"%{self.fill}{width}{precision}{conversion}".encode()


def _show_element(value: Any) -> bytes:
    if isinstance(value, bytes):
        special = rb"[\x00-\x1f\x7f\"'\\]"
        return b'"%s"' % re.sub(special, lambda m: _ESCAPES.get(m[0], b"\\%03o" % m[0][0]), value)
    if value.dtype.kind in "biu":
        return b"%d" % int(value)
    if value.dtype.kind == "c":
        return b"(%s,%s)" % (_show_element(value.real), _show_element(value.imag))
    # As many digits as the type always keeps, or else as many as always identify a value.
    few, many, kind = (15, 17, float) if value.itemsize == 8 else (6, 9, np.float32)
    short = b"%.*g" % (few, float(value))
    return short if kind(short) == kind(value) else b"%.*g" % (many, float(value))


def show_tensor(array: Array, edge: int, depth: int = 0) -> bytes:
    """Write nested brackets, with `edge` items at each end of an axis, or all if it is -1."""
    if np.ndim(array) == 0:
        return _show_element(as_array(array)[()])
    if not array.size:
        return b"[]"
    count = len(array)
    if edge < 0 or count <= 2 * edge:
        shown: Sequence[int | None] = range(count)
    else:
        shown = [*range(edge), None, *range(count - edge, count)]
    items = [b"..." if at is None else show_tensor(array[at], edge, depth + 1) for at in shown]
    gap = b" " if array.ndim == 1 else b"\n" * (array.ndim - 1) + b" " * (depth + 1)
    return b"[%s]" % gap.join(items)


@op("StringFormat", inputs="inputs:T...", outputs="output:string")
class StringFormat(Op):
    template: bytes = b"%s"
    placeholder: bytes = b"%s"
    summarize: int = 3

    grad = no_gradient

    def infer_shape(self, *inputs: Tensor) -> Dims:
        dims.merge_dim(
            self.template.count(self.placeholder),
            len(inputs),
            "the numbers of placeholders and of inputs",
        )
        return ()

    def kernel(self) -> Kernel:
        first, *rest = self.template.split(self.placeholder)

        def fill(*inputs: Array) -> Array:
            pairs = zip(inputs, rest, strict=True)
            text = first + b"".join(show_tensor(x, self.summarize) + after for x, after in pairs)
            return np.array(text, object)

        return fill


def as_string(
    input: TensorLike,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: str = "",
    name: str | None = None,
) -> Tensor:
    """Return each element as text, as `printf` writes it."""
    return apply(
        AsString,
        input,
        precision=precision,
        scientific=scientific,
        shortest=shortest,
        width=width,
        fill=fill,
        name=name,
    )


def string_format(
    template: str,
    inputs: TensorLike,
    placeholder: str = "{}",
    summarize: int = 3,
    name: str | None = None,
) -> Tensor:
    """Return `template` with a brief form of one of `inputs` at each placeholder."""
    tensors = inputs if isinstance(inputs, list | tuple) else [inputs]
    return apply(
        StringFormat,
        tensors,
        template=template,
        placeholder=placeholder,
        summarize=summarize,
        name=name,
    )
