"""The points and tables of a log as CSV, JSON or Parquet. Text is UTF-8."""

from __future__ import annotations

import base64
import codecs
import csv
import json
import math
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from functools import lru_cache, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO

import numpy as np

from dfgraph.inference import to_json_value
from dfgraph_proto.files import is_stream, make_parent, replacing
from dfgraph_proto.text import printable
from dfgraph_writer.layouts import Column, Table, unified
from dfgraph_writer.points import Point, number_in, save_files

Rows = Iterable[Sequence[Any]]
"""A header, and then the cells of each row. None is an empty cell."""

_FORMULA_STARTS = ("=", "+", "-", "@")
_CELLS_AT_ONCE = 1 << 16


def point_rows(points: Iterable[Point], folder: Path | None, as_json: bool) -> Rows:
    """Yield a row for each point, as it is read."""
    header = "run", "tag", "step", "wall_time", "value"
    yield header if as_json else (*header, "time_utc")
    for point in points:
        cells = point.run, point.tag, point.step, point.wall_time, _value(point, folder)
        yield cells if as_json else (*cells, _time(point.wall_time // 1))


def table_rows(table: Table, as_json: bool) -> Rows:
    """Yield the rows of a table. JSON is for programs, and needs its times only as seconds."""
    columns = {name: x for name, x in table.items() if not (as_json and x.dtype.kind == "M")}
    yield list(columns)
    at_once = _CELLS_AT_ONCE // len(columns) + 1
    for start in range(0, len(table["run"]), at_once):
        yield from zip(*(_cells(x[start : start + at_once]) for x in columns.values()), strict=True)


def write_rows(rows: Rows, output: Path | None, as_json: bool) -> int:
    """Write JSON or CSV to a file or to standard output. Return the number of rows."""
    with _opened(output) as file:
        if as_json:
            return _write_json(rows, file)
        if is_stream(output) if output else not _is_new_file(file):
            return _write_csv(rows, file)
        with _marking_accents(file) as unmarked:
            return _write_csv(rows, unmarked)


def write_parquet(table: Table, output: Path) -> int:
    """Write a table with a type for each column. Return the number of rows."""
    import pyarrow as pa
    from pyarrow import parquet

    def array(column: Column) -> Any:
        cells, is_missing = np.ma.getdata(column), np.ma.getmaskarray(column)
        if column.dtype == object:  # Text, or a mixture that no other type holds.
            return pa.array(_as_texts(cells), pa.string(), mask=is_missing)
        kind = pa.timestamp("us", "UTC") if column.dtype.kind == "M" else None
        return pa.array(cells, kind, mask=is_missing if is_missing.any() else None)

    with _opened(output) as file:
        parquet.write_table(pa.table({name: array(unified(x)) for name, x in table.items()}), file)
    return len(table["run"])


def _as_texts(cells: Column) -> list[str]:
    # A run's name may hold bytes that are no UTF-8.
    valid = lru_cache(None)(lambda text: text.encode(errors="backslashreplace").decode())
    return [valid(cell if isinstance(cell, str) else _spelled(cell)) for cell in cells.tolist()]


def _write_json(rows: Rows, file: BinaryIO) -> int:
    rest, written = iter(rows), 0
    header = next(rest)
    file.write(b"[")
    for written, row in enumerate(rest, 1):
        line = json.dumps(dict(zip(header, map(_strict, row), strict=True)))
        file.write((b",\n" if written > 1 else b"\n") + line.encode())
    file.write(b"\n]\n")
    return written


def _write_csv(rows: Rows, file: BinaryIO) -> int:
    is_terminal = file.isatty()

    def cell(value: Any) -> str:
        if not isinstance(value, str):
            return _spelled(value)
        # After an apostrophe, a spreadsheet takes the rest for text.
        is_formula = value.lstrip().startswith(_FORMULA_STARTS) or value.startswith(("\t", "\r"))
        return "'" * is_formula + (printable(value) if is_terminal else value)

    def write(line: str) -> None:
        # `cut` and `awk` would keep a CR. Told to leave it out, `csv` would not quote a cell's.
        file.write(line[:-2].encode(errors="backslashreplace") + b"\n")

    table, written = csv.writer(SimpleNamespace(write=write)), -1
    for row in rows:
        table.writerow(map(cell, row))
        written += 1
    return written


def _spelled(value: Any) -> str:
    """Return a cell that is not text in the fewest characters that keep its value."""
    if isinstance(value, np.float32):
        # A count keeps all its digits, though fewer might name the same float32.
        value = float(value if value.is_integer() and abs(value) <= 1 << 32 else str(value))
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, datetime):
        return value.isoformat(" ", "seconds")  # With a fraction, Excel shows only the minutes.
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else str(value)


@contextmanager
def _opened(output: Path | None) -> Iterator[BinaryIO]:
    if output is None:
        yield sys.stdout.buffer
        return
    make_parent(output)
    with replacing(output) as file:
        yield file


def _is_new_file(stream: BinaryIO) -> bool:
    """Whether a stream is as `> loss.csv` makes it, and so no pipe, terminal or `>>`."""
    with suppress(OSError):
        found = os.fstat(stream.fileno())
        return stat.S_ISREG(found.st_mode) and not found.st_size
    return False


@contextmanager
def _marking_accents(file: BinaryIO) -> Iterator[BinaryIO]:
    """Excel needs a byte order mark to read UTF-8. Programs trip on one, so ASCII gets none."""
    with tempfile.TemporaryFile() as text:
        yield text
        text.seek(0)
        if not all(map(bytes.isascii, iter(partial(text.read, 1 << 20), b""))):
            file.write(codecs.BOM_UTF8)
        text.seek(0)
        shutil.copyfileobj(text, file)


def _cells(column: Column) -> list[Any]:
    if column.dtype == np.float32:  # `tolist` would widen them.
        cells = np.fromiter(np.ma.getdata(column), object)
        column = np.ma.masked_array(cells, np.ma.getmask(column))
    return list(column.tolist())


@lru_cache(1 << 10)
def _time(seconds: float) -> datetime | None:
    with suppress(OverflowError, ValueError):
        return datetime(1970, 1, 1) + timedelta(seconds=seconds)
    return None


def _value(point: Point, folder: Path | None) -> Any:
    if point.plugin == "scalars" and (number := number_in(point.message)) is not None:
        return number
    value = point.value
    if isinstance(value, list) and (files := point.files) is not None:
        if folder is None:
            return [base64.b64encode(content).decode() for content in files]
        return list(map(str, save_files(point, folder)))
    if isinstance(value, dict):
        return {name: _strict(item) for name, item in value.items()}
    return value if isinstance(value, float | str | list) else to_json_value(value)


def _strict(value: Any) -> Any:
    """Spell out the numbers that JSON does not have."""
    if not isinstance(value, float | np.float32):
        return value
    return float(value) if math.isfinite(value) else to_json_value(value)
