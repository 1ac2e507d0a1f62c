"""Metrics of yes-or-no predictions."""

from __future__ import annotations

from dfgraph.api.metrics.streaming import Collections, Metric, Total, metric, publish, running_total
from dfgraph.api.nn.weighting import aligned, weight_of_each
from dfgraph.ops.kit import Tensor, TensorLike, dtypes
from dfgraph.ops.math import cast, div_no_nan, equal, reduce_sum
from dfgraph.variables.scopes import variable_scope

_LABEL_AND_PREDICTION = {
    "true_positives": (True, True),
    "false_positives": (False, True),
    "true_negatives": (False, False),
    "false_negatives": (True, False),
}


def is_outcome(outcome: str, labels: Tensor, predictions: Tensor) -> Tensor:
    """Return 1 where boolean labels and predictions make this outcome, and 0 elsewhere."""
    label, prediction = _LABEL_AND_PREDICTION[outcome]
    return cast(equal(labels, label) & equal(predictions, prediction), dtypes.float32)


def _count(
    outcome: str,
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike,
    name: str | None = None,
) -> Total:
    with variable_scope(name, outcome, [labels, predictions, weights]):
        found = is_outcome(
            outcome, *aligned(cast(labels, dtypes.bool), cast(predictions, dtypes.bool))
        )
        return running_total("count", reduce_sum(found * weight_of_each(weights, found)))


def hit_rate(hits: Tensor, misses: Tensor) -> Tensor:
    return div_no_nan(hits, hits + misses)


def true_positives(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """Count the true labels that are predicted."""
    total = _count("true_positives", labels, predictions, weights, name)
    return publish(*total, metrics_collections, updates_collections)


def false_positives(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """Count the false labels that are predicted true."""
    total = _count("false_positives", labels, predictions, weights, name)
    return publish(*total, metrics_collections, updates_collections)


def true_negatives(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """Count the false labels that are predicted."""
    total = _count("true_negatives", labels, predictions, weights, name)
    return publish(*total, metrics_collections, updates_collections)


def false_negatives(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """Count the true labels that are predicted false."""
    total = _count("false_negatives", labels, predictions, weights, name)
    return publish(*total, metrics_collections, updates_collections)


def precision(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """Track the share of positive predictions that are right."""
    with variable_scope(name, "precision", [labels, predictions, weights]):
        totals = [
            _count(each, labels, predictions, weights)
            for each in ("true_positives", "false_positives")
        ]
        return metric(hit_rate, totals, metrics_collections, updates_collections)


def recall(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """Track the share of true labels that are predicted."""
    with variable_scope(name, "recall", [labels, predictions, weights]):
        totals = [
            _count(each, labels, predictions, weights)
            for each in ("true_positives", "false_negatives")
        ]
        return metric(hit_rate, totals, metrics_collections, updates_collections)
