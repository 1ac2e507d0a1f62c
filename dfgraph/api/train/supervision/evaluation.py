"""Evaluating checkpoints: one, or each that a training run writes."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

from dfgraph.api.train.steps import get_or_create_global_step
from dfgraph.api.train.supervision.creators import ChiefSessionCreator
from dfgraph.api.train.supervision.hook import SessionRunArgs, SessionRunHook, StepHook
from dfgraph.api.train.supervision.hooks import FinalOpsHook
from dfgraph.api.train.supervision.monitored import MonitoredSession
from dfgraph.api.train.supervision.scaffold import Scaffold
from dfgraph.api.train.watching import checkpoints_iterator
from dfgraph.core import dtypes, nest
from dfgraph.core.collections import GraphKeys
from dfgraph.core.default_graph import control_dependencies, get_collection
from dfgraph.core.tensor import Tensor
from dfgraph.ops.state import assign_add
from dfgraph.ops.summary.merging import merge_all
from dfgraph.ops.summary.writers import FileWriterCache
from dfgraph.runtime.session import Session
from dfgraph.variables.initializers import Zeros
from dfgraph.variables.sharing import get_variable
from dfgraph.variables.variable import Variable
from dfgraph_proto import ConfigProto
from dfgraph_proto.files import StrPath


def get_or_create_eval_step() -> Variable:
    """Return the local variable that counts the runs of an evaluation."""
    if steps := get_collection(GraphKeys.EVAL_STEP):
        step: Variable = steps[0]
        return step
    keys = [GraphKeys.LOCAL_VARIABLES, GraphKeys.EVAL_STEP]
    return get_variable("eval_step", [], dtypes.int64, Zeros(), trainable=False, collections=keys)


class StopAfterNEvalsHook(SessionRunHook):
    """Stops after `num_evals` runs, or with None when the input ends."""

    def __init__(self, num_evals: int | None, log_progress: bool = True) -> None:
        self._num_evals = num_evals
        self._evals_completed: Tensor | None = None

    def _set_evals_completed_tensor(self, updated_eval_step: Tensor) -> None:
        self._evals_completed = updated_eval_step

    def before_run(self, run_context: Any) -> SessionRunArgs:
        return SessionRunArgs(self._evals_completed)

    def after_run(self, run_context: Any, run_values: Any) -> None:
        if self._num_evals is not None and run_values.results >= self._num_evals:
            run_context.request_stop()


def _evaluator(
    master: str,
    scaffold: Scaffold | None,
    eval_ops: Any,
    feed_dict: Any,
    final: FinalOpsHook,
    hooks: Iterable[SessionRunHook] | None,
    config: ConfigProto | None,
) -> Callable[[StrPath | None], Any]:
    """Return the function that evaluates a checkpoint."""
    step, all_hooks = get_or_create_eval_step(), [*(hooks or ()), final]
    with control_dependencies(nest.flatten(() if eval_ops is None else eval_ops)):
        counted = assign_add(step, 1)
    for hook in all_hooks:
        if isinstance(hook, StopAfterNEvalsHook):
            hook._set_evals_completed_tensor(counted)

    def evaluate(checkpoint: StrPath | None) -> Any:
        creator = ChiefSessionCreator(scaffold, master, config, None, checkpoint)
        with MonitoredSession(creator, all_hooks) as session:
            while eval_ops is not None and not session.should_stop():
                session.run(counted, feed_dict)
        return final.final_ops_values

    return evaluate


def evaluate_once(
    checkpoint_path: StrPath | None,
    master: str = "",
    scaffold: Scaffold | None = None,
    eval_ops: Any = None,
    feed_dict: Any = None,
    final_ops: Any = None,
    final_ops_feed_dict: Any = None,
    hooks: Iterable[SessionRunHook] | None = None,
    config: ConfigProto | None = None,
) -> Any:
    """Run `eval_ops` until a hook or the input stops them, and return the value of `final_ops`."""
    final = FinalOpsHook(final_ops, final_ops_feed_dict)
    return _evaluator(master, scaffold, eval_ops, feed_dict, final, hooks, config)(checkpoint_path)


def evaluate_repeatedly(
    checkpoint_dir: StrPath,
    master: str = "",
    scaffold: Scaffold | None = None,
    eval_ops: Any = None,
    feed_dict: Any = None,
    final_ops: Any = None,
    final_ops_feed_dict: Any = None,
    eval_interval_secs: float = 60,
    hooks: Iterable[SessionRunHook] | None = None,
    config: ConfigProto | None = None,
    max_number_of_evaluations: int | None = None,
    timeout: float | None = None,
    timeout_fn: Callable[[], bool] | None = None,
) -> Any:
    """Like `evaluate_once`, for each new checkpoint in a folder. Return the last result."""
    final = FinalOpsHook(final_ops, final_ops_feed_dict)
    evaluate = _evaluator(master, scaffold, eval_ops, feed_dict, final, hooks, config)
    checkpoints = checkpoints_iterator(checkpoint_dir, eval_interval_secs, timeout, timeout_fn)
    for checkpoint in islice(checkpoints, max_number_of_evaluations):
        evaluate(checkpoint)
    return final.final_ops_values


class SummaryAtEndHook(StepHook):
    """Logs summaries, by default all, when an evaluation ends."""

    def __init__(
        self,
        log_dir: StrPath | None = None,
        summary_writer: Any = None,
        summary_op: Any = None,
        feed_dict: Any = None,
    ) -> None:
        if not (log_dir or summary_writer):
            raise ValueError("Give log_dir or summary_writer.")
        self._writer = summary_writer or FileWriterCache.get(log_dir or "")
        self._summary_op, self._feed_dict = summary_op, feed_dict

    def begin(self) -> None:
        get_or_create_global_step()
        super().begin()
        if self._summary_op is None:
            self._summary_op = merge_all()

    def end(self, session: Session) -> None:
        if self._summary_op is not None:
            logged = session.run(self._summary_op, self._feed_dict)
            self._writer.add_summary(logged, self._step(session))
        self._writer.flush()
