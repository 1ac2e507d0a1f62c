"""Distributions over two outcomes, over several, and over the counts of several."""

from __future__ import annotations

import dfgraph as tf
from dfgraph.api import nn
from dfgraph.api.distributions.base import (
    NOT_REPARAMETERIZED,
    Distribution,
    RegisterKL,
    after,
    positive,
)
from dfgraph.api.distributions.gamma import gamma_draws, other_seed, spread_of
from dfgraph.core.dtypes import DTypeLike
from dfgraph.core.tensor import Tensor, TensorLike


def _given(logits: TensorLike, probs: TensorLike, validate: bool) -> Tensor:
    """Return whichever of the two is not None, as a tensor."""
    if (logits is None) == (probs is None):
        raise ValueError("Must pass probs or logits, but not both.")
    name, value = ("logits", logits) if probs is None else ("probs", probs)
    tensor = tf.convert_to_tensor(value, name=name)
    if not tensor.dtype.is_floating:
        raise TypeError(f"{name} must be floating point, got {tensor.dtype.name}.")
    if validate and probs is not None:
        ones = tf.ones_like(tensor)
        return after(tensor, tf.assert_non_negative(tensor), tf.assert_less_equal(tensor, ones))
    return tensor


def _of_classes(logits: TensorLike, probs: TensorLike, validate: bool) -> tuple[Tensor, Tensor]:
    """Return both the logits and the probabilities of the classes along the last axis."""
    given = _given(logits, probs, validate)
    given.shape.with_rank_at_least(1)
    if probs is None:
        return given, nn.softmax(given)
    if validate:
        total = tf.reduce_sum(given, -1)
        given = after(given, tf.assert_near(total, tf.ones_like(total)))
    return tf.log(given), given


class _Discrete(Distribution):
    def __init__(
        self, dtype: DTypeLike, parents: list[Tensor], validate: bool, allow_nan: bool, name: str
    ) -> None:
        super().__init__(dtype, NOT_REPARAMETERIZED, validate, allow_nan, None, parents, name)


class Bernoulli(_Discrete):
    """1 with probability `probs`, and otherwise 0."""

    _parameter_names = ("logits",)

    def __init__(
        self,
        logits: TensorLike = None,
        probs: TensorLike = None,
        dtype: DTypeLike = tf.int32,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Bernoulli",
    ) -> None:
        with tf.name_scope(name, values=[logits, probs]):
            given = _given(logits, probs, validate_args)
            self.logits = given if probs is None else tf.log(given) - tf.log1p(-given)
            self.probs = tf.sigmoid(given) if probs is None else given
        super().__init__(dtype, [given], validate_args, allow_nan_stats, name)

    def _convert(self, value: TensorLike) -> Tensor:
        x = tf.cast(value, self.logits.dtype.base_dtype)
        if self.validate_args:
            return after(x, tf.assert_equal(x * (1 - x), tf.zeros_like(x), message="Not 0 or 1."))
        return x

    def _sample(self, shape: Tensor, seed: int | None) -> Tensor:
        chance = tf.random_uniform(shape, dtype=self.probs.dtype.base_dtype, seed=seed)
        return tf.cast(chance < self.probs, self.dtype)

    def _log_prob(self, x: Tensor) -> Tensor:
        # An outcome of weight zero adds nothing, even if it is impossible.
        of_one = tf.math.multiply_no_nan(nn.softplus(-self.logits), x)
        return -tf.add(of_one, tf.math.multiply_no_nan(nn.softplus(self.logits), 1 - x))

    def _entropy(self) -> Tensor:
        return -self._log_prob(self.probs)

    def _mean(self) -> Tensor:
        return self.probs

    def _mode(self) -> Tensor:
        return tf.cast(self.probs > 0.5, self.dtype)

    def _variance(self) -> Tensor:
        return self.probs * (1 - self.probs)


@RegisterKL(Bernoulli, Bernoulli)
def _between_bernoullis(a: Bernoulli, b: Bernoulli) -> Tensor:
    return a._log_prob(a.probs) - b._log_prob(a.probs)


class Categorical(_Discrete):
    """A position along the last axis of `logits` or `probs`."""

    def __init__(
        self,
        logits: TensorLike = None,
        probs: TensorLike = None,
        dtype: DTypeLike = tf.int32,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Categorical",
    ) -> None:
        with tf.name_scope(name, values=[logits, probs]):
            self.logits, self.probs = _of_classes(logits, probs, validate_args)
            self.event_size = tf.shape(self.logits)[-1]
            self._log_probs = nn.log_softmax(self.logits)
            super().__init__(dtype, [self.logits[..., 0]], validate_args, allow_nan_stats, name)

    def _convert(self, value: TensorLike) -> Tensor:
        x = tf.convert_to_tensor(value, name="value")
        whole = tf.cast(x, tf.int32)
        if self.validate_args:
            return after(whole, tf.assert_equal(x, tf.cast(whole, x.dtype.base_dtype)))
        return whole

    def _sample(self, shape: Tensor, seed: int | None) -> Tensor:
        rows = tf.reshape(self.logits, [-1, self.event_size])
        draws = tf.multinomial(rows, self._draws_in(shape), seed)
        return tf.cast(tf.reshape(tf.transpose(draws), shape), self.dtype)

    def _log_prob(self, x: Tensor) -> Tensor:
        labels = x + tf.zeros_like(self._graph_parents[0], tf.int32)
        logits = self.logits + tf.zeros_like(x, self.logits.dtype.base_dtype)[..., None]
        return -nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)

    def _cdf(self, x: Tensor) -> Tensor:
        # TensorFlow counts the classes below `x`, without `x` itself.
        is_counted = tf.range(self.event_size) < x[..., None]
        return tf.reduce_sum(self.probs * tf.cast(is_counted, self.probs.dtype.base_dtype), -1)

    def _mean_of(self, per_class: Tensor) -> Tensor:
        return tf.reduce_sum(tf.math.multiply_no_nan(per_class, tf.exp(self._log_probs)), -1)

    def _entropy(self) -> Tensor:
        return -self._mean_of(self._log_probs)

    def _mode(self) -> Tensor:
        return tf.cast(tf.argmax(self.logits, -1), self.dtype)


@RegisterKL(Categorical, Categorical)
def _between_categoricals(a: Categorical, b: Categorical) -> Tensor:
    return a._mean_of(a._log_probs - b._log_probs)


class _Counts(_Discrete):
    """How often each class comes up in `total_count` trials."""

    _event_rank = 1

    def __init__(
        self, total_count: TensorLike, classes: Tensor, validate: bool, allow_nan: bool, name: str
    ) -> None:
        self.total_count = tf.convert_to_tensor(total_count, classes.dtype.base_dtype)
        if validate:
            self.total_count = _whole(self.total_count)
        self._trials = self.total_count[..., None]
        super().__init__(classes.dtype, [self._trials, classes], validate, allow_nan, name)

    def _convert(self, value: TensorLike) -> Tensor:
        counts = super()._convert(value)
        if not self.validate_args:
            return counts
        total, message = tf.reduce_sum(counts, -1), "counts must sum to `self.total_count`"
        return after(_whole(counts), tf.assert_equal(total, self.total_count, message=message))

    def _log_orderings(self, counts: Tensor) -> Tensor:
        return tf.lgamma(self.total_count + 1) - tf.reduce_sum(tf.lgamma(counts + 1), -1)

    def _counted(self, logits: Tensor, shape: Tensor, seed: int | None) -> Tensor:
        """Run as many trials for each row as any needs, and count those that it does need."""
        rows = tf.reshape(tf.broadcast_to(logits, shape), [-1, shape[-1]])
        trials = tf.cast(tf.reshape(tf.broadcast_to(self.total_count, shape[:-1]), [-1]), tf.int32)
        draws = tf.multinomial(rows, tf.reduce_max(trials), seed, output_dtype=tf.int32)
        places = draws + tf.range(tf.size(trials))[:, None] * shape[-1]
        weights = tf.sequence_mask(trials, dtype=self.dtype)
        return tf.reshape(tf.unsorted_segment_sum(weights, places, tf.size(rows)), shape)

    def _variance(self) -> Tensor:
        return tf.matrix_diag_part(self._covariance())


def _whole(x: Tensor) -> Tensor:
    is_whole = tf.assert_equal(x, tf.floor(x), message="cannot contain fractional components")
    return after(x, tf.assert_non_negative(x, message="must be non-negative"), is_whole)


class Multinomial(_Counts):
    """The counts of `total_count` draws from one categorical distribution."""

    def __init__(
        self,
        total_count: TensorLike,
        logits: TensorLike = None,
        probs: TensorLike = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Multinomial",
    ) -> None:
        with tf.name_scope(name, values=[total_count, logits, probs]):
            self.logits, self.probs = _of_classes(logits, probs, validate_args)
            super().__init__(total_count, self.probs, validate_args, allow_nan_stats, name)

    def _sample(self, shape: Tensor, seed: int | None) -> Tensor:
        return self._counted(self.logits, shape, seed)

    def _log_prob(self, x: Tensor) -> Tensor:
        each = tf.math.multiply_no_nan(nn.log_softmax(self.logits), x)
        return tf.reduce_sum(each, -1) + self._log_orderings(x)

    def _mean(self) -> Tensor:
        return self._trials * self.probs

    def _covariance(self) -> Tensor:
        return self._trials[..., None] * spread_of(self.probs)


class DirichletMultinomial(_Counts):
    """A multinomial whose probabilities are drawn from `Dirichlet(concentration)`."""

    def __init__(
        self,
        total_count: TensorLike,
        concentration: TensorLike,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "DirichletMultinomial",
    ) -> None:
        with tf.name_scope(name, values=[total_count, concentration]):
            self.concentration = positive(tf.convert_to_tensor(concentration), validate_args)
            self.total_concentration = tf.reduce_sum(self.concentration, -1)
            self._probs = self.concentration / self.total_concentration[..., None]
            super().__init__(total_count, self.concentration, validate_args, allow_nan_stats, name)

    def _sample(self, shape: Tensor, seed: int | None) -> Tensor:
        logits = tf.log(gamma_draws(shape, self.concentration, seed))
        return tf.stop_gradient(self._counted(logits, shape, other_seed(seed)))

    def _log_prob(self, x: Tensor) -> Tensor:
        ordered = tf.lbeta(self.concentration + x) - tf.lbeta(self.concentration)
        return ordered + self._log_orderings(x)

    def _mean(self) -> Tensor:
        return self._trials * self._probs

    def _covariance(self) -> Tensor:
        total = self.total_concentration
        factor = self.total_count * (self.total_count + total) / (1 + total)
        return factor[..., None, None] * spread_of(self._probs)
