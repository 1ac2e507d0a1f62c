"""Making a new log from old ones: merging, and repairing. Inputs are never changed."""

from __future__ import annotations

import heapq
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, count, repeat
from operator import attrgetter
from pathlib import Path
from typing import Any

from dfgraph_proto import Event, Summary, SummaryMetadata
from dfgraph_proto.files import StrPath
from dfgraph_proto.paths import as_path
from dfgraph_writer.event_file import new_file_name, write_events
from dfgraph_writer.marks import is_mark, purge_mark, purged_tags
from dfgraph_writer.points import GRAPH_TAG, Globs, matcher, plugin_of, values_in
from dfgraph_writer.projector import CONFIG_NAME
from dfgraph_writer.purges import TIMELESS_PLUGINS, is_start, read_with_purges
from dfgraph_writer.reader import (
    Damage,
    OnDamage,
    event_files,
    find_runs,
    read_events,
    read_run,
    refuse_corruption,
)
from dfgraph_writer.trials import SETTINGS_TAG, stored_trial


@dataclass(frozen=True)
class Selection:
    """Which values a merge keeps, and under which tags. The steps at both ends are kept.

    `renames` maps a tag, or the leading parts of tags, to what replaces it. `max_points` thins each
    tag of each run evenly, and `max_images` takes its place for images. Either one also drops the
    points that a resumed run purged, so that all those kept are shown.
    """

    tags: Globs = None
    exclude: Globs = None
    plugins: Globs = None
    min_step: int | None = None
    max_step: int | None = None
    renames: Mapping[str, str] = field(default_factory=dict)
    max_points: int | None = None
    max_images: int | None = None

    def __post_init__(self) -> None:
        first, last = self.min_step, self.max_step
        if first is not None and last is not None and first > last:
            raise ValueError(f"No step is between {first} and {last}.")
        if any(most is not None and most < 1 for most in (self.max_points, self.max_images)):
            raise ValueError("Thinning keeps at least 1 point. To keep none, exclude the tag.")

    def merged(self, parts: Sequence[Sequence[Path]], on_damage: OnDamage) -> Iterator[Event]:
        """Yield what is kept of the parts of one run, in the order of time."""
        if not (self.max_points or self.max_images):
            return self._joined(zip(read_run(files, on_damage), repeat(False)) for files in parts)
        counted = self._joined(read_with_purges(files, lambda damage: None) for files in parts)
        totals = Counter(x.tag for event in counted for x in event.summary.value if not is_mark(x))
        return self._thinned(self._joined(read_with_purges(x, on_damage) for x in parts), totals)

    def _joined(self, parts: Iterable[Iterable[tuple[Event, bool]]]) -> Iterator[Event]:
        return heapq.merge(*map(self._selected, parts), key=attrgetter("wall_time"))

    def _thinned(self, events: Iterable[Event], totals: Mapping[str, int]) -> Iterator[Event]:
        plugins: dict[str, str] = {}
        unwritten: dict[str, SummaryMetadata] = {}
        seen: Counter[str] = Counter()

        def keeps(value: Summary.Value) -> bool:
            plugin = plugin_of(value, plugins)
            most = (plugin == "images" and self.max_images) or self.max_points
            seen[value.tag] += 1
            if not most or plugin in TIMELESS_PLUGINS:
                return True
            return _is_among(most, seen[value.tag] - 1, totals[value.tag])

        for event in events:
            if not event.HasField("summary") or purged_tags(event):
                yield event
            elif kept := _kept_values(event, map(keeps, event.summary.value), unwritten):
                yield Event(wall_time=event.wall_time, step=event.step, summary={"value": kept})

    def _selected(self, events: Iterable[tuple[Event, bool]]) -> Iterator[Event]:
        """Yield what is kept of one part's events, each of which may be purged."""
        wants_graphs = matcher(self.plugins)("graphs")
        plugins: dict[str, str] = {}
        unwritten: dict[str, SummaryMetadata] = {}
        kind = None
        for position, (event, is_purged) in enumerate(events):
            before, kind = kind, event.WhichOneof("what")
            if before == "file_version" and position > 2 and is_start(event):
                # PyTorch starts a resumed run's file so. In the merged file it takes two to purge.
                yield event
            if tags := purged_tags(event):
                # Whether a mark is needed shows only once the run's parts are joined.
                for tag in map(self._renamed, tags):
                    yield purge_mark(tag, "", event.step, event.wall_time)
            elif kind == "summary":
                keep = [self._keeps(x, event.step, plugins, is_purged) for x in event.summary.value]
                if kept := _kept_values(event, keep, unwritten):
                    for value in kept:
                        value.tag = self._renamed(value.tag)
                    yield Event(wall_time=event.wall_time, step=event.step, summary={"value": kept})
            elif kind == "meta_graph_def":
                if wants_graphs:
                    yield event
            elif kind != "file_version" and all(
                self._keeps(value, event.step, plugins, is_purged) for value in values_in(event)
            ):
                if kind == "tagged_run_metadata":
                    event.tagged_run_metadata.tag = self._renamed(event.tagged_run_metadata.tag)
                yield event

    @property
    def keeps_hparams(self) -> bool:
        """Whether the new log says which settings each run had."""
        return self._keeps(Summary.Value(tag=SETTINGS_TAG), 0, {SETTINGS_TAG: "hparams"})

    @cached_property
    def _tests(self) -> tuple[Any, Any, Any]:
        is_excluded = matcher(self.exclude) if self.exclude else lambda tag: False
        return matcher(self.tags), is_excluded, matcher(self.plugins)

    def _keeps(
        self, value: Summary.Value, step: int, plugins: dict[str, str], is_purged: bool = False
    ) -> bool:
        wants_tag, is_excluded, wants_plugin = self._tests
        tag, plugin = value.tag, plugin_of(value, plugins)
        if not (wants_tag(tag) or tag == GRAPH_TAG) or is_excluded(tag) or not wants_plugin(plugin):
            return False
        is_early = self.min_step is not None and step < self.min_step
        is_late = self.max_step is not None and step > self.max_step
        return not (is_early or is_late or is_purged) or plugin in TIMELESS_PLUGINS

    def _renamed(self, tag: str) -> str:
        for old, new in self.renames.items():
            if tag == old or tag.startswith(f"{old}/"):
                return new + tag.removeprefix(old)
        return tag


def _kept_values(
    event: Event, keep: Iterable[bool], unwritten: dict[str, SummaryMetadata]
) -> list[Summary.Value]:
    """Often only a tag's first value names its dashboard. If that goes, the next one takes over."""
    kept = []
    for value, is_kept in zip(event.summary.value, keep, strict=True):
        if is_kept:
            metadata = unwritten.pop(value.tag, None)
            if metadata is not None and not value.HasField("metadata"):
                value.metadata.CopyFrom(metadata)
            kept.append(value)
        elif value.HasField("metadata"):
            unwritten.setdefault(value.tag, SummaryMetadata()).CopyFrom(value.metadata)
    return kept


def _is_among(most: int, index: int, total: int) -> bool:
    """Whether a point is one of `most` evenly spread ones. The last is, and then the first."""
    if index >= total - 1 or most == 1:
        return index >= total - 1
    return index * (most - 1) // (total - 1) > (index - 1) * (most - 1) // (total - 1)


@dataclass(frozen=True)
class Written:
    """A new event file, and how many events were copied to it."""

    path: Path
    events: int


def merge_logs(
    logs: Sequence[StrPath],
    output: StrPath,
    selection: Selection | None = None,
    runs: Globs = None,
    separate: bool = False,
    on_damage: OnDamage = refuse_corruption,
) -> list[Written]:
    """Write one file for each run of `logs` into a new log, with events in the order of time.

    Runs of one name become one run, unless `separate` gives each log a folder of its own name.
    Trials with different hyperparameters stay apart. If anything fails, no file is left.
    """
    top, wants_run, chosen = as_path(output), matcher(runs), selection or Selection()
    if event_files(top):
        raise ValueError(f"{top} already holds a log. Choose a new directory.")
    sources: dict[Path, list[list[Path]]] = {}
    seen: set[Path] = set()
    for log, folder in zip(logs, _folders(logs) if separate else [""] * len(logs), strict=True):
        found = {run: files for run, files in find_runs(log).items() if wants_run(run)}
        for run, files in found.items():
            if new := [each for each in files if each.resolve() not in seen]:
                sources.setdefault(top / folder / run, []).append(new)
        seen.update(each.resolve() for files in found.values() for each in files)
    if not sources:
        raise ValueError("No run matches. `dfg events list` shows their names.")
    if chosen.keeps_hparams:
        _part_trials(sources, top)
    written = []
    with ExitStack() as undo:
        for directory, parts in sources.items():
            events = _with_needed_marks(chosen.merged(parts, on_damage))
            path = directory / new_file_name()
            written.append(Written(path, write_events(path, events)))
            undo.callback(path.unlink)
        undo.pop_all()
    if matcher(chosen.plugins)("projector"):
        _warn_of_embeddings(file for parts in sources.values() for files in parts for file in files)
    return written


def _part_trials(sources: dict[Path, list[list[Path]]], top: Path) -> None:
    """Where the parts of a run are different trials, give the later ones numbered runs."""
    for run, parts in [each for each in sources.items() if len(each[1]) > 1]:
        stem = top / "hparams" if run == top else run
        unused = (path for n in count(2) if (path := as_path(f"{stem}_{n}")) not in sources)
        homes: dict[str, Path] = {}
        sources[run] = []
        for files in parts:
            trial = stored_trial(files)
            if trial and trial.settings not in homes:
                homes[trial.settings] = next(unused) if homes else run
            sources.setdefault(homes[trial.settings] if trial else run, []).append(files)


def _with_needed_marks(events: Iterable[Event]) -> Iterator[Event]:
    """Drop the marks that no point of their tag precedes. TensorBoard would hide the whole tag."""
    plugins: dict[str, str] = {}
    for event in events:
        if tags := purged_tags(event):
            for tag in filter(plugins.__contains__, tags):
                yield purge_mark(tag, plugins[tag], event.step, event.wall_time)
            continue
        for value in values_in(event):
            plugins[value.tag] = plugin_of(value, plugins)
        yield event


def _warn_of_embeddings(files: Iterable[Path]) -> None:
    for run in sorted({file.parent for file in files}):
        if (run / CONFIG_NAME).exists():
            warnings.warn(f"The embeddings in {run} are no events, and stay behind.", stacklevel=3)


def _folders(logs: Sequence[StrPath]) -> list[str]:
    """Return a different name for each log: that of its directory, with a number if need be."""
    names: list[str] = []
    for path in (as_path(log).resolve() for log in logs):
        name = stem = (path if path.is_dir() else path.parent).name
        while name in names:
            name = f"{stem}_{len(names) + 1}" if name == stem else f"{name}_"
        names.append(name)
    return names


def repair_file(path: StrPath, output: StrPath) -> tuple[Written, list[Damage]]:
    """Copy every intact event of a file into the directory `output`, and say what was lost."""
    source, directory = as_path(path), as_path(output)
    if source.is_dir():
        raise IsADirectoryError(f"{source} is a folder. Name one event file in it.")
    if directory.resolve() == source.absolute().parent.resolve():
        raise ValueError(
            f"{source} is in {directory}, and would show twice. Choose a new directory."
        )
    # Keeping the name keeps the file's place among the others of its run.
    target = directory / (source.name if "tfevents" in source.name else new_file_name())
    if target.exists():
        raise FileExistsError(f"{target} exists already. Choose a new directory.")
    lost: list[Damage] = []
    events = read_events(source, lost.append)
    if (first := next(events, None)) is None:
        raise ValueError(f"{source} holds no intact event. Is it an event file?")
    return Written(target, write_events(target, chain([first], events))), lost
