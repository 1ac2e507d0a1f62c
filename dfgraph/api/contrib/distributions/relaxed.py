"""One-hot choices, and the continuous stand-ins for choices that gradients flow through."""

from __future__ import annotations

import numpy as np

import dfgraph as tf
from dfgraph.api.distributions import Bernoulli, Categorical, Distribution, RegisterKL
from dfgraph.api.distributions.base import NOT_REPARAMETERIZED, Reparameterized, positive
from dfgraph.api.distributions.continuous import Symmetric
from dfgraph.core.dtypes import DType, DTypeLike
from dfgraph.core.tensor import Tensor, TensorLike


def _open_uniform(shape: Tensor, dtype: DType, seed: int | None) -> Tensor:
    return tf.random_uniform(shape, np.finfo(dtype.as_numpy_dtype).tiny, 1, dtype, seed)


class Logistic(Symmetric):
    """The distribution whose `cdf` is the sigmoid."""

    def _sample(self, shape: Tensor, seed: int | None) -> Tensor:
        return self._quantile(_open_uniform(shape, self.dtype, seed))

    def _quantile(self, p: Tensor) -> Tensor:
        return (tf.log(p) - tf.log1p(-p)) * self.scale + self.loc

    def _log_prob(self, x: Tensor) -> Tensor:
        return self._log_cdf(x) + self._log_survival_function(x) - tf.log(self.scale)

    def _cdf(self, x: Tensor) -> Tensor:
        return tf.sigmoid(self._standardized(x))

    def _log_cdf(self, x: Tensor) -> Tensor:
        return tf.log_sigmoid(self._standardized(x))

    def _log_survival_function(self, x: Tensor) -> Tensor:
        return tf.log_sigmoid(-self._standardized(x))

    def _entropy(self) -> Tensor:
        return 2 + tf.log(self.scale)

    def _variance(self) -> Tensor:
        return tf.square(self.scale * np.pi) / 3


class RelaxedBernoulli(Reparameterized):
    """Numbers between 0 and 1, which come nearer to the ends as `temperature` falls."""

    def __init__(
        self,
        temperature: TensorLike,
        logits: TensorLike = None,
        probs: TensorLike = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "RelaxedBernoulli",
    ) -> None:
        hard = Bernoulli(logits, probs, validate_args=validate_args)
        self.logits, self.probs = hard.logits, hard.probs
        given = tf.convert_to_tensor(temperature, self.logits.dtype.base_dtype)
        self.temperature = positive(given, validate_args)
        self.distribution = Logistic(self.logits / self.temperature, 1 / self.temperature)
        super().__init__([self.logits, self.temperature], validate_args, allow_nan_stats, name)

    def _sample_n(self, n: Tensor, seed: int | None) -> Tensor:
        return tf.sigmoid(self.distribution.sample(n, seed))

    def _log_prob(self, x: Tensor) -> Tensor:
        yes, no = tf.log(x), tf.log1p(-x)
        return self.distribution.log_prob(yes - no) - yes - no


class OneHotCategorical(Distribution):
    """`Categorical`, with each class as a one-hot vector."""

    _event_rank = 1

    def __init__(
        self,
        logits: TensorLike = None,
        probs: TensorLike = None,
        dtype: DTypeLike = tf.int32,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "OneHotCategorical",
    ) -> None:
        self._index = index = Categorical(logits, probs, validate_args=validate_args)
        self.logits, self.probs, self.event_size = index.logits, index.probs, index.event_size
        kind = NOT_REPARAMETERIZED
        super().__init__(dtype, kind, validate_args, allow_nan_stats, None, [self.logits], name)

    def _convert(self, value: TensorLike) -> Tensor:
        return tf.cast(value, self.logits.dtype.base_dtype)

    def _sample_n(self, n: Tensor, seed: int | None) -> Tensor:
        return tf.one_hot(self._index.sample(n, seed), self.event_size, dtype=self.dtype)

    def _log_prob(self, x: Tensor) -> Tensor:
        return tf.reduce_sum(tf.math.multiply_no_nan(tf.nn.log_softmax(self.logits), x), -1)

    def _entropy(self) -> Tensor:
        return self._index.entropy()

    def _mode(self) -> Tensor:
        return tf.one_hot(self._index.mode(), self.event_size, dtype=self.dtype)

    def _variance(self) -> Tensor:
        return self.probs * (1 - self.probs)


@RegisterKL(OneHotCategorical, OneHotCategorical)
def _between_one_hots(a: OneHotCategorical, b: OneHotCategorical) -> Tensor:
    return a._index.kl_divergence(b._index)


class ExpRelaxedOneHotCategorical(Reparameterized):
    """The logarithms of the draws of `RelaxedOneHotCategorical`."""

    _event_rank = 1

    def __init__(
        self,
        temperature: TensorLike,
        logits: TensorLike = None,
        probs: TensorLike = None,
        dtype: DTypeLike = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str | None = None,
    ) -> None:
        hard = Categorical(logits, probs, validate_args=validate_args)
        dtype = dtype or hard.logits.dtype.base_dtype
        self.logits, self.probs = tf.cast(hard.logits, dtype), tf.cast(hard.probs, dtype)
        self.event_size = hard.event_size
        self.temperature = positive(tf.cast(temperature, dtype), validate_args)
        super().__init__([self.logits], validate_args, allow_nan_stats, name or type(self).__name__)

    def _sample(self, shape: Tensor, seed: int | None) -> Tensor:
        gumbel = -tf.log(-tf.log(_open_uniform(shape, self.dtype, seed)))
        return tf.nn.log_softmax((gumbel + self.logits) / self.temperature[..., None])

    def _log_prob(self, x: Tensor) -> Tensor:
        size = tf.cast(self.event_size, self.dtype)
        scores = tf.nn.log_softmax(self.logits - x * self.temperature[..., None])
        return tf.reduce_sum(scores, -1) + tf.lgamma(size) + (size - 1) * tf.log(self.temperature)


class RelaxedOneHotCategorical(ExpRelaxedOneHotCategorical):
    """The Gumbel softmax: vectors that sum to 1, and near one-hot as `temperature` falls."""

    def _sample(self, shape: Tensor, seed: int | None) -> Tensor:
        return tf.exp(super()._sample(shape, seed))

    def _log_prob(self, x: Tensor) -> Tensor:
        return super()._log_prob(tf.log(x)) - tf.reduce_sum(tf.log(x), -1)
