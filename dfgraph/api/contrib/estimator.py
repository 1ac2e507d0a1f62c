"""`tf.contrib.estimator`: additions to an estimator, and early stopping."""

from dfgraph.api.estimator.experimental import (
    make_early_stopping_hook,
    stop_if_higher_hook,
    stop_if_lower_hook,
    stop_if_no_decrease_hook,
    stop_if_no_increase_hook,
)
from dfgraph.api.estimator.extending import add_metrics, forward_features
from dfgraph.api.importing import declare_namespace

__all__ = [
    "add_metrics",
    "forward_features",
    "make_early_stopping_hook",
    "stop_if_higher_hook",
    "stop_if_lower_hook",
    "stop_if_no_decrease_hook",
    "stop_if_no_increase_hook",
]

declare_namespace(__name__)
