"""`slim.evaluation`: metrics over a number of batches, for one checkpoint or for each new one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from dfgraph.api import summary, train
from dfgraph.api.contrib import training
from dfgraph.api.contrib.training import checkpoints_iterator as checkpoints_iterator
from dfgraph.api.train.supervision.supervisor import USE_DEFAULT, is_default
from dfgraph_proto import ConfigProto
from dfgraph_proto.files import StrPath


def _hooks(
    num_evals: int, logdir: StrPath, summary_op: Any, feeds: Any, given: Any
) -> list[train.SessionRunHook]:
    summary_op = summary.merge_all() if is_default(summary_op) else summary_op
    hooks: list[train.SessionRunHook] = [training.StopAfterNEvalsHook(num_evals)]
    if summary_op is not None:
        hooks.append(training.SummaryAtEndHook(logdir, summary_op=summary_op, feed_dict=feeds))
    return [*hooks, *(given or ())]


def _scaffold(init_op: Any, feeds: Any, init_fn: Any, variables: Any) -> train.Scaffold:
    saver = None if variables is None else train.Saver(variables)
    return train.Scaffold(init_op, feeds, init_fn, saver=saver)


def evaluate_once(
    master: str,
    checkpoint_path: StrPath,
    logdir: StrPath,
    num_evals: int = 1,
    initial_op: Any = None,
    initial_op_feed_dict: Any = None,
    eval_op: Any = None,
    eval_op_feed_dict: Any = None,
    final_op: Any = None,
    final_op_feed_dict: Any = None,
    summary_op: Any = USE_DEFAULT,
    summary_op_feed_dict: Any = None,
    variables_to_restore: Any = None,
    session_config: ConfigProto | None = None,
    hooks: Any = None,
) -> Any:
    """Run `eval_op` `num_evals` times, log the summaries, and return the value of `final_op`."""
    return training.evaluate_once(
        checkpoint_path,
        master,
        _scaffold(initial_op, initial_op_feed_dict, None, variables_to_restore),
        *(eval_op, eval_op_feed_dict, final_op, final_op_feed_dict),
        _hooks(num_evals, logdir, summary_op, summary_op_feed_dict, hooks),
        session_config,
    )


def evaluation_loop(
    master: str,
    checkpoint_dir: StrPath,
    logdir: StrPath,
    num_evals: int = 1,
    initial_op: Any = None,
    initial_op_feed_dict: Any = None,
    init_fn: Callable[..., object] | None = None,
    eval_op: Any = None,
    eval_op_feed_dict: Any = None,
    final_op: Any = None,
    final_op_feed_dict: Any = None,
    summary_op: Any = USE_DEFAULT,
    summary_op_feed_dict: Any = None,
    variables_to_restore: Any = None,
    eval_interval_secs: float = 60,
    max_number_of_evaluations: int | None = None,
    session_config: ConfigProto | None = None,
    timeout: float | None = None,
    timeout_fn: Callable[[], bool] | None = None,
    hooks: Any = None,
) -> Any:
    """Like `evaluate_once`, for each new checkpoint in a folder."""
    return training.evaluate_repeatedly(
        checkpoint_dir,
        master,
        _scaffold(initial_op, initial_op_feed_dict, init_fn, variables_to_restore),
        *(eval_op, eval_op_feed_dict, final_op, final_op_feed_dict, eval_interval_secs),
        _hooks(num_evals, logdir, summary_op, summary_op_feed_dict, hooks),
        *(session_config, max_number_of_evaluations, timeout, timeout_fn),
    )
