"""`tf.distributions`: probability distributions whose parameters are tensors."""

from dfgraph.api.distributions.base import Distribution, RegisterKL, kl_divergence
from dfgraph.api.distributions.continuous import Normal, Uniform
from dfgraph.api.distributions.discrete import Bernoulli, Categorical
from dfgraph.api.importing import declare_namespace

__all__ = [
    "Bernoulli",
    "Categorical",
    "Distribution",
    "Normal",
    "RegisterKL",
    "Uniform",
    "kl_divergence",
]


declare_namespace(__name__)
