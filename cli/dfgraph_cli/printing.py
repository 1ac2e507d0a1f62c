"""Output. Names come from files, so all text passes through `printable` before it shows."""

from __future__ import annotations

import io
import json
import math
import sys
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import click
import numpy as np

from dfgraph.core.arrays import as_array
from dfgraph.inference import split_composites, to_json_value
from dfgraph.inference.labels import Ranking
from dfgraph_proto.text import printable


def say(line: str = "") -> None:
    """Print one line of results."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    click.echo(printable(line))


def note(line: str) -> None:
    """Print one line of progress, on standard error."""
    click.echo(printable(line), err=True)


def say_json(value: Any) -> None:
    click.echo(json.dumps(value, allow_nan=False))


def say_table(title: str, rows: Sequence[Sequence[str]], most: int = 20) -> None:
    """Print a title and its first `most` rows in aligned columns."""
    say()
    say(title if rows else f"{title}: none")
    shown = [list(map(printable, row)) for row in rows[:most]]
    widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
    for row in shown:
        say("  " + "  ".join(map(str.ljust, row, widths)).rstrip())
    if len(rows) > most:
        say(f"  and {len(rows) - most:,} more; --json lists all")


def say_results(results: Mapping[str, Any]) -> None:
    """Print fetched values under their names. Long arrays are abridged."""
    rankings = {name: value for name, value in results.items() if isinstance(value, Ranking)}
    for name, ranking in rankings.items():
        _say_ranking(name, ranking)
    others = {name: value for name, value in results.items() if name not in rankings}
    for name, value in split_composites(others).items():
        if value is None:
            say(f"{name}  ran")
            continue
        array = as_array(value)
        say(f"{name}  {'string' if array.dtype.hasobject else array.dtype}  {shape(array.shape)}")
        for line in np.array2string(array, max_line_width=100, threshold=200).splitlines():
            say(line)


def _say_ranking(name: str, ranking: Ranking, most: int = 20) -> None:
    batch = ranking.classes.shape[:-1]
    for index in islice(np.ndindex(batch), most):
        say(f"{name}{list(index) if math.prod(batch) > 1 else ''}")
        for number, label, score in zip(*(part[index] for part in ranking), strict=True):
            text = "" if label.decode() == str(number) else f"  {label.decode()}"
            say(f"  {float(score):<10.4g}  {number:>4}{text}")
    if math.prod(batch) > most:
        say(f"and {math.prod(batch) - most:,} more; --json lists all")


def json_results(results: Mapping[str, Any]) -> dict[str, Any]:
    return {name: to_json_value(value) for name, value in results.items()}


def shape(dims: Sequence[int | None] | None) -> str:
    if dims is None:
        return "unknown shape"
    return f"[{', '.join('?' if size is None else str(size) for size in dims)}]"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def file_size(size: int) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return count(size, "byte")
