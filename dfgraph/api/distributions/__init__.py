"""`tf.distributions`: probability distributions whose parameters are tensors."""

from dfgraph.api.distributions.base import (
    FULLY_REPARAMETERIZED,
    NOT_REPARAMETERIZED,
    Distribution,
    RegisterKL,
    ReparameterizationType,
    kl_divergence,
)
from dfgraph.api.distributions.continuous import Laplace, Normal, StudentT, Uniform
from dfgraph.api.distributions.discrete import (
    Bernoulli,
    Categorical,
    DirichletMultinomial,
    Multinomial,
)
from dfgraph.api.distributions.gamma import Beta, Dirichlet, Exponential, Gamma
from dfgraph.api.importing import declare_namespace

__all__ = [
    "FULLY_REPARAMETERIZED",
    "NOT_REPARAMETERIZED",
    "Bernoulli",
    "Beta",
    "Categorical",
    "Dirichlet",
    "DirichletMultinomial",
    "Distribution",
    "Exponential",
    "Gamma",
    "Laplace",
    "Multinomial",
    "Normal",
    "RegisterKL",
    "ReparameterizationType",
    "StudentT",
    "Uniform",
    "kl_divergence",
]


declare_namespace(__name__)
