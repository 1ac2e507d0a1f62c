"""`tf.contrib.tpu`, where `tf.estimator.tpu` began."""

from dfgraph.api.contrib.opt.wrappers import OptimizerWrapper
from dfgraph.api.estimator.tpu import (
    InputPipelineConfig,
    RunConfig,
    TPUConfig,
    TPUEstimator,
    TPUEstimatorSpec,
)
from dfgraph.api.importing import declare_namespace

__all__ = [
    "CrossShardOptimizer",
    "InputPipelineConfig",
    "RunConfig",
    "TPUConfig",
    "TPUEstimator",
    "TPUEstimatorSpec",
]


class CrossShardOptimizer(OptimizerWrapper):
    """With one shard, there are no gradients to combine."""


declare_namespace(__name__)
