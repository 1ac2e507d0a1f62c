"""Giving each trial of a sweep a run of its own.

The HParams dashboard has a row for each run: its first hyperparameters, and its last value of each
scalar. So a run that has had one trial never takes another, whichever writer logged the first.
"""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from dfgraph_proto import Event, Summary
from dfgraph_proto.records import salvage_records
from dfgraph_proto.storage import makedirs, open_path
from dfgraph_writer.points import hparams_in

_PREFIX = "_hparams_"
SETTINGS_TAG = f"{_PREFIX}/session_start_info"


@dataclass
class Trial:
    """One set of hyperparameters, and the step and value of each result that it has reported."""

    settings: str
    results: dict[str, tuple[int, float]] = field(default_factory=dict)
    is_logged: bool = False
    is_announced: bool = False  # By this writer, so what that logs to its run is its own.
    reported_at: float = -math.inf

    def goes_on_with(self, tags: Iterable[str], step: int | None) -> bool:
        """Whether these results add to the trial. If they repeat some, it was run once more."""
        reported = [self.results[tag][0] for tag in tags if tag in self.results]
        return not reported or (step is not None and step > max(reported))


def settings_of(chosen: Mapping[str, object]) -> str:
    """Return text that is the same only for the same hyperparameters. True is not 1."""
    return repr(sorted(chosen.items()))


def result(tag: str, number: float) -> Summary.Value:
    """Return a scalar that `stored_trial` can tell from a curve's point. No dashboard can."""
    return Summary.Value(tag=tag, node_name=_PREFIX, simple_value=number)


def stored_trial(files: Iterable[Path], unless_other_than: str | None = None) -> Trial | None:
    """Return the trial in a run's files. One with other settings comes without its results."""
    trial = None
    for event in _events_that_mention([_PREFIX], files):
        for value in event.summary.value:
            if trial and value.node_name == _PREFIX:
                trial.results[value.tag] = event.step, value.simple_value
            elif not trial and value.tag == SETTINGS_TAG and value.HasField("metadata"):
                trial = Trial(settings_of(hparams_in(value.metadata.plugin_data.content)))
                trial.is_logged = True
                if unless_other_than not in (None, trial.settings):
                    return trial
            if trial and _is_report(value):
                trial.reported_at = event.wall_time
    return trial


def last_steps(files: Iterable[Path], tags: Collection[str]) -> dict[str, int]:
    """Return the step of the last point of each of `tags` that has any."""
    events = _events_that_mention(tags, files)
    return {x.tag: event.step for event in events for x in event.summary.value if x.tag in tags}


def starts_over(files: Iterable[Path], tag: str, step: int) -> bool:
    """Whether a point at `step` begins its tag's curve again. A resumed trial begins later."""
    events = _events_that_mention([tag], files)
    steps = (event.step for event in events for x in event.summary.value if _is_curve(x, [tag]))
    return step <= next(steps, step - 1)


def own_ends(files: Iterable[Path], tags: Collection[str], shared: str | None) -> dict[str, float]:
    """Return the last value of each curve that is surely the run's trial's, or else NaN.

    The trial owns the files in which it reports. Of `shared`, which another trial has written to
    as well, it owns only what comes before a report.
    """
    ends: dict[str, float] = {}
    for path in files:
        lasts: dict[str, float] = {}
        has_report = False
        for event in _events_that_mention([_PREFIX, *tags], [path]):
            for value in event.summary.value:
                if _is_scalar(value, tags):
                    lasts[value.tag] = value.simple_value
                    ends.setdefault(value.tag, math.nan)
                if _is_report(value):
                    ends |= lasts
                    has_report = True
        if has_report and path.name != shared:
            ends |= lasts
    return ends


def line_ends(files: Iterable[Path], tags: Collection[str], until: float) -> dict[str, float]:
    """Like `own_ends`, for a line of a chart. Its files have no reports, so it goes by the time."""
    ends: dict[str, float] = {}
    for event in _events_that_mention(tags, files):
        for value in event.summary.value:
            if _is_scalar(value, tags):
                is_own = event.wall_time <= until or _is_report(value)
                ends[value.tag] = value.simple_value if is_own else ends.get(value.tag, math.nan)
    return ends


def _is_report(value: Summary.Value) -> bool:
    return bool(value.tag == SETTINGS_TAG or value.node_name == _PREFIX)


def _is_scalar(value: Summary.Value, tags: Collection[str]) -> bool:
    return value.tag in tags and value.HasField("simple_value")


def _is_curve(value: Summary.Value, tags: Collection[str]) -> bool:
    return _is_scalar(value, tags) and not _is_report(value)


def _events_that_mention(words: Iterable[str], files: Iterable[Path]) -> Iterator[Event]:
    """Searching a long log is much quicker than parsing it."""
    search = re.compile("|".join(map(re.escape, words)).encode()).search
    for path in files:
        with open_path(path, "rb", buffering=0) as file:
            for found in salvage_records(file):
                if isinstance(found, bytes) and search(found):
                    yield Event.FromString(found)


@contextmanager
def claiming(folder: Path) -> Iterator[bool]:
    """Yield whether the caller is alone in looking at a run to put a trial there."""
    claim = folder / ".dfgraph-claim"
    try:
        makedirs(claim)
    except FileExistsError:
        yield False
        return
    try:
        yield True
    finally:
        claim.rmdir()
