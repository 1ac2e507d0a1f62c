"""`metrics_impl`, `confusion_matrix` and `weights_broadcast_ops`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import dfgraph as tf
from dfgraph.api.metrics.classes import confusion_total
from dfgraph.api.metrics.streaming import Collections
from dfgraph.api.nn.weighting import checked_weights, expanded_to, squeezed_to
from dfgraph.core.dtypes import DTypeLike
from dfgraph.core.tensor import Operation, Tensor, TensorLike
from dfgraph.variables.variable import Variable

_AT_THRESHOLDS = {
    "tp": tf.metrics.true_positives_at_thresholds,
    "fn": tf.metrics.false_negatives_at_thresholds,
    "tn": tf.metrics.true_negatives_at_thresholds,
    "fp": tf.metrics.false_positives_at_thresholds,
}

_streaming_confusion_matrix = confusion_total
_safe_div = _safe_scalar_div = tf.div_no_nan


def metric_variable(
    shape: Any, dtype: DTypeLike, validate_shape: bool = True, name: str | None = None
) -> Variable:
    """Return a local variable that starts at zero."""
    keys = [tf.GraphKeys.LOCAL_VARIABLES, tf.GraphKeys.METRIC_VARIABLES]
    return Variable(lambda: tf.zeros(shape, dtype), False, keys, validate_shape, name=name)


def _aggregate_variable(v: Variable, collections: Collections) -> Tensor:
    value = tf.identity(v)
    tf.add_to_collections(collections or (), value)
    return value


def _confusion_matrix_at_thresholds(
    labels: TensorLike,
    predictions: TensorLike,
    thresholds: Sequence[float],
    weights: TensorLike = None,
    includes: Sequence[str] | None = None,
) -> tuple[dict[str, Tensor], ...]:
    keys = includes or _AT_THRESHOLDS
    counts = [_AT_THRESHOLDS[key](labels, predictions, thresholds, weights) for key in keys]
    return tuple(dict(zip(keys, each, strict=True)) for each in zip(*counts, strict=True))


def remove_squeezable_dimensions(
    labels: TensorLike, predictions: TensorLike, expected_rank_diff: int = 0, name: Any = None
) -> tuple[Tensor, Tensor]:
    """Drop a last axis of size 1 from whichever has one axis too many."""
    labels, predictions = tf.convert_to_tensor(labels), tf.convert_to_tensor(predictions)
    return (
        squeezed_to(labels, predictions, expected_rank_diff),
        squeezed_to(predictions, labels, -expected_rank_diff),
    )


def _remove_squeezable_dimensions(
    predictions: TensorLike, labels: TensorLike, weights: TensorLike
) -> tuple[Tensor, Tensor | None, Tensor | None]:
    predictions = tf.convert_to_tensor(predictions)
    if labels is not None:
        labels, predictions = remove_squeezable_dimensions(labels, predictions)
        predictions.shape.assert_is_compatible_with(labels.shape)
    if weights is not None:
        weights = expanded_to(squeezed_to(tf.convert_to_tensor(weights), predictions), predictions)
    return predictions, labels, weights


def broadcast_weights(weights: TensorLike, values: TensorLike) -> Tensor:
    """Return a weight for each of `values`."""
    values = tf.convert_to_tensor(values)
    return tf.broadcast_to(checked_weights(weights, values), tf.shape(values))


def assert_broadcastable(weights: TensorLike, values: TensorLike) -> Operation:
    """Return an operation that fails unless `broadcast_weights` would succeed."""
    return broadcast_weights(weights, values).op
