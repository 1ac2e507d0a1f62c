"""`tf.distributions`: probability distributions whose parameters are tensors."""

from dfgraph.api.distributions.base import Distribution, RegisterKL, kl_divergence
from dfgraph.api.distributions.continuous import Normal, Uniform
from dfgraph.api.distributions.discrete import Bernoulli, Categorical
from dfgraph.api.unsupported import refuse

__all__ = [
    "Bernoulli",
    "Categorical",
    "Distribution",
    "Normal",
    "RegisterKL",
    "Uniform",
    "kl_divergence",
]


def __getattr__(name: str) -> object:
    refuse(__name__, name)
