"""The three tables of a log, as NumPy columns: long, wide, and one row for each run."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfgraph_writer.points import hparams_in, matcher
from dfgraph_writer.scalar_log import ScalarLog

Column = NDArray[Any]
"""A cell without a value is masked, which keeps it apart from a NaN that was logged."""

Table = dict[str, Column]

_EXACT_INTEGERS = 1 << 53
_START_OF_YEAR_1, _END_OF_YEAR_9999 = -62_135_596_800, 253_402_300_800


def long_table(log: ScalarLog) -> Table:
    """Return a row for each point."""
    points = log.points
    return {
        "run": _objects(log.runs)[points["run"]],
        "tag": _objects(log.tags)[points["tag"]],
        "step": points["step"],
        "wall_time": points["wall_time"],
        "value": log.numbers(points),
        "time_utc": as_times(points["wall_time"]),
    }


def wide_table(log: ScalarLog) -> Table:
    """Return a column for each tag, and a row for each step of each run.

    A tag's second point at a step goes to a second row, and so on.
    """
    points = log.points
    run, tag, step = points["run"], points["tag"], points["step"]
    order = np.lexsort((tag, step, run))
    places = np.arange(len(points))
    starts_tag = _changes(run[order], step[order], tag[order])
    repeats = np.empty_like(places)
    repeats[order] = places - np.maximum.accumulate(places * starts_tag)

    order = np.lexsort((points["wall_time"], repeats, step, run))
    starts_row = _changes(run[order], step[order], repeats[order])
    rows = np.empty_like(places)
    rows[order] = np.cumsum(starts_row) - 1
    firsts = points[order[starts_row]]
    table = {
        "run": _objects(log.runs)[firsts["run"]],
        "step": firsts["step"],
        "wall_time": firsts["wall_time"],
        "time_utc": as_times(firsts["wall_time"]),
    }
    columns = [
        (name, _spread(log.numbers(points[at]), rows[at], len(firsts))) for name, at in _by_tag(log)
    ]
    return _extended(table, columns)


def runs_table(log: ScalarLog, best: Sequence[tuple[str, str]]) -> Table:
    """Return a row for each run: its hyperparameters, and each tag's last and extreme values.

    `best` pairs patterns of tags with "min" or "max".
    """
    series = dict(_by_tag(log))
    goals: dict[str, str] = {}
    for pattern, goal in best:
        if goal not in ("min", "max"):
            raise ValueError(f"The best {pattern!r} must be 'min' or 'max', got {goal!r}.")
        if not (matching := list(filter(matcher(pattern), series))):
            raise ValueError(f"No scalar's tag matches {pattern!r}. `dfg events list` shows them.")
        for tag in matching:
            if goals.setdefault(tag, goal) != goal:
                raise ValueError(f"The best {tag!r} is given as both its lowest and its highest.")
    columns = list(_hparam_columns(log))
    for tag, at in series.items():
        metrics = _metric_columns(log, at, goals.get(tag))
        columns += [(f"{tag}/{name}", column) for name, column in metrics.items()]
    return _extended({"run": _objects(log.runs)}, columns)


def _hparam_columns(log: ScalarLog) -> Iterator[tuple[str, Column]]:
    cells: dict[str, dict[int, Any]] = {}
    for row, run in enumerate(log.runs):
        for name, value in hparams_in(log.hparams[run]).items() if run in log.hparams else ():
            if isinstance(value, float) and value.is_integer() and abs(value) <= _EXACT_INTEGERS:
                value = int(value)  # The format has only floats.
            if value is not None:
                is_nested = isinstance(value, list | dict)
                cells.setdefault(name, {})[row] = json.dumps(value) if is_nested else value
    for name, found in sorted(cells.items()):
        yield name, _spread(_objects(found.values()), list(found), len(log.runs))


def _metric_columns(log: ScalarLog, at: NDArray[Any], goal: str | None) -> Table:
    points = log.points[at]
    numbers = log.numbers(points)
    runs = np.split(np.arange(len(at)), np.flatnonzero(_changes(points["run"]))[1:])

    def column(cells: NDArray[Any], chosen: list[int]) -> Column:
        return _spread(cells[chosen], points["run"][chosen], len(log.runs))

    def extremes(goal: str) -> list[int]:
        pick = np.argmin if goal == "min" else np.argmax
        comparable = (each[numbers[each] == numbers[each]] for each in runs)  # All but NaN.
        return [each[pick(numbers[each])] for each in comparable if len(each)]

    # By time, since the files of several writers overlap. Of equal times, the last written.
    last = column(numbers, [each[::-1][points["wall_time"][each[::-1]].argmax()] for each in runs])
    if goal is None:
        return {"last": last} | {goal: column(numbers, extremes(goal)) for goal in ("min", "max")}
    best = extremes(goal)
    return {"last": last, "best": column(numbers, best), "best_step": column(points["step"], best)}


def as_times(seconds: NDArray[Any]) -> Column:
    """Return wall times as dates in UTC. What no calendar holds is NaT."""
    is_date = (seconds >= _START_OF_YEAR_1) & (seconds < _END_OF_YEAR_9999)
    times: Column = np.round(np.where(is_date, seconds, np.nan) * 1e6).astype("datetime64[us]")
    return times


def unified(column: Column) -> Column:
    """Return a column in the one type that holds all its cells exactly, or else as objects."""
    if column.dtype.kind == "f":
        return column.astype(np.float64)
    if column.dtype != object:
        return column
    is_missing = np.ma.getmaskarray(column)
    cells = np.ma.getdata(column)[~is_missing]
    kinds = set(map(type, cells))
    if kinds <= {str}:
        return column
    largest = max((abs(cell) for cell in cells if type(cell) is int), default=0)
    dtype: type = object
    if kinds == {bool}:
        dtype = bool
    elif kinds == {int} and largest < 1 << 63:
        dtype = np.int64
    elif kinds <= {int, float, np.float32} and largest <= _EXACT_INTEGERS:
        dtype = np.float64
    return _spread(cells.astype(dtype), ~is_missing, len(column))


def _by_tag(log: ScalarLog) -> list[tuple[str, NDArray[Any]]]:
    """Return each tag that has points, in alphabetical order, with the indices of those."""
    tags = log.points["tag"]
    ends = np.cumsum(np.bincount(tags, minlength=len(log.tags)))
    groups = zip(log.tags, np.split(np.argsort(tags, kind="stable"), ends), strict=False)
    return sorted(((tag, at) for tag, at in groups if len(at)), key=lambda group: group[0])


def _changes(*keys: NDArray[Any]) -> NDArray[np.bool_]:
    """Return which rows differ from the one before in any key."""
    changes = np.ones(len(keys[0]), bool)
    changes[1:] = np.any([key[1:] != key[:-1] for key in keys], axis=0)
    return changes


def _spread(cells: NDArray[Any], rows: Any, length: int) -> Column:
    column: Column = np.ma.masked_array(np.zeros(length, cells.dtype), True)
    column[rows] = cells
    return column


def _objects(cells: Iterable[Any]) -> Column:
    return np.fromiter(cells, object)


def _extended(table: Table, columns: list[tuple[str, Column]]) -> Table:
    """Add columns. One whose name is taken, such as a tag `step`, gets underscores after it."""
    wanted = {name for name, _ in columns}
    for given, column in columns:
        name = given
        while name in table or (name != given and name in wanted):
            name += "_"
        table[name] = column
    return table
