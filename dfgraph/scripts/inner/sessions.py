"""`training.evaluation`, and the parts of sessions that training libraries reuse."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import dfgraph as tf
from dfgraph.api import train
from dfgraph.api.train.supervision.monitored import run_with_hooks
from dfgraph.core import nest
from dfgraph.core.tensor import Tensor
from dfgraph.variables.variable import Variable


class _HookedSession:
    """Calls hooks around the runs of a session that something else owns."""

    def __init__(self, sess: tf.Session, hooks: Sequence[train.SessionRunHook]) -> None:
        self._sess, self._hooks, self._should_stop = sess, hooks, False

    def should_stop(self) -> bool:
        return self._should_stop

    def run(
        self, fetches: Any, feed_dict: Any = None, options: Any = None, run_metadata: Any = None
    ) -> Any:
        if self._should_stop:
            raise RuntimeError("Run called even after should_stop requested.")
        own = train.SessionRunArgs(fetches, feed_dict, options)
        result, self._should_stop = run_with_hooks(self._sess, self._hooks, own, run_metadata)
        return result


class _FetchHandler:
    """Lists the tensors and the operations in nested fetches."""

    def __init__(self, graph: tf.Graph, fetches: Any, feeds: Any) -> None:
        self._elements = list(map(graph.as_graph_element, nest.flatten(fetches)))

    def fetches(self) -> list[Any]:
        return [each for each in self._elements if isinstance(each, Tensor)]

    def targets(self) -> list[Any]:
        return [each for each in self._elements if not isinstance(each, Tensor)]


def _get_or_create_eval_step() -> Variable:
    if steps := tf.get_collection(tf.GraphKeys.EVAL_STEP):
        step: Variable = steps[0]
        return step
    keys = [tf.GraphKeys.LOCAL_VARIABLES, tf.GraphKeys.EVAL_STEP]
    return tf.get_variable("eval_step", [], tf.int64, trainable=False, collections=keys)


class _StopAfterNEvalsHook(train.SessionRunHook):
    """Stops after `num_evals` runs, or with None when the input ends."""

    def __init__(self, num_evals: int | None, log_progress: bool = True) -> None:
        self._num_evals = num_evals
        self._evals_completed: Tensor | None = None

    def _set_evals_completed_tensor(self, updated_eval_step: Tensor) -> None:
        self._evals_completed = updated_eval_step

    def before_run(self, run_context: Any) -> train.SessionRunArgs:
        return train.SessionRunArgs(self._evals_completed)

    def after_run(self, run_context: Any, run_values: Any) -> None:
        if self._num_evals is not None and run_values.results >= self._num_evals:
            run_context.request_stop()


def _evaluate_once(
    checkpoint_path: str,
    master: str = "",
    scaffold: Any = None,
    eval_ops: Any = None,
    feed_dict: Any = None,
    final_ops: Any = None,
    final_ops_feed_dict: Any = None,
    hooks: Iterable[Any] | None = None,
    config: Any = None,
) -> Any:
    """Run `eval_ops` until a hook or the input stops them, and return the value of `final_ops`."""
    step = _get_or_create_eval_step()
    final = train.FinalOpsHook(final_ops, final_ops_feed_dict)
    hooks = [*(hooks or ()), final]
    with tf.control_dependencies(nest.flatten(() if eval_ops is None else eval_ops)):
        counted = tf.assign_add(step, 1)
    for hook in hooks:
        if isinstance(hook, _StopAfterNEvalsHook):
            hook._set_evals_completed_tensor(counted)
    creator = train.ChiefSessionCreator(scaffold, master, config, None, checkpoint_path)
    with train.MonitoredSession(creator, hooks) as session:
        while eval_ops is not None and not session.should_stop():
            session.run(counted, feed_dict)
    return final.final_ops_values
