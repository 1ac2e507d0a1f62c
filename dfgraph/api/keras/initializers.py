"""`tf.keras.initializers`: those of `tf.initializers`, three of them with Keras's defaults."""

from __future__ import annotations

from dfgraph.api.initializers import (
    constant,
    glorot_normal,
    glorot_uniform,
    he_normal,
    he_uniform,
    identity,
    lecun_normal,
    lecun_uniform,
    ones,
    orthogonal,
    zeros,
)
from dfgraph.api.keras.configs import Catalog, serialize
from dfgraph.core import dtypes
from dfgraph.core.dtypes import DTypeLike
from dfgraph.variables import initializers as plain
from dfgraph.variables.initializers import (
    Constant,
    GlorotNormal,
    GlorotUniform,
    Identity,
    Initializer,
    Ones,
    Orthogonal,
    VarianceScaling,
    Zeros,
)

__all__ = [
    "Constant",
    "GlorotNormal",
    "GlorotUniform",
    "Identity",
    "Initializer",
    "Ones",
    "Orthogonal",
    "RandomNormal",
    "RandomUniform",
    "TruncatedNormal",
    "VarianceScaling",
    "Zeros",
    "constant",
    "deserialize",
    "get",
    "glorot_normal",
    "glorot_uniform",
    "he_normal",
    "he_uniform",
    "identity",
    "lecun_normal",
    "lecun_uniform",
    "normal",
    "ones",
    "orthogonal",
    "random_normal",
    "random_uniform",
    "serialize",
    "truncated_normal",
    "uniform",
    "zeros",
]

_CATALOG = Catalog("initializer", globals())
deserialize, get = _CATALOG.deserialize, _CATALOG.get


class RandomUniform(plain.RandomUniform):
    """Uniform values, by default within 0.05 of zero."""

    def __init__(
        self,
        minval: float = -0.05,
        maxval: float = 0.05,
        seed: int | None = None,
        dtype: DTypeLike = dtypes.float32,
    ) -> None:
        super().__init__(minval, maxval, seed, dtype)


class RandomNormal(plain.RandomNormal):
    """Normally distributed values, by default with a standard deviation of 0.05."""

    def __init__(
        self,
        mean: float = 0.0,
        stddev: float = 0.05,
        seed: int | None = None,
        dtype: DTypeLike = dtypes.float32,
    ) -> None:
        super().__init__(mean, stddev, seed, dtype)


class TruncatedNormal(RandomNormal):
    """Like `RandomNormal`, with no value more than two standard deviations from the mean."""

    build = plain.TruncatedNormal.build


normal = random_normal = RandomNormal
uniform = random_uniform = RandomUniform
truncated_normal = TruncatedNormal
