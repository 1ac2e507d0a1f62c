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
from dfgraph.api.unsupported import refuse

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


def __getattr__(name: str) -> object:
    refuse(__name__, name)
