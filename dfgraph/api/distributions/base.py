"""What all distributions share: shapes, sampling, and the divergence between two of them."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from functools import reduce
from typing import Any, ClassVar

import dfgraph as tf
from dfgraph.core.dtypes import DType, DTypeLike
from dfgraph.core.shapes import ShapeLike, TensorShape
from dfgraph.core.tensor import Tensor, TensorLike

Divergence = Callable[[Any, Any], Tensor]

_DIVERGENCES: dict[tuple[type, type], Divergence] = {}


FULLY_REPARAMETERIZED = "FULLY_REPARAMETERIZED"
"""Gradients flow through a draw to the parameters."""
NOT_REPARAMETERIZED = "NOT_REPARAMETERIZED"


class Distribution:
    """A batch of distributions over scalars. A subclass writes the methods that start with `_`.

    `per_member` holds tensors that broadcast to the shape of the batch.
    """

    reparameterization_type = NOT_REPARAMETERIZED
    _parameter_names: ClassVar[tuple[str, ...]] = ()
    """The arguments that have a value for each member of the batch."""

    def __init__(
        self,
        dtype: DTypeLike,
        per_member: list[Tensor],
        validate_args: bool,
        allow_nan_stats: bool,
        name: str,
    ) -> None:
        self.dtype: DType = tf.as_dtype(dtype).base_dtype
        self.validate_args = validate_args
        self.allow_nan_stats = allow_nan_stats
        self.name = name
        self.batch_shape = reduce(tf.broadcast_static_shape, [each.shape for each in per_member])
        self.event_shape = TensorShape([])
        self._per_member = per_member

    @classmethod
    def param_shapes(cls, sample_shape: TensorLike, name: str | None = None) -> dict[str, Tensor]:
        """Return the shape that each argument needs for `sample()` to have `sample_shape`."""
        if not cls._parameter_names:
            raise NotImplementedError(f"{cls.__name__} has no param_shapes.")
        shape = tf.convert_to_tensor(sample_shape, tf.int32, name)
        return dict.fromkeys(cls._parameter_names, shape)

    @classmethod
    def param_static_shapes(cls, sample_shape: ShapeLike) -> dict[str, TensorShape]:
        """Like `param_shapes`, for a shape that is known."""
        return dict.fromkeys(cls.param_shapes(sample_shape), TensorShape(sample_shape))

    def batch_shape_tensor(self, name: str = "batch_shape_tensor") -> Tensor:
        """Return the shape of one draw from every member of the batch."""
        with self._scope(name):
            return reduce(tf.broadcast_dynamic_shape, map(tf.shape, self._per_member))

    def event_shape_tensor(self, name: str = "event_shape_tensor") -> Tensor:
        """Return the shape of one draw from one member, which is that of a scalar."""
        with self._scope(name):
            return tf.constant([], tf.int32)

    def sample(
        self, sample_shape: TensorLike = (), seed: int | None = None, name: str = "sample"
    ) -> Tensor:
        """Return draws of shape `sample_shape + batch_shape`."""
        with self._scope(name):
            leading = tf.reshape(tf.convert_to_tensor(sample_shape, tf.int32), [-1])
            draws = self._sample(tf.concat([leading, self.batch_shape_tensor()], 0), seed)
            known = tf.get_static_value(leading)
            draws.set_shape(TensorShape(known).concatenate(self.batch_shape))
            return draws

    def log_prob(self, value: TensorLike, name: str = "log_prob") -> Tensor:
        """Return the logarithm of the density or mass at `value`."""
        with self._scope(name):
            return self._log_prob(self._convert(value))

    def prob(self, value: TensorLike, name: str = "prob") -> Tensor:
        """Return the density or mass at `value`."""
        with self._scope(name):
            return self._prob(self._convert(value))

    def cdf(self, value: TensorLike, name: str = "cdf") -> Tensor:
        """Return the probability of a draw of at most `value`."""
        with self._scope(name):
            return self._cdf(self._convert(value))

    def log_cdf(self, value: TensorLike, name: str = "log_cdf") -> Tensor:
        """Return the logarithm of `cdf`."""
        with self._scope(name):
            return self._log_cdf(self._convert(value))

    def survival_function(self, value: TensorLike, name: str = "survival_function") -> Tensor:
        """Return the probability of a draw above `value`."""
        with self._scope(name):
            return self._survival_function(self._convert(value))

    def log_survival_function(
        self, value: TensorLike, name: str = "log_survival_function"
    ) -> Tensor:
        """Return the logarithm of `survival_function`."""
        with self._scope(name):
            return self._log_survival_function(self._convert(value))

    def quantile(self, value: TensorLike, name: str = "quantile") -> Tensor:
        """Return the point at which `cdf` is `value`."""
        with self._scope(name):
            return self._quantile(self._convert(value))

    def entropy(self, name: str = "entropy") -> Tensor:
        """Return the entropy in nats."""
        with self._scope(name):
            return self._for_each_member(self._entropy())

    def mean(self, name: str = "mean") -> Tensor:
        """Return the mean."""
        with self._scope(name):
            return self._for_each_member(self._mean())

    def mode(self, name: str = "mode") -> Tensor:
        """Return the likeliest value."""
        with self._scope(name):
            return self._for_each_member(self._mode())

    def stddev(self, name: str = "stddev") -> Tensor:
        """Return the standard deviation."""
        with self._scope(name):
            return self._for_each_member(self._stddev())

    def variance(self, name: str = "variance") -> Tensor:
        """Return the variance."""
        with self._scope(name):
            return self._for_each_member(self._variance())

    def kl_divergence(self, other: Distribution, name: str = "kl_divergence") -> Tensor:
        """Return the Kullback-Leibler divergence KL(self || other)."""
        with self._scope(name):
            return kl_divergence(self, other, self.allow_nan_stats)

    def cross_entropy(self, other: Distribution, name: str = "cross_entropy") -> Tensor:
        """Return the mean of `-other.log_prob` over this distribution."""
        with self._scope(name):
            return tf.add(self.entropy(), self.kl_divergence(other))

    def _scope(self, name: str) -> Any:
        return tf.name_scope(f"{self.name}/{name}", values=self._per_member)

    def _for_each_member(self, statistic: Tensor) -> Tensor:
        if statistic.shape.is_fully_defined() and statistic.shape == self.batch_shape:
            return statistic
        statistic = tf.broadcast_to(statistic, self.batch_shape_tensor())
        statistic.set_shape(self.batch_shape)
        return statistic

    def _convert(self, value: TensorLike) -> Tensor:
        return tf.convert_to_tensor(value, self.dtype, "value")

    def _lacking(self, what: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} has no {what}.")

    def _sample(self, shape: Tensor, seed: int | None) -> Tensor:
        raise self._lacking("sample")

    def _log_prob(self, x: Tensor) -> Tensor:
        raise self._lacking("log_prob")

    def _prob(self, x: Tensor) -> Tensor:
        return tf.exp(self._log_prob(x))

    def _cdf(self, x: Tensor) -> Tensor:
        raise self._lacking("cdf")

    def _log_cdf(self, x: Tensor) -> Tensor:
        return tf.log(self._cdf(x))

    def _survival_function(self, x: Tensor) -> Tensor:
        return 1 - self._cdf(x)

    def _log_survival_function(self, x: Tensor) -> Tensor:
        return tf.log1p(-self._cdf(x))

    def _quantile(self, p: Tensor) -> Tensor:
        raise self._lacking("quantile")

    def _entropy(self) -> Tensor:
        raise self._lacking("entropy")

    def _mean(self) -> Tensor:
        raise self._lacking("mean")

    def _mode(self) -> Tensor:
        raise self._lacking("mode")

    def _variance(self) -> Tensor:
        raise self._lacking("variance")

    def _stddev(self) -> Tensor:
        return tf.sqrt(self._variance())


class RegisterKL:
    """A decorator for the function that gives the divergence between two kinds of distribution."""

    def __init__(self, dist_cls_a: type, dist_cls_b: type) -> None:
        self._kinds = dist_cls_a, dist_cls_b

    def __call__(self, kl_fn: Divergence) -> Divergence:
        if self._kinds in _DIVERGENCES:
            raise ValueError(f"A divergence is registered already for {self._kinds}.")
        _DIVERGENCES[self._kinds] = kl_fn
        return kl_fn


def kl_divergence(
    distribution_a: Distribution,
    distribution_b: Distribution,
    allow_nan_stats: bool = True,
    name: str | None = None,
) -> Tensor:
    """Return KL(a || b). Without `allow_nan_stats`, a NaN fails the run."""
    a, b = type(distribution_a), type(distribution_b)
    for kinds in itertools.product(a.__mro__, b.__mro__):
        if kinds in _DIVERGENCES:
            with tf.name_scope(name or "KullbackLeibler"):
                result = _DIVERGENCES[kinds](distribution_a, distribution_b)
                if allow_nan_stats:
                    return result
                is_defined = tf.reduce_all(~tf.is_nan(result))
                return after(result, tf.Assert(is_defined, ["The divergence is NaN."]))
    raise NotImplementedError(f"No KL({a.__name__} || {b.__name__}) is registered.")


def after(tensor: Tensor, *checks: Any) -> Tensor:
    """Return `tensor` once the checks have passed."""
    with tf.control_dependencies(checks):
        return tf.identity(tensor)
