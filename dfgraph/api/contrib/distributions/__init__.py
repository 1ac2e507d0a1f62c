"""`tf.contrib.distributions`: all of `tf.distributions`, and the others that models often use."""

from dfgraph.api.contrib.distributions.combined import Independent, Mixture, MixtureSameFamily
from dfgraph.api.contrib.distributions.multivariate import (
    MultivariateNormalDiag,
    MultivariateNormalDiagPlusLowRank,
    MultivariateNormalFullCovariance,
    MultivariateNormalTriL,
)
from dfgraph.api.contrib.distributions.relaxed import (
    ExpRelaxedOneHotCategorical,
    Logistic,
    OneHotCategorical,
    RelaxedBernoulli,
    RelaxedOneHotCategorical,
)
from dfgraph.api.contrib.distributions.statistics import percentile
from dfgraph.api.distributions import *
from dfgraph.api.distributions import __all__ as _shared
from dfgraph.api.distributions import kl_divergence as kl
from dfgraph.api.importing import declare_namespace

__all__ = [
    "ExpRelaxedOneHotCategorical",
    "Independent",
    "Logistic",
    "Mixture",
    "MixtureSameFamily",
    "MultivariateNormalDiag",
    "MultivariateNormalDiagPlusLowRank",
    "MultivariateNormalFullCovariance",
    "MultivariateNormalTriL",
    "OneHotCategorical",
    "RelaxedBernoulli",
    "RelaxedOneHotCategorical",
    "kl",
    "percentile",
]
__all__ += _shared

declare_namespace(__name__)
