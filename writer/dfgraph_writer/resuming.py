"""What a writer must know of the earlier files in its run, to replace what they show."""

from __future__ import annotations

import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from dfgraph_proto import Event, SessionLog, Summary
from dfgraph_writer.event_file import close_files_in, new_file_name, write_events
from dfgraph_writer.marks import is_mark, primer, purge_mark
from dfgraph_writer.paths import safe_path
from dfgraph_writer.points import GRAPH_TAG, plugin_of, values_in
from dfgraph_writer.reader import event_files, read_run, runs_under

_EVENTS_BEFORE_A_GRAPH = 100  # Graphs come early in a file, and files can be gigabytes long.


def purge(logdir: Path, step: int) -> None:
    """Make both of TensorBoard's loaders hide the points from `step` on, in a run and its lines.

    Other runs below `logdir` are not this writer's to hide.
    """
    others: set[Path] = set()
    close_files_in(logdir)
    for folder, files in list(runs_under(logdir, follow_links=False)):
        if others.intersection(folder.parents):
            continue
        close_files_in(folder)  # What they get next must be read after the purge.
        if folder != logdir and not _is_line(folder.relative_to(logdir).as_posix(), files):
            others.add(folder)
            continue
        if marks := list(_marks(event_files(folder, recursive=False), step)):
            write_events(folder / new_file_name(), [*marks, *restart(step)])


def restart(step: int) -> list[Event]:
    """Return the events at which the Python loader purges. It ignores a run's first START."""
    start = SessionLog(status=SessionLog.START)
    return [Event(wall_time=time.time(), step=step, session_log=start)] * 2


def step_after_last_graph(logdir: Path) -> int:
    """Return the step at which a new graph replaces the one that the run has."""
    for path in reversed(event_files(logdir, recursive=False)):
        early = islice(_intact_events([path]), _EVENTS_BEFORE_A_GRAPH)
        if steps := [event.step for event in early if event.HasField("graph_def")]:
            return int(max(steps)) + 1
    return 0


def _is_line(run: str, files: list[Path]) -> bool:
    """Whether `add_scalars` made a run: it holds one tag, after which its folder is named."""
    tags: set[str] = set()
    for _, value in _values(files):
        if value.tag not in tags:
            if tags or not run.startswith(f"{safe_path(value.tag)}/"):
                return False
            tags.add(value.tag)
    return bool(tags)


def _marks(files: list[Path], first_step: int) -> Iterator[Event]:
    """Yield a primer and a mark for each tag that has a point at or after a step."""
    plugins: dict[str, str] = {}
    firsts: dict[str, Summary.Value] = {}
    stale = {}
    for event, value in _values(files):
        plugin_of(value, plugins)
        firsts.setdefault(value.tag, value)
        if event.step >= first_step and value.tag != GRAPH_TAG:
            stale[value.tag] = event, value
    for tag, (event, value) in stale.items():
        yield primer(event, value, firsts[tag].metadata)
        yield purge_mark(tag, plugins.get(tag, ""), first_step, time.time())


def _values(files: list[Path]) -> Iterator[tuple[Event, Summary.Value]]:
    for event in _intact_events(files):
        yield from ((event, value) for value in values_in(event) if not is_mark(value))


def _intact_events(files: list[Path]) -> Iterator[Event]:
    return read_run(files, on_damage=lambda damage: None)
