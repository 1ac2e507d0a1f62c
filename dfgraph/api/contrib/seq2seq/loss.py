"""The loss of a batch of sequences."""

from __future__ import annotations

from collections.abc import Callable

import dfgraph as tf
from dfgraph.api import nn
from dfgraph.core.tensor import Tensor, TensorLike


def sequence_loss(
    logits: TensorLike,
    targets: TensorLike,
    weights: TensorLike,
    average_across_timesteps: bool = True,
    average_across_batch: bool = True,
    sum_over_timesteps: bool = False,
    sum_over_batch: bool = False,
    softmax_loss_function: Callable[..., Tensor] | None = None,
    name: str | None = None,
) -> Tensor:
    """Return the weighted cross entropy of logits shaped [batch, time, classes].

    Averaging divides by the sum of the weights; "summing", by the number that are not zero.
    """
    averaged = [
        axis for axis, on in enumerate((average_across_batch, average_across_timesteps)) if on
    ]
    summed = [axis for axis, on in enumerate((sum_over_batch, sum_over_timesteps)) if on]
    if averaged and summed:
        raise ValueError("To use sum_over_*, set both average_across_* to False.")
    with tf.name_scope(name, "sequence_loss", [logits, targets, weights]):
        logits, targets, weights = map(tf.convert_to_tensor, (logits, targets, weights))
        if logits.rank not in (3, None) or {targets.rank, weights.rank} - {2, None}:
            raise ValueError(
                "logits must be [batch, time, classes], and targets and weights [batch, time]; "
                f"got {logits.shape}, {targets.shape} and {weights.shape}."
            )
        loss = softmax_loss_function or nn.sparse_softmax_cross_entropy_with_logits
        rows = tf.reshape(logits, [-1, tf.shape(logits)[2]])
        flat = loss(labels=tf.reshape(targets, [-1]), logits=rows)
        losses: Tensor = tf.reshape(flat, tf.shape(weights)) * weights
        if not (axes := averaged or summed):
            return losses
        shares = weights if averaged else tf.cast(tf.not_equal(weights, 0), weights.dtype)
        return tf.div_no_nan(tf.reduce_sum(losses, axes), tf.reduce_sum(shares, axes))
