"""`tf.contrib.opt`: more optimizers, among them those of SciPy."""

from dfgraph.api.contrib.opt.external import ExternalOptimizerInterface, ScipyOptimizerInterface
from dfgraph.api.contrib.opt.rules import (
    AdaMaxOptimizer,
    LARSOptimizer,
    LazyAdamOptimizer,
    NadamOptimizer,
)
from dfgraph.api.contrib.opt.wrappers import (
    AdamWOptimizer,
    DecoupledWeightDecayExtension,
    MomentumWOptimizer,
    MovingAverageOptimizer,
    extend_with_decoupled_weight_decay,
)
from dfgraph.api.importing import declare_namespace

__all__ = [
    "AdaMaxOptimizer",
    "AdamWOptimizer",
    "DecoupledWeightDecayExtension",
    "ExternalOptimizerInterface",
    "LARSOptimizer",
    "LazyAdamOptimizer",
    "MomentumWOptimizer",
    "MovingAverageOptimizer",
    "NadamOptimizer",
    "ScipyOptimizerInterface",
    "extend_with_decoupled_weight_decay",
]

declare_namespace(__name__)
