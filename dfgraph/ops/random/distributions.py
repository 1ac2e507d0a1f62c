"""Distributions with parameters. A seed makes their values repeat, but not match TensorFlow's."""

from __future__ import annotations

from typing import Any

import numpy as np

from dfgraph.core.dtypes import FLOAT, REAL
from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    DTypeLike,
    Kernel,
    Tensor,
    TensorLike,
    apply,
    convert_to_tensor,
    dtypes,
    name_scope,
    one_of,
    op,
)
from dfgraph.ops.math.elementwise import sum_to_shape_of
from dfgraph.ops.random import draws
from dfgraph.ops.random.philox import WORDS_PER_BLOCK
from dfgraph.ops.random.seeds import Reserve, Seeded, get_seed


class Parameterized(Seeded):
    """An op that fills a shape once for each element of its parameter, whose axes come last."""

    S: DType = one_of(draws.WIDE_INTEGERS)

    allocates_outputs = True

    def sample(self, generator: np.random.Generator, parameter: Array, sizes: list[int]) -> Any:
        raise NotImplementedError

    def infer_shape(self, shape: Tensor, parameter: Tensor) -> Dims:
        sizes = draws.requested_dims(shape)
        return None if sizes is None or parameter.dims is None else sizes + parameter.dims

    def drawing(self, reserve: Reserve) -> Kernel:
        dtype = self.output_dtypes[0]

        def draw(shape: Array, parameter: Array) -> Array:
            draws.requested_sizes(shape, dtype)
            whole = np.array([*shape, *parameter.shape], np.int64)
            sizes, _ = draws.requested_sizes(whole, dtypes.float64)
            generator = np.random.default_rng(reserve(1).words(WORDS_PER_BLOCK))
            return np.asarray(self.sample(generator, parameter, sizes), dtype.numpy)

        return draw


@op("RandomGamma", inputs="shape:S alpha:T", outputs="output:T")
class RandomGamma(Parameterized):
    T: DType = one_of(FLOAT)

    def sample(self, generator: np.random.Generator, parameter: Array, sizes: list[int]) -> Any:
        return generator.standard_gamma(parameter, sizes)

    def grad(self, g: Tensor, out: Tensor, shape: Tensor, alpha: Tensor) -> list[Tensor | None]:  # type: ignore[override]
        return [None, sum_to_shape_of(g * apply("RandomGammaGrad", alpha, out), alpha)]


@op("RandomPoisson", inputs="shape:S rate:dtype", outputs="output:dtype")
class RandomPoisson(Parameterized):
    def sample(self, generator: np.random.Generator, parameter: Array, sizes: list[int]) -> Any:
        return generator.poisson(parameter, sizes)


@op("RandomPoissonV2", inputs="shape:S rate:R", outputs="output:dtype")
class RandomPoissonV2(RandomPoisson):
    R: DType = one_of(REAL, dtypes.float64)
    dtype: DType = one_of(REAL, dtypes.int64)


@op(
    "ParameterizedTruncatedNormal",
    inputs="shape:T means:dtype stdevs:dtype minvals:dtype maxvals:dtype",
    outputs="output:dtype",
)
class ParameterizedTruncatedNormal(Seeded):
    """Each parameter is a scalar, or has a value for each index of the first axis."""

    dtype: DType = one_of(FLOAT)
    T: DType = one_of(draws.WIDE_INTEGERS)

    allocates_outputs = True

    def infer_shape(self, shape: Tensor, *_: Tensor) -> Dims:
        return draws.requested_dims(shape)

    def drawing(self, reserve: Reserve) -> Kernel:
        from scipy.stats import truncnorm

        def draw(shape: Array, *parameters: Array) -> Array:
            sizes, count = draws.requested_sizes(shape, dtypes.float64)
            mean, deviation, low, high = (each.astype(np.float64) for each in parameters)
            if not ((deviation > 0).all() and (low < high).all()):
                raise ValueError("stdevs must be positive, and minvals below maxvals")
            shares = reserve(count).uniform(count, dtypes.float64).reshape(sizes[::-1])
            ends = (low - mean) / deviation, (high - mean) / deviation
            return np.asarray(truncnorm.ppf(shares, *ends, mean, deviation).T, self.dtype.numpy)

        return draw


def random_gamma(
    shape: TensorLike,
    alpha: TensorLike,
    beta: TensorLike = None,
    dtype: DTypeLike = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Return `shape` draws from each gamma distribution, of shape `alpha` and rate `beta`."""
    with name_scope(name, "random_gamma", [shape, alpha, beta]):
        alpha = convert_to_tensor(alpha, dtype, "alpha")
        beta = convert_to_tensor(1 if beta is None else beta, dtype, "beta")
        seed, seed2 = get_seed(seed)
        each = alpha + apply("ZerosLike", beta)
        values = apply(RandomGamma, draws.shape_tensor(shape), each, seed=seed, seed2=seed2)
        return apply("Maximum", values / beta, np.finfo(alpha.dtype.numpy).tiny)


def random_poisson(
    lam: TensorLike,
    shape: TensorLike,
    dtype: DTypeLike = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Return `shape` draws from the Poisson distribution of each rate in `lam`."""
    with name_scope(name, "random_poisson", [lam, shape]):
        seed, seed2 = get_seed(seed)
        shape = draws.shape_tensor(shape)
        return apply(RandomPoissonV2, shape, lam, dtype=dtype, seed=seed, seed2=seed2)
