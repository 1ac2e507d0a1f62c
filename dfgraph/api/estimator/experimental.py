"""`tf.estimator.experimental`: hooks that stop training early, by the log of its evaluations."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from dfgraph.api import logging, train
from dfgraph.api.estimator.estimator import Estimator
from dfgraph.api.estimator.exporters import logged_results
from dfgraph.api.train.supervision.hook import StepHook

__all__ = [
    "make_early_stopping_hook",
    "stop_if_higher_hook",
    "stop_if_lower_hook",
    "stop_if_no_decrease_hook",
    "stop_if_no_increase_hook",
]

History = dict[int, float]
"""A metric's value at each global step."""


class _EarlyStoppingHook(StepHook):
    def __init__(self, should_stop: Callable[[], bool], timer: train.SecondOrStepTimer) -> None:
        self._should_stop, self._timer = should_stop, timer

    def after_run(self, run_context: Any, run_values: Any) -> None:
        step = self._step(run_context.session)
        if self._timer.should_trigger_for_step(step):
            self._timer.update_last_triggered_step(step)
            if self._should_stop():
                logging.info("Stopping early, at global step %d.", step)
                run_context.request_stop()


def make_early_stopping_hook(
    estimator: Estimator,
    should_stop_fn: Callable[[], bool],
    run_every_secs: float | None = 60,
    run_every_steps: int | None = None,
) -> train.SessionRunHook:
    """Return a hook that calls `should_stop_fn` now and then."""
    timer = train.SecondOrStepTimer(run_every_secs, run_every_steps)
    return _EarlyStoppingHook(should_stop_fn, timer)


def _history(estimator: Estimator, metric: str, folder: str | None, first_step: int) -> History:
    logged = logged_results(os.path.join(folder or estimator.eval_dir(), "events.out.tfevents.*"))
    return {step: results[metric] for step, results in logged.items() if step >= first_step}


def _threshold_hook(sign: int) -> Callable[..., train.SessionRunHook]:
    def hook(
        estimator: Estimator,
        metric_name: str,
        threshold: float,
        eval_dir: str | None = None,
        min_steps: int = 0,
        run_every_secs: float | None = 60,
        run_every_steps: int | None = None,
    ) -> train.SessionRunHook:
        """Return a hook that stops once an evaluation has passed a threshold."""

        def has_passed() -> bool:
            history = _history(estimator, metric_name, eval_dir, min_steps)
            return any(sign * value > sign * threshold for value in history.values())

        return make_early_stopping_hook(estimator, has_passed, run_every_secs, run_every_steps)

    return hook


def _has_stalled(history: History, best: Callable[..., int], patience: int) -> bool:
    return bool(history) and max(history) - best(history, key=history.get) >= patience


stop_if_higher_hook = _threshold_hook(1)
stop_if_lower_hook = _threshold_hook(-1)


def stop_if_no_increase_hook(
    estimator: Estimator,
    metric_name: str,
    max_steps_without_increase: int,
    eval_dir: str | None = None,
    min_steps: int = 0,
    run_every_secs: float | None = 60,
    run_every_steps: int | None = None,
) -> train.SessionRunHook:
    """Return a hook that stops once a metric's highest value is so many steps old."""
    source = estimator, metric_name, eval_dir, min_steps
    return make_early_stopping_hook(
        estimator,
        lambda: _has_stalled(_history(*source), max, max_steps_without_increase),
        run_every_secs,
        run_every_steps,
    )


def stop_if_no_decrease_hook(
    estimator: Estimator,
    metric_name: str,
    max_steps_without_decrease: int,
    eval_dir: str | None = None,
    min_steps: int = 0,
    run_every_secs: float | None = 60,
    run_every_steps: int | None = None,
) -> train.SessionRunHook:
    """Return a hook that stops once a metric's lowest value is so many steps old."""
    source = estimator, metric_name, eval_dir, min_steps
    return make_early_stopping_hook(
        estimator,
        lambda: _has_stalled(_history(*source), min, max_steps_without_decrease),
        run_every_secs,
        run_every_steps,
    )
