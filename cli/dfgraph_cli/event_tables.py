"""The points of a log as CSV or JSON, in UTF-8, written as they are read."""

from __future__ import annotations

import base64
import codecs
import csv
import json
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

from dfgraph.inference import to_json_value
from dfgraph_proto.text import printable
from dfgraph_writer.points import Point, save_files

_COLUMNS = ("run", "tag", "step", "wall_time", "value")
_FORMULA_STARTS = ("=", "+", "-", "@")


def write_json(points: Iterable[Point], file: BinaryIO, folder: Path | None) -> int:
    """Write a list of objects, one to a line. Return how many."""
    written = 0
    file.write(b"[")
    for written, point in enumerate(points, 1):
        cells = point.run, point.tag, point.step, point.wall_time, _value(point, folder)
        line = json.dumps(dict(zip(_COLUMNS, map(_strict, cells), strict=True)))
        file.write((b",\n" if written > 1 else b"\n") + line.encode())
    file.write(b"\n]\n")
    return written


def write_csv(points: Iterable[Point], file: BinaryIO, folder: Path | None) -> int:
    """Write a header and a row for each point. A value that is no number or text is JSON."""
    is_terminal = file.isatty()

    def cell(value: Any) -> Any:
        if isinstance(value, float):
            return value
        text = value if isinstance(value, str) else json.dumps(value)
        # After an apostrophe, a spreadsheet takes the rest for text.
        is_formula = text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\r"))
        return "'" * is_formula + (printable(text) if is_terminal else text)

    table = csv.writer(codecs.getwriter("utf-8")(file, "backslashreplace"))
    table.writerow(_COLUMNS)
    written = 0
    for point in points:
        value = cell(_value(point, folder))
        table.writerow((cell(point.run), cell(point.tag), point.step, point.wall_time, value))
        written += 1
    return written


def _value(point: Point, folder: Path | None) -> Any:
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
    return to_json_value(value) if isinstance(value, float) and not math.isfinite(value) else value
