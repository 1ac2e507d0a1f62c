"""`tf.losses`: weighted losses, reduced to one number and added to a collection."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from dfgraph.api.nn.weighting import checked_weights, require_same_shape, squeezed_to
from dfgraph.core.collections import GraphKeys
from dfgraph.core.default_graph import add_to_collection, get_collection
from dfgraph.ops.array import broadcast_to, rank, shape, size
from dfgraph.ops.array import range as arange
from dfgraph.ops.basic import constant, stop_gradient
from dfgraph.ops.kit import (
    Tensor,
    TensorLike,
    convert_to_tensor,
    dtypes,
    name_scope,
    renamed_argument,
)
from dfgraph.ops.math import (
    abs,
    add_n,
    cast,
    div_no_nan,
    log,
    minimum,
    multiply,
    not_equal,
    reduce_sum,
    square,
    squared_difference,
)
from dfgraph.ops.nn import losses as entropies
from dfgraph.ops.nn.activations import relu

__all__ = [
    "Reduction",
    "absolute_difference",
    "add_loss",
    "compute_weighted_loss",
    "cosine_distance",
    "get_losses",
    "get_regularization_loss",
    "get_regularization_losses",
    "get_total_loss",
    "hinge_loss",
    "huber_loss",
    "log_loss",
    "mean_pairwise_squared_error",
    "mean_squared_error",
    "sigmoid_cross_entropy",
    "softmax_cross_entropy",
    "sparse_softmax_cross_entropy",
]

Collection = Hashable | None
"""The collection that a loss joins, if any."""


class Reduction:
    """How weighted losses become one number. `MEAN` divides by the sum of the weights."""

    NONE = "none"
    SUM = "weighted_sum"
    MEAN = "weighted_mean"
    SUM_OVER_BATCH_SIZE = "weighted_sum_over_batch_size"
    SUM_BY_NONZERO_WEIGHTS = SUM_OVER_NONZERO_WEIGHTS = "weighted_sum_by_nonzero_weights"

    @classmethod
    def all(cls) -> tuple[str, ...]:
        return cls.NONE, cls.SUM, cls.MEAN, cls.SUM_OVER_BATCH_SIZE, cls.SUM_BY_NONZERO_WEIGHTS

    @classmethod
    def validate(cls, key: str) -> None:
        if key not in cls.all():
            raise ValueError(f"reduction must be one of {', '.join(cls.all())}; got {key!r}")


def add_loss(loss: Tensor, loss_collection: Collection = GraphKeys.LOSSES) -> None:
    """Count `loss` towards `get_total_loss`."""
    if loss_collection:
        add_to_collection(loss_collection, loss)


def get_losses(scope: str | None = None, loss_collection: Hashable = GraphKeys.LOSSES) -> list[Any]:
    """Return the losses added so far, or those within `scope`."""
    return get_collection(loss_collection, scope)


def get_regularization_losses(scope: str | None = None) -> list[Any]:
    """Return what the regularizers of variables have added."""
    return get_collection(GraphKeys.REGULARIZATION_LOSSES, scope)


def get_regularization_loss(
    scope: str | None = None, name: str = "total_regularization_loss"
) -> Tensor:
    """Return the sum of the regularization losses, which is 0 if there are none."""
    losses = get_regularization_losses(scope)
    return add_n(losses, name) if losses else constant(0.0)


def get_total_loss(
    add_regularization_losses: bool = True, name: str = "total_loss", scope: str | None = None
) -> Tensor:
    """Return the sum of all losses."""
    penalties = get_regularization_losses(scope) if add_regularization_losses else []
    return add_n(get_losses(scope) + penalties, name)


def compute_weighted_loss(
    losses: TensorLike,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: Collection = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """Return `losses * weights`, reduced. `weights` is a scalar or has the rank of `losses`."""
    Reduction.validate(reduction)
    with name_scope(scope, "weighted_loss", [losses, weights]):
        given = convert_to_tensor(losses)
        values = cast(given, dtypes.float32)
        weights = checked_weights(weights, values)
        loss = multiply(values, weights)
        if reduction != Reduction.NONE:
            loss = reduce_sum(loss)
        if reduction not in (Reduction.NONE, Reduction.SUM):
            loss = div_no_nan(loss, _divisor(values, weights, reduction), "value")
        result = cast(loss, given.dtype)
        add_loss(result, loss_collection)
        return result


def _divisor(losses: Tensor, weights: Tensor, reduction: str) -> Any:
    count = cast(size(losses), losses.dtype)
    if reduction == Reduction.SUM_OVER_BATCH_SIZE:
        return count
    shares = weights if reduction == Reduction.MEAN else cast(not_equal(weights, 0), losses.dtype)
    return shares * count if weights.rank == 0 else reduce_sum(shares)


def _pair(
    labels: TensorLike, predictions: TensorLike, dtype: Any = dtypes.float32
) -> tuple[Tensor, Tensor]:
    """Return both as `dtype`, or if that is None in the type of `predictions`."""
    if labels is None or predictions is None:
        raise ValueError("labels and predictions must not be None.")
    predictions = convert_to_tensor(predictions)
    labels, predictions = (cast(each, dtype or predictions.dtype) for each in (labels, predictions))
    require_same_shape(labels, predictions)
    return labels, predictions


def absolute_difference(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: Collection = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """Return the mean distance between `predictions` and `labels`."""
    with name_scope(scope, "absolute_difference", [predictions, labels, weights]) as scope:
        labels, predictions = _pair(labels, predictions)
        losses = abs(predictions - labels)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def mean_squared_error(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: Collection = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """Return the mean squared distance between `predictions` and `labels`."""
    with name_scope(scope, "mean_squared_error", [predictions, labels, weights]) as scope:
        losses = squared_difference(*_pair(labels, predictions))
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def huber_loss(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = 1.0,
    delta: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: Collection = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """Return a loss that is quadratic in errors up to `delta`, and linear beyond."""
    with name_scope(scope, "huber_loss", [predictions, labels, weights]) as scope:
        labels, predictions = _pair(labels, predictions)
        errors = abs(predictions - labels)
        near = minimum(errors, delta)
        losses = 0.5 * near * near + delta * (errors - near)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def cosine_distance(
    labels: TensorLike,
    predictions: TensorLike,
    axis: int | None = None,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: Collection = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
    dim: int | None = None,
) -> Tensor:
    """Return 1 minus the dot product along `axis` of vectors that have unit length already."""
    axis = renamed_argument("axis", axis, "dim", dim)
    if axis is None:
        raise ValueError("You must specify 'axis'.")
    with name_scope(scope, "cosine_distance_loss", [predictions, labels, weights]) as scope:
        labels, predictions = _pair(labels, predictions)
        losses = 1 - reduce_sum(predictions * labels, axis, keepdims=True)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def hinge_loss(
    labels: TensorLike,
    logits: TensorLike,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: Collection = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """Return how far `logits` fall short of a margin of 1, for labels of 0 or 1."""
    with name_scope(scope, "hinge_loss", [logits, labels, weights]) as scope:
        labels, logits = _pair(labels, logits)
        losses = relu(1 - (2 * labels - 1) * logits)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def log_loss(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = 1.0,
    epsilon: float = 1e-7,
    scope: str | None = None,
    loss_collection: Collection = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """Return the binary cross-entropy of `predictions`, which are probabilities."""
    with name_scope(scope, "log_loss", [predictions, labels, weights]) as scope:
        labels, chances = _pair(labels, predictions)
        losses = -labels * log(chances + epsilon) - (1 - labels) * log(1 - chances + epsilon)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def mean_pairwise_squared_error(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: Collection = GraphKeys.LOSSES,
) -> Tensor:
    """Return the squared error of the differences within each example, summed over the batch."""
    with name_scope(scope, "mean_pairwise_squared_error", [predictions, labels, weights]):
        labels, predictions = _pair(labels, predictions)
        errors, weights = predictions - labels, cast(weights, dtypes.float32)
        axes = arange(1, rank(errors))
        present = cast(not_equal(checked_weights(weights, errors), 0), errors.dtype)
        counts = reduce_sum(broadcast_to(present, shape(errors)), axes, True)
        squares = div_no_nan(reduce_sum(square(errors), axes, True), counts - 1)
        shared = div_no_nan(square(reduce_sum(errors, axes, True)), counts * (counts - 1))
        loss = reduce_sum(2 * (squares - shared) * weights, name="value_2")
        add_loss(loss, loss_collection)
        return loss


def sigmoid_cross_entropy(
    multi_class_labels: TensorLike,
    logits: TensorLike,
    weights: TensorLike = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
    loss_collection: Collection = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """Return the cross-entropy of each `sigmoid(logits)`. Smoothing draws labels towards 1/2."""
    with name_scope(
        scope, "sigmoid_cross_entropy_loss", [logits, multi_class_labels, weights]
    ) as scope:
        labels, logits = _pair(multi_class_labels, logits, None)
        if label_smoothing > 0:
            labels = labels * (1 - label_smoothing) + 0.5 * label_smoothing
        losses = entropies.sigmoid_cross_entropy_with_logits(logits, labels, "xentropy")
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def softmax_cross_entropy(
    onehot_labels: TensorLike,
    logits: TensorLike,
    weights: TensorLike = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
    loss_collection: Collection = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """Return the cross-entropy of `softmax(logits)`. Smoothing draws labels towards uniform."""
    with name_scope(scope, "softmax_cross_entropy_loss", [logits, onehot_labels, weights]) as scope:
        labels, logits = _pair(onehot_labels, logits, None)
        if label_smoothing > 0:
            classes = cast(shape(labels)[-1], logits.dtype)
            labels = labels * (1 - label_smoothing) + label_smoothing / classes
        labels = stop_gradient(labels, "labels_stop_gradient")
        losses = entropies.softmax_cross_entropy_with_logits_v2(labels, logits, name="xentropy")
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def sparse_softmax_cross_entropy(
    labels: TensorLike,
    logits: TensorLike,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: Collection = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """Return the cross-entropy of `softmax(logits)` against the class numbers in `labels`."""
    if labels is None or logits is None:
        raise ValueError("labels and logits must not be None.")
    with name_scope(scope, "sparse_softmax_cross_entropy_loss", [logits, labels, weights]) as scope:
        labels, logits = convert_to_tensor(labels), convert_to_tensor(logits)
        labels = squeezed_to(labels, logits, fewer=1)
        losses = entropies.sparse_softmax_cross_entropy_with_logits(logits, labels, "xentropy")
        weights = squeezed_to(convert_to_tensor(weights), losses)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)
