"""`tf.distributions`: probability distributions whose parameters are tensors."""

from dfgraph.api.distributions.base import (
    FULLY_REPARAMETERIZED,
    NOT_REPARAMETERIZED,
    Distribution,
    RegisterKL,
    kl_divergence,
)
from dfgraph.api.distributions.continuous import Normal, Uniform
from dfgraph.api.distributions.discrete import Bernoulli, Categorical
from dfgraph.api.importing import declare_namespace

__all__ = [
    "FULLY_REPARAMETERIZED",
    "NOT_REPARAMETERIZED",
    "Bernoulli",
    "Categorical",
    "Distribution",
    "Normal",
    "RegisterKL",
    "Uniform",
    "kl_divergence",
]


declare_namespace(__name__)
