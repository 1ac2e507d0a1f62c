"""`tf.contrib.legacy_seq2seq`: decoders and losses over lists that hold a tensor per step."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from typing import Any

import dfgraph as tf
from dfgraph.api import nn, rnn
from dfgraph.api.importing import declare_namespace
from dfgraph.api.layers.base import Scope
from dfgraph.core.dtypes import DTypeLike
from dfgraph.core.tensor import Tensor, TensorLike

__all__ = [
    "basic_rnn_seq2seq",
    "model_with_buckets",
    "rnn_decoder",
    "sequence_loss",
    "sequence_loss_by_example",
]

Steps = Sequence[TensorLike]
LossFunction = Callable[..., Tensor] | None
Decoded = tuple[list[Any], Any]


def rnn_decoder(
    decoder_inputs: Steps,
    initial_state: Any,
    cell: rnn.RNNCell,
    loop_function: Callable[[Any, int], Any] | None = None,
    scope: Scope = None,
) -> Decoded:
    """Return a cell's outputs and last state. `loop_function` makes an output the next input."""
    with tf.variable_scope(scope or "rnn_decoder") as own:
        outputs: list[Any] = []
        state = initial_state
        for step, given in enumerate(decoder_inputs):
            if step:
                if loop_function:
                    with tf.variable_scope("loop_function", reuse=True):
                        given = loop_function(outputs[-1], step)
                own.reuse_variables()
            output, state = cell(given, state)
            outputs.append(output)
    return outputs, state


def basic_rnn_seq2seq(
    encoder_inputs: Steps,
    decoder_inputs: Steps,
    cell: rnn.RNNCell,
    dtype: DTypeLike = tf.float32,
    scope: Scope = None,
) -> Decoded:
    """Encode a sequence with a copy of `cell`, and decode from its last state with `cell`."""
    with tf.variable_scope(scope or "basic_rnn_seq2seq"):
        _, state = rnn.static_rnn(copy.deepcopy(cell), encoder_inputs, dtype=dtype)
        return rnn_decoder(decoder_inputs, state, cell)


def sequence_loss_by_example(
    logits: Steps,
    targets: Steps,
    weights: Steps,
    average_across_timesteps: bool = True,
    softmax_loss_function: LossFunction = None,
    name: str | None = None,
) -> Tensor:
    """Return the weighted cross entropy of each sequence."""
    if not len(logits) == len(targets) == len(weights):
        raise ValueError(
            "logits, targets and weights must have as many steps each, "
            f"got {len(logits)}, {len(targets)} and {len(weights)}."
        )
    loss = softmax_loss_function or _cross_entropy
    with tf.name_scope(name, "sequence_loss_by_example", [*logits, *targets, *weights]):
        steps = zip(logits, targets, weights, strict=True)
        total = tf.add_n([loss(labels=y, logits=x) * weight for x, y, weight in steps])
        return total / (tf.add_n(list(weights)) + 1e-12) if average_across_timesteps else total


def _cross_entropy(labels: TensorLike, logits: TensorLike) -> Tensor:
    return nn.sparse_softmax_cross_entropy_with_logits(
        labels=tf.reshape(labels, [-1]), logits=logits
    )


def sequence_loss(
    logits: Steps,
    targets: Steps,
    weights: Steps,
    average_across_timesteps: bool = True,
    average_across_batch: bool = True,
    softmax_loss_function: LossFunction = None,
    name: str | None = None,
) -> Tensor:
    """Return the mean, or the sum, of `sequence_loss_by_example`."""
    with tf.name_scope(name, "sequence_loss", [*logits, *targets, *weights]):
        losses = sequence_loss_by_example(
            logits, targets, weights, average_across_timesteps, softmax_loss_function
        )
        return (
            tf.reduce_mean(losses, name="truediv")
            if average_across_batch
            else tf.reduce_sum(losses)
        )


def model_with_buckets(
    encoder_inputs: Steps,
    decoder_inputs: Steps,
    targets: Steps,
    weights: Steps,
    buckets: Sequence[tuple[int, int]],
    seq2seq: Callable[[Steps, Steps], Decoded],
    softmax_loss_function: LossFunction = None,
    per_example_loss: bool = False,
    name: str | None = None,
) -> tuple[list[Any], list[Tensor]]:
    """Return the outputs and losses of a model for each pair of lengths, sharing variables."""
    longest_in, longest_out = buckets[-1]
    if len(encoder_inputs) < longest_in or min(len(targets), len(weights)) < longest_out:
        raise ValueError(f"The inputs, targets or weights are too short for bucket {buckets[-1]}.")
    loss: Any = sequence_loss_by_example if per_example_loss else sequence_loss
    outputs: list[Any] = []
    losses = []
    with tf.name_scope(name, "model_with_buckets"):
        for steps_in, steps_out in buckets:
            with tf.variable_scope(tf.get_variable_scope(), reuse=bool(outputs)):
                logits, _ = seq2seq(encoder_inputs[:steps_in], decoder_inputs[:steps_out])
                labels = targets[:steps_out], weights[:steps_out]
                outputs.append(logits)
                losses.append(loss(logits, *labels, softmax_loss_function=softmax_loss_function))
    return outputs, losses


declare_namespace(__name__)
