"""A training step, and a loop that runs it in a monitored session."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import dfgraph as tf
from dfgraph.api.contrib.layers.optimizers import Pairs, add_gradients_summaries
from dfgraph.api.train import MonitoredTrainingSession, Optimizer, get_or_create_global_step
from dfgraph.api.train.supervision.supervisor import USE_DEFAULT, is_default
from dfgraph.core.tensor import Tensor
from dfgraph.variables.variable import Variable
from dfgraph_proto import ConfigProto, RunMetadata


def clip_gradient_norms(gradients_to_variables: Pairs, max_norm: float) -> Pairs:
    """Clip each gradient to a norm of its own."""
    return [
        (None if grad is None else tf.clip_by_norm(grad, max_norm), var)
        for grad, var in gradients_to_variables
    ]


def clip_gradient_norms_fn(max_norm: float) -> Callable[[Pairs], Pairs]:
    """Return a `transform_grads_fn` that clips."""
    return lambda pairs: clip_gradient_norms(pairs, max_norm)


def create_train_op(
    total_loss: Tensor,
    optimizer: Optimizer,
    global_step: Any = USE_DEFAULT,
    update_ops: Iterable[Any] | None = None,
    variables_to_train: Iterable[Variable] | None = None,
    transform_grads_fn: Callable[[Pairs], Pairs] | None = None,
    summarize_gradients: bool = False,
    gate_gradients: int = Optimizer.GATE_OP,
    aggregation_method: int | None = None,
    colocate_gradients_with_ops: bool = False,
    check_numerics: bool = True,
) -> Tensor:
    """Return the loss, as a tensor that runs the update ops and trains for one step."""
    global_step = get_or_create_global_step() if is_default(global_step) else global_step
    updates = tf.get_collection(tf.GraphKeys.UPDATE_OPS) if update_ops is None else update_ops
    with tf.control_dependencies(updates):
        loss = tf.identity(total_loss)
    pairs = optimizer.compute_gradients(
        loss, variables_to_train, gate_gradients, aggregation_method, colocate_gradients_with_ops
    )
    if transform_grads_fn:
        pairs = transform_grads_fn(pairs)
    if summarize_gradients:
        add_gradients_summaries(pairs)
    step = optimizer.apply_gradients(pairs, global_step)
    with tf.name_scope("train_op"):
        if check_numerics:
            loss = tf.check_numerics(loss, "LossTensor is inf or nan")
        with tf.control_dependencies([step]):
            train_op = tf.identity(loss, "control_dependency")
    tf.add_to_collection(tf.GraphKeys.TRAIN_OP, train_op)
    return train_op


def train(
    train_op: Tensor,
    logdir: str | None,
    master: str = "",
    is_chief: bool = True,
    scaffold: Any = None,
    hooks: Any = None,
    chief_only_hooks: Any = None,
    save_checkpoint_secs: float | None = 600,
    save_summaries_steps: int | None = 100,
    config: ConfigProto | None = None,
    max_wait_secs: float = 7200,
    run_metadata: RunMetadata | None = None,
) -> Any:
    """Run `train_op` until a hook stops it or the input ends. Returns its last value."""
    if logdir is None and is_chief and (save_summaries_steps or save_checkpoint_secs):
        raise ValueError(
            "Without a logdir, set save_summaries_steps and save_checkpoint_secs to None."
        )
    loss = None
    with MonitoredTrainingSession(
        *(master, is_chief, logdir, scaffold, hooks, chief_only_hooks),
        save_checkpoint_secs=save_checkpoint_secs,
        save_summaries_steps=save_summaries_steps,
        config=config,
        max_wait_secs=max_wait_secs,
    ) as session:
        while not session.should_stop():
            loss = session.run(train_op, run_metadata=run_metadata)
    return loss
