"""The `tf.random` namespace."""

from __future__ import annotations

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

__all__ = [
    "categorical",
    "get_seed",
    "multinomial",
    "normal",
    "set_random_seed",
    "shuffle",
    "stateless_categorical",
    "stateless_multinomial",
    "stateless_normal",
    "stateless_truncated_normal",
    "stateless_uniform",
    "truncated_normal",
    "uniform",
]
