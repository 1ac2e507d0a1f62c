"""Metrics of predictions among many classes."""

from __future__ import annotations

from typing import Any

from dfgraph.api.metrics.streaming import Collections, Metric, Total, metric, publish, running_total
from dfgraph.api.nn.weighting import aligned, expanded_to, weight_of_each
from dfgraph.core.composites import SparseTensor, SparseTensorValue
from dfgraph.ops.array import (
    concat,
    diag_part,
    ones_like,
    reshape,
    scatter_nd,
    shape,
    stack,
)
from dfgraph.ops.array import range as arange
from dfgraph.ops.checking import checked_shape
from dfgraph.ops.kit import Tensor, TensorLike, convert_to_tensor, dtypes, name_scope
from dfgraph.ops.math import (
    cast,
    count_nonzero,
    cumsum,
    div_no_nan,
    equal,
    minimum,
    reduce_any,
    reduce_mean,
    reduce_sum,
)
from dfgraph.ops.math.search import top_k
from dfgraph.variables.scopes import variable_scope


def _flat(
    labels: TensorLike, predictions: TensorLike, weights: TensorLike, dtype: Any
) -> list[Tensor]:
    labels, predictions = (
        reshape(cast(each, dtypes.int64), [-1]) for each in (labels, predictions)
    )
    labels, predictions = aligned(labels, predictions)
    if weights is not None and convert_to_tensor(weights).rank != 0:
        weights = reshape(weights, [-1])
    return [labels, predictions, weight_of_each(weights, cast(labels, dtype))]


def confusion_total(
    labels: TensorLike, predictions: TensorLike, num_classes: int, weights: TensorLike = None
) -> Total:
    """Return a running confusion matrix, with a row for each label."""
    labels, predictions, weights = _flat(labels, predictions, weights, dtypes.float64)
    square = [num_classes, num_classes]
    batch = scatter_nd(stack([labels, predictions], 1), weights, square)
    return running_total("total_confusion_matrix", batch, square)


def mean_iou(
    labels: TensorLike,
    predictions: TensorLike,
    num_classes: int,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """Track intersection over union, averaged over classes. Updates give the confusion matrix."""
    with variable_scope(name, "mean_iou", [labels, predictions, weights]):
        total = confusion_total(labels, predictions, num_classes, weights)
        matrix = cast(total.current, dtypes.float32)
        overlaps = diag_part(matrix)
        unions = reduce_sum(matrix, 0) + reduce_sum(matrix, 1) - overlaps
        seen = count_nonzero(unions, dtype=dtypes.float32)
        value = div_no_nan(reduce_sum(div_no_nan(overlaps, unions)), seen, "Select_1")
        return publish(value, total.updated, metrics_collections, updates_collections)


def mean_per_class_accuracy(
    labels: TensorLike,
    predictions: TensorLike,
    num_classes: int,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """Track the accuracy on each class, averaged over classes. Updates give that of each."""
    with variable_scope(name, "mean_accuracy", [labels, predictions, weights]):
        labels, predictions, weights = _flat(labels, predictions, weights, dtypes.float32)
        correct = weights * cast(equal(labels, predictions), dtypes.float32)
        total, count = (
            running_total(key, scatter_nd(labels[:, None], amounts, [num_classes]), [num_classes])
            for key, amounts in (("total", weights), ("count", correct))
        )
        value = reduce_mean(div_no_nan(count.current, total.current), name="mean_accuracy")
        update = div_no_nan(count.updated, total.updated, "update_op")
        return publish(value, update, metrics_collections, updates_collections)


class _Matches:
    """Each row's set of true classes against its predicted ones, which are distinct."""

    def __init__(self, labels: Any, predicted: TensorLike) -> None:
        self.predicted = cast(predicted, dtypes.int64)
        if isinstance(labels, SparseTensor | SparseTensorValue):
            labels = SparseTensor.from_value(labels)
            places, sizes = labels.indices, labels.dense_shape
            present = scatter_nd(places, ones_like(labels.values), sizes) > 0
            labels = scatter_nd(places, labels.values, sizes)
        else:
            labels = convert_to_tensor(labels)
            present = ones_like(labels, dtypes.bool)
        labels, present = (expanded_to(each, self.predicted) for each in (labels, present))
        rows = concat([shape(self.predicted)[:-1], shape(labels)[-1:]], 0)
        labels = checked_shape(labels, rows, "labels must have a row for each row of predictions")
        self.labels, self.present = cast(labels, dtypes.int64), present
        pairs = equal(self.labels[..., None], self.predicted[..., None, :]) & present[..., None]
        self.hits, self.found = reduce_any(pairs, -2), reduce_any(pairs, -1)

    def missed(self) -> Any:
        """Mark the first occurrence of each label that is not predicted."""
        order = arange(shape(self.labels)[-1])
        twins = (
            equal(self.labels[..., None], self.labels[..., None, :]) & self.present[..., None, :]
        )
        return self.present & ~self.found & ~reduce_any(twins & (order < order[:, None]), -1)


def _row_total(name: str, amounts: Tensor, weights: TensorLike) -> Total:
    rows = reduce_sum(cast(amounts, dtypes.float64), -1)
    return running_total(name, reduce_sum(rows * weight_of_each(weights, rows)))


def _count(
    name: str, marks: Tensor, classes: Tensor, class_id: int | None, weights: TensorLike
) -> Total:
    return _row_total(
        name, marks if class_id is None else marks & equal(classes, class_id), weights
    )


def _label(stem: str, k: int | None, class_id: int | None = None) -> str:
    return f"{stem}_at_{'k' if k is None else k}" + (
        "" if class_id is None else f"_class{class_id}"
    )


def _share(hits: Tensor, misses: Tensor) -> Any:
    return hits / (hits + misses)  # NaN until there is something to count, as in TensorFlow.


def precision_at_top_k(
    labels: Any,
    predictions_idx: TensorLike,
    k: int | None = None,
    class_id: int | None = None,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """Track the share of the predicted classes that are among each row's labels."""
    with name_scope(name, _label("precision", k, class_id), [predictions_idx, weights]) as scope:
        matches = _Matches(labels, predictions_idx)
        totals = [
            _count(_label(stem, k, class_id), marks, matches.predicted, class_id, weights)
            for stem, marks in (("true_positive", matches.hits), ("false_positive", ~matches.hits))
        ]
        return metric(_share, totals, metrics_collections, updates_collections, (scope, "update"))


def recall_at_top_k(
    labels: Any,
    predictions_idx: TensorLike,
    k: int | None = None,
    class_id: int | None = None,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """Track the share of each row's labels that are among the predicted classes."""
    with name_scope(name, _label("recall", k, class_id), [predictions_idx, weights]) as scope:
        matches = _Matches(labels, predictions_idx)
        totals = [
            _count(_label(stem, k, class_id), marks, classes, class_id, weights)
            for stem, marks, classes in (
                ("true_positive", matches.hits, matches.predicted),
                ("false_negative", matches.missed(), matches.labels),
            )
        ]
        return metric(_share, totals, metrics_collections, updates_collections, (scope, "update"))


def precision_at_k(
    labels: Any,
    predictions: TensorLike,
    k: int,
    class_id: int | None = None,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """Track `precision_at_top_k` of the `k` classes with the highest scores."""
    best = top_k(predictions, k).indices
    return precision_at_top_k(
        labels, best, k, class_id, weights, metrics_collections, updates_collections, name
    )


def recall_at_k(
    labels: Any,
    predictions: TensorLike,
    k: int,
    class_id: int | None = None,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """Track `recall_at_top_k` of the `k` classes with the highest scores."""
    best = top_k(predictions, k).indices
    return recall_at_top_k(
        labels, best, k, class_id, weights, metrics_collections, updates_collections, name
    )


def average_precision_at_k(
    labels: Any,
    predictions: TensorLike,
    k: int,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """Track the mean precision down to each of the `k` best classes that is a true one."""
    with name_scope(name, _label("average_precision", k), [predictions, weights]) as scope:
        matches = _Matches(labels, top_k(predictions, k).indices)
        hits = cast(matches.hits, dtypes.float64)
        precisions = hits * cumsum(hits, -1) / cast(arange(1, k + 1), dtypes.float64)
        classes = shape(predictions, out_type=dtypes.int64)[-1]
        is_class = (matches.labels >= 0) & (matches.labels < classes)
        relevant = cast(matches.present & is_class, dtypes.float64)
        possible = minimum(reduce_sum(relevant, -1, keepdims=True), k)
        most = _row_total("max_1", ones_like(possible), weights)
        total = _row_total("total", precisions / possible, weights)
        names = "mean", scope
        return metric(div_no_nan, (total, most), metrics_collections, updates_collections, names)
