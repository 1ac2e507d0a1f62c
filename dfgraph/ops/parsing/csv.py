"""Lines of comma-separated values, as a tensor for each column."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Sequence

import numpy as np

from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply_op,
    dims,
    dtypes,
    no_gradient,
    one_of,
    op,
)
from dfgraph.ops.strings.numbers import parse_numbers

_COLUMN_TYPES = frozenset(
    {dtypes.float32, dtypes.float64, dtypes.int32, dtypes.int64, dtypes.string}
)


def _field_splitter(delimiter: bytes, quotes: bool) -> Callable[[bytes], list[bytes]]:
    """Return a function from a line to its fields. Python's `csv` lets through what must fail."""
    escaped = re.escape(delimiter)
    special = b'\r\n"' if quotes else b"\r\n"
    quoted = b'"((?:[^"]|"")*+)"' if quotes else b"((?!))"
    field = re.compile(rb"[\r\n]*+(?:%s|([^%s%s]*+))(%s|\Z)" % (quoted, special, escaped, escaped))

    def split(line: bytes) -> list[bytes]:
        if len(line.translate(None, special)) == len(line):
            return line.split(delimiter) if line else []
        fields, position = [], 0
        while match := field.match(line, position):
            fields.append(match[2] if match[1] is None else match[1].replace(b'""', b'"'))
            if not match[3]:
                return fields
            position = match.end()
        raise ValueError(f"field {len(fields)} has a stray quote or line break")

    return split


def csv_decoder(
    types: Sequence[DType], delimiter: bytes, quotes: bool, na_value: bytes, chosen: Sequence[int]
) -> Kernel:
    """Return a function from an array of lines, and the default of each column, to the columns."""
    if len(delimiter) != 1:
        raise ValueError(f"field_delim must be one character, got {delimiter!r}")
    split, absent = _field_splitter(delimiter, quotes), (b"", na_value)

    def column(index: int, fields: Sequence[bytes], default: Array) -> Array:
        dtype = types[index]
        if all(fields) and not (na_value and na_value in fields):
            is_text = dtype is dtypes.string
            return np.array(fields, object) if is_text else parse_numbers(fields, dtype)
        if not default.size:
            raise ValueError(f"field {index} is required, but a record lacks it")
        is_given = [each not in absent for each in fields]
        values = np.full(len(fields), default.reshape(()), dtype.numpy)
        values[is_given] = column(index, list(itertools.compress(fields, is_given)), default)
        return values

    def decode(records: Array, *defaults: Array) -> list[Array]:
        rows = list(map(split, records.flat))
        if chosen:
            rows = [[row[index] for index in chosen if index < len(row)] for row in rows]
        for number, row in enumerate(rows):
            if len(row) != len(defaults):
                raise ValueError(
                    f"expected {len(defaults)} fields, but record {number} has {len(row)}"
                )
        fields = list(itertools.chain.from_iterable(rows))
        return [
            column(index, fields[index :: len(defaults)], default).reshape(records.shape)
            for index, default in enumerate(defaults)
        ]

    return decode


@op("DecodeCSV", inputs="records:string record_defaults:OUT_TYPE...", outputs="output:OUT_TYPE...")
class DecodeCSV(Op):
    OUT_TYPE: tuple[DType, ...] = one_of(_COLUMN_TYPES)
    field_delim: bytes = b","
    use_quote_delim: bool = True
    na_value: bytes = b""
    select_cols: tuple[int, ...] = ()

    allocates_outputs = True
    grad = no_gradient

    def infer_shape(self, records: Tensor, *defaults: Tensor) -> list[Dims]:
        for default in defaults:
            if (dims.product(default.dims) or 0) > 1 or (default.rank or 0) > 1:
                raise ValueError(
                    f"a default is 1 value or a list of 0 or 1, got {dims.show(default.dims)}"
                )
        return [records.dims] * len(defaults)

    def kernel(self) -> Kernel:
        settings = self.field_delim, self.use_quote_delim, self.na_value, self.select_cols
        return csv_decoder(self.OUT_TYPE, *settings)


def decode_csv(
    records: TensorLike,
    record_defaults: Sequence[TensorLike],
    field_delim: str = ",",
    use_quote_delim: bool = True,
    name: str | None = None,
    na_value: str = "",
    select_cols: Sequence[int] | None = None,
) -> list[Tensor]:
    """Return a tensor per column, typed as its default is. An empty default requires the field."""
    if select_cols is not None:
        if any(a >= b for a, b in itertools.pairwise([-1, *select_cols])):
            raise ValueError(f"select_cols must rise and not be negative, got {select_cols}.")
        dims.merge_dim(
            len(select_cols), len(record_defaults), "the numbers of columns and defaults"
        )
    decoded = apply_op(
        DecodeCSV,
        records,
        list(record_defaults),
        field_delim=field_delim,
        use_quote_delim=use_quote_delim,
        na_value=na_value,
        select_cols=select_cols,
        name=name,
    )
    return list(decoded.outputs)
