"""Metrics of predicted probabilities, cut at several thresholds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from dfgraph.api.metrics.binary import is_outcome
from dfgraph.api.metrics.streaming import Collections, Metric, Total, metric, publish, running_total
from dfgraph.api.nn.weighting import aligned, weight_of_each
from dfgraph.core.default_graph import control_dependencies
from dfgraph.ops.array import reshape, where
from dfgraph.ops.kit import Tensor, TensorLike, apply_op, convert_to_tensor, dtypes
from dfgraph.ops.math import (
    abs,
    argmin,
    cast,
    div_no_nan,
    log,
    maximum,
    minimum,
    reduce_all,
    reduce_sum,
)
from dfgraph.variables.scopes import variable_scope

_OUTCOMES = ("true_positives", "false_negatives", "true_negatives", "false_positives")
_MARGIN = 1e-7  # Puts the outer thresholds beyond 0 and 1, and keeps rates from dividing by 0.
_AUC_MARGIN = 1e-6
_HEIGHTS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "trapezoidal": lambda left, right: (left + right) / 2,
    "careful_interpolation": lambda left, right: (left + right) / 2,
    "minoring": minimum,
    "majoring": maximum,
}


def _counts(
    outcomes: Sequence[str],
    labels: TensorLike,
    predictions: TensorLike,
    thresholds: Sequence[float],
    weights: TensorLike,
) -> list[Total]:
    """Return a total of each outcome, with an element for each threshold."""
    labels, chances = aligned(cast(labels, dtypes.bool), cast(predictions, dtypes.float32))
    weights = reshape(weight_of_each(weights, chances), [-1])
    in_range = reduce_all((chances >= 0) & (chances <= 1))
    with control_dependencies([apply_op("Assert", in_range, ["predictions must be in [0, 1]"])]):
        labels, chances = reshape(labels, [-1]), reshape(chances, [-1])
    above = chances > reshape(convert_to_tensor(thresholds, dtypes.float32), [-1, 1])
    return [
        running_total(
            each, reduce_sum(is_outcome(each, labels, above) * weights, 1), [len(thresholds)]
        )
        for each in outcomes
    ]


def _rate(hits: Tensor, misses: Tensor) -> Any:
    return hits / (hits + misses + _MARGIN)


def _evenly(count: int) -> list[float]:
    return [step / (count - 1) for step in range(1, count - 1)]


def true_positives_at_thresholds(
    labels: TensorLike,
    predictions: TensorLike,
    thresholds: Sequence[float],
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """Track `true_positives` of `predictions > threshold`, for each threshold."""
    with variable_scope(name, "true_positives", [labels, predictions, weights]):
        [total] = _counts(["true_positives"], labels, predictions, thresholds, weights)
        return publish(*total, metrics_collections, updates_collections)


def false_positives_at_thresholds(
    labels: TensorLike,
    predictions: TensorLike,
    thresholds: Sequence[float],
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """Track `false_positives` of `predictions > threshold`, for each threshold."""
    with variable_scope(name, "false_positives", [labels, predictions, weights]):
        [total] = _counts(["false_positives"], labels, predictions, thresholds, weights)
        return publish(*total, metrics_collections, updates_collections)


def true_negatives_at_thresholds(
    labels: TensorLike,
    predictions: TensorLike,
    thresholds: Sequence[float],
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """Track `true_negatives` of `predictions > threshold`, for each threshold."""
    with variable_scope(name, "true_negatives", [labels, predictions, weights]):
        [total] = _counts(["true_negatives"], labels, predictions, thresholds, weights)
        return publish(*total, metrics_collections, updates_collections)


def false_negatives_at_thresholds(
    labels: TensorLike,
    predictions: TensorLike,
    thresholds: Sequence[float],
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """Track `false_negatives` of `predictions > threshold`, for each threshold."""
    with variable_scope(name, "false_negatives", [labels, predictions, weights]):
        [total] = _counts(["false_negatives"], labels, predictions, thresholds, weights)
        return publish(*total, metrics_collections, updates_collections)


def precision_at_thresholds(
    labels: TensorLike,
    predictions: TensorLike,
    thresholds: Sequence[float],
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """Track `precision` of `predictions > threshold`, for each threshold."""
    with variable_scope(name, "precision_at_thresholds", [labels, predictions, weights]):
        outcomes = "true_positives", "false_positives"
        totals = _counts(outcomes, labels, predictions, thresholds, weights)
        names = "precision_value", "precision_update_op"
        return metric(_rate, totals, metrics_collections, updates_collections, names)


def recall_at_thresholds(
    labels: TensorLike,
    predictions: TensorLike,
    thresholds: Sequence[float],
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """Track `recall` of `predictions > threshold`, for each threshold."""
    with variable_scope(name, "recall_at_thresholds", [labels, predictions, weights]):
        outcomes = "true_positives", "false_negatives"
        totals = _counts(outcomes, labels, predictions, thresholds, weights)
        names = "recall_value", "recall_update_op"
        return metric(_rate, totals, metrics_collections, updates_collections, names)


def _area(curve: str, method: str, tp: Tensor, fn: Tensor, tn: Tensor, fp: Tensor) -> Tensor:
    if (curve, method) == ("PR", "careful_interpolation"):
        return _interpolated_area(tp, fn, fp)
    recall = (tp + _AUC_MARGIN) / (tp + fn + _AUC_MARGIN)
    if curve == "ROC":
        x, y = fp / (fp + tn + _AUC_MARGIN), recall
    else:
        x, y = recall, (tp + _AUC_MARGIN) / (tp + fp + _AUC_MARGIN)
    return reduce_sum((x[:-1] - x[1:]) * _HEIGHTS[method](y[:-1], y[1:]))


def _interpolated_area(tp: Tensor, fn: Tensor, fp: Tensor) -> Tensor:
    """Integrate precision with the counts linear between thresholds (Davis and Goadrich, 2006)."""
    predicted, gained = tp + fp, tp[:-1] - tp[1:]
    slope = div_no_nan(gained, maximum(predicted[:-1] - predicted[1:], 0))
    intercept = tp[1:] - slope * predicted[1:]
    growth = div_no_nan(predicted[:-1], predicted[1:])
    areas = slope * (gained + intercept * log(where(growth > 0, growth, growth + 1)))
    return reduce_sum(div_no_nan(areas, tp[1:] + fn[1:]))


def auc(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = None,
    num_thresholds: int = 200,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    curve: str = "ROC",
    name: str | None = None,
    summation_method: str = "trapezoidal",
    thresholds: Sequence[float] | None = None,
) -> Metric:
    """Track the area under the "ROC" or the precision-recall ("PR") curve."""
    if curve not in ("ROC", "PR"):
        raise ValueError(f"curve must be 'ROC' or 'PR', got {curve!r}")
    if summation_method not in _HEIGHTS:
        raise ValueError(
            f"summation_method must be one of {list(_HEIGHTS)}, got {summation_method!r}"
        )
    inner = _evenly(num_thresholds) if thresholds is None else sorted(thresholds)
    with variable_scope(name, "auc", [labels, predictions, weights]):
        totals = _counts(_OUTCOMES, labels, predictions, [-_MARGIN, *inner, 1 + _MARGIN], weights)
        return metric(
            partial(_area, curve, summation_method),
            totals,
            metrics_collections,
            updates_collections,
        )


def _require_rate(name: str, value: float) -> None:
    if not 0 <= value <= 1:
        raise ValueError(f"{name} must be in [0, 1], got {value}")


def sensitivity_at_specificity(
    labels: TensorLike,
    predictions: TensorLike,
    specificity: float,
    weights: TensorLike = None,
    num_thresholds: int = 200,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """Track the recall of true labels where that of false ones is nearest to `specificity`."""
    _require_rate("specificity", specificity)

    def sensitivity(tp: Tensor, fn: Tensor, tn: Tensor, fp: Tensor) -> Any:
        return _rate(tp, fn)[argmin(abs(_rate(tn, fp) - specificity))]

    thresholds = [-_MARGIN, *_evenly(num_thresholds), 1 + _MARGIN]
    with variable_scope(name, "sensitivity_at_specificity", [labels, predictions, weights]):
        totals = _counts(_OUTCOMES, labels, predictions, thresholds, weights)
        return metric(sensitivity, totals, metrics_collections, updates_collections)


def specificity_at_sensitivity(
    labels: TensorLike,
    predictions: TensorLike,
    sensitivity: float,
    weights: TensorLike = None,
    num_thresholds: int = 200,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """Track the recall of false labels where that of true ones is nearest to `sensitivity`."""
    _require_rate("sensitivity", sensitivity)

    def specificity(tp: Tensor, fn: Tensor, tn: Tensor, fp: Tensor) -> Any:
        # Of equally near thresholds, the highest has the best specificity.
        return _rate(tn, fp)[::-1][argmin(abs(_rate(tp, fn) - sensitivity)[::-1])]

    thresholds = [-_MARGIN, *_evenly(num_thresholds), 1 - _MARGIN]
    with variable_scope(name, "specificity_at_sensitivity", [labels, predictions, weights]):
        totals = _counts(_OUTCOMES, labels, predictions, thresholds, weights)
        return metric(specificity, totals, metrics_collections, updates_collections)
