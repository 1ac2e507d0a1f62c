"""Estimators that add to what another one computes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from dfgraph.api.estimator.estimator import Estimator
from dfgraph.api.estimator.specs import EstimatorSpec, ModeKeys, call_with


def _extended(estimator: Estimator, mode: str, extend: Callable[..., EstimatorSpec]) -> Estimator:
    wanted = mode

    def model_fn(features: Any, labels: Any, mode: str, config: Any) -> EstimatorSpec:
        spec = estimator.model_fn(features, labels, mode, config)
        return extend(spec, features, labels, config) if mode == wanted else spec

    warm = estimator._warm_start_settings
    return Estimator(model_fn, config=estimator.config, warm_start_from=warm)


def add_metrics(estimator: Estimator, metric_fn: Callable[..., Mapping[str, Any]]) -> Estimator:
    """Add the metrics that `metric_fn` makes of `features`, `labels`, `predictions` or `config`."""

    def extend(spec: EstimatorSpec, features: Any, labels: Any, config: Any) -> EstimatorSpec:
        given = {"features": features, "labels": labels, "config": config}
        added = call_with(metric_fn, predictions=spec.predictions, **given)
        return spec._replace(eval_metric_ops={**spec.eval_metric_ops, **added})

    return _extended(estimator, ModeKeys.EVAL, extend)


def forward_features(estimator: Estimator, keys: str | Sequence[str] | None = None) -> Estimator:
    """Add some features, by default all, to the predictions."""

    def extend(spec: EstimatorSpec, features: Any, *_: Any) -> EstimatorSpec:
        names = [keys] if isinstance(keys, str) else keys or list(features)
        if taken := spec.predictions.keys() & set(names):
            raise ValueError(f"The predictions have {sorted(taken)} already.")
        added = {name: features[name] for name in names}
        for output in set(spec.export_outputs.values()):
            getattr(output, "outputs", {}).update(added)
        return spec._replace(predictions=spec.predictions | added)

    return _extended(estimator, ModeKeys.PREDICT, extend)
