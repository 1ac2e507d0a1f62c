"""A log as a pandas DataFrame."""

from __future__ import annotations

import importlib
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from dfgraph_proto.files import StrPath
from dfgraph_writer import layouts
from dfgraph_writer.points import Globs
from dfgraph_writer.reader import OnDamage, refuse_corruption
from dfgraph_writer.scalar_log import ScalarLog

if TYPE_CHECKING:
    from pandas import DataFrame


def scalar_table(
    log: StrPath,
    *,
    wide: bool = False,
    tags: Globs = None,
    runs: Globs = None,
    keep_purged: bool = False,
    on_damage: OnDamage = refuse_corruption,
) -> DataFrame:
    """Return every scalar of an event file or a directory tree. None is sampled.

    Args:
        log: The file or the directory.
        wide: Whether to give each tag a column, in place of the columns `tag` and `value`.
        tags: Patterns of the tags to read, such as `train/*`.
        runs: Patterns of the runs to read.
        keep_purged: Whether to keep the points that a resumed run purged. If not, a warning and
            `attrs["purged"]` say how many there are.
        on_damage: Is told of each damaged part of a file. By default corruption raises.
    """
    require("pandas")
    scalars = ScalarLog(log, tags, runs, keep_purged, on_damage)
    return _frame((layouts.wide_table if wide else layouts.long_table)(scalars), scalars.purged)


def run_table(
    log: StrPath,
    *,
    best: Mapping[str, str] | None = None,
    tags: Globs = None,
    runs: Globs = None,
    keep_purged: bool = False,
    on_damage: OnDamage = refuse_corruption,
) -> DataFrame:
    """Return a row for each run, with its hyperparameters and `tag/last`, `tag/min` and `tag/max`.

    A log does not say whether more is better. `best={"*loss": "min", "accuracy": "max"}` does, and
    gives those tags `tag/best` and `tag/best_step` in place of both extremes. The other arguments
    are those of `scalar_table`.
    """
    if not isinstance(best, Mapping | None):
        raise TypeError(f"Expected a dict such as {{'loss': 'min'}} for best, got {best!r}.")
    require("pandas")
    scalars = ScalarLog(log, tags, runs, keep_purged, on_damage)
    return _frame(layouts.runs_table(scalars, list((best or {}).items())), scalars.purged)


def require(package: str) -> None:
    """Raise `ImportError`, with the remedy, unless a package of the extra `tables` is there."""
    try:
        importlib.import_module(package)
    except ModuleNotFoundError as error:
        message = f"This table needs {package}. Install it with: pip install {package}"
        raise ModuleNotFoundError(message, name=package) from error


def _frame(table: layouts.Table, purged: int) -> DataFrame:
    import pandas as pd

    frame = pd.DataFrame({name: _for_pandas(column) for name, column in table.items()}, copy=False)
    frame.attrs["purged"] = purged
    if purged:
        points = f"{purged:,} point{'s' * (purged > 1)}"
        message = f"Left out {points} that a resumed run purged. keep_purged=True gives all."
        warnings.warn(message, stacklevel=3)
    return frame


def _for_pandas(column: layouts.Column) -> Any:
    import pandas as pd

    column = layouts.unified(column)
    cells, is_missing = np.ma.getdata(column), np.ma.getmaskarray(column)
    match column.dtype.kind:
        case "M":
            return pd.DatetimeIndex(cells, tz="UTC")
        case "i" if is_missing.any():
            return pd.arrays.IntegerArray(cells, is_missing)
        case "b" if is_missing.any():
            return pd.arrays.BooleanArray(cells, is_missing)
        case "f" | "O" if is_missing.any():
            return np.where(is_missing, np.nan, cells)
    return np.ascontiguousarray(cells)
