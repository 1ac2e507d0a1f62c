"""`dfg events`: list, export, runs, merge and repair."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Any

import click

from dfgraph.formats import check_output
from dfgraph_cli import event_tables, options, printing
from dfgraph_cli.printing import count, note, say
from dfgraph_cli.reporting import Command
from dfgraph_cli.tables import write_rows
from dfgraph_proto.records import CorruptRecordError
from dfgraph_writer.layouts import Table, long_table, runs_table, wide_table
from dfgraph_writer.points import Point, Series, list_series, read_points
from dfgraph_writer.reader import Damage, OnDamage, find_runs, refuse_corruption
from dfgraph_writer.rewriting import Selection, merge_logs, repair_file
from dfgraph_writer.scalar_log import ScalarLog
from dfgraph_writer.tables import require

Globs = tuple[str, ...]

_REMEDY = "Pass --skip-damage to go on without it, or use `dfg events repair`."


def _globs(flag: str, name: str, purpose: str) -> Callable[[Any], Any]:
    return click.option(flag, name, metavar="GLOB", multiple=True, help=f"{purpose} Repeatable.")


_log = click.argument("log", type=options.PATH)
_tags = _globs("--tag", "tags", "Only these tags, such as 'train/*'.")
_runs = _globs("--run", "runs", "Only these runs.")
_plugins = _globs("--plugin", "plugins", "Only these kinds, such as scalars, images or text.")
_new_log = click.option(
    "-o", "--output", metavar="DIR", required=True, type=options.PATH, help="The new log directory."
)
_table = click.option(
    "-o",
    "--output",
    metavar="OUT",
    type=options.PATH,
    help="Write to this file; .parquet is Parquet.",
)
_keep_purged = click.option(
    "--keep-purged", is_flag=True, help="Also give the points that a resumed run purged."
)
_skip_damage = click.option("--skip-damage", is_flag=True, help="Only warn of corruption.")


@click.group(short_help="List, export, merge and repair TensorBoard logs.")
def events() -> None:
    """Read TensorBoard logs, whichever program wrote them. LOG is an event file or a directory.

    \b
    Example:
      dfg events list runs
      dfg events export runs --tag loss > loss.csv
    """


@events.command("list", cls=Command, short_help="Show the runs and tags of a log.")
@_log
@_tags
@_runs
@_plugins
@options.as_json
def list_(log: Path, tags: Globs, runs: Globs, plugins: Globs, as_json: bool) -> None:
    """Print the runs of LOG, each with its tags, graphs and numbers of points, and any damage.

    \b
    Example:
      dfg events list runs
    """
    damage: list[Damage] = []
    series = list_series(read_points(log, tags, plugins, runs, damage.append))
    if any(each.size == each.path.stat().st_size for each in damage if each.path == log):
        raise ValueError(f"{log} holds no intact event. Is it an event file?")
    is_filtered = tags or runs or plugins
    by_run: dict[str, list[Series]] = {} if is_filtered else {run: [] for run in find_runs(log)}
    for each in series:
        by_run.setdefault(each.run, []).append(each)
    if as_json:
        listed = {"runs": list(by_run), "tags": list(map(asdict, series))}
        printing.say_json(listed | {"damage": list(map(_damage_as_json, damage))})
        return
    say(f"{log}: {count(len(by_run), 'run')}, {count(sum(x.points for x in series), 'point')}")
    for run, found in by_run.items():
        printing.say_table(f"Run {run}", list(map(_series_row, found)), most=len(found))
    for each_damage in damage:
        _warn(each_damage)


def _series_row(series: Series) -> list[str]:
    first, last = series.first_step, series.last_step
    steps = f"step {first}" if first == last else f"steps {first} to {last}"
    return [series.plugin or "-", series.tag, count(series.points, "point"), steps]


@events.command(cls=Command, short_help="Give the points of a log as CSV, JSON or Parquet.")
@_log
@_tags
@_runs
@_globs("--plugin", "plugins", "Not scalars but images, text or the like; '*' is all.")
@click.option("--wide", is_flag=True, help="Give each tag a column, and each step a row.")
@_table
@click.option(
    "--files",
    "folder",
    metavar="DIR",
    type=options.PATH,
    help="Save images, sound and graphs here, and give their paths in place of base64.",
)
@_keep_purged
@_skip_damage
@options.as_json
def export(
    log: Path,
    tags: Globs,
    runs: Globs,
    plugins: Globs,
    wide: bool,
    output: Path | None,
    folder: Path | None,
    keep_purged: bool,
    skip_damage: bool,
    as_json: bool,
) -> None:
    """Give every scalar point of LOG as run, tag, step, wall_time and value. None is sampled.

    \b
    Example:
      dfg events export runs --tag 'loss*' > loss.csv
      dfg events export runs --wide -o scalars.parquet
      dfg events export runs --plugin images --files pictures --json
    """
    is_table = wide or _is_parquet(output)
    if is_table and (folder or set(plugins) - {"scalars"}):
        raise click.UsageError("--wide and Parquet hold only scalars. Drop --plugin and --files.")
    job = _Export(log, output, skip_damage, as_json)
    if is_table:
        scalars = ScalarLog(log, tags, runs, keep_purged, job.on_damage)
        job.write((wide_table if wide else long_table)(scalars), scalars.purged, "point")
        return
    on_purged = None if keep_purged else job.on_purged
    points = read_points(log, tags, plugins or "scalars", runs, job.on_damage, on_purged)
    rows = event_tables.point_rows(points, folder, as_json)
    job.report(write_rows(rows, output, as_json), "point")


@events.command("runs", cls=Command, short_help="Give a row for each run: settings and results.")
@_log
@_tags
@_runs
@_globs("--minimize", "lowest", "Tags whose best value is the lowest, such as '*loss'.")
@_globs("--maximize", "highest", "Tags whose best value is the highest.")
@_table
@_keep_purged
@_skip_damage
@options.as_json
def runs_(
    log: Path,
    tags: Globs,
    runs: Globs,
    lowest: Globs,
    highest: Globs,
    output: Path | None,
    keep_purged: bool,
    skip_damage: bool,
    as_json: bool,
) -> None:
    """Give each run of LOG with its hyperparameters, and each scalar's last, min and max.

    A log does not say whether more is better. Where you do, a tag has best and best_step instead.

    \b
    Example:
      dfg events runs sweep --minimize '*loss' --maximize accuracy -o sweep.csv
    """
    job = _Export(log, output, skip_damage, as_json)
    scalars = ScalarLog(log, tags, runs, keep_purged, job.on_damage)
    best = [(each, "min") for each in lowest] + [(each, "max") for each in highest]
    job.write(runs_table(scalars, best), scalars.purged, "run")


class _Export:
    """Where a table goes, and what must be said of it afterwards."""

    def __init__(self, log: Path, output: Path | None, skip_damage: bool, as_json: bool) -> None:
        if _is_parquet(output):
            if as_json:
                raise click.UsageError(f"{output} names a Parquet file. Drop --json.")
            require("pyarrow")
        if output:
            check_output(output, chain.from_iterable(find_runs(log).values()))
        self._output, self._skip_damage, self._as_json = output, skip_damage, as_json
        self._corrupt: list[Damage] = []
        self._purged = 0

    def on_damage(self, damage: Damage) -> None:
        (_warn if self._skip_damage or damage.is_torn_tail else self._corrupt.append)(damage)

    def on_purged(self, point: Point) -> None:
        self._purged += 1

    def write(self, table: Table, purged: int, noun: str) -> None:
        self._purged = purged
        if self._output and _is_parquet(self._output):
            written = event_tables.write_parquet(table, self._output)
        else:
            rows = event_tables.table_rows(table, self._as_json)
            written = write_rows(rows, self._output, self._as_json)
        self.report(written, noun)

    def report(self, written: int, noun: str) -> None:
        if self._purged:
            left_out = count(self._purged, "point")
            note(f"Left out {left_out} that a resumed run purged. --keep-purged gives all.")
        if corrupt := self._corrupt:
            more = f", and {len(corrupt) - 1:,} more" if corrupt[1:] else ""
            raise ValueError(f"{corrupt[0]}{more}. All intact points were exported. {_REMEDY}")
        if not (written or self._purged):
            note(f"No {noun} matches. `dfg events list` shows the runs, tags and plugins.")
        elif self._output:
            note(f"Saved {count(written, 'row')} in {self._output}")


def _is_parquet(output: Path | None) -> bool:
    return output is not None and output.suffix.lower() in (".parquet", ".pq")


def _split_renames(context: click.Context, option: click.Parameter, given: Globs) -> dict[str, str]:
    renames = {old: new for old, _, new in (each.partition("=") for each in given)}
    if not all(old and new for old, new in renames.items()):
        raise click.BadParameter("expected OLD=NEW, such as 'cost=loss'")
    return renames


@events.command(cls=Command, short_help="Merge, filter, rename and trim logs into a new one.")
@click.argument("logs", metavar="LOG...", nargs=-1, required=True, type=options.PATH)
@_new_log
@_tags
@_globs("--exclude", "exclude", "Leave out these tags.")
@_runs
@_plugins
@click.option(
    "--rename",
    "renames",
    metavar="OLD=NEW",
    multiple=True,
    callback=_split_renames,
    help="Rename a tag, or the leading parts of tags. Repeatable.",
)
@click.option("--min-step", metavar="N", type=int, help="Leave out earlier steps.")
@click.option("--max-step", metavar="N", type=int, help="Leave out later steps.")
@click.option("--max-points", metavar="N", type=int, help="Thin each tag evenly to N points.")
@click.option("--max-images", metavar="N", type=int, help="Thin each tag of images to N points.")
@click.option("--separate", is_flag=True, help="Keep the runs of each LOG in their own folder.")
@_skip_damage
@options.as_json
def merge(
    logs: tuple[Path, ...],
    output: Path,
    runs: Globs,
    separate: bool,
    skip_damage: bool,
    as_json: bool,
    **selection: Any,
) -> None:
    """Write the events of each LOG into a new log. Runs of one name become one run.

    \b
    Example:
      dfg events merge monday tuesday -o week
      dfg events merge runs -o small --plugin scalars --max-step 5000 --rename cost=loss
      dfg events merge runs -o thin --max-points 1000 --max-images 10
    """
    with _stopping_at_damage(skip_damage) as on_damage:
        written = merge_logs(logs, output, Selection(**selection), runs, separate, on_damage)
    if as_json:
        printing.say_json([{"path": str(each.path), "events": each.events} for each in written])
    else:
        total = count(sum(each.events for each in written), "event")
        say(f"Wrote {output}: {count(len(written), 'run')}, {total}")


@contextmanager
def _stopping_at_damage(skip_damage: bool) -> Iterator[OnDamage]:
    def on_damage(damage: Damage) -> None:
        if not skip_damage:
            refuse_corruption(damage)
        _warn(damage)

    try:
        yield on_damage
    except CorruptRecordError as error:
        raise ValueError(f"{error}. {_REMEDY}") from None


@events.command(cls=Command, short_help="Copy the intact events of a damaged file.")
@click.argument("file", type=options.PATH)
@_new_log
@options.as_json
def repair(file: Path, output: Path, as_json: bool) -> None:
    """Copy every intact event of FILE, before and after damage, and say what was lost and where.

    \b
    Example:
      dfg events repair runs/a/events.out.tfevents.1700000000.host -o repaired/a
    """
    written, lost = repair_file(file, output)
    if as_json:
        listed = list(map(_damage_as_json, lost))
        printing.say_json({"path": str(written.path), "events": written.events, "damage": listed})
        return
    for damage in lost:
        say(f"Lost in {damage}")
    say(f"Wrote {written.path}: {count(written.events, 'event')}{'' if lost else ', none lost'}")


def _damage_as_json(damage: Damage) -> dict[str, Any]:
    return damage._asdict() | {"path": str(damage.path)}


def _warn(damage: Damage) -> None:
    note(f"Warning: {damage}")
