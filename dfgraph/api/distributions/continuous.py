"""Distributions with a location and a scale. Gradients flow through their draws."""

from __future__ import annotations

import math

import numpy as np

import dfgraph as tf
from dfgraph.api.distributions.base import RegisterKL, Reparameterized, after, positive
from dfgraph.api.distributions.gamma import gamma_draws, other_seed
from dfgraph.core.building import convert_alike
from dfgraph.core.tensor import Tensor, TensorLike

_HALF_LOG_TAU = math.log(math.tau) / 2


def _standard_cdf(z: Tensor) -> Tensor:
    return 0.5 * tf.erfc(-math.sqrt(0.5) * z)


def _standard_log_cdf(z: Tensor) -> Tensor:
    """Far to the left, where the probability underflows, an asymptotic series takes over."""
    edge = -20.0 if z.dtype is tf.float64 else -10.0
    # Each form gets only values at which it, and so its gradient, is finite.
    far, left, right = tf.minimum(z, edge), tf.clip_by_value(z, edge, 0), tf.maximum(z, 0)
    s = 1 / tf.square(far)
    series = -0.5 / s - tf.log(-far) - _HALF_LOG_TAU + tf.log1p(-s * (1 - 3 * s * (1 - 5 * s)))
    near = tf.where_v2(z < 0, tf.log(_standard_cdf(left)), tf.log1p(-_standard_cdf(-right)))
    return tf.where_v2(z < edge, series, near)


class Symmetric(Reparameterized):
    """One that is a standard distribution, symmetric about zero, times `scale` plus `loc`."""

    _parameter_names = ("loc", "scale")

    def __init__(
        self,
        loc: TensorLike,
        scale: TensorLike,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str | None = None,
    ) -> None:
        name = name or type(self).__name__
        with tf.name_scope(name, values=[loc, scale]):
            self.loc, self.scale = convert_alike(loc, scale, names=["loc", "scale"])
            self.scale = positive(self.scale, validate_args)
        super().__init__([self.loc, self.scale], validate_args, allow_nan_stats, name)

    def _standardized(self, x: Tensor) -> Tensor:
        return (x - self.loc) / self.scale

    def _mean(self) -> Tensor:
        return self.loc

    def _mode(self) -> Tensor:
        return self.loc


class Normal(Symmetric):
    """The Gaussian with mean `loc` and standard deviation `scale`."""

    def _sample(self, shape: Tensor, seed: int | None) -> Tensor:
        return tf.random_normal(shape, dtype=self.dtype, seed=seed) * self.scale + self.loc

    def _log_prob(self, x: Tensor) -> Tensor:
        return -0.5 * tf.square(self._standardized(x)) - (_HALF_LOG_TAU + tf.log(self.scale))

    def _cdf(self, x: Tensor) -> Tensor:
        return _standard_cdf(self._standardized(x))

    def _log_cdf(self, x: Tensor) -> Tensor:
        return _standard_log_cdf(self._standardized(x))

    def _survival_function(self, x: Tensor) -> Tensor:
        return _standard_cdf(-self._standardized(x))

    def _log_survival_function(self, x: Tensor) -> Tensor:
        return _standard_log_cdf(-self._standardized(x))

    def _quantile(self, p: Tensor) -> Tensor:
        # The ends are set apart, so that the gradient stays finite there.
        is_end = tf.equal(p, 0) | tf.equal(p, 1)
        inner = tf.math.ndtri(tf.where_v2(is_end, tf.cast(0.5, p.dtype), p))
        end = tf.stop_gradient((p - 0.5) * math.inf)
        return tf.where_v2(is_end, end, inner) * self.scale + self.loc

    def _entropy(self) -> Tensor:
        return 0.5 + _HALF_LOG_TAU + tf.log(self.scale)

    def _stddev(self) -> Tensor:
        return self.scale

    def _variance(self) -> Tensor:
        return tf.square(self.scale)


@RegisterKL(Normal, Normal)
def _between_normals(a: Normal, b: Normal) -> Tensor:
    ratio = tf.square(a.scale / b.scale)
    return 0.5 * (tf.square((a.loc - b.loc) / b.scale) + ratio - 1 - tf.log(ratio))


def _laplace_cdf(z: Tensor) -> Tensor:
    return tf.where_v2(z < 0, tf.exp(tf.minimum(z, 0)) / 2, 1 - tf.exp(-tf.maximum(z, 0)) / 2)


def _laplace_log_cdf(z: Tensor) -> Tensor:
    return tf.where_v2(z < 0, z - math.log(2), tf.log1p(-tf.exp(-tf.maximum(z, 0)) / 2))


class Laplace(Symmetric):
    """A density that falls exponentially with the distance from `loc`, by e in each `scale`."""

    def _sample(self, shape: Tensor, seed: int | None) -> Tensor:
        above_minus_one = np.nextafter(self.dtype.numpy.type(-1), self.dtype.numpy.type(0))
        u = tf.random_uniform(shape, above_minus_one, 1, self.dtype, seed)
        return self.loc - self.scale * tf.sign(u) * tf.log1p(-tf.abs(u))

    def _log_prob(self, x: Tensor) -> Tensor:
        return -tf.abs(self._standardized(x)) - tf.log(2 * self.scale)

    def _cdf(self, x: Tensor) -> Tensor:
        return _laplace_cdf(self._standardized(x))

    def _log_cdf(self, x: Tensor) -> Tensor:
        return _laplace_log_cdf(self._standardized(x))

    def _survival_function(self, x: Tensor) -> Tensor:
        return _laplace_cdf(-self._standardized(x))

    def _log_survival_function(self, x: Tensor) -> Tensor:
        return _laplace_log_cdf(-self._standardized(x))

    def _entropy(self) -> Tensor:
        return 1 + tf.log(2 * self.scale)

    def _variance(self) -> Tensor:
        return 2 * tf.square(self.scale)


class StudentT(Reparameterized):
    """Student's t with `df` degrees of freedom, times `scale`, plus `loc`."""

    _parameter_names = ("df", "loc", "scale")

    def __init__(
        self,
        df: TensorLike,
        loc: TensorLike,
        scale: TensorLike,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "StudentT",
    ) -> None:
        with tf.name_scope(name, values=[df, loc, scale]):
            df, self.loc, self.scale = convert_alike(df, loc, scale, names=self._parameter_names)
            self.df = positive(df, validate_args)
        super().__init__([self.df, self.loc, self.scale], validate_args, allow_nan_stats, name)

    def _sample(self, shape: Tensor, seed: int | None) -> Tensor:
        normal = tf.random_normal(shape, dtype=self.dtype, seed=seed)
        chi_squared = 2 * gamma_draws(shape, self.df / 2, other_seed(seed))
        return normal * tf.rsqrt(chi_squared / self.df) * self.scale + self.loc

    def _log_normalizer(self) -> Tensor:
        gammas = tf.lgamma(self.df / 2) - tf.lgamma((self.df + 1) / 2)
        return tf.log(tf.abs(self.scale)) + tf.log(self.df * math.pi) / 2 + gammas

    def _log_prob(self, x: Tensor) -> Tensor:
        squared = tf.square((x - self.loc) / self.scale)
        return -(self.df + 1) / 2 * tf.log1p(squared / self.df) - self._log_normalizer()

    def _cdf(self, x: Tensor) -> Tensor:
        z = (x - self.loc) / tf.abs(self.scale)
        share = self.df / (tf.square(z) + self.df)
        tail = tf.betainc(self.df / 2 + tf.zeros_like(share), tf.cast(0.5, self.dtype), share) / 2
        return tf.where_v2(z < 0, tail, 1 - tail)

    def _entropy(self) -> Tensor:
        half = (self.df + 1) / 2
        return half * (tf.digamma(half) - tf.digamma(self.df / 2)) + self._log_normalizer()

    def _mean(self) -> Tensor:
        return self._where_defined(self.df > 1, self.loc)

    def _mode(self) -> Tensor:
        return self.loc

    def _variance(self) -> Tensor:
        is_finite = self.df > 2
        excess = tf.where_v2(is_finite, self.df - 2, tf.ones_like(self.df))
        finite, infinite = tf.square(self.scale) * self.df / excess, tf.cast(math.inf, self.dtype)
        return self._where_defined(self.df > 1, tf.where_v2(is_finite, finite, infinite))


class Uniform(Reparameterized):
    """Equal density from `low` up to, but not at, `high`."""

    _parameter_names = ("low", "high")

    def __init__(
        self,
        low: TensorLike = 0.0,
        high: TensorLike = 1.0,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Uniform",
    ) -> None:
        with tf.name_scope(name, values=[low, high]):
            self.low, self.high = convert_alike(low, high, names=["low", "high"])
            if validate_args:
                self.low = after(self.low, tf.assert_less(self.low, self.high))
        super().__init__([self.low, self.high], validate_args, allow_nan_stats, name)

    def range(self, name: str = "range") -> Tensor:
        """Return `high - low`."""
        with self._scope(name):
            return self.high - self.low

    def _sample(self, shape: Tensor, seed: int | None) -> Tensor:
        return self.low + self.range() * tf.random_uniform(shape, dtype=self.dtype, seed=seed)

    def _prob(self, x: Tensor) -> Tensor:
        is_inside = tf.cast((self.low <= x) & (x < self.high), self.dtype)
        return tf.where_v2(tf.is_nan(x), x, is_inside / self.range())

    def _cdf(self, x: Tensor) -> Tensor:
        return tf.clip_by_value((x - self.low) / self.range(), 0, 1)

    def _entropy(self) -> Tensor:
        return tf.log(self.range())

    def _mean(self) -> Tensor:
        return (self.low + self.high) / 2

    def _variance(self) -> Tensor:
        return tf.square(self.range()) / 12


@RegisterKL(Uniform, Uniform)
def _between_uniforms(a: Uniform, b: Uniform) -> Tensor:
    is_covered = (b.low <= a.low) & (a.high <= b.high)
    return tf.where_v2(is_covered, tf.log(b.range() / a.range()), tf.constant(math.inf, a.dtype))
