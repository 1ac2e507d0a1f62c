"""What all distributions share: shapes, sampling, and the divergence between two of them."""

from __future__ import annotations

import inspect
import itertools
import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, ClassVar, Self

import dfgraph as tf
from dfgraph.core.dtypes import DType, DTypeLike
from dfgraph.core.shapes import ShapeLike, TensorShape
from dfgraph.core.static import constant_dims
from dfgraph.core.tensor import Tensor, TensorLike

Divergence = Callable[[Any, Any], Tensor]

_DIVERGENCES: dict[tuple[type, type], Divergence] = {}


class ReparameterizationType(str):
    """Whether gradients flow through a draw to the parameters."""


FULLY_REPARAMETERIZED = ReparameterizationType("FULLY_REPARAMETERIZED")
NOT_REPARAMETERIZED = ReparameterizationType("NOT_REPARAMETERIZED")


class Distribution:
    """A batch of distributions. A subclass writes the methods that start with `_`.

    Unless it says otherwise, `graph_parents` broadcast to the shape of the batch, followed by the
    `_event_rank` axes of one draw.
    """

    _event_rank: ClassVar[int] = 0
    _parameter_names: ClassVar[tuple[str, ...]] = ()
    """The arguments that have a value for each member of the batch."""

    parameters: dict[str, Any]
    """The arguments that it was made with."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        made = super().__new__(cls)
        given = inspect.signature(cls.__init__).bind_partial(made, *args, **kwargs)
        given.apply_defaults()
        made.parameters = dict(list(given.arguments.items())[1:])
        return made

    def __init__(
        self,
        dtype: DTypeLike,
        reparameterization_type: ReparameterizationType,
        validate_args: bool,
        allow_nan_stats: bool,
        parameters: dict[str, Any] | None = None,
        graph_parents: Sequence[Tensor] | None = None,
        name: str | None = None,
    ) -> None:
        self.dtype: DType = tf.as_dtype(dtype).base_dtype
        self.reparameterization_type = reparameterization_type
        self.validate_args = validate_args
        self.allow_nan_stats = allow_nan_stats
        self.name = name or type(self).__name__
        self._graph_parents = list(graph_parents or ())
        if type(self)._batch_shape is Distribution._batch_shape:
            self._joint_shape()  # Parameters that do not fit together fail here.

    @property
    def batch_shape(self) -> TensorShape:
        return TensorShape(self._batch_shape())

    @property
    def event_shape(self) -> TensorShape:
        return TensorShape(self._event_shape())

    def copy(self, **override_parameters_kwargs: Any) -> Self:
        """Return a distribution of the same kind, with some arguments changed."""
        return type(self)(**self.parameters | override_parameters_kwargs)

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
            return self._batch_shape_tensor()

    def event_shape_tensor(self, name: str = "event_shape_tensor") -> Tensor:
        """Return the shape of one draw from one member."""
        with self._scope(name):
            return self._event_shape_tensor()

    def is_scalar_batch(self, name: str = "is_scalar_batch") -> Tensor:
        return tf.equal(tf.size(self.batch_shape_tensor(name)), 0)

    def is_scalar_event(self, name: str = "is_scalar_event") -> Tensor:
        return tf.equal(tf.size(self.event_shape_tensor(name)), 0)

    def sample(
        self, sample_shape: TensorLike = (), seed: int | None = None, name: str = "sample"
    ) -> Tensor:
        """Return draws of shape `sample_shape + batch_shape + event_shape`."""
        with self._scope(name):
            leading = tf.reshape(tf.convert_to_tensor(sample_shape, tf.int32), [-1])
            shape = [leading, self.batch_shape_tensor(), self.event_shape_tensor()]
            draws = self._sample(tf.concat(shape, 0), seed)
            known = TensorShape(constant_dims(leading))
            draws.set_shape(known.concatenate(self.batch_shape).concatenate(self.event_shape))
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
            return self._for_each_member(self._entropy(), per_event=False)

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

    def covariance(self, name: str = "covariance") -> Tensor:
        """Return the covariance matrix of a distribution over vectors."""
        with self._scope(name):
            return self._covariance()

    def kl_divergence(self, other: Distribution, name: str = "kl_divergence") -> Tensor:
        """Return the Kullback-Leibler divergence KL(self || other)."""
        with self._scope(name):
            return kl_divergence(self, other, self.allow_nan_stats)

    def cross_entropy(self, other: Distribution, name: str = "cross_entropy") -> Tensor:
        """Return the mean of `-other.log_prob` over this distribution."""
        with self._scope(name):
            return tf.add(self.entropy(), self.kl_divergence(other))

    def _scope(self, name: str) -> Any:
        return tf.name_scope(f"{self.name}/{name}", values=self._graph_parents)

    def _joint_shape(self) -> TensorShape:
        shapes = [each.shape for each in self._graph_parents]
        return reduce(tf.broadcast_static_shape, shapes, TensorShape([]))

    def _joint_shape_tensor(self) -> Tensor:
        shapes = map(tf.shape, self._graph_parents)
        return reduce(tf.broadcast_dynamic_shape, shapes, tf.constant([], tf.int32))

    def _batch_shape(self) -> TensorShape:
        return self._joint_shape()[:-1] if self._event_rank else self._joint_shape()

    def _event_shape(self) -> TensorShape:
        return self._joint_shape()[-1:].with_rank(1) if self._event_rank else TensorShape([])

    def _batch_shape_tensor(self) -> Tensor:
        return self._joint_shape_tensor()[:-1] if self._event_rank else self._joint_shape_tensor()

    def _event_shape_tensor(self) -> Tensor:
        return self._joint_shape_tensor()[-1:] if self._event_rank else tf.constant([], tf.int32)

    def _for_each_member(self, statistic: Tensor, per_event: bool = True) -> Tensor:
        known = self.batch_shape.concatenate(self.event_shape if per_event else [])
        if statistic.shape.is_fully_defined() and statistic.shape == known:
            return statistic
        sizes = [self.batch_shape_tensor(), self.event_shape_tensor()][: 1 + per_event]
        statistic = tf.broadcast_to(statistic, tf.concat(sizes, 0))
        statistic.set_shape(known)
        return statistic

    def _where_defined(self, is_defined: Tensor, statistic: Tensor) -> Tensor:
        """Elsewhere the statistic is NaN, or without `allow_nan_stats` fails the run."""
        if self.allow_nan_stats:
            return tf.where_v2(is_defined, statistic, tf.constant(math.nan, statistic.dtype))
        reason = "The statistic is not defined for these parameters."
        return after(statistic, tf.Assert(tf.reduce_all(is_defined), [reason]))

    def _draws_in(self, shape: Tensor) -> Tensor:
        """Return how many draws from each member fill a result of `shape`."""
        own = tf.size(self.batch_shape_tensor()) + tf.size(self.event_shape_tensor())
        return tf.reduce_prod(shape[: tf.size(shape) - own])

    def _convert(self, value: TensorLike) -> Tensor:
        return tf.convert_to_tensor(value, self.dtype, "value")

    def _lacking(self, what: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} has no {what}.")

    def _sample(self, shape: Tensor, seed: int | None) -> Tensor:
        return tf.reshape(self._sample_n(self._draws_in(shape), seed), shape)

    def _sample_n(self, n: Tensor, seed: int | None) -> Tensor:
        raise self._lacking("sample")

    def _log_prob(self, x: Tensor) -> Tensor:
        if type(self)._prob is Distribution._prob:
            raise self._lacking("log_prob")
        return tf.log(self._prob(x))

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

    def _covariance(self) -> Tensor:
        raise self._lacking("covariance")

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


def positive(tensor: Tensor, validate: bool) -> Tensor:
    """Return `tensor`, which with `validate` is checked in each run."""
    return after(tensor, tf.assert_positive(tensor)) if validate else tensor


class Reparameterized(Distribution):
    """One over floats whose draws are differentiable in all its parameters."""

    def __init__(
        self, parents: list[Tensor], validate_args: bool, allow_nan_stats: bool, name: str
    ) -> None:
        dtype, kind = tf.assert_same_float_dtype(parents), FULLY_REPARAMETERIZED
        super().__init__(dtype, kind, validate_args, allow_nan_stats, None, parents, name)
