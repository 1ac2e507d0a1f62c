"""Rows as JSON, or as CSV that a spreadsheet opens right. Text is UTF-8."""

from __future__ import annotations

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
from datetime import datetime
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO

import numpy as np

from dfgraph.inference import to_json_value
from dfgraph_proto.files import is_stream, make_parent, replacing
from dfgraph_proto.text import printable

Rows = Iterable[Sequence[Any]]
"""A header, and then the cells of each row. None is an empty cell."""

_FORMULA_STARTS = ("=", "+", "-", "@")


def write_rows(rows: Rows, output: Path | None, as_json: bool) -> int:
    """Write JSON or CSV to a file or to standard output. Return the number of rows."""
    with opened(output) as file:
        if as_json:
            return _write_json(rows, file)
        if is_stream(output) if output else not _is_new_file(file):
            return _write_csv(rows, file)
        with _marking_accents(file) as unmarked:
            return _write_csv(rows, unmarked)


def _write_json(rows: Rows, file: BinaryIO) -> int:
    rest, written = iter(rows), 0
    header = next(rest)
    file.write(b"[")
    for written, row in enumerate(rest, 1):
        line = json.dumps(dict(zip(header, map(strict, row), strict=True)))
        file.write((b",\n" if written > 1 else b"\n") + line.encode())
    file.write(b"\n]\n")
    return written


def _write_csv(rows: Rows, file: BinaryIO) -> int:
    is_terminal = file.isatty()

    def cell(value: Any) -> str:
        if not isinstance(value, str):
            return spelled(value)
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


def spelled(value: Any) -> str:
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
def opened(output: Path | None) -> Iterator[BinaryIO]:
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


def strict(value: Any) -> Any:
    """Spell out the numbers that JSON does not have."""
    if not isinstance(value, float | np.float32):
        return value
    return float(value) if math.isfinite(value) else to_json_value(value)
