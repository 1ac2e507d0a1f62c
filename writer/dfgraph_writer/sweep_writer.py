"""The part of `SummaryWriter` that makes runs below its own: lines of a chart, and trials."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any, TypeVar

from dfgraph_proto import Event, Summary, storage
from dfgraph_proto.files import StrPath, write_whole
from dfgraph_proto.paths import as_path
from dfgraph_writer import plugins
from dfgraph_writer.paths import safe_path
from dfgraph_writer.reader import event_files
from dfgraph_writer.resuming import purge
from dfgraph_writer.run_writer import Run, RunWriter
from dfgraph_writer.scalars import scalar_event
from dfgraph_writer.trials import (
    Trial,
    claiming,
    last_steps,
    line_ends,
    own_ends,
    result,
    settings_of,
    starts_over,
    stored_trial,
)
from dfgraph_writer.values import as_float, either

_Found = TypeVar("_Found")


class SweepWriter(RunWriter):
    """Writes a run, and those below it."""

    _has_several_trials = False

    def add_scalars(
        self,
        main_tag: str,
        tag_scalar_dict: Mapping[str, Any],
        global_step: Any = None,
        walltime: float | None = None,
    ) -> None:
        """Log several lines of the chart `main_tag`. Each is a run, in the folder main_tag/key."""
        numbers = {str(key): as_float(value) for key, value in tag_scalar_dict.items()}
        step, when = self._step(global_step), self._when(walltime)
        for key, number in numbers.items():
            run = self._run_in(_line_folder(self._run.folder, main_tag, key))
            run.file.append(scalar_event(main_tag, number, step, when))
            run.last_steps[main_tag] = step
            self._line_runs[self._run.folder][run.folder] = run
            line = os.path.join(self.logdir, main_tag, key)
            self._lines.setdefault(line, []).append((when, step, number))

    def export_scalars_to_json(self, path: StrPath) -> None:
        """Save what `add_scalars` logged since the last export, as {run: [[time, step, value]]}."""
        import json

        write_whole(path, json.dumps(self._lines).encode())
        self._lines.clear()

    def add_hparams(
        self,
        hparam_dict: Mapping[str, Any],
        metric_dict: Mapping[str, Any] | None = None,
        name: str | Mapping[str, Sequence[Any]] | None = None,
        global_step: Any = None,
        *,
        hparam_domain_discrete: Mapping[str, Sequence[Any]] | None = None,
        run_name: str | None = None,
    ) -> None:
        """Log a trial's hyperparameters and results, in this run or in the run `name` below it.

        A run holds one trial, so each further one gets a numbered run. A call without results or
        a name announces a trial: what is logged next goes to its run.
        """
        if isinstance(name, Mapping):  # PyTorch has the domains in this place, and then the name.
            name, hparam_domain_discrete = None, name
        if isinstance(global_step, str):
            global_step, run_name = None, global_step
        chosen = plugins.as_hparams(hparam_dict, hparam_domain_discrete)
        metrics = {tag: as_float(value) for tag, value in (metric_dict or {}).items()}
        name = either("name", name, "run_name", run_name) or None
        step = (self._default_step or None) if global_step is None else self._step(global_step)
        if not self.write_to_disk:
            return
        key = name, settings_of(chosen)
        run, trial = self._trials.get(key, (None, None))
        if not (run and trial and (name or trial.goes_on_with(metrics, step))):
            run, trial = self._trials[key] = self._place(chosen, name, metrics, step)
        self._add_results(run, trial, metrics, None if global_step is None else step)
        trial.reported_at = self._when(None)
        if name is None and run is not self._run:
            self._has_several_trials = True
            self._restore_results()
        if name is None and not metrics:
            self._log_to(run)
            trial.is_announced = True
            if trial.is_logged and self.purge_step is None:
                self._watch_for_rerun(run, chosen)
        trial.is_logged = True

    def close(self) -> None:
        """Flush and close the files. Anything logged later goes to new ones."""
        try:
            if self._has_several_trials:
                self._restore_results()
        finally:
            super().close()

    def _watch_for_rerun(self, run: Run, chosen: plugins.Hparams) -> None:
        """Settings that come again may be resumed or run once more. The next curve shows which."""

        def decide(tag: str, step: int) -> Run:
            target = run
            if self._look_up(run, lambda files: starts_over(files, tag, step), False):
                target, trial = self._place(chosen, None, {}, None, is_rerun=True)
                self._trials[None, settings_of(chosen)], trial.is_logged = (target, trial), True
                trial.is_announced = True
            self._log_to(target)
            return target

        watched: Any = _UntilScalar(run, decide)
        self._file = watched

    def _look_up(self, run: Run, read: Callable[[list[Path]], _Found], default: _Found) -> _Found:
        """Return what `read` finds in a run's files, or `default` while their store is down."""
        run.file.flush()
        folder = as_path(run.folder)
        return run.file.consult(lambda: read(event_files(folder, recursive=False)), lambda: default)

    def _place(
        self,
        chosen: plugins.Hparams,
        name: str | None,
        tags: Mapping[str, float],
        step: int | None,
        is_rerun: bool = False,
    ) -> tuple[Run, Trial]:
        """Give a trial the run that it asks for, or else a numbered one. Log its settings there."""
        settings = settings_of(chosen)
        is_resumed = name is not None or self.purge_step is not None

        def begin(folder: str, trial: Trial) -> tuple[Run, Trial]:
            run = self._run_in(folder)
            self._append(run, plugins.hparams(chosen), 0)
            run.file.flush()
            run.file.deliver()
            return run, trial

        def take(folder: Path, is_new: bool) -> tuple[Run, Trial] | None:
            trial = self._stored_trial(folder, settings) or (Trial(settings) if is_new else None)
            is_same = trial and trial.settings == settings
            if not (trial and is_same and (is_resumed or trial.goes_on_with(tags, step))):
                return None
            if self.purge_step is not None and folder != self._directory:
                purge(folder, self.purge_step)
            return begin(str(folder), trial)

        is_here = name is None or name == "."
        first = self._directory if is_here else self._directory / safe_path(str(name))
        stem = self._directory / "hparams" if is_here else first

        def search() -> tuple[Run, Trial]:
            if first not in self._numbers and not is_rerun:
                self._numbers[first] = 2
                with claiming(first) as is_alone:  # Trials may run in parallel.
                    if is_alone and (found := take(first, is_new=True)):
                        return found
            number = 2 if is_resumed else self._numbers.get(first, 2)
            while True:
                folder = f"{stem}_{number}"
                number = self._numbers[first] = number + 1
                # Only a resumed trial looks for itself among the others, which may be many.
                is_open = folder not in self._runs and ((is_new := _make_new(folder)) or is_resumed)
                if is_open and (found := take(as_path(folder), is_new)):
                    return found

        self._file.flush()
        # While the store is down, nothing tells which runs are free.
        return self._file.consult(
            search, lambda: begin(f"{stem}_{os.urandom(4).hex()}", Trial(settings))
        )

    def _stored_trial(self, folder: Path, unless_other_than: str | None = None) -> Trial | None:
        if run := self._runs.get(str(folder)):
            run.file.flush()
            run.file.deliver()
        trial = stored_trial(event_files(folder, recursive=False), unless_other_than)
        if trial and self.purge_step is not None:
            trial.results = {tag: x for tag, x in trial.results.items() if x[0] < self.purge_step}
        return trial

    def _add_results(
        self, run: Run, trial: Trial, metrics: Mapping[str, float], step: int | None
    ) -> None:
        """Without a step, a result follows its tag's last point, so that it erases none."""
        known = {tag: last for tag, (last, _) in trial.results.items()} | run.last_steps
        if step is None and (unknown := metrics.keys() - known.keys()):
            known |= self._look_up(run, lambda files: last_steps(files, unknown), known)
        for tag, number in metrics.items():
            at = max(self._default_step, known.get(tag, -1) + 1) if step is None else step
            self._append(run, [result(tag, number)], at)
            trial.results[tag] = at, number
            run.last_steps.pop(tag, None)  # It is there again once a curve has buried the result.

    def _restore_results(self) -> None:
        """Repeat the last values of this run's trial, which other trials' curves may bury."""
        run = self._run
        lines = [line for line in self._line_runs[run.folder].values() if line.last_steps]
        if not (run.last_steps or lines):
            return
        if run.folder not in self._owners:
            mine = (trial for each, trial in self._trials.values() if each is run)
            self._owners[run.folder] = next(mine, None) or self._look_up(
                run, lambda files: self._stored_trial(as_path(run.folder)), None
            )
        if trial := self._owners[run.folder]:
            run.file.flush()
            self._repeat(
                run, trial, partial(own_ends, shared=os.path.basename(run.file.path or ""))
            )
            for line in lines:
                part = self._owners.get(line.folder) or replace(trial, results={})
                self._owners[line.folder] = part
                self._repeat(line, part, partial(line_ends, until=trial.reported_at))

    def _repeat(
        self, run: Run, trial: Trial, ends: Callable[[list[Path], set[str]], dict[str, float]]
    ) -> None:
        own = {tag: x for tag, (_, x) in trial.results.items() if tag in run.last_steps}
        unknown = run.last_steps.keys() - own.keys() - self._examined[run.folder]
        if unknown and not trial.is_announced:
            self._examined[run.folder] |= unknown
            own |= self._look_up(run, lambda files: ends(files, unknown), own)
        self._add_results(run, trial, own, None)

    def _append(self, run: Run, values: list[Summary.Value], step: int) -> None:
        event = Event(wall_time=self._when(None), step=step, summary=Summary(value=values))
        run.file.append(event.SerializeToString())

    @cached_property
    def _trials(self) -> dict[tuple[str | None, str], tuple[Run, Trial]]:
        """This writer's latest trial, by name and settings."""
        return {}

    @cached_property
    def _owners(self) -> dict[str, Trial | None]:
        """The trial in each folder that this writer has logged curves to."""
        return {}

    @cached_property
    def _examined(self) -> dict[str, set[str]]:
        """The tags that each run was searched for. Each trial cannot afford another search."""
        return defaultdict(set)

    @cached_property
    def _line_runs(self) -> dict[str, dict[str, Run]]:
        """The lines below each run. The dashboard shows them in that run's row."""
        return defaultdict(dict)

    @cached_property
    def _numbers(self) -> dict[Path, int]:
        """The next number to try, for each run that a trial has asked for."""
        return {}

    @cached_property
    def _lines(self) -> dict[str, list[tuple[float, int, float]]]:
        return {}


class _UntilScalar:
    """Stands for a run's file until a scalar comes. `decide` says where that one goes."""

    def __init__(self, run: Run, decide: Callable[[str, int], Run]) -> None:
        self._run, self._decide = run, decide

    def __getattr__(self, name: str) -> Any:
        return getattr(self._run.file, name)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._run.file.__reduce_ex__(protocol)  # Another process just goes on in the run.

    def append(self, encoded: bytes) -> None:
        event = Event.FromString(encoded)
        tags = [value.tag for value in event.summary.value if value.HasField("simple_value")]
        (self._decide(tags[0], event.step) if tags else self._run).file.append(encoded)


@lru_cache(1 << 14)
def _line_folder(run: str, main_tag: str, key: str) -> str:
    return os.path.join(run, safe_path(main_tag, key))


def _make_new(folder: str) -> bool:
    with suppress(FileExistsError):
        if not storage.exists(folder):  # Much quicker than failing, for each earlier trial.
            storage.makedirs(folder)
            return True
    return False
