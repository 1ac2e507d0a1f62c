"""What a `model_fn` is told, and what it returns."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, Self

import dfgraph as tf
from dfgraph.api import train
from dfgraph.api.estimator.export import ExportOutput, PredictOutput
from dfgraph.api.saved_model.signature_constants import DEFAULT_SERVING_SIGNATURE_DEF_KEY
from dfgraph.core import nest

Hooks = Iterable[train.SessionRunHook] | None


class ModeKeys:
    TRAIN = "train"
    EVAL = "eval"
    PREDICT = "infer"


_REQUIRED = {"train": ("loss", "train_op"), "eval": ("loss",), "infer": ("predictions",)}


class _SpecFields(NamedTuple):
    mode: str
    predictions: Any
    loss: Any
    train_op: Any
    eval_metric_ops: dict[str, Any]
    export_outputs: Any
    training_chief_hooks: tuple[train.SessionRunHook, ...]
    training_hooks: tuple[train.SessionRunHook, ...]
    scaffold: train.Scaffold
    evaluation_hooks: tuple[train.SessionRunHook, ...]
    prediction_hooks: tuple[train.SessionRunHook, ...]


class EstimatorSpec(_SpecFields):
    """A model in one mode.

    Training needs `loss` and `train_op`, evaluation `loss`, and prediction `predictions`.
    """

    def __new__(
        cls,
        mode: str,
        predictions: Any = None,
        loss: Any = None,
        train_op: Any = None,
        eval_metric_ops: Mapping[str, Any] | None = None,
        export_outputs: Mapping[str, ExportOutput] | None = None,
        training_chief_hooks: Hooks = None,
        training_hooks: Hooks = None,
        scaffold: train.Scaffold | None = None,
        evaluation_hooks: Hooks = None,
        prediction_hooks: Hooks = None,
    ) -> Self:
        given = {"predictions": predictions, "loss": loss, "train_op": train_op}
        for name in _REQUIRED.get(mode, ()):
            if given[name] is None:
                raise ValueError(f"Missing {name}, which the mode {mode!r} needs.")
        for name, value in given.items():
            for each in () if value is None else nest.flatten(value):
                if not hasattr(each, "graph"):
                    raise TypeError(f"{name} must be made of tensors, got {each!r}.")
                if each.graph is not tf.get_default_graph():
                    raise ValueError(f"{name} is from another graph. Build it within model_fn.")
        if loss is not None:
            if loss.shape.num_elements() not in (None, 1):
                raise ValueError(f"The loss must be a scalar, got {loss}.")
            loss = loss if loss.shape.ndims == 0 else tf.reshape(loss, [])
        for name, metric in (eval_metric_ops or {}).items():
            if not (isinstance(metric, tuple) and len(metric) == 2):
                raise TypeError(f"The metric {name!r} must be (value, update_op), got {metric!r}.")
        if mode == ModeKeys.PREDICT:
            export_outputs = _with_default(export_outputs, predictions)
        return super().__new__(
            cls,
            mode,
            {} if predictions is None else predictions,
            loss,
            train_op,
            dict(eval_metric_ops or {}),
            export_outputs,
            checked_hooks(training_chief_hooks),
            checked_hooks(training_hooks),
            scaffold or train.Scaffold(),
            checked_hooks(evaluation_hooks),
            checked_hooks(prediction_hooks),
        )

    def _replace(self, **changes: Any) -> Self:
        return type(self)(**self._asdict() | changes)


def _with_default(outputs: Any, predictions: Any) -> dict[str, ExportOutput]:
    default = DEFAULT_SERVING_SIGNATURE_DEF_KEY
    if outputs is None:
        return {default: PredictOutput(predictions)}
    if not (
        isinstance(outputs, dict) and all(isinstance(x, ExportOutput) for x in outputs.values())
    ):
        raise TypeError(f"export_outputs must be a dict of ExportOutputs, got {outputs!r}.")
    if default not in outputs and len(outputs) != 1:
        raise ValueError(f"Of several export_outputs, one must have the key {default!r}.")
    return {default: next(iter(outputs.values())), **outputs}


def checked_hooks(hooks: Hooks) -> tuple[train.SessionRunHook, ...]:
    hooks = tuple(hooks or ())
    if not all(isinstance(hook, train.SessionRunHook) for hook in hooks):
        raise TypeError(f"Every hook must be a SessionRunHook, got {hooks}.")
    return hooks


def parameters_of(function: Callable[..., Any]) -> list[str]:
    """Return the names of a function's arguments, without those that a `partial` has set."""
    bound = getattr(function, "keywords", ())
    return [
        name
        for name, each in inspect.signature(function).parameters.items()
        if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL) and name not in bound
    ]


def call_with(function: Callable[..., Any], **offered: Any) -> Any:
    """Call a function with those of the arguments that it names."""
    return function(**{name: offered[name] for name in parameters_of(function) if name in offered})


class WarmStartSettings(NamedTuple):
    """The arguments of `tf.train.warm_start`."""

    ckpt_to_initialize_from: Any
    vars_to_warm_start: Any = ".*"
    var_name_to_vocab_info: Any = None
    var_name_to_prev_var_name: Any = None
