"""`tf.train.experimental`: loss scaling, and Python state in checkpoints."""

from __future__ import annotations

from typing import Any

from dfgraph.api.config.optimizer import set_experimental_options
from dfgraph.api.importing import declare_namespace
from dfgraph.api.train.experimental.loss_scales import (
    DynamicLossScale,
    FixedLossScale,
    LossScale,
    MixedPrecisionLossScaleOptimizer,
)
from dfgraph.api.train.objects.tracking import PythonState
from dfgraph.api.train.optimizer import Optimizer

__all__ = [
    "DynamicLossScale",
    "FixedLossScale",
    "LossScale",
    "MixedPrecisionLossScaleOptimizer",
    "PythonState",
    "disable_mixed_precision_graph_rewrite",
    "enable_mixed_precision_graph_rewrite",
]


def enable_mixed_precision_graph_rewrite(opt: Optimizer, loss_scale: Any = "dynamic") -> Optimizer:
    """Return `opt` with loss scaling. As on TensorFlow's CPU, the graph stays in float32."""
    if isinstance(opt, MixedPrecisionLossScaleOptimizer):
        raise ValueError("The optimizer scales its loss already.")
    scaled = MixedPrecisionLossScaleOptimizer(opt, loss_scale)
    set_experimental_options({"auto_mixed_precision": True})
    return scaled


def disable_mixed_precision_graph_rewrite() -> None:
    """Clear the option `auto_mixed_precision`. An optimizer goes on scaling its loss."""
    set_experimental_options({"auto_mixed_precision": False})


declare_namespace(__name__)
