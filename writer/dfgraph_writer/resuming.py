"""What a writer must know of the earlier files in its run, to replace what they show."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from dfgraph_proto import Event, SessionLog, Summary
from dfgraph_writer.reader import event_files, read_events

_EVENTS_BEFORE_A_GRAPH = 100  # Graphs come early in a file, and files can be gigabytes long.


def purge_events(logdir: Path, step: int, wall_time: float) -> Iterator[Event]:
    """Yield the events that make both of TensorBoard's loaders hide the points from `step` on."""
    # The fast loader drops a tag's later points only when it meets an earlier one.
    stale = {
        value.tag
        for path in event_files(logdir, recursive=False)
        for event in _intact_events(path)
        if event.step >= step
        for value in event.summary.value
    }
    if stale:
        marks = [Summary.Value(tag=tag, obsolete_old_style_histogram=b"") for tag in sorted(stale)]
        yield Event(wall_time=wall_time, step=step, summary=Summary(value=marks))
    # The Python loader takes a run's first START for its beginning, and purges on later ones.
    for _ in range(2):
        yield Event(wall_time=wall_time, step=step, session_log=SessionLog(status=SessionLog.START))


def is_purge_mark(value: Summary.Value) -> bool:
    """Whether a value is only there to purge its tag. No dashboard shows one of its kind."""
    return bool(value.HasField("obsolete_old_style_histogram"))


def step_after_last_graph(logdir: Path) -> int:
    """Return the step at which a new graph replaces the one that the run has."""
    for path in reversed(event_files(logdir, recursive=False)):
        early = islice(_intact_events(path), _EVENTS_BEFORE_A_GRAPH)
        if steps := [event.step for event in early if event.HasField("graph_def")]:
            return int(max(steps)) + 1
    return 0


def _intact_events(path: Path) -> Iterator[Event]:
    return read_events(path, on_damage=lambda damage: None)
