"""`optimize_loss`: from a loss to a training step, in one call."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import dfgraph as tf
from dfgraph.api import summary, train
from dfgraph.core.composites import values_of
from dfgraph.core.tensor import Tensor, TensorLike
from dfgraph.variables.variable import Variable

Pairs = list[tuple[Any, Variable]]

OPTIMIZER_CLS_NAMES: dict[str, Callable[..., train.Optimizer]] = {
    "Adagrad": train.AdagradOptimizer,
    "Adam": train.AdamOptimizer,
    "Ftrl": train.FtrlOptimizer,
    "Momentum": lambda learning_rate: train.MomentumOptimizer(learning_rate, 0.9),
    "RMSProp": train.RMSPropOptimizer,
    "SGD": train.GradientDescentOptimizer,
}
OPTIMIZER_SUMMARIES = [
    "learning_rate",
    "loss",
    "gradients",
    "gradient_norm",
    "global_gradient_norm",
]


def multiply_gradients(grads_and_vars: Pairs, gradient_multipliers: Mapping[Any, Any]) -> Pairs:
    """Scale the gradients of the variables that have a multiplier, by variable or by name."""

    def scaled(grad: Any, var: Variable) -> Any:
        keys = [key for key in (var, var.name, var.op.name) if key in gradient_multipliers]
        if grad is None or not keys:
            return grad
        if isinstance(grad, tf.IndexedSlices):
            return tf.IndexedSlices(scaled(grad.values, var), grad.indices, grad.dense_shape)
        return grad * tf.cast(gradient_multipliers[keys[0]], grad.dtype)

    return [(scaled(grad, var), var) for grad, var in grads_and_vars]


def add_gradients_summaries(
    grads_and_vars: Pairs, kinds: Iterable[str] = OPTIMIZER_SUMMARIES
) -> None:
    """Add a histogram of each gradient and a scalar of its norm, or those that `kinds` names."""
    for grad, var in grads_and_vars:
        if grad is not None:
            values = values_of(grad)
            label = var.name.replace(":", "_")
            if "gradients" in kinds:
                summary.histogram(f"gradients/{label}", values)
            if "gradient_norm" in kinds:
                summary.scalar(f"gradient_norm/{label}", tf.global_norm([values]))


def optimize_loss(
    loss: TensorLike,
    global_step: Any,
    learning_rate: TensorLike,
    optimizer: Any,
    gradient_noise_scale: TensorLike = None,
    gradient_multipliers: Mapping[Any, Any] | None = None,
    clip_gradients: float | Callable[[Pairs], Pairs] | None = None,
    learning_rate_decay_fn: Callable[[Any, Any], Tensor] | None = None,
    update_ops: Iterable[Any] | None = None,
    variables: Iterable[Variable] | None = None,
    name: str | None = None,
    summaries: Iterable[str] | None = None,
    colocate_gradients_with_ops: bool = False,
    increment_global_step: bool = True,
) -> Tensor:
    """Return the loss, as a tensor that trains for one step when it is run.

    `optimizer` is an optimizer, its class, a name such as "Adam", or a function of the rate.
    """
    kinds = ["loss", "learning_rate", "global_gradient_norm"] if summaries is None else [*summaries]
    if unknown := set(kinds).difference(OPTIMIZER_SUMMARIES):
        raise ValueError(f"summaries must be among {OPTIMIZER_SUMMARIES}, got {unknown}.")
    global_step = train.get_global_step() if global_step is None else global_step
    if learning_rate_decay_fn and learning_rate is not None and global_step is None:
        raise ValueError("learning_rate_decay_fn needs a global step.")
    if isinstance(learning_rate, float) and learning_rate < 0:
        raise ValueError(f"learning_rate must not be negative, got {learning_rate}.")
    with tf.variable_scope(name, "OptimizeLoss", [loss, global_step]):
        updates = tf.get_collection(tf.GraphKeys.UPDATE_OPS) if update_ops is None else update_ops
        with tf.control_dependencies(updates):
            loss = tf.identity(loss)
        rate = learning_rate
        if isinstance(rate, float):
            initializer = tf.constant_initializer(rate)
            rate = tf.get_variable("learning_rate", [], initializer=initializer, trainable=False)
        if rate is not None and learning_rate_decay_fn:
            rate = learning_rate_decay_fn(rate, global_step)
            if "learning_rate" in kinds:
                summary.scalar("learning_rate", rate)
        if "loss" in kinds:
            summary.scalar("loss", loss)

        optimizer = _optimizer_of(optimizer, rate)
        pairs: Pairs = optimizer.compute_gradients(
            loss, variables, colocate_gradients_with_ops=colocate_gradients_with_ops
        )
        pairs = [(grad, var) for grad, var in pairs if grad is not None]
        if gradient_noise_scale is not None:
            pairs = [
                (tf.truncated_normal(var.shape) * gradient_noise_scale + grad, var)
                for grad, var in pairs
            ]
        pairs = multiply_gradients(pairs, gradient_multipliers or {})
        _summarize_norm("gradient_norm", pairs, kinds)
        if callable(clip_gradients):
            pairs = clip_gradients(pairs)
        elif clip_gradients is not None:
            clipped, _ = tf.clip_by_global_norm([grad for grad, _ in pairs], clip_gradients)
            pairs = [(grad, var) for grad, (_, var) in zip(clipped, pairs, strict=True)]
        if clip_gradients is not None:
            _summarize_norm("clipped_gradient_norm", pairs, kinds)
        add_gradients_summaries(pairs, kinds)
        counter = global_step if increment_global_step else None
        with tf.control_dependencies([optimizer.apply_gradients(pairs, counter, "train")]):
            return tf.identity(loss, "control_dependency")


def _summarize_norm(tag: str, pairs: Pairs, kinds: list[str]) -> None:
    if "global_gradient_norm" in kinds or "gradient_norm" in kinds:
        summary.scalar(f"global_norm/{tag}", tf.global_norm(grad for grad, _ in pairs))


def _optimizer_of(optimizer: Any, rate: Any) -> Any:
    if isinstance(optimizer, str):
        if optimizer not in OPTIMIZER_CLS_NAMES:
            raise ValueError(
                f"optimizer must be among {[*OPTIMIZER_CLS_NAMES]}, got {optimizer!r}."
            )
        optimizer = OPTIMIZER_CLS_NAMES[optimizer]
    if callable(optimizer):
        optimizer = optimizer() if rate is None else optimizer(rate)
    if not isinstance(optimizer, train.Optimizer):
        raise ValueError(f"Expected an optimizer, got {optimizer!r}.")
    return optimizer
