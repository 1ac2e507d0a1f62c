"""`tf.contrib.distributions`, where `tf.distributions` began."""

from dfgraph.api.distributions import (
    FULLY_REPARAMETERIZED,
    NOT_REPARAMETERIZED,
    Bernoulli,
    Categorical,
    Distribution,
    Normal,
    RegisterKL,
    Uniform,
    kl_divergence,
)
from dfgraph.api.importing import declare_namespace

kl = kl_divergence

__all__ = [
    "FULLY_REPARAMETERIZED",
    "NOT_REPARAMETERIZED",
    "Bernoulli",
    "Categorical",
    "Distribution",
    "Normal",
    "RegisterKL",
    "Uniform",
    "kl",
    "kl_divergence",
]


declare_namespace(__name__)
