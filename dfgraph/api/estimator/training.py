"""`train_and_evaluate`: training that evaluates and exports its checkpoints."""

from __future__ import annotations

import os
import time
from typing import Any, NamedTuple

from dfgraph.api import train
from dfgraph.api.estimator.estimator import Estimator, InputFn
from dfgraph.api.estimator.exporters import Exporter
from dfgraph.api.estimator.specs import Hooks
from dfgraph.runtime.session import Session


class TrainSpec(NamedTuple):
    input_fn: InputFn
    max_steps: int | None = None
    hooks: Hooks = ()


class EvalSpec(NamedTuple):
    """Evaluations start at least `throttle_secs` apart. `start_delay_secs` is for clusters."""

    input_fn: InputFn
    steps: int | None = 100
    name: str | None = None
    hooks: Hooks = ()
    exporters: Any = ()
    start_delay_secs: float = 120
    throttle_secs: float = 600


class _Evaluator(train.CheckpointSaverListener):
    def __init__(self, estimator: Estimator, spec: EvalSpec, max_steps: int | None) -> None:
        self._estimator, self._spec, self._max_steps = estimator, spec, max_steps
        given = spec.exporters or ()
        self._exporters = [given] if isinstance(given, Exporter) else list(given)
        if len({each.name for each in self._exporters}) < len(self._exporters):
            raise ValueError("Each exporter needs a name of its own.")
        self._has_saved = False
        self._evaluated_step: int | None = None
        self._due = time.monotonic()
        self.outcome: tuple[Any, Any] = None, None

    def after_save(self, session: Session, global_step_value: int) -> None:
        if self._has_saved and time.monotonic() >= self._due:  # The first save is before training.
            self._evaluate(global_step_value)
        self._has_saved = True

    def end(self, session: Session, global_step_value: int) -> None:
        if global_step_value != self._evaluated_step:
            self._evaluate(global_step_value)

    def _evaluate(self, step: int) -> None:
        estimator, spec = self._estimator, self._spec
        self._evaluated_step, self._due = step, time.monotonic() + spec.throttle_secs
        checkpoint = estimator.latest_checkpoint()
        results = estimator.evaluate(spec.input_fn, spec.steps, spec.hooks, checkpoint, spec.name)
        is_final = self._max_steps is not None and step >= self._max_steps
        exports = [
            each.export(
                estimator=estimator,
                export_path=os.path.join(estimator.model_dir, "export", each.name),
                checkpoint_path=checkpoint,
                eval_result=results,
                is_the_final_export=is_final,
            )
            for each in self._exporters
        ]
        self.outcome = results, exports


def train_and_evaluate(
    estimator: Estimator, train_spec: TrainSpec, eval_spec: EvalSpec
) -> tuple[Any, Any]:
    """Train, and return the last evaluation's metrics and what each exporter then wrote."""
    if not (isinstance(train_spec, TrainSpec) and isinstance(eval_spec, EvalSpec)):
        raise TypeError(f"Expected a TrainSpec and an EvalSpec, got {train_spec} and {eval_spec}.")
    input_fn, max_steps, hooks = train_spec
    evaluator = _Evaluator(estimator, eval_spec, max_steps)
    estimator.train(input_fn, hooks, max_steps=max_steps, saving_listeners=[evaluator])
    return evaluator.outcome
