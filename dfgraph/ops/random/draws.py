"""What the stateful and stateless random ops share: argument rules and whole-tensor draws."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    DTypeLike,
    Tensor,
    TensorLike,
    apply,
    constant_dims,
    constant_int,
    convert_to_tensor,
    dims,
    dtypes,
)
from dfgraph.ops.random.philox import blocks_for
from dfgraph.ops.random.samplers import Sampler
from dfgraph_proto.limits import limits

WIDE_INTEGERS = frozenset({dtypes.int32, dtypes.int64})

Distribution = Callable[[Sampler, int, DType], Array]
"""Draws a vector of some length and type."""


def uniform(sampler: Sampler, count: int, dtype: DType) -> Array:
    return sampler.uniform(count, dtype)


def normal(sampler: Sampler, count: int, dtype: DType) -> Array:
    return sampler.normal(count, dtype)


def truncated_normal(sampler: Sampler, count: int, dtype: DType) -> Array:
    return sampler.truncated_normal(count, dtype)


def requested_dims(shape: Tensor) -> Dims:
    """Return what is known of the shape that a `shape` input asks for."""
    if shape.rank not in (None, 1):
        raise ValueError(f"shape must be a vector, got shape {dims.show(shape.dims)}")
    return constant_dims(shape)


def requested_sizes(shape: Array, dtype: DType) -> tuple[list[int], int]:
    """Return the sizes that a `shape` input asks for, and their product."""
    sizes = shape.tolist()
    if shape.ndim != 1 or min(sizes, default=0) < 0:
        raise ValueError(f"shape must be a vector of sizes that are not negative, got {sizes}")
    count = math.prod(sizes)
    limits.check("tensor_bytes", count * dtype.size, "the random tensor")
    return sizes, count


def check_scalar_bounds(minval: Dims, maxval: Dims) -> None:
    dims.with_rank(minval, 0, "minval")
    dims.with_rank(maxval, 0, "maxval")


def integers(sampler: Sampler, count: int, dtype: DType, minval: Array, maxval: Array) -> Array:
    """Draw from [minval, maxval), which may be empty only if nothing is drawn."""
    check_scalar_bounds(minval.shape, maxval.shape)
    if count == 0:
        return np.empty(0, dtype.numpy)
    if minval >= maxval:
        raise ValueError(f"Need minval < maxval, got {minval} >= {maxval}")
    return sampler.integers(count, dtype, int(minval), int(maxval))


def classes_dims(logits: Tensor, num_samples: Tensor) -> Dims:
    """Return the static shape of the classes drawn from `logits`."""
    batch, _ = dims.with_rank(logits.dims, 2, "logits")
    dims.with_rank(num_samples.dims, 0, "num_samples")
    count = constant_int(num_samples)
    if count is not None and count < 0:
        raise ValueError(f"num_samples must not be negative, got {count}")
    return batch, count


def classes_sizes(logits: Array, num_samples: Array) -> list[int]:
    """Return the shape of the classes drawn from `logits`."""
    dims.with_rank(logits.shape, 2, "logits")
    dims.with_rank(num_samples.shape, 0, "num_samples")
    if logits.shape[1] == 0:
        raise ValueError(f"logits must have at least one class, got {dims.show(logits.shape)}")
    return requested_sizes(np.array([len(logits), num_samples]), dtypes.float64)[0]


def classes(sampler: Sampler, logits: Array, count: int, dtype: DType) -> Array:
    """Draw `count` class numbers for each row. A logit that is not finite is never drawn."""
    batch = len(logits)
    scores = logits.astype(np.float64)
    finite = np.isfinite(scores)
    scores -= scores.max(axis=1, keepdims=True, initial=-np.inf, where=finite)
    totals = np.where(finite, np.exp(scores), 0).cumsum(axis=1)
    targets = sampler.uniform(batch * count, dtypes.float64).reshape(batch, count) * totals[:, -1:]
    return _count_not_above(totals, targets).astype(dtype.numpy, copy=False)


def _count_not_above(totals: Array, targets: Array) -> Array:
    """Bisect every sorted row of `totals` at once, each for its own row of `targets`."""
    batch, width = totals.shape
    rows = np.arange(batch)[:, None]
    found = np.zeros(targets.shape, np.int64)
    for bit in reversed(range(width.bit_length())):
        trial = np.minimum(found + (1 << bit), width)
        found = np.where(totals[rows, trial - 1] <= targets, trial, found)
    return found


def shape_tensor(shape: TensorLike) -> Tensor:
    """Convert a `shape` argument, which is int32 even when it is empty."""
    return convert_to_tensor(shape, name="shape", preferred_dtype=dtypes.int32)


def uniform_bounds(
    minval: TensorLike, maxval: TensorLike, dtype: DTypeLike
) -> tuple[Tensor, Tensor]:
    """Convert the bounds of a uniform distribution. Only floats have a default upper bound."""
    dtype = dtypes.as_dtype(dtype).base_dtype
    if dtype not in dtypes.FLOAT | WIDE_INTEGERS:
        raise ValueError(f"dtype must be a float type, int32 or int64, got {dtype.name}")
    if maxval is None and dtype.is_integer:
        raise ValueError(f"Must specify maxval for integer dtype {dtype.name}")
    low = convert_to_tensor(minval, dtype, "min")
    return low, convert_to_tensor(1 if maxval is None else maxval, dtype, "max")


def shuffled(value: Array, sampler_for: Callable[[int], Sampler]) -> Array:
    """Return the rows of `value` in a random order, from a sampler with so many blocks."""
    if np.size(value) <= 1:
        return value
    rows = len(value)
    return value.take(sampler_for(blocks_for(rows - 1)).permutation(rows), axis=0)


def rescaled(values: Tensor, scale: Tensor, offset: Tensor, name: str) -> Tensor:
    return apply("Add", apply("Mul", values, scale, name="mul"), offset, name=name)
