"""`tf.contrib.losses`: the losses of `tf.losses`, with the predictions before the labels."""

from __future__ import annotations

import dfgraph as tf
from dfgraph.api import losses
from dfgraph.api.losses import (
    add_loss,
    get_losses,
    get_regularization_losses,
    get_total_loss,
)
from dfgraph.core.tensor import Tensor, TensorLike

__all__ = [
    "absolute_difference",
    "add_loss",
    "compute_weighted_loss",
    "get_losses",
    "get_regularization_losses",
    "get_total_loss",
    "log_loss",
    "mean_squared_error",
    "sigmoid_cross_entropy",
    "softmax_cross_entropy",
    "sparse_softmax_cross_entropy",
]


def _leading(weights: TensorLike, values: TensorLike, fewer: int = 0) -> Tensor:
    """Here weights meet the first axes of the losses, which have `fewer` axes than `values`."""
    tensor, rank = tf.convert_to_tensor(weights), tf.convert_to_tensor(values).rank
    if not tensor.rank or rank is None:
        return tensor
    spare = tensor.rank - (rank - fewer)
    return tf.squeeze(tensor, [-1]) if spare > 0 else tensor[(..., *[None] * -spare)]


def compute_weighted_loss(
    losses: TensorLike, weights: TensorLike = 1.0, scope: str | None = None
) -> Tensor:
    """Return the mean of `losses * weights`, over those whose weight is not zero."""
    return tf.losses.compute_weighted_loss(losses, _leading(weights, losses), scope)


def absolute_difference(
    predictions: TensorLike, labels: TensorLike, weights: TensorLike = 1.0, scope: str | None = None
) -> Tensor:
    """Return the mean magnitude of the errors."""
    return losses.absolute_difference(labels, predictions, _leading(weights, predictions), scope)


def mean_squared_error(
    predictions: TensorLike, labels: TensorLike, weights: TensorLike = 1.0, scope: str | None = None
) -> Tensor:
    """Return the mean square of the errors."""
    return losses.mean_squared_error(labels, predictions, _leading(weights, predictions), scope)


def log_loss(
    predictions: TensorLike,
    labels: TensorLike,
    weights: TensorLike = 1.0,
    epsilon: float = 1e-7,
    scope: str | None = None,
) -> Tensor:
    """Return the mean cross entropy of probabilities."""
    return losses.log_loss(labels, predictions, _leading(weights, predictions), epsilon, scope)


def sigmoid_cross_entropy(
    logits: TensorLike,
    multi_class_labels: TensorLike,
    weights: TensorLike = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
) -> Tensor:
    """Return the mean cross entropy of independent classes."""
    weights = _leading(weights, logits)
    return losses.sigmoid_cross_entropy(multi_class_labels, logits, weights, label_smoothing, scope)


def softmax_cross_entropy(
    logits: TensorLike,
    onehot_labels: TensorLike,
    weights: TensorLike = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
) -> Tensor:
    """Return the mean cross entropy of exclusive classes."""
    weights = _leading(weights, logits, fewer=1)
    return losses.softmax_cross_entropy(onehot_labels, logits, weights, label_smoothing, scope)


def sparse_softmax_cross_entropy(
    logits: TensorLike, labels: TensorLike, weights: TensorLike = 1.0, scope: str | None = None
) -> Tensor:
    """Like `softmax_cross_entropy`, with each class given by its number."""
    return losses.sparse_softmax_cross_entropy(labels, logits, weights, scope)
