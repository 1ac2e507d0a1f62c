"""`slim.learning`: a training step, and a loop that runs it under a `Supervisor`."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

import dfgraph as tf
from dfgraph.api import logging
from dfgraph.api.contrib.layers.optimizers import Pairs, add_gradients_summaries, multiply_gradients
from dfgraph.api.contrib.training import loops
from dfgraph.api.contrib.training.loops import clip_gradient_norms
from dfgraph.api.train import Optimizer, Supervisor, get_or_create_global_step
from dfgraph.api.train.supervision.supervisor import USE_DEFAULT, is_default
from dfgraph.core.graph import Graph
from dfgraph.core.tensor import Tensor
from dfgraph.runtime.session import Session
from dfgraph.variables.variable import Variable
from dfgraph_proto import ConfigProto
from dfgraph_proto.files import StrPath

__all__ = [
    "add_gradients_summaries",
    "clip_gradient_norms",
    "create_train_op",
    "multiply_gradients",
    "train",
    "train_step",
]


def create_train_op(
    total_loss: Tensor,
    optimizer: Optimizer,
    global_step: Any = USE_DEFAULT,
    update_ops: Iterable[Any] | None = None,
    variables_to_train: Iterable[Variable] | None = None,
    clip_gradient_norm: float = 0,
    summarize_gradients: bool = False,
    gate_gradients: int = Optimizer.GATE_OP,
    aggregation_method: int | None = None,
    colocate_gradients_with_ops: bool = False,
    gradient_multipliers: Mapping[Any, Any] | None = None,
    check_numerics: bool = True,
) -> Tensor:
    """Return the loss, as a tensor that runs the update ops and trains for one step."""

    def transform(pairs: Pairs) -> Pairs:
        pairs = multiply_gradients(pairs, gradient_multipliers or {})
        return clip_gradient_norms(pairs, clip_gradient_norm) if clip_gradient_norm > 0 else pairs

    return loops.create_train_op(
        *(total_loss, optimizer, global_step, update_ops, variables_to_train, transform),
        *(summarize_gradients, gate_gradients, aggregation_method, colocate_gradients_with_ops),
        check_numerics,
    )


def train_step(
    sess: Session, train_op: Tensor, global_step: Any, train_step_kwargs: Mapping[str, Any]
) -> tuple[Any, bool]:
    """Run one step, and return its loss and whether to stop."""
    start = time.monotonic()
    loss = sess.run(train_op)
    seconds = time.monotonic() - start
    checks = {key: train_step_kwargs.get(key, ()) for key in ("should_log", "should_stop")}
    step, answers = sess.run((global_step, checks))
    if answers["should_log"]:
        logging.info("global step %d: loss = %.4f (%.3f sec/step)", step, loss, seconds)
    return loss, bool(answers["should_stop"])


def train(
    train_op: Tensor,
    logdir: StrPath | None,
    train_step_fn: Callable[..., tuple[Any, bool]] = train_step,
    train_step_kwargs: Any = USE_DEFAULT,
    log_every_n_steps: int = 1,
    graph: Graph | None = None,
    master: str = "",
    is_chief: bool = True,
    global_step: Any = None,
    number_of_steps: int | None = None,
    init_op: Any = USE_DEFAULT,
    init_feed_dict: Any = None,
    local_init_op: Any = USE_DEFAULT,
    init_fn: Callable[[Session], object] | None = None,
    ready_op: Any = USE_DEFAULT,
    summary_op: Any = USE_DEFAULT,
    save_summaries_secs: float = 600,
    summary_writer: Any = USE_DEFAULT,
    startup_delay_steps: int = 0,
    saver: Any = None,
    save_interval_secs: float = 600,
    sync_optimizer: None = None,
    session_config: ConfigProto | None = None,
    session_wrapper: Callable[[Session], Any] | None = None,
    trace_every_n_steps: None = None,
    ignore_live_threads: bool = False,
) -> Any:
    """Train until the global step is `number_of_steps` or the input ends. Returns the last loss."""
    if sync_optimizer or trace_every_n_steps:
        raise NotImplementedError("sync_optimizer and trace_every_n_steps are unsupported.")
    if logdir is None and (saver or not (summary_op is None or is_default(summary_op))):
        raise ValueError("A saver or a summary_op needs a logdir.")
    if number_of_steps is not None and number_of_steps <= 0:
        raise ValueError(f"number_of_steps must be positive or None, got {number_of_steps}.")
    with (graph or tf.get_default_graph()).as_default():
        global_step = get_or_create_global_step() if global_step is None else global_step
        if is_default(train_step_kwargs):
            train_step_kwargs = {}
            if number_of_steps:
                train_step_kwargs["should_stop"] = global_step >= number_of_steps
            if log_every_n_steps > 0:
                train_step_kwargs["should_log"] = tf.equal(global_step % log_every_n_steps, 0)
        supervisor = Supervisor(
            ready_op=ready_op,
            is_chief=is_chief,
            init_op=init_op,
            init_feed_dict=init_feed_dict,
            local_init_op=local_init_op,
            logdir=logdir,
            summary_op=summary_op,
            saver=saver or USE_DEFAULT,
            global_step=global_step,
            save_summaries_secs=save_summaries_secs,
            save_model_secs=save_interval_secs,
            summary_writer=summary_writer,
            init_fn=init_fn,
        )
    loss, done = None, False
    with supervisor.managed_session(master, session_config) as sess:
        first = 0 if is_chief else min(startup_delay_steps, number_of_steps or startup_delay_steps)
        while first and sess.run(global_step) < first:
            time.sleep(1)
        stepping = session_wrapper(sess) if session_wrapper else sess
        with suppress(tf.errors.OutOfRangeError):
            while not (done or supervisor.should_stop()):
                loss, done = train_step_fn(stepping, train_op, global_step, train_step_kwargs)
        # So that no thread saves at the same time.
        supervisor.stop(close_summary_writer=False, ignore_live_threads=ignore_live_threads)
        if supervisor.save_path:
            supervisor.saver.save(sess, supervisor.save_path, global_step)
    return loss
