"""`dfg events`: list, export, merge and repair."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import click

from dfgraph.formats import check_output
from dfgraph_cli import event_tables, options, printing
from dfgraph_cli.printing import count, note, say
from dfgraph_cli.reporting import Command
from dfgraph_proto.files import replacing
from dfgraph_proto.records import CorruptRecordError
from dfgraph_writer.points import Series, list_series, read_points
from dfgraph_writer.reader import Damage, OnDamage, find_runs, refuse_corruption
from dfgraph_writer.rewriting import Selection, merge_logs, repair_file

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


@events.command(cls=Command, short_help="Print every point of a log as CSV or JSON.")
@_log
@_tags
@_runs
@_globs("--plugin", "plugins", "Not scalars but images, text or the like; '*' is all.")
@click.option("-o", "--output", metavar="OUT", type=options.PATH, help="Write to this file.")
@click.option(
    "--files",
    "folder",
    metavar="DIR",
    type=options.PATH,
    help="Save images, sound and graphs here, and give their paths in place of base64.",
)
@_skip_damage
@options.as_json
def export(
    log: Path,
    tags: Globs,
    runs: Globs,
    plugins: Globs,
    output: Path | None,
    folder: Path | None,
    skip_damage: bool,
    as_json: bool,
) -> None:
    """Stream every scalar point of LOG as run, tag, step, wall_time and value. None is sampled.

    \b
    Example:
      dfg events export runs --tag 'loss*' > loss.csv
      dfg events export runs --plugin images --files pictures --json
    """
    files = list(chain.from_iterable(find_runs(log).values()))
    if output:
        check_output(output, files)
    corrupt: list[Damage] = []

    def on_damage(damage: Damage) -> None:
        (_warn if skip_damage or damage.is_torn_tail else corrupt.append)(damage)

    points = read_points(log, tags, plugins or "scalars", runs, on_damage)
    write = event_tables.write_json if as_json else event_tables.write_csv
    with _opened(output) as file:
        exported = write(points, file, folder)
    if corrupt:
        more = f", and {len(corrupt) - 1:,} more" if corrupt[1:] else ""
        raise ValueError(f"{corrupt[0]}{more}. All intact points were exported. {_REMEDY}")
    if not exported:
        note("No point matches. `dfg events list` shows the tags and their plugins.")
    elif output:
        note(f"Saved {count(exported, 'point')} in {output}")


def _opened(output: Path | None) -> AbstractContextManager[BinaryIO]:
    if output is None:
        return nullcontext(sys.stdout.buffer)
    output.parent.mkdir(parents=True, exist_ok=True)
    return replacing(output)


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
