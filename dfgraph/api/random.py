"""The `tf.random` namespace."""

from __future__ import annotations

from dfgraph.api.importing import declare_namespace
from dfgraph.ops.nn.candidates import (
    all_candidate_sampler,
    fixed_unigram_candidate_sampler,
    learned_unigram_candidate_sampler,
    log_uniform_candidate_sampler,
    uniform_candidate_sampler,
)
from dfgraph.ops.random.distributions import random_gamma as gamma
from dfgraph.ops.random.distributions import random_poisson as poisson
from dfgraph.ops.random.seeds import get_seed, set_random_seed
from dfgraph.ops.random.stateful import categorical, multinomial, truncated_normal
from dfgraph.ops.random.stateful import random_normal as normal
from dfgraph.ops.random.stateful import random_shuffle as shuffle
from dfgraph.ops.random.stateful import random_uniform as uniform
from dfgraph.ops.random.stateless import (
    stateless_categorical,
    stateless_multinomial,
    stateless_normal,
    stateless_truncated_normal,
    stateless_uniform,
)

set_seed = set_random_seed

__all__ = [
    "all_candidate_sampler",
    "categorical",
    "fixed_unigram_candidate_sampler",
    "gamma",
    "get_seed",
    "learned_unigram_candidate_sampler",
    "log_uniform_candidate_sampler",
    "multinomial",
    "normal",
    "poisson",
    "set_random_seed",
    "set_seed",
    "shuffle",
    "stateless_categorical",
    "stateless_multinomial",
    "stateless_normal",
    "stateless_truncated_normal",
    "stateless_uniform",
    "truncated_normal",
    "uniform",
    "uniform_candidate_sampler",
]


declare_namespace(__name__)
