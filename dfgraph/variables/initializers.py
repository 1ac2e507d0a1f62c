"""Initializers: recipes for an initial value that wait to be told its shape and type."""

from __future__ import annotations

import inspect
import math
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np

from dfgraph.core import dims, dtypes
from dfgraph.core.building import apply, apply_op
from dfgraph.core.dtypes import DType, DTypeLike
from dfgraph.core.operators import Operand
from dfgraph.core.shapes import ShapeLike, TensorShape, as_dims
from dfgraph.core.tensor import Tensor, TensorLike
from dfgraph.ops import array, random
from dfgraph.ops.basic import constant

# The standard deviation of a standard normal that is cut off at -2 and 2.
_TRUNCATED_STDDEV = 0.87962566103423978


class Initializer:
    """The base of initializers. Calling one with a shape adds the nodes that compute a value."""

    dtype: DType = dtypes.float32
    fills_parts: ClassVar[bool] = False
    """Its elements do not depend on the shape, so each part of a variable can have its own."""

    def __call__(
        self, shape: ShapeLike, dtype: DTypeLike = None, partition_info: object = None
    ) -> Tensor:
        return self.build(shape, self.dtype if dtype is None else dtypes.as_dtype(dtype).base_dtype)

    def build(self, shape: ShapeLike, dtype: DType) -> Tensor:
        """Return a value of this shape and type."""
        raise NotImplementedError

    def get_config(self) -> dict[str, Any]:
        """Return the arguments that make an equal initializer."""
        names = inspect.signature(type(self).__init__).parameters.keys() & vars(self).keys()
        values = {name: getattr(self, name) for name in sorted(names)}
        return {name: x.name if isinstance(x, DType) else x for name, x in values.items()}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        """Return the initializer that `get_config` described."""
        return cls(**config)


def _float_type(dtype: DTypeLike) -> DType:
    found = dtypes.as_dtype(dtype).base_dtype
    if not found.is_floating:
        raise ValueError(f"Expected floating point type, got {found.name}.")
    return found


def _sizes(shape: ShapeLike) -> list[int]:
    sizes = as_dims(shape)
    if not dims.fully_known(sizes):
        raise ValueError(f"This initializer needs a fully known shape, got {dims.show(sizes)}.")
    return list(sizes)


class _Filled(Initializer):
    """In 0.x these were functions of a shape, so given a shape they return the tensor at once."""

    fills_parts = True

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        self = super().__new__(cls)
        has_shape = bool(args) and isinstance(args[0], list | tuple | TensorShape | Tensor)
        return self(*args, **kwargs) if has_shape or "shape" in kwargs else self

    def __init__(self, dtype: DTypeLike = dtypes.float32) -> None:
        self.dtype = dtypes.as_dtype(dtype)


class Zeros(_Filled):
    """All zeros."""

    def build(self, shape: ShapeLike, dtype: DType) -> Tensor:
        return array.zeros(shape, dtype)


class Ones(_Filled):
    """All ones."""

    def build(self, shape: ShapeLike, dtype: DType) -> Tensor:
        return array.ones(shape, dtype)


class Constant(Initializer):
    """The given elements. If the shape has more, the last one repeats."""

    def __init__(
        self, value: Any = 0, dtype: DTypeLike = dtypes.float32, verify_shape: bool = False
    ) -> None:
        if value is None or isinstance(value, Operand):
            raise TypeError(f"Expected a Python scalar, a list or a NumPy array, got {value!r}.")
        self.value = value
        self.dtype = dtypes.as_dtype(dtype)
        self.verify_shape = verify_shape

    def build(self, shape: ShapeLike, dtype: DType) -> Tensor:
        return constant(self.value, dtype, shape, verify_shape=self.verify_shape)


class RandomUniform(Initializer):
    """Uniform values from `minval` up to `maxval`, which for floats is 1 by default."""

    fills_parts = True

    def __init__(
        self,
        minval: TensorLike = 0,
        maxval: TensorLike = None,
        seed: int | None = None,
        dtype: DTypeLike = dtypes.float32,
    ) -> None:
        self.minval = minval
        self.maxval = maxval
        self.seed = seed
        self.dtype = dtypes.as_dtype(dtype)

    def build(self, shape: ShapeLike, dtype: DType) -> Tensor:
        return random.random_uniform(shape, self.minval, self.maxval, dtype, self.seed)


class _Normal(Initializer):
    fills_parts = True

    def __init__(
        self,
        mean: TensorLike = 0.0,
        stddev: TensorLike = 1.0,
        seed: int | None = None,
        dtype: DTypeLike = dtypes.float32,
    ) -> None:
        self.mean = mean
        self.stddev = stddev
        self.seed = seed
        self.dtype = _float_type(dtype)


class RandomNormal(_Normal):
    """Normally distributed values."""

    def build(self, shape: ShapeLike, dtype: DType) -> Tensor:
        return random.random_normal(shape, self.mean, self.stddev, dtype, self.seed)


class TruncatedNormal(_Normal):
    """Normally distributed values, none more than two standard deviations from the mean."""

    def build(self, shape: ShapeLike, dtype: DType) -> Tensor:
        return random.truncated_normal(shape, self.mean, self.stddev, dtype, self.seed)


class UniformUnitScaling(Initializer):
    """Uniform weights with which a layer multiplies the scale of its input by `factor`."""

    def __init__(
        self, factor: float = 1.0, seed: int | None = None, dtype: DTypeLike = dtypes.float32
    ) -> None:
        self.factor = factor
        self.seed = seed
        self.dtype = _float_type(dtype)

    def build(self, shape: ShapeLike, dtype: DType) -> Tensor:
        sizes = _sizes(shape)
        limit = math.sqrt(3 / max(1, math.prod(sizes[:-1]))) * self.factor
        return random.random_uniform(sizes, -limit, limit, dtype, self.seed)


class VarianceScaling(Initializer):
    """Weights whose variance is `scale` over the number of inputs, of outputs, or their mean."""

    def __init__(
        self,
        scale: float = 1.0,
        mode: str = "fan_in",
        distribution: str = "truncated_normal",
        seed: int | None = None,
        dtype: DTypeLike = dtypes.float32,
    ) -> None:
        if scale <= 0:
            raise ValueError(f"`scale` must be positive, got {scale}.")
        self.scale = scale
        self.mode = _choice("mode", mode, "fan_in", "fan_out", "fan_avg")
        kinds = ("normal", "truncated_normal", "untruncated_normal", "uniform")
        self.distribution = _choice("distribution", distribution.lower(), *kinds)
        self.seed = seed
        self.dtype = _float_type(dtype)

    def build(self, shape: ShapeLike, dtype: DType) -> Tensor:
        sizes = _sizes(shape)
        fan_in, fan_out = fans(sizes)
        fan = {"fan_in": fan_in, "fan_out": fan_out, "fan_avg": (fan_in + fan_out) / 2}[self.mode]
        variance = self.scale / max(1, fan)
        if self.distribution == "uniform":
            limit = math.sqrt(3 * variance)
            return random.random_uniform(sizes, -limit, limit, dtype, self.seed)
        stddev = math.sqrt(variance)
        if self.distribution == "untruncated_normal":
            return random.random_normal(sizes, 0.0, stddev, dtype, self.seed)
        return random.truncated_normal(sizes, 0.0, stddev / _TRUNCATED_STDDEV, dtype, self.seed)


def _choice(argument: str, value: str, *allowed: str) -> str:
    if value not in allowed:
        raise ValueError(f"`{argument}` must be one of {', '.join(allowed)}; got {value!r}.")
    return value


def fans(sizes: list[int]) -> tuple[int, int]:
    """Return how many inputs reach one output through these weights, and the reverse."""
    if len(sizes) < 2:
        return math.prod(sizes), math.prod(sizes)
    window = math.prod(sizes[:-2])
    return window * sizes[-2], window * sizes[-1]


class GlorotUniform(VarianceScaling):
    """Uniform weights of variance 2 / (inputs + outputs): the default of `get_variable`."""

    def __init__(self, seed: int | None = None, dtype: DTypeLike = dtypes.float32) -> None:
        super().__init__(1.0, "fan_avg", "uniform", seed, dtype)


class GlorotNormal(VarianceScaling):
    """Truncated normal weights of variance 2 / (inputs + outputs)."""

    def __init__(self, seed: int | None = None, dtype: DTypeLike = dtypes.float32) -> None:
        super().__init__(1.0, "fan_avg", "truncated_normal", seed, dtype)


def he_normal(seed: int | None = None) -> VarianceScaling:
    """Return an initializer of truncated normal weights of variance 2 / inputs."""
    return VarianceScaling(2.0, seed=seed)


def he_uniform(seed: int | None = None) -> VarianceScaling:
    """Return an initializer of uniform weights of variance 2 / inputs."""
    return VarianceScaling(2.0, distribution="uniform", seed=seed)


def lecun_normal(seed: int | None = None) -> VarianceScaling:
    """Return an initializer of truncated normal weights of variance 1 / inputs."""
    return VarianceScaling(seed=seed)


def lecun_uniform(seed: int | None = None) -> VarianceScaling:
    """Return an initializer of uniform weights of variance 1 / inputs."""
    return VarianceScaling(distribution="uniform", seed=seed)


class Orthogonal(Initializer):
    """`gain` times a random matrix with orthonormal rows or columns. Leading axes count as rows."""

    def __init__(
        self, gain: float = 1.0, seed: int | None = None, dtype: DTypeLike = dtypes.float32
    ) -> None:
        self.gain = gain
        self.seed = seed
        self.dtype = _float_type(dtype)

    def build(self, shape: ShapeLike, dtype: DType) -> Tensor:
        sizes = _sizes(shape)
        dims.at_least_rank(tuple(sizes), 2, "an orthogonal value")
        rows, columns = math.prod(sizes[:-1]), sizes[-1]
        tall = [max(rows, columns), min(rows, columns)]
        q, r = apply_op("Qr", random.random_normal(tall, dtype=dtype, seed=self.seed)).outputs
        # A factorization fixes the signs of q's columns, which would bias the draw.
        q *= apply("Sign", apply("DiagPart", r))
        if rows < columns:
            q = apply("Transpose", q, [1, 0])
        return self.gain * apply("Reshape", q, sizes)


class Identity(Initializer):
    """A matrix with `gain` on its diagonal and zeros elsewhere."""

    def __init__(self, gain: float = 1.0, dtype: DTypeLike = dtypes.float32) -> None:
        self.gain = gain
        self.dtype = _float_type(dtype)

    def build(self, shape: ShapeLike, dtype: DType) -> Tensor:
        sizes = _sizes(shape)
        dims.with_rank(tuple(sizes), 2, "an identity matrix")
        return self.gain * constant(np.eye(sizes[0], sizes[1], dtype=dtype.numpy), name="eye")
