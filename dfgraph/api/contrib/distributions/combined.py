"""Distributions that are made of others."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce

import dfgraph as tf
from dfgraph.api.distributions import NOT_REPARAMETERIZED, Categorical, Distribution, RegisterKL
from dfgraph.api.distributions.gamma import other_seed
from dfgraph.core.shapes import TensorShape
from dfgraph.core.tensor import Tensor


class Independent(Distribution):
    """A batch whose last axes, by default all but the first, are the parts of one draw."""

    def __init__(
        self,
        distribution: Distribution,
        reinterpreted_batch_ndims: int | None = None,
        validate_args: bool = False,
        name: str | None = None,
    ) -> None:
        if reinterpreted_batch_ndims is None:
            reinterpreted_batch_ndims = max(len(distribution.batch_shape) - 1, 0)
        self.distribution, self.reinterpreted_batch_ndims = distribution, reinterpreted_batch_ndims
        self._cut = slice(-reinterpreted_batch_ndims or None)
        self._rest = slice(-reinterpreted_batch_ndims, None if reinterpreted_batch_ndims else 0)
        kind, allow_nan = distribution.reparameterization_type, distribution.allow_nan_stats
        super().__init__(distribution.dtype, kind, validate_args, allow_nan, name=name)

    def _summed(self, x: Tensor) -> Tensor:
        return tf.reduce_sum(x, tf.range(-self.reinterpreted_batch_ndims, 0))

    def _batch_shape(self) -> TensorShape:
        return self.distribution.batch_shape[self._cut]

    def _event_shape(self) -> TensorShape:
        return self.distribution.batch_shape[self._rest].concatenate(self.distribution.event_shape)

    def _batch_shape_tensor(self) -> Tensor:
        return self.distribution.batch_shape_tensor()[self._cut]

    def _event_shape_tensor(self) -> Tensor:
        parts = self.distribution.batch_shape_tensor()[self._rest]
        return tf.concat([parts, self.distribution.event_shape_tensor()], 0)

    def _convert(self, value: Tensor) -> Tensor:
        return value

    def _sample_n(self, n: Tensor, seed: int | None) -> Tensor:
        return self.distribution.sample(n, seed)

    def _log_prob(self, x: Tensor) -> Tensor:
        return self._summed(self.distribution.log_prob(x))

    def _entropy(self) -> Tensor:
        return self._summed(self.distribution.entropy())

    def _mean(self) -> Tensor:
        return self.distribution.mean()

    def _mode(self) -> Tensor:
        return self.distribution.mode()

    def _variance(self) -> Tensor:
        return self.distribution.variance()


@RegisterKL(Independent, Independent)
def _between_independents(a: Independent, b: Independent) -> Tensor:
    if a.reinterpreted_batch_ndims != b.reinterpreted_batch_ndims:
        raise NotImplementedError("Both must have the same reinterpreted_batch_ndims.")
    return a._summed(a.distribution.kl_divergence(b.distribution))


class _Mixed(Distribution):
    """Draws from the component that `choice` picks. Its events are those of `like`."""

    def __init__(
        self, choice: Categorical, like: Distribution, validate: bool, allow_nan: bool, name: str
    ) -> None:
        self._choice, self._like = choice, like
        self._axis = -1 - len(like.event_shape)  # Of the components: just before the event's.
        super().__init__(like.dtype, NOT_REPARAMETERIZED, validate, allow_nan, name=name)

    def _of_each(self, statistic: Callable[[Distribution], Tensor]) -> Tensor:
        raise NotImplementedError

    def _log_probs(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def _weighted(self, weights: Tensor, values: Tensor) -> Tensor:
        return tf.reduce_sum(weights[(..., *[None] * (-1 - self._axis))] * values, self._axis)

    def _event_shape(self) -> TensorShape:
        return self._like.event_shape

    def _event_shape_tensor(self) -> Tensor:
        return self._like.event_shape_tensor()

    def _sample_n(self, n: Tensor, seed: int | None) -> Tensor:
        # The weights may be shared by the batch, whose members still choose for themselves.
        shape = tf.concat([self.batch_shape_tensor(), [self._choice.event_size]], 0)
        chosen = Categorical(tf.broadcast_to(self._choice.logits, shape)).sample(n, seed)
        weights = tf.one_hot(chosen, self._choice.event_size, dtype=self.dtype)
        return self._weighted(weights, self._of_each(lambda x: x.sample(n, other_seed(seed))))

    def _log_prob(self, x: Tensor) -> Tensor:
        return tf.reduce_logsumexp(self._log_probs(x) + tf.nn.log_softmax(self._choice.logits), -1)

    def _mean(self) -> Tensor:
        return self._weighted(self._choice.probs, self._of_each(Distribution.mean))

    def _variance(self) -> Tensor:
        offsets = self._of_each(Distribution.mean) - tf.expand_dims(self._mean(), self._axis)
        spread = self._of_each(Distribution.variance) + tf.square(offsets)
        return self._weighted(self._choice.probs, spread)


class Mixture(_Mixed):
    """A mixture of a list of distributions."""

    def __init__(
        self,
        cat: Categorical,
        components: Sequence[Distribution],
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        use_static_graph: bool = False,
        name: str = "Mixture",
    ) -> None:
        self.cat, self.components, self.num_components = cat, list(components), len(components)
        if not cat.logits.shape[-1:].is_compatible_with([len(components)]):
            raise ValueError(f"cat has {cat.logits.shape[-1]} classes, not {len(components)}.")
        super().__init__(cat, components[0], validate_args, allow_nan_stats, name)

    def _batch_shape(self) -> TensorShape:
        shapes = (each.batch_shape for each in self.components)
        return reduce(TensorShape.merge_with, shapes, self.cat.batch_shape)

    def _batch_shape_tensor(self) -> Tensor:
        return self.cat.batch_shape_tensor()

    def _of_each(self, statistic: Callable[[Distribution], Tensor]) -> Tensor:
        return tf.stack(list(map(statistic, self.components)), self._axis)

    def _log_probs(self, x: Tensor) -> Tensor:
        return tf.stack([each.log_prob(x) for each in self.components], -1)


class MixtureSameFamily(_Mixed):
    """A mixture of the members along the last axis of a batch."""

    def __init__(
        self,
        mixture_distribution: Categorical,
        components_distribution: Distribution,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MixtureSameFamily",
    ) -> None:
        self.mixture_distribution = mixture_distribution
        self.components_distribution = components = components_distribution
        super().__init__(mixture_distribution, components, validate_args, allow_nan_stats, name)

    def _batch_shape(self) -> TensorShape:
        return self._like.batch_shape[:-1]

    def _batch_shape_tensor(self) -> Tensor:
        return self._like.batch_shape_tensor()[:-1]

    def _of_each(self, statistic: Callable[[Distribution], Tensor]) -> Tensor:
        return statistic(self._like)

    def _log_probs(self, x: Tensor) -> Tensor:
        return self._like.log_prob(tf.expand_dims(x, self._axis))
