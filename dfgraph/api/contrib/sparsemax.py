"""`tf.contrib.sparsemax`: a softmax that gives exact zeros (Martins and Astudillo, 2016)."""

from __future__ import annotations

import dfgraph as tf
from dfgraph.core.tensor import Tensor, TensorLike

__all__ = ["sparsemax", "sparsemax_loss"]


def sparsemax(logits: TensorLike, name: str | None = None) -> Tensor:
    """Return the nearest probabilities to each row. One with NaN, or no finite top, gives NaN."""
    with tf.name_scope(name, "sparsemax", [logits]):
        logits = tf.convert_to_tensor(logits, name="logits")
        falling = tf.nn.top_k(logits, tf.shape(logits)[1]).values
        sums, counts = tf.cumsum(falling, 1), tf.cumsum(tf.ones_like(falling), 1)
        kept = tf.reduce_sum(tf.cast(1 + counts * falling > sums, tf.int32), 1, keepdims=True)
        total = tf.batch_gather(sums, tf.maximum(kept - 1, 0))
        shares = tf.nn.relu(logits - (total - 1) / tf.cast(kept, logits.dtype))
        is_undefined = tf.equal(kept[:, 0], 0) | tf.is_nan(sums[:, -1])
        return tf.where(is_undefined, tf.zeros_like(shares) + float("nan"), shares)


def sparsemax_loss(
    logits: TensorLike, sparsemax: TensorLike, labels: TensorLike, name: str | None = None
) -> Tensor:
    """Return each row's loss, given its `sparsemax` and the wanted probabilities."""
    with tf.name_scope(name, "sparsemax_loss", [logits, sparsemax, labels]):
        logits, shares, labels = map(tf.convert_to_tensor, (logits, sparsemax, labels))

        def gain(weights: Tensor) -> Tensor:  # A logit of minus infinity without weight adds 0.
            is_masked = tf.equal(weights, 0) & tf.is_inf(logits)
            return weights * (tf.where(is_masked, tf.zeros_like(logits), logits) - weights / 2)

        return tf.reduce_sum(gain(shares) - gain(labels), 1)
