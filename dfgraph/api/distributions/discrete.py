"""Distributions over two outcomes and over several, given by `logits` or by `probs`."""

from __future__ import annotations

import dfgraph as tf
from dfgraph.api import nn
from dfgraph.api.distributions.base import Distribution, RegisterKL, after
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


class Bernoulli(Distribution):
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


class Categorical(Distribution):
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
            given = _given(logits, probs, validate_args)
            given.shape.with_rank_at_least(1)
            if validate_args and probs is not None:
                total = tf.reduce_sum(given, -1)
                given = after(given, tf.assert_near(total, tf.ones_like(total)))
            self.logits = given if probs is None else tf.log(given)
            self.probs = nn.softmax(given) if probs is None else given
            self.event_size = tf.shape(given)[-1]
            self._log_probs = nn.log_softmax(self.logits)
            super().__init__(dtype, [given[..., 0]], validate_args, allow_nan_stats, name)

    def _convert(self, value: TensorLike) -> Tensor:
        x = tf.convert_to_tensor(value, name="value")
        whole = tf.cast(x, tf.int32)
        if self.validate_args:
            return after(whole, tf.assert_equal(x, tf.cast(whole, x.dtype.base_dtype)))
        return whole

    def _sample(self, shape: Tensor, seed: int | None) -> Tensor:
        rows = tf.reshape(self.logits, [-1, self.event_size])
        count = tf.reduce_prod(shape[: tf.size(shape) - tf.rank(self.logits) + 1])
        draws = tf.multinomial(rows, count, seed)
        return tf.cast(tf.reshape(tf.transpose(draws), shape), self.dtype)

    def _log_prob(self, x: Tensor) -> Tensor:
        labels = x + tf.zeros_like(self._per_member[0], tf.int32)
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
