"""`tf.contrib.distributions`, where `tf.distributions` began."""

from dfgraph.api.distributions import (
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
