"""`tf.contrib.metrics`: the first forms of `tf.metrics`, which take the predictions first."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import dfgraph as tf
from dfgraph.api import metrics
from dfgraph.api.importing import declare_namespace
from dfgraph.api.metrics.streaming import Collections, Metric, metric, publish, running_total
from dfgraph.api.sets import set_difference as set_difference
from dfgraph.api.sets import set_intersection as set_intersection
from dfgraph.api.sets import set_size as set_size
from dfgraph.api.sets import set_union as set_union
from dfgraph.core import dims
from dfgraph.core.tensor import Tensor, TensorLike


def _predictions_first(newer: Callable[..., Metric]) -> Callable[..., Metric]:
    def older(predictions: TensorLike, labels: Any, *args: Any, **kwargs: Any) -> Metric:
        return newer(labels, predictions, *args, **kwargs)

    labels, predictions, *rest = inspect.signature(newer).parameters.values()
    vars(older)["__signature__"] = inspect.Signature([predictions, labels, *rest])
    older.__doc__ = newer.__doc__
    return older


confusion_matrix = tf.confusion_matrix
streaming_mean = metrics.mean
streaming_mean_tensor = metrics.mean_tensor
streaming_percentage_less = metrics.percentage_below
streaming_accuracy = _predictions_first(metrics.accuracy)
streaming_auc = _predictions_first(metrics.auc)
streaming_false_negatives = _predictions_first(metrics.false_negatives)
streaming_false_negatives_at_thresholds = _predictions_first(metrics.false_negatives_at_thresholds)
streaming_false_positives = _predictions_first(metrics.false_positives)
streaming_false_positives_at_thresholds = _predictions_first(metrics.false_positives_at_thresholds)
streaming_mean_absolute_error = _predictions_first(metrics.mean_absolute_error)
streaming_mean_cosine_distance = _predictions_first(metrics.mean_cosine_distance)
streaming_mean_iou = _predictions_first(metrics.mean_iou)
streaming_mean_relative_error = _predictions_first(metrics.mean_relative_error)
streaming_mean_squared_error = _predictions_first(metrics.mean_squared_error)
streaming_precision = _predictions_first(metrics.precision)
streaming_precision_at_thresholds = _predictions_first(metrics.precision_at_thresholds)
streaming_recall = _predictions_first(metrics.recall)
streaming_recall_at_thresholds = _predictions_first(metrics.recall_at_thresholds)
streaming_root_mean_squared_error = _predictions_first(metrics.root_mean_squared_error)
streaming_sensitivity_at_specificity = _predictions_first(metrics.sensitivity_at_specificity)
streaming_sparse_average_precision_at_k = _predictions_first(metrics.average_precision_at_k)
streaming_sparse_precision_at_k = _predictions_first(metrics.precision_at_k)
streaming_sparse_recall_at_k = _predictions_first(metrics.recall_at_k)
streaming_specificity_at_sensitivity = _predictions_first(metrics.specificity_at_sensitivity)
streaming_true_negatives = _predictions_first(metrics.true_negatives)
streaming_true_negatives_at_thresholds = _predictions_first(metrics.true_negatives_at_thresholds)
streaming_true_positives = _predictions_first(metrics.true_positives)
streaming_true_positives_at_thresholds = _predictions_first(metrics.true_positives_at_thresholds)


def accuracy(
    predictions: Tensor, labels: Tensor, weights: TensorLike = None, name: str | None = None
) -> Tensor:
    """Return the share of one batch's predictions that equal their labels."""
    if labels.dtype.is_floating or not labels.dtype.is_compatible_with(
        predictions.dtype.base_dtype
    ):
        raise ValueError(
            "labels and predictions must both be bool, integers or strings of one type, "
            f"got {labels.dtype.name} and {predictions.dtype.name}."
        )
    with tf.name_scope(name, "accuracy", [predictions, labels]):
        hits = tf.to_float(tf.equal(predictions, labels))
        if weights is None:
            return tf.reduce_mean(hits)
        return tf.reduce_sum(hits * weights) / tf.reduce_sum(tf.ones_like(hits) * weights)


def streaming_recall_at_k(
    predictions: TensorLike,
    labels: TensorLike,
    k: int,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """Track the share of rows whose one label is among the `k` best classes."""
    hits, name = tf.to_float(tf.nn.in_top_k(predictions, labels, k)), name or f"recall_at_{k}"
    return metrics.mean(hits, weights, metrics_collections, updates_collections, name)


def count(
    values: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """Track the number of values, or the sum of their weights."""
    with tf.variable_scope(name, "count", [values, weights]):
        total = running_total("count", tf.reduce_sum(_weights_of(values, weights)))
        return publish(*total, metrics_collections, updates_collections)


def _weights_of(values: TensorLike, weights: TensorLike) -> Tensor:
    return tf.ones_like(values, tf.float32) * tf.to_float(1 if weights is None else weights)


def f1_score(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = None,
    num_thresholds: int = 200,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """Track the best F1 score among evenly spaced thresholds."""
    inner = [at / (num_thresholds - 1) for at in range(1, num_thresholds - 1)]
    with tf.variable_scope(name, "f1", [labels, predictions, weights]):
        given = labels, predictions, [-1e-7, *inner, 1 + 1e-7], weights
        pairs = metrics.precision_at_thresholds(*given), metrics.recall_at_thresholds(*given)
        scores = [
            tf.reduce_max(tf.div_no_nan(2 * p * r, p + r)) for p, r in zip(*pairs, strict=True)
        ]
        return publish(scores[0], scores[1], metrics_collections, updates_collections)


def _of_moments(formula: Callable[..., Tensor], default_name: str) -> Callable[..., Metric]:
    def track(
        predictions: TensorLike,
        labels: TensorLike,
        weights: TensorLike = None,
        metrics_collections: Collections = None,
        updates_collections: Collections = None,
        name: str | None = None,
    ) -> Metric:
        """Track how predictions and labels vary together. Weights count as repeats."""

        def result(n: Any, x: Any, y: Any, xx: Any, xy: Any, yy: Any) -> Tensor:
            centered = xx - x * x / n, xy - x * y / n, yy - y * y / n
            return tf.to_float(tf.where(n > 1, formula(n, *centered), n * float("nan")))

        with tf.variable_scope(name, default_name, [predictions, labels, weights]):
            x, y = (tf.to_double(tf.reshape(each, [-1])) for each in (predictions, labels))
            shares = tf.to_double(tf.reshape(_weights_of(labels, weights), [-1]))
            terms = {"count": 1, "x": x, "y": y, "xx": x * x, "xy": x * y, "yy": y * y}
            totals = [running_total(key, tf.reduce_sum(shares * t)) for key, t in terms.items()]
            return metric(result, totals, metrics_collections, updates_collections)

    return track


streaming_covariance = _of_moments(lambda n, xx, xy, yy: xy / (n - 1), "covariance")
streaming_pearson_correlation = _of_moments(
    lambda n, xx, xy, yy: xy / tf.sqrt(xx * yy), "pearson_r"
)


def streaming_concat(
    values: TensorLike,
    axis: int = 0,
    max_size: int | None = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """Track all batches joined along `axis`, up to `max_size`. An update gives their length."""
    with tf.variable_scope(name, "streaming_concat", [values]):
        values = tf.convert_to_tensor(values)
        shape, keys = (
            values.shape.as_list(),
            [tf.GraphKeys.LOCAL_VARIABLES, tf.GraphKeys.METRIC_VARIABLES],
        )
        shape[dims.normalize_axis(axis, len(shape))] = 0
        if None in shape:
            raise ValueError(f"All sizes but that of axis {axis} must be known: {values.shape}.")
        empty = tf.zeros(shape, values.dtype)
        kept = tf.Variable(
            empty, False, keys, validate_shape=False, name="array", use_resource=False
        )
        joined = tf.concat([kept, values], axis)
        joined = joined[(*[slice(None)] * (axis % len(shape)), slice(max_size))]
        size = tf.shape(tf.assign(kept, joined, validate_shape=False))[axis]
        shape[axis] = None
        return publish(tf.ensure_shape(kept, shape), size, metrics_collections, updates_collections)


def aggregate_metrics(*value_update_tuples: Metric) -> tuple[list[Tensor], list[Tensor]]:
    """Return the values of some metrics, and their updates."""
    values, updates = zip(*value_update_tuples, strict=True)
    return list(values), list(updates)


def aggregate_metric_map(names_to_tuples: Mapping[str, Metric]) -> tuple[dict[str, Tensor], ...]:
    """Return the values of some metrics by name, and their updates by name."""
    return tuple({name: pair[at] for name, pair in names_to_tuples.items()} for at in (0, 1))


declare_namespace(__name__)
