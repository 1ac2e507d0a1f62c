"""Local response normalisation, and the normalisers that are built from plain arithmetic."""

from __future__ import annotations

from typing import Any

import numpy as np

from dfgraph.ops.basic import stop_gradient
from dfgraph.ops.checking import from_front
from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    Tensor,
    TensorLike,
    apply,
    constant_ints,
    constant_value,
    convert_to_tensor,
    dims,
    dtypes,
    name_scope,
    one_of,
    op,
    renamed_argument,
)
from dfgraph.ops.math.casts import cast
from dfgraph.ops.math.elementwise import HALVES
from dfgraph.ops.naming import named
from dfgraph.ops.nn.precision import UP_TO_FLOAT32, Widening


class LocalResponse(Widening):
    T: DType = one_of(UP_TO_FLOAT32, dtypes.float32)
    depth_radius: int = 5
    bias: float = 1.0
    alpha: float = 1.0
    beta: float = 0.5

    def neighbour_sums(self, x: Array) -> Array:
        """Sum each channel with those within `depth_radius` of it."""
        if self.depth_radius < 0:
            raise ValueError(f"depth_radius must not be negative, got {self.depth_radius}")
        sums = x.copy()
        for distance in range(1, min(self.depth_radius + 1, x.shape[-1])):
            sums[..., distance:] += x[..., :-distance]
            sums[..., :-distance] += x[..., distance:]
        return sums

    def norms(self, x: Array) -> Array:
        dims.with_rank(x.shape, 4, "input")
        return self.bias + self.alpha * self.neighbour_sums(np.square(x))


@op("LRN", inputs="input:T", outputs="output:T")
class LRN(LocalResponse):
    def infer_shape(self, input: Tensor) -> Dims:
        return dims.with_rank(input.dims, 4, "input")

    def compute(self, x: Array) -> Any:
        return x / self.norms(x) ** self.beta

    def grad(self, g: Tensor, out: Tensor, input: Tensor) -> list[Tensor]:
        return [apply(LRNGrad, g, input, out, **self.attrs)]


@op("LRNGrad", inputs="input_grads:T input_image:T output_image:T", outputs="output:T")
class LRNGrad(LocalResponse):
    def infer_shape(self, g: Tensor, x: Tensor, y: Tensor) -> Dims:
        return dims.with_rank(dims.merge(g.dims, dims.merge(x.dims, y.dims)), 4, "input")

    def compute(self, g: Array, x: Array, y: Array) -> Any:
        dims.merge(g.shape, dims.merge(x.shape, y.shape))
        norms = self.norms(x)
        through_norms = x * self.neighbour_sums(g * y / norms)
        return g / norms**self.beta - 2 * self.alpha * self.beta * through_norms


def local_response_normalization(
    input: TensorLike,
    depth_radius: int = 5,
    bias: float = 1,
    alpha: float = 1,
    beta: float = 0.5,
    name: str | None = None,
) -> Tensor:
    """Return `input / (bias + alpha * s) ** beta`, where `s` sums squares over nearby channels."""
    return apply(
        LRN, input, depth_radius=depth_radius, bias=bias, alpha=alpha, beta=beta, name=name
    )


def _squeezed(x: Tensor, axes: TensorLike) -> Tensor:
    """Drop axes of size 1. The op `Squeeze` takes only constant ones, and drops all given none."""
    axes = convert_to_tensor(axes, preferred_dtype=dtypes.int32)
    if known := constant_ints(axes):
        return apply("Squeeze", x, squeeze_dims=known)
    return apply("Sum", x, axes, name="Squeeze")


def moments(
    x: TensorLike,
    axes: TensorLike,
    shift: TensorLike = None,
    name: str | None = None,
    keep_dims: bool | None = None,
    keepdims: bool | None = None,
) -> tuple[Tensor, Tensor]:
    """Return the mean and variance over `axes`. Two passes are made, so `shift` is not needed."""
    keep = renamed_argument("keepdims", keepdims, "keep_dims", keep_dims)
    with name_scope(name, "moments", [x, axes]):
        x = convert_to_tensor(x, name="x")
        axes = convert_to_tensor(axes, name="axes", preferred_dtype=dtypes.int32)
        wide = apply("Cast", x, DstT=dtypes.float32) if x.dtype.base_dtype in HALVES else x
        mean = apply("Mean", wide, axes, keep_dims=True, name="mean")
        squares = apply("SquaredDifference", wide, stop_gradient(mean))
        variance = apply("Mean", squares, axes, keep_dims=True, name="variance")
        if not keep:
            mean, variance = _squeezed(mean, axes), _squeezed(variance, axes)
        if wide is not x:
            mean, variance = (apply("Cast", each, DstT=x.dtype) for each in (mean, variance))
        return mean, variance


def weighted_moments(
    x: TensorLike,
    axes: TensorLike,
    frequency_weights: TensorLike,
    name: str | None = None,
    keep_dims: bool | None = None,
    keepdims: bool | None = None,
) -> tuple[Tensor, Tensor]:
    """Return `moments`, with each element counted `frequency_weights` times."""
    keep = renamed_argument("keepdims", keepdims, "keep_dims", keep_dims)
    with name_scope(name, "weighted_moments", [x, frequency_weights, axes]):
        x = convert_to_tensor(x, name="x")
        if x.dtype.base_dtype is dtypes.float16:  # Its sums would lose too much.
            wide = weighted_moments(cast(x, dtypes.float32), axes, frequency_weights, keepdims=keep)
            return cast(wide[0], dtypes.float16), cast(wide[1], dtypes.float16)
        weights = cast(frequency_weights, x.dtype) + apply("ZerosLike", x)
        shares = apply("DivNoNan", weights, apply("Sum", weights, axes, keep_dims=True))
        mean = apply("Sum", apply("Mul", shares, x, name="weighted"), axes, keep_dims=True)
        variance = apply("Sum", shares * apply("SquaredDifference", x, mean), axes, keep_dims=True)
        if keep:
            return named(mean, "Mul_1"), named(variance, "Mul_3")
        return _squeezed(mean, axes), _squeezed(variance, axes)


def sufficient_statistics(
    x: TensorLike,
    axes: TensorLike,
    shift: TensorLike = None,
    keep_dims: bool | None = None,
    name: str | None = None,
    keepdims: bool | None = None,
) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
    """Return the count, sum and sum of squares of `x - shift` over `axes`, and `shift`."""
    keep = renamed_argument("keepdims", keepdims, "keep_dims", keep_dims)
    with name_scope(name, "sufficient_statistics", [x, shift]):
        x = convert_to_tensor(x, name="x")
        axes = from_front(axes, apply("Rank", x), "an axis")
        sizes = apply("GatherV2", apply("Shape", x), axes, 0)
        count = cast(apply("Prod", sizes, 0), x.dtype)
        count = named(count, "count" if constant_value(sizes) is None else "Const")
        if shift is not None:
            shift = convert_to_tensor(shift, x.dtype, "shift")
            x -= shift
        sums = apply("Sum", x, axes, keep_dims=keep, name="mean_ss")
        squares = apply("Sum", x * x, axes, keep_dims=keep, name="var_ss")
        return count, sums, squares, shift


def normalize_moments(
    counts: TensorLike,
    mean_ss: TensorLike,
    variance_ss: TensorLike,
    shift: TensorLike,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Return the mean and variance, given the `sufficient_statistics`."""
    with name_scope(name, "normalize", [counts, mean_ss, variance_ss, shift]):
        mean = apply("RealDiv", mean_ss, counts, name="mean" if shift is None else "shifted_mean")
        variance = apply("RealDiv", variance_ss, counts) - mean * mean
        shifted = named(mean + shift, "mean") if shift is not None else mean
        return shifted, named(variance, "variance")


def batch_normalization(
    x: TensorLike,
    mean: TensorLike,
    variance: TensorLike,
    offset: TensorLike,
    scale: TensorLike,
    variance_epsilon: TensorLike,
    name: str | None = None,
) -> Tensor:
    """Return `(x - mean) / sqrt(variance + epsilon) * scale + offset`; the last two may be None."""
    with name_scope(name, "batchnorm", [x, mean, variance, scale, offset]):
        x = convert_to_tensor(x, name="x")
        variance = convert_to_tensor(variance, name="variance", preferred_dtype=x.dtype)
        factor = apply("Rsqrt", variance + variance_epsilon)
        if scale is not None:
            factor *= scale
        scaled = x * cast(factor, x.dtype)
        shift = -(factor * mean) if offset is None else offset - factor * mean
        return convert_to_tensor(scaled + cast(shift, x.dtype))


def batch_norm_with_global_normalization(
    t: TensorLike = None,
    m: TensorLike = None,
    v: TensorLike = None,
    beta: TensorLike = None,
    gamma: TensorLike = None,
    variance_epsilon: TensorLike = None,
    scale_after_normalization: bool | None = None,
    name: str | None = None,
    input: TensorLike = None,
    mean: TensorLike = None,
    variance: TensorLike = None,
) -> Tensor:
    """Return `batch_normalization`, given its arguments in their oldest form."""
    t = renamed_argument("input", input, "t", t)
    m = renamed_argument("mean", mean, "m", m)
    v = renamed_argument("variance", variance, "v", v)
    scale = gamma if scale_after_normalization else None
    return batch_normalization(t, m, v, beta, scale, variance_epsilon, name)


def l2_normalize(
    x: TensorLike,
    axis: TensorLike = None,
    epsilon: float = 1e-12,
    name: str | None = None,
    dim: TensorLike = None,
) -> Tensor:
    """Return `x` scaled to unit length along `axis`, by default along all axes."""
    axis = renamed_argument("axis", axis, "dim", dim)
    with name_scope(name, "l2_normalize", [x]) as scope:
        x = convert_to_tensor(x, name="x")
        if axis is None:
            axis = apply("Range", 0, apply("Rank", x), 1) if x.rank is None else [*range(x.rank)]
        squares = apply("Sum", apply("Square", x), axis, keep_dims=True)
        return apply("Mul", x, apply("Rsqrt", apply("Maximum", squares, epsilon)), name=scope)
