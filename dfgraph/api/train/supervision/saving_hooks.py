"""The hooks that write checkpoints, summaries and the rate of steps."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

from dfgraph.api import logging
from dfgraph.api.gfile import GFile
from dfgraph.api.train.coordinator import Coordinator
from dfgraph.api.train.supervision.hook import (
    SecondOrStepTimer,
    SessionRunArgs,
    SessionRunContext,
    SessionRunValues,
    StepHook,
)
from dfgraph.api.train.supervision.scaffold import Scaffold
from dfgraph.api.train.timeline import Timeline
from dfgraph.core import nest
from dfgraph.core.collections import GraphKeys
from dfgraph.core.graph import Graph
from dfgraph.formats import write_graph
from dfgraph.formats.saver import Saver
from dfgraph.ops.summary.writers import FileWriterCache
from dfgraph.runtime.session import Session
from dfgraph_proto import RunOptions, SessionLog
from dfgraph_proto.files import StrPath
from dfgraph_writer import SummaryWriter


def write_graph_file(graph: Graph, folder: StrPath) -> None:
    """Write the `graph.pbtxt` that a training directory starts with."""
    write_graph(graph.as_graph_def(add_shapes=True), folder, "graph.pbtxt")


def log_step_rate(timer: SecondOrStepTimer, step: int, writer: SummaryWriter | None) -> None:
    """Report the steps per second since `timer` last went off."""
    seconds, steps = timer.update_last_triggered_step(step)
    if seconds and steps is not None:
        logging.info("global_step/sec: %g", steps / seconds)
        if writer:
            writer.add_scalar("global_step/sec", steps / seconds, step)


class CheckpointSaverListener:
    """The base of objects that a `CheckpointSaverHook` tells about its saves."""

    def begin(self) -> None:
        """Called once, while operations can still be added to the graph."""

    def before_save(self, session: Session, global_step_value: int) -> None:
        """Called before each save."""

    def after_save(self, session: Session, global_step_value: int) -> bool | None:
        """Called after each save. Returns True to stop the training."""
        return None

    def end(self, session: Session, global_step_value: int) -> None:
        """Called after the last save."""


class CheckpointSaverHook(StepHook):
    """Saves at the start, every so many seconds or steps, and at the end."""

    def __init__(
        self,
        checkpoint_dir: StrPath,
        save_secs: float | None = None,
        save_steps: int | None = None,
        saver: Saver | None = None,
        checkpoint_basename: str = "model.ckpt",
        scaffold: Scaffold | None = None,
        listeners: Iterable[CheckpointSaverListener] | None = None,
    ) -> None:
        if saver is not None and scaffold is not None:
            raise ValueError("Give either saver or scaffold, not both.")
        self._checkpoint_dir = checkpoint_dir
        self._save_path = os.path.join(checkpoint_dir, checkpoint_basename)
        self._timer = SecondOrStepTimer(save_secs, save_steps)
        self._scaffold = scaffold or Scaffold(saver=saver)
        self._listeners = list(listeners or ())

    def begin(self) -> None:
        super().begin()
        self._summary_writer = FileWriterCache.get(self._checkpoint_dir)
        for listener in self._listeners:
            listener.begin()

    def after_create_session(self, session: Session, coord: Coordinator) -> None:
        write_graph_file(session.graph, self._checkpoint_dir)
        self._save(session, self._step(session))

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        step = self._step(run_context.session)
        if self._timer.should_trigger_for_step(step) and self._save(run_context.session, step):
            run_context.request_stop()

    def end(self, session: Session) -> None:
        step = self._step(session)
        if step != self._timer.last_triggered_step():
            self._save(session, step)
        for listener in self._listeners:
            listener.end(session, step)

    def _save(self, session: Session, step: int) -> bool:
        """Save, and return whether a listener asks to stop."""
        saver = self._scaffold.saver or session.graph.get_collection(GraphKeys.SAVERS)[0]
        logging.info("Saving checkpoints for %d into %s.", step, self._save_path)
        self._timer.update_last_triggered_step(step)
        for listener in self._listeners:
            listener.before_save(session, step)
        saver.save(session, self._save_path, step)
        saved = SessionLog(status=SessionLog.CHECKPOINT, checkpoint_path=self._save_path)
        self._summary_writer.add_session_log(saved, step)
        self._summary_writer.flush()
        answers = [listener.after_save(session, step) for listener in self._listeners]
        return any(answers)


class _WritingHook(StepHook):
    """A hook that writes now and then, with the writer given or the one of `output_dir`."""

    def __init__(
        self, timer: SecondOrStepTimer, output_dir: StrPath | None, writer: SummaryWriter | None
    ) -> None:
        self._timer = timer
        self._output_dir = output_dir
        self._summary_writer = writer

    def begin(self) -> None:
        super().begin()
        if self._summary_writer is None and self._output_dir:
            self._summary_writer = FileWriterCache.get(self._output_dir)

    def end(self, session: Session) -> None:
        if self._summary_writer:
            self._summary_writer.flush()


class SummarySaverHook(_WritingHook):
    """Fetches and logs summaries in the first run, and then every so many seconds or steps."""

    def __init__(
        self,
        save_steps: int | None = None,
        save_secs: float | None = None,
        output_dir: StrPath | None = None,
        summary_writer: SummaryWriter | None = None,
        scaffold: Scaffold | None = None,
        summary_op: Any = None,
    ) -> None:
        if (scaffold is None) == (summary_op is None):
            raise ValueError("Exactly one of scaffold and summary_op must be given.")
        super().__init__(SecondOrStepTimer(save_secs, save_steps), output_dir, summary_writer)
        self._scaffold = scaffold or Scaffold(summary_op=summary_op)
        self._next_step = 0

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        is_due = self._timer.should_trigger_for_step(self._next_step)
        return SessionRunArgs(self._scaffold.summary_op) if is_due else None

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        step = self._step(run_context.session)
        self._next_step = step + 1
        if self._summary_writer is None or run_values.results is None:
            return
        if self._timer.last_triggered_step() is None:
            # Makes TensorBoard drop what an interrupted run logged past its last checkpoint.
            self._summary_writer.add_session_log(SessionLog(status=SessionLog.START), step)
        self._timer.update_last_triggered_step(step)
        for summary in nest.flatten(run_values.results):
            self._summary_writer.add_summary(summary, step)


class StepCounterHook(_WritingHook):
    """Logs the steps per second."""

    def __init__(
        self,
        every_n_steps: int | None = 100,
        every_n_secs: float | None = None,
        output_dir: StrPath | None = None,
        summary_writer: SummaryWriter | None = None,
    ) -> None:
        super().__init__(SecondOrStepTimer(every_n_secs, every_n_steps), output_dir, summary_writer)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        step = self._step(run_context.session)
        if self._timer.should_trigger_for_step(step):
            log_step_rate(self._timer, step, self._summary_writer)


class ProfilerHook(StepHook):
    """Traces a run every so many steps or seconds, and writes `timeline-<step>.json`."""

    def __init__(
        self,
        save_steps: int | None = None,
        save_secs: float | None = None,
        output_dir: StrPath = "",
        show_dataflow: bool = True,
        show_memory: bool = False,
    ) -> None:
        self._timer = SecondOrStepTimer(save_secs, save_steps)
        self._folder = output_dir
        self._next_step: int | None = None

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        # The first run is never traced, for it spends its time on planning.
        step = self._next_step
        self._is_due = step is not None and self._timer.should_trigger_for_step(step)
        options = RunOptions(trace_level=RunOptions.FULL_TRACE) if self._is_due else None
        return SessionRunArgs((), options=options)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        step = self._step(run_context.session)
        if self._next_step is None:
            self._timer.update_last_triggered_step(step - 1)
        if self._is_due:
            self._timer.update_last_triggered_step(step)
            writer = FileWriterCache.get(self._folder or ".")
            writer.add_run_metadata(run_values.run_metadata, f"step_{step}")
            trace = Timeline(run_values.run_metadata.step_stats).generate_chrome_trace_format()
            with GFile(os.path.join(self._folder, f"timeline-{step}.json"), "w") as file:
                file.write(trace)
        self._next_step = step + 1
