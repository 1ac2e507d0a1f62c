"""The gamma distribution, and those whose draws are made of its draws."""

from __future__ import annotations

from typing import ClassVar

import dfgraph as tf
from dfgraph.api.distributions.base import RegisterKL, Reparameterized, after, positive
from dfgraph.core.building import convert_alike
from dfgraph.core.tensor import Tensor, TensorLike


def gamma_draws(shape: Tensor, concentration: Tensor, seed: int | None) -> Tensor:
    """Return draws of rate 1. `concentration` broadcasts to their `shape`."""
    each = tf.broadcast_to(concentration, shape)
    return tf.random_gamma([], each, dtype=each.dtype.base_dtype, seed=seed)


def other_seed(seed: int | None) -> int | None:
    """Return a seed for a second stream, which must be independent of the first."""
    return None if seed is None else (seed + 0x5DEECE6) % 2**31


def spread_of(probs: Tensor) -> Tensor:
    """Return the covariance of a one-hot vector that is drawn with these probabilities."""
    return tf.matrix_diag(probs) - probs[..., None] * probs[..., None, :]


class Gamma(Reparameterized):
    """A density over positive numbers, in proportion to `x**(concentration-1) * exp(-rate*x)`."""

    _parameter_names: ClassVar[tuple[str, ...]] = ("concentration", "rate")

    def __init__(
        self,
        concentration: TensorLike,
        rate: TensorLike,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Gamma",
    ) -> None:
        with tf.name_scope(name, values=[concentration, rate]):
            given = [positive(each, validate_args) for each in convert_alike(concentration, rate)]
        self.concentration, self.rate = given
        super().__init__(given, validate_args, allow_nan_stats, name)

    def _convert(self, value: TensorLike) -> Tensor:
        return positive(super()._convert(value), self.validate_args)

    def _sample(self, shape: Tensor, seed: int | None) -> Tensor:
        return gamma_draws(shape, self.concentration, seed) / self.rate

    def _log_prob(self, x: Tensor) -> Tensor:
        normalizer = tf.lgamma(self.concentration) - self.concentration * tf.log(self.rate)
        return tf.math.xlogy(self.concentration - 1, x) - self.rate * x - normalizer

    def _cdf(self, x: Tensor) -> Tensor:
        return tf.igamma(self.concentration, self.rate * x)

    def _entropy(self) -> Tensor:
        a = self.concentration
        return a - tf.log(self.rate) + tf.lgamma(a) + (1 - a) * tf.digamma(a)

    def _mean(self) -> Tensor:
        return self.concentration / self.rate

    def _mode(self) -> Tensor:
        return self._where_defined(self.concentration > 1, (self.concentration - 1) / self.rate)

    def _variance(self) -> Tensor:
        return self.concentration / tf.square(self.rate)


@RegisterKL(Gamma, Gamma)
def _between_gammas(p: Gamma, q: Gamma) -> Tensor:
    a, b, ratio = p.concentration, q.concentration, q.rate / p.rate
    of_shapes = (a - b) * tf.digamma(a) + tf.lgamma(b) - tf.lgamma(a)
    return of_shapes - b * tf.log(ratio) + a * (ratio - 1)


class Exponential(Gamma):
    """The time until an event that comes `rate` times in each unit."""

    _parameter_names = ("rate",)

    def __init__(
        self,
        rate: TensorLike,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Exponential",
    ) -> None:
        rate = tf.convert_to_tensor(rate, name="rate")
        super().__init__(tf.ones_like(rate), rate, validate_args, allow_nan_stats, name)

    def _log_survival_function(self, x: Tensor) -> Tensor:
        return -self.rate * x


class Dirichlet(Reparameterized):
    """A density over vectors of probabilities, whose mean is in proportion to `concentration`."""

    _event_rank = 1

    def __init__(
        self,
        concentration: TensorLike,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Dirichlet",
    ) -> None:
        with tf.name_scope(name, values=[concentration]):
            self.concentration = positive(tf.convert_to_tensor(concentration), validate_args)
            self.total_concentration = tf.reduce_sum(self.concentration, -1)
        super().__init__([self.concentration], validate_args, allow_nan_stats, name)

    def _convert(self, value: TensorLike) -> Tensor:
        x = super()._convert(value)
        if not self.validate_args:
            return x
        total = tf.reduce_sum(x, -1)
        is_whole = tf.assert_near(total, tf.ones_like(total), message="A sample must sum to 1.")
        return after(x, tf.assert_positive(x, message="samples must be positive"), is_whole)

    def _sample(self, shape: Tensor, seed: int | None) -> Tensor:
        draws = gamma_draws(shape, self.concentration, seed)
        return draws / tf.reduce_sum(draws, -1, keepdims=True)

    def _log_prob(self, x: Tensor) -> Tensor:
        each = tf.math.xlogy(self.concentration - 1, x)
        return tf.reduce_sum(each, -1) - tf.lbeta(self.concentration)

    def _mean_log(self) -> Tensor:
        return tf.digamma(self.concentration) - tf.digamma(self.total_concentration)[..., None]

    def _entropy(self) -> Tensor:
        each = (self.concentration - 1) * self._mean_log()
        return tf.lbeta(self.concentration) - tf.reduce_sum(each, -1)

    def _mean(self) -> Tensor:
        return self.concentration / self.total_concentration[..., None]

    def _mode(self) -> Tensor:
        excess = self.concentration - 1
        is_defined = tf.reduce_all(excess > 0, -1, keepdims=True)
        return self._where_defined(is_defined, excess / tf.reduce_sum(excess, -1, keepdims=True))

    def _variance(self) -> Tensor:
        return self._mean() * (1 - self._mean()) / (1 + self.total_concentration[..., None])

    def _covariance(self) -> Tensor:
        return spread_of(self._mean()) / (1 + self.total_concentration[..., None, None])


@RegisterKL(Dirichlet, Dirichlet)
def _between_dirichlets(p: Dirichlet, q: Dirichlet) -> Tensor:
    a, b = p.concentration, q.concentration
    return tf.reduce_sum((a - b) * p._mean_log(), -1) - tf.lbeta(a) + tf.lbeta(b)


class Beta(Reparameterized):
    """A density from 0 to 1: the first of the two probabilities of a `Dirichlet`."""

    _parameter_names = ("concentration1", "concentration0")

    def __init__(
        self,
        concentration1: TensorLike = None,
        concentration0: TensorLike = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Beta",
    ) -> None:
        with tf.name_scope(name, values=[concentration1, concentration0]):
            given = convert_alike(concentration1, concentration0)
            a, b = (positive(each, validate_args) for each in given)
            self.concentration1, self.concentration0, self.total_concentration = a, b, a + b
            both = tf.stack([a + tf.zeros_like(b), b + tf.zeros_like(a)], -1)
            self._pair = Dirichlet(both, allow_nan_stats=allow_nan_stats)
        super().__init__([a, b], validate_args, allow_nan_stats, name)

    def _convert(self, value: TensorLike) -> Tensor:
        x = super()._convert(value)
        if not self.validate_args:
            return x
        below_one = tf.assert_less(x, tf.ones_like(x), message="sample must be less than `1`")
        return after(x, tf.assert_positive(x, message="sample must be positive"), below_one)

    def _sample(self, shape: Tensor, seed: int | None) -> Tensor:
        return self._pair._sample(tf.concat([shape, [2]], 0), seed)[..., 0]

    def _log_prob(self, x: Tensor) -> Tensor:
        return self._pair._log_prob(tf.stack([x, 1 - x], -1))

    def _cdf(self, x: Tensor) -> Tensor:
        zeros = tf.zeros_like(self.total_concentration * x)
        return tf.betainc(self.concentration1 + zeros, self.concentration0 + zeros, x + zeros)

    def _entropy(self) -> Tensor:
        return self._pair._entropy()

    def _mean(self) -> Tensor:
        return self._pair._mean()[..., 0]

    def _mode(self) -> Tensor:
        return self._pair._mode()[..., 0]

    def _variance(self) -> Tensor:
        return self._pair._variance()[..., 0]


@RegisterKL(Beta, Beta)
def _between_betas(p: Beta, q: Beta) -> Tensor:
    return _between_dirichlets(p._pair, q._pair)
