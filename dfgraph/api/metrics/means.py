"""Metrics that are weighted means over all batches so far."""

from __future__ import annotations

from dfgraph.api.metrics.streaming import Collections, Metric, Total, metric, publish, running_total
from dfgraph.api.nn.weighting import aligned, weight_of_each
from dfgraph.ops.kit import Tensor, TensorLike, dtypes
from dfgraph.ops.math import (
    abs,
    cast,
    div_no_nan,
    equal,
    less,
    maximum,
    multiply,
    reduce_sum,
    sqrt,
    squared_difference,
    subtract,
)
from dfgraph.variables.scopes import variable_scope


def _totals(values: TensorLike, weights: TensorLike) -> tuple[Total, Total]:
    values = cast(values, dtypes.float32)
    weights = weight_of_each(weights, values)
    total = running_total("total", reduce_sum(values * weights))
    return total, running_total("count", reduce_sum(weights))


def _ratio(total: Tensor, count: Tensor) -> Tensor:
    return div_no_nan(total, maximum(count, 0))


def mean(
    values: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """Track the mean of `values`."""
    with variable_scope(name, "mean", [values, weights]):
        return metric(_ratio, _totals(values, weights), metrics_collections, updates_collections)


def mean_tensor(
    values: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """Track the mean of each element of `values`, whose shape must be known."""
    with variable_scope(name, "mean", [values, weights]):
        values = cast(values, dtypes.float32)
        weights = weight_of_each(weights, values)
        total = running_total("total_tensor", values * weights, values.shape)
        count = running_total("count_tensor", weights, values.shape)
        return metric(_ratio, (total, count), metrics_collections, updates_collections)


def accuracy(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """Track how often `predictions` equal `labels`."""
    labels, predictions = aligned(labels, predictions)
    correct = equal(cast(predictions, labels.dtype), labels)
    return mean(correct, weights, metrics_collections, updates_collections, name or "accuracy")


def percentage_below(
    values: TensorLike,
    threshold: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """Track the share of `values` that are less than `threshold`."""
    name = name or "percentage_below_threshold"
    return mean(less(values, threshold), weights, metrics_collections, updates_collections, name)


def mean_absolute_error(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """Track the mean distance between `predictions` and `labels`."""
    labels, predictions = aligned(labels, predictions)
    name = name or "mean_absolute_error"
    return mean(abs(predictions - labels), weights, metrics_collections, updates_collections, name)


def mean_relative_error(
    labels: TensorLike,
    predictions: TensorLike,
    normalizer: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """Track the mean distance divided by `normalizer`; where that is 0, so is the error."""
    labels, predictions = aligned(labels, predictions)
    normalizer, distances = aligned(normalizer, abs(predictions - labels))
    name = name or "mean_relative_error"
    return mean(
        div_no_nan(distances, normalizer), weights, metrics_collections, updates_collections, name
    )


def mean_squared_error(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """Track the mean squared distance between `predictions` and `labels`."""
    errors = squared_difference(*aligned(labels, predictions))
    return mean(
        errors, weights, metrics_collections, updates_collections, name or "mean_squared_error"
    )


def root_mean_squared_error(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """Track the square root of `mean_squared_error`."""
    name = name or "root_mean_squared_error"
    value, update = mean_squared_error(labels, predictions, weights, name=name)
    return publish(sqrt(value), sqrt(update), metrics_collections, updates_collections)


def mean_cosine_distance(
    labels: TensorLike,
    predictions: TensorLike,
    dim: int,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """Track 1 minus the mean dot product along `dim` of vectors that have unit length already."""
    cosines = reduce_sum(multiply(*aligned(labels, predictions)), dim, keepdims=True)
    value, update = mean(cosines, weights, name=name or "mean_cosine_distance")
    value, update = subtract(1.0, value), subtract(1.0, update)
    return publish(value, update, metrics_collections, updates_collections)
