"""All the scalars of a log in one array, with each run's hyperparameters."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from itertools import filterfalse, islice, repeat
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from dfgraph_proto import Event, Summary
from dfgraph_proto.files import StrPath, open_file
from dfgraph_proto.records import FRAMING_BYTES, RecordError, read_batches
from dfgraph_writer.marks import is_mark, is_primer
from dfgraph_writer.points import Globs, matcher, number_in, plugin_of
from dfgraph_writer.purges import Restart, add_restart, is_start
from dfgraph_writer.reader import OnDamage, find_runs, read_events, refuse_corruption
from dfgraph_writer.scalar_records import STAND_IN, cut_scalars, value_in
from dfgraph_writer.trials import SETTINGS_TAG

_POINT = np.dtype(
    [
        ("run", "i4"),
        ("tag", "i4"),
        ("position", "i8"),
        ("step", "i8"),
        ("wall_time", "f8"),
        ("float32", "f4"),
        ("other", "i4"),
    ]
)
_UNKNOWN, _UNWANTED = -2, -1  # In place of a tag's index.
_EVENTS_AT_ONCE = 256


class ScalarLog:
    """The scalars of an event file or a directory tree, run by run, in the order written.

    Attributes:
        points: A record for each. Its `run` and `tag` index `runs` and `tags`. Its number is
            `float32`, unless `other` is not 0 and indexes `others`.
        hparams: The first hyperparameters of each run that has any, still encoded.
        purged: How many points were left out because a resumed run purged them.
    """

    def __init__(
        self,
        log: StrPath,
        tags: Globs = None,
        runs: Globs = None,
        keep_purged: bool = False,
        on_damage: OnDamage = refuse_corruption,
    ) -> None:
        wants_run = matcher(runs)
        found = {run: files for run, files in find_runs(log).items() if wants_run(run)}
        self.runs = list(found)
        self.tags: dict[str, int] = {}
        self.others: list[Any] = [None]
        self.hparams: dict[str, bytes] = {}
        self.purged = 0
        self.wants_tag = matcher(tags)
        parts = [np.zeros(0, _POINT)]
        for index, (run, files) in enumerate(found.items()):
            reader = _RunReader(self, run)
            for path in files:
                reader.read(path, on_damage)
            for part in reader.parts:
                part["run"] = index
                parts.append(part if keep_purged else self._unpurged(part, reader.restarts))
        self.points = _joined(parts)

    def numbers(self, points: NDArray[Any]) -> NDArray[Any]:
        """Return the numbers of some points: float32 if all are, or else each in its own type."""
        if not points["other"].any():
            return points["float32"]
        numbers = np.fromiter(points["float32"], object, len(points))
        (at,) = np.nonzero(points["other"])
        numbers[at] = [self.others[index] for index in points["other"][at].tolist()]
        return numbers

    def _unpurged(self, points: NDArray[Any], restarts: list[Restart]) -> NDArray[Any]:
        is_purged = np.zeros(len(points), bool)
        for restart in restarts:
            is_purged |= restart.purges(points["position"], points["step"], points["wall_time"])
        self.purged += int(is_purged.sum())
        return points[~is_purged] if is_purged.any() else points


class _RunReader:
    """Reads a run's files, one after another, into `parts` and `restarts`."""

    def __init__(self, log: ScalarLog, run: str) -> None:
        self.parts: list[NDArray[Any]] = []
        self.restarts: list[Restart] = []
        self._log, self._run = log, run
        self._plugins: dict[str, str] = {}
        self._templates: dict[bytes, int] = {}
        self._position = self._file_position = 0

    def read(self, path: Path, on_damage: OnDamage) -> None:
        self._file_position, offset = self._position, 0
        try:
            with open_file(path) as file:
                for records in read_batches(file):
                    self._add_records(records)
                    offset += sum(map(len, records)) + len(records) * FRAMING_BYTES
        except (RecordError, DecodeError):  # The careful reader says where, and finds what follows.
            events = read_events(path, on_damage, offset)
            while some := list(islice(events, _EVENTS_AT_ONCE)):
                self.parts.append(self._points_in(enumerate(some, self._position)))
                self._position += len(some)

    def _add_records(self, records: list[bytes]) -> None:
        cut = cut_scalars(records)
        tags = self._tags_of(cut.templates)
        new = {cut.templates[at]: at for at in np.flatnonzero(tags == _UNKNOWN)[::-1].tolist()}
        if new:
            for template in new:
                self._learn(template, {})
            tags = self._tags_of(cut.templates)
            tags[list(new.values())] = _UNKNOWN  # The first of each may name its tag's plugin.
        is_left = np.ones(len(records), bool)
        is_left[cut.indices[tags != _UNKNOWN]] = False
        (left,) = np.nonzero(is_left)
        events = [(self._position + at, Event.FromString(records[at])) for at in left.tolist()]
        parsed = self._points_in(events)
        for template in filterfalse(self._templates.__contains__, new):
            self._learn(template, self._plugins)  # Those whose plugin only an earlier event names.
        points = np.zeros(len(tags), _POINT)
        points["tag"], points["position"] = tags, cut.indices + self._position
        points["step"], points["wall_time"] = cut.steps, cut.wall_times
        points["float32"] = cut.numbers
        if len(parsed) or (tags < 0).any():
            points = _joined([points[tags >= 0], parsed])
            points = points[np.argsort(points["position"], kind="stable")]
        self.parts.append(points)
        self._position += len(records)

    def _tags_of(self, templates: list[bytes]) -> NDArray[np.int32]:
        return np.fromiter(map(self._templates.get, templates, repeat(_UNKNOWN)), np.int32)

    def _learn(self, template: bytes, plugins: dict[str, str]) -> None:
        try:
            value = value_in(template)
            number = number_in(value) if plugin_of(value, plugins) == "scalars" else None
        except (DecodeError, ValueError):
            return
        if isinstance(number, np.float32) and number == STAND_IN:
            self._templates[template] = self._index(value.tag or value.node_name)

    def _points_in(self, events: Iterable[tuple[int, Event]]) -> NDArray[Any]:
        rows = []
        for position, event in events:
            step, wall_time = event.step, event.wall_time
            for value in () if is_primer(event) else event.summary.value:
                if (parts := self._parts_of(value)) is not None:
                    rows.append((0, parts[0], position, step, wall_time, *parts[1:]))
            if is_start(event):
                add_restart(self.restarts, event, position, self._file_position)
        return np.array(rows, _POINT)

    def _parts_of(self, value: Summary.Value) -> tuple[int, Any, int] | None:
        """Return the `tag`, `float32` and `other` of a value, if it is a scalar that is wanted."""
        tag, plugin = value.tag or value.node_name, plugin_of(value, self._plugins)
        if tag == SETTINGS_TAG and (content := value.metadata.plugin_data.content):
            self._log.hparams.setdefault(self._run, content)
        if plugin != "scalars" or is_mark(value) or (index := self._index(tag)) == _UNWANTED:
            return None
        if (number := number_in(value)) is None:
            problem = f"Values of {tag!r} in the run {self._run!r} are not one number each"
            warnings.warn(f"{problem}, and are left out. `read_points` gives them.", stacklevel=1)
            return None
        if isinstance(number, np.float32):
            return index, number, 0
        self._log.others.append(number)
        return index, 0, len(self._log.others) - 1

    def _index(self, tag: str) -> int:
        tags = self._log.tags
        return tags.setdefault(tag, len(tags)) if self._log.wants_tag(tag) else _UNWANTED


def _joined(parts: list[NDArray[Any]]) -> NDArray[Any]:
    # Records are copied field by field, and plain bytes all at once.
    return np.concatenate([part.view(np.uint8) for part in parts]).view(_POINT)
