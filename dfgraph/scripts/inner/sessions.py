"""`training.evaluation`, and the parts of sessions that training libraries reuse."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import dfgraph as tf
from dfgraph.api import train
from dfgraph.api.train.supervision import evaluation
from dfgraph.api.train.supervision.monitored import run_with_hooks
from dfgraph.core import nest
from dfgraph.core.tensor import Tensor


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


def register_session_run_conversion_functions(
    tensor_type: type[Any],
    fetch_function: Callable[[Any], Any],
    feed_function: Any = None,
    feed_function_for_partial_run: Any = None,
) -> None:
    """Let a class that wraps one tensor be fetched and fed as that tensor."""

    def as_graph_element(value: Any) -> Any:
        tensors, assemble = fetch_function(value)
        if len(tensors) != 1 or assemble([probe := object()]) is not probe:
            raise NotImplementedError(f"Fetch or feed the tensors in a {tensor_type.__name__}.")
        return tensors[0]

    tensor_type._as_graph_element = as_graph_element


def _load_global_step_from_checkpoint_dir(checkpoint_dir: str) -> Any:
    latest = train.latest_checkpoint(checkpoint_dir)
    return train.load_variable(latest, tf.GraphKeys.GLOBAL_STEP) if latest else 0


_get_or_create_eval_step = evaluation.get_or_create_eval_step
_StopAfterNEvalsHook = evaluation.StopAfterNEvalsHook
_evaluate_once = evaluation.evaluate_once
