"""The points and tables of a log as rows, or as Parquet."""

from __future__ import annotations

import base64
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from dfgraph.inference import to_json_value
from dfgraph_cli.tables import Rows, opened, spelled, strict
from dfgraph_writer.layouts import Column, Table, unified
from dfgraph_writer.points import Point, number_in, save_files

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

    with opened(output) as file:
        parquet.write_table(pa.table({name: array(unified(x)) for name, x in table.items()}), file)
    return len(table["run"])


def _as_texts(cells: Column) -> list[str]:
    # A run's name may hold bytes that are no UTF-8.
    valid = lru_cache(None)(lambda text: text.encode(errors="backslashreplace").decode())
    return [valid(cell if isinstance(cell, str) else spelled(cell)) for cell in cells.tolist()]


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
        return {name: strict(item) for name, item in value.items()}
    return value if isinstance(value, float | str | list) else to_json_value(value)
