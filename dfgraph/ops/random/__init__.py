"""Random values on TensorFlow's Philox stream. `__all__` is what `tf` has at its top level."""

from __future__ import annotations

from dfgraph.ops.random import generators, stateless  # noqa: F401
from dfgraph.ops.random.distributions import random_gamma, random_poisson
from dfgraph.ops.random.seeds import get_seed, set_random_seed
from dfgraph.ops.random.stateful import (
    multinomial,
    random_crop,
    random_normal,
    random_shuffle,
    random_uniform,
    truncated_normal,
)

__all__ = [
    "get_seed",
    "multinomial",
    "random_crop",
    "random_gamma",
    "random_normal",
    "random_poisson",
    "random_shuffle",
    "random_uniform",
    "set_random_seed",
    "truncated_normal",
]
