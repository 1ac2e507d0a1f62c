"""Giving each trial of a sweep a run of its own.

The HParams dashboard has a row for each run: its first hyperparameters, and its last value of each
scalar. So a run that has had one trial never takes another, whichever writer logged the first.
"""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from dfgraph_proto import Event, Summary
from dfgraph_proto.records import salvage_records
from dfgraph_writer.points import hparams_in

_PREFIX = "_hparams_"
SETTINGS_TAG = f"{_PREFIX}/session_start_info"


@dataclass
class Trial:
    """One set of hyperparameters, and the step and value of each result that it has reported."""

    settings: str
    results: dict[str, tuple[int, float]] = field(default_factory=dict)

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
                if unless_other_than not in (None, trial.settings):
                    return trial
    return trial


def last_steps(files: Iterable[Path], tags: Collection[str]) -> dict[str, int]:
    """Return the step of the last point of each of `tags` that has any."""
    events = _events_that_mention(tags, files)
    return {x.tag: event.step for event in events for x in event.summary.value if x.tag in tags}


def _events_that_mention(words: Iterable[str], files: Iterable[Path]) -> Iterator[Event]:
    """Searching a long log is much quicker than parsing it."""
    search = re.compile("|".join(map(re.escape, words)).encode()).search
    for path in files:
        with open(path, "rb", buffering=0) as file:
            for found in salvage_records(file):
                if isinstance(found, bytes) and search(found):
                    yield Event.FromString(found)


@contextmanager
def claiming(folder: Path) -> Iterator[bool]:
    """Yield whether the caller is alone in looking at a run to put a trial there."""
    claim = folder / ".dfgraph-claim"
    try:
        os.makedirs(claim)
    except FileExistsError:
        yield False
        return
    try:
        yield True
    finally:
        claim.rmdir()
