"""Setting elements to zero at random, and counting those that are zero."""

from __future__ import annotations

from numbers import Real

from dfgraph.api.nn.spatial import sizes_of
from dfgraph.core.shapes import TensorShape
from dfgraph.ops.array.arguments import zero_of
from dfgraph.ops.kit import (
    Tensor,
    TensorLike,
    apply,
    constant_value,
    convert_to_tensor,
    dims,
    dtypes,
    name_scope,
)
from dfgraph.ops.math import cast, equal, reduce_mean
from dfgraph.ops.random import random_uniform


def dropout(
    x: TensorLike,
    keep_prob: TensorLike = None,
    noise_shape: TensorLike = None,
    seed: int | None = None,
    name: str | None = None,
    rate: TensorLike = None,
) -> Tensor:
    """Return `x` with a share `rate`, or `1 - keep_prob`, zeroed and the rest scaled to make up."""
    if (keep_prob is None) == (rate is None):
        raise ValueError("dropout takes exactly one of `rate` and `keep_prob`")
    if rate is None:
        if isinstance(keep_prob, list | tuple):
            raise ValueError(f"keep_prob must be a scalar, got {keep_prob}")
        rate = 1.0 - keep_prob
    if isinstance(rate, Real) and not 0 <= float(rate) < 1:
        raise ValueError(f"rate, which is 1 - keep_prob, must be in [0, 1), got {rate}")
    with name_scope(name, "dropout", [x]):
        values = convert_to_tensor(x, name="x")
        if not values.dtype.is_floating:
            raise ValueError(f"x must be a float tensor, got {values.dtype.name}")
        rate = convert_to_tensor(rate, values.dtype, "rate")
        dims.with_rank(rate.dims, 0, "rate")
        if constant_value(rate) == 0:
            return values
        noise = random_uniform(_noise_shape(values, noise_shape), dtype=values.dtype, seed=seed)
        result: Tensor = values * (1 / (1 - rate)) * cast(noise >= rate, values.dtype)
        result.set_shape(values.shape)
        return result


def _noise_shape(x: Tensor, given: TensorLike) -> TensorLike:
    """A size of None in `given` stands for that of `x`."""
    if given is None:
        return apply("Shape", x)
    if isinstance(given, TensorShape):
        given = given.as_list()
    if not isinstance(given, list | tuple):
        return given
    return [sizes_of(x, [axis])[0] if size is None else size for axis, size in enumerate(given)]


def zero_fraction(value: TensorLike, name: str | None = None) -> Tensor:
    """Return the share of the elements of `value` that are zero."""
    with name_scope(name, "zero_fraction", [value]):
        x = convert_to_tensor(value, name="value")
        zeros = cast(equal(x, zero_of(x.dtype.base_dtype)), dtypes.float64)
        return cast(reduce_mean(zeros), dtypes.float32, "fraction")
