"""Which points a resumed run has purged.

Every writer says so with `SessionLog.START`. TensorBoard also drops points wherever a tag's steps
go back, but a second writer or a counter of epochs does that too, so here those stay.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from dfgraph_proto import Event, SessionLog
from dfgraph_writer.reader import OnDamage, read_events, read_run

TIMELESS_PLUGINS = ("graphs", "graph_run_metadata_graph", "hparams", "custom_scalars")
"""These describe a whole run, whichever step they were logged at."""


class Restart(NamedTuple):
    """A START. A position is the number of events that come earlier in the run."""

    position: int
    file_position: int
    step: int
    wall_time: float

    def purges(self, position: Any, step: Any, wall_time: Any) -> Any:
        """Whether it purges a point, or each of an array of them."""
        # An older file whose points are newer belongs to a writer that is still at work.
        is_older = (position >= self.file_position) | (wall_time <= self.wall_time)
        return (position < self.position) & (step >= self.step) & is_older


def is_start(event: Event) -> bool:
    """Whether an event says that training starts or resumes at its step."""
    return bool(event.HasField("session_log") and event.session_log.status == SessionLog.START)


def add_restart(restarts: list[Restart], start: Event, position: int, file_position: int) -> None:
    """Add a START to those of its run."""
    # A run's first START spares its own file: a supervisor's threads may log just before it.
    reach = position if restarts else file_position
    restarts.append(Restart(reach, file_position, start.step, start.wall_time or math.inf))


def read_with_purges(files: Sequence[Path], on_damage: OnDamage) -> Iterator[tuple[Event, bool]]:
    """Yield each event of a run, and whether it is purged. The files are read twice."""
    restarts: list[Restart] = []
    file_positions = [0]
    for path in files:
        position = file_positions[-1]
        for event in read_events(path, lambda damage: None):
            if is_start(event):
                add_restart(restarts, event, position, file_positions[-1])
            position += 1
        file_positions.append(position)
    if not restarts:
        yield from ((event, False) for event in read_run(files, on_damage))
        return
    ahead = sorted(restarts, key=lambda restart: restart.step)
    for path, first, end in zip(files, file_positions, file_positions[1:], strict=False):
        for index, event in enumerate(read_events(path, on_damage), first):
            position = min(index, end - 1)  # A live file has grown since.
            while ahead and ahead[0].position <= position:
                del ahead[0]
            step = event.step
            is_at_risk = bool(ahead) and step >= ahead[0].step
            yield (
                event,
                is_at_risk and any(x.purges(position, step, event.wall_time) for x in ahead),
            )
