"""The hooks that stop, feed and watch a training loop."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from dfgraph.api import logging
from dfgraph.api.train.coordinator import Coordinator
from dfgraph.api.train.supervision.hook import (
    SecondOrStepTimer,
    SessionRunArgs,
    SessionRunContext,
    SessionRunHook,
    SessionRunValues,
    StepHook,
)
from dfgraph.core.graph import get_default_graph
from dfgraph.runtime.session import Session

_POLL_SECONDS = 0.1


class StopAtStepHook(StepHook):
    """Stops when the global step reaches `last_step`, or has grown by `num_steps`."""

    def __init__(self, num_steps: int | None = None, last_step: int | None = None) -> None:
        if (num_steps is None) == (last_step is None):
            raise ValueError("Exactly one of num_steps and last_step must be given.")
        self._num_steps = num_steps or 0
        self._last_step = last_step

    def after_create_session(self, session: Session, coord: Coordinator) -> None:
        if self._last_step is None:
            self._last_step = self._step(session) + self._num_steps

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if self._step(run_context.session) >= (self._last_step or 0):
            run_context.request_stop()


class GlobalStepWaiterHook(StepHook):
    """Holds back the first run until other workers have reached a global step."""

    def __init__(self, wait_until_step: int) -> None:
        self._wait_until_step = wait_until_step

    def before_run(self, run_context: SessionRunContext) -> None:
        while self._wait_until_step and self._step(run_context.session) < self._wait_until_step:
            time.sleep(_POLL_SECONDS)
        self._wait_until_step = 0


class LoggingTensorHook(SessionRunHook):
    """Logs tensors, given in a list or by label in a dict, at the level INFO."""

    def __init__(
        self,
        tensors: Mapping[str, Any] | Iterable[Any],
        every_n_iter: int | None = None,
        every_n_secs: float | None = None,
        at_end: bool = False,
        formatter: Callable[[dict[Any, Any]], str] | None = None,
    ) -> None:
        if every_n_iter is not None and every_n_iter <= 0:
            raise ValueError(f"every_n_iter must be positive, got {every_n_iter}.")
        only_at_end = at_end and every_n_iter is None and every_n_secs is None
        self._timer = None if only_at_end else SecondOrStepTimer(every_n_secs, every_n_iter)
        self._tensors = dict(tensors) if isinstance(tensors, Mapping) else {t: t for t in tensors}
        self._at_end = at_end
        self._formatter = formatter or _labelled

    def begin(self) -> None:
        graph = get_default_graph()
        self._runs = 0
        self._fetches = {
            label: graph.as_graph_element(f"{t}:0" if isinstance(t, str) and ":" not in t else t)
            for label, t in self._tensors.items()
        }
        if self._timer:
            self._timer.reset()

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        if not (self._timer and self._timer.should_trigger_for_step(self._runs)):
            return None
        self._timer.update_last_triggered_step(self._runs)
        return SessionRunArgs(self._fetches)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        self._runs += 1
        if run_values.results is not None:
            logging.info("%s", self._formatter(run_values.results))

    def end(self, session: Session) -> None:
        if self._at_end:
            logging.info("%s", self._formatter(session.run(self._fetches)))


def _labelled(values: dict[Any, Any]) -> str:
    return ", ".join(f"{label} = {value!s}" for label, value in values.items())


class NanLossDuringTrainingError(RuntimeError):
    def __str__(self) -> str:
        return "NaN loss during training."


class NanTensorHook(SessionRunHook):
    """Raises when the loss is NaN or, without `fail_on_nan_loss`, stops."""

    def __init__(self, loss_tensor: Any, fail_on_nan_loss: bool = True) -> None:
        self._loss_tensor = loss_tensor
        self._fail_on_nan_loss = fail_on_nan_loss

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        return SessionRunArgs(self._loss_tensor)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if np.isnan(run_values.results).any():
            if self._fail_on_nan_loss:
                raise NanLossDuringTrainingError
            logging.warning("Stopping, because the loss is NaN.")
            run_context.request_stop()


class FinalOpsHook(SessionRunHook):
    """Runs `final_ops` at the end, and keeps the result in `final_ops_values`."""

    def __init__(self, final_ops: Any, final_ops_feed_dict: Any = None) -> None:
        self._final_ops = final_ops
        self._feed_dict = final_ops_feed_dict
        self.final_ops_values: Any = None

    def end(self, session: Session) -> None:
        if self._final_ops is not None:
            self.final_ops_values = session.run(self._final_ops, self._feed_dict)


class FeedFnHook(SessionRunHook):
    """Adds the feeds that `feed_fn` returns to each run."""

    def __init__(self, feed_fn: Callable[[], Any]) -> None:
        self.feed_fn = feed_fn

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        return SessionRunArgs(None, self.feed_fn())
