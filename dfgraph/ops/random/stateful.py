"""Random ops that give new values in each run."""

from __future__ import annotations

from typing import ClassVar

from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    DTypeLike,
    Kernel,
    Tensor,
    TensorLike,
    apply,
    convert_to_tensor,
    dtypes,
    name_scope,
    one_of,
    op,
)
from dfgraph.ops.random import draws
from dfgraph.ops.random.philox import WORDS_PER_BLOCK, blocks_for
from dfgraph.ops.random.samplers import RESERVED_PER_VALUE
from dfgraph.ops.random.seeds import Reserve, Seeded, get_seed


class RandomFloats(Seeded):
    """An op that fills a shape from a distribution that has no parameters."""

    dtype: DType = one_of(dtypes.FLOAT)
    T: DType = one_of(draws.WIDE_INTEGERS)

    distribution: ClassVar[draws.Distribution]
    allocates_outputs = True

    def infer_shape(self, shape: Tensor) -> Dims:
        return draws.requested_dims(shape)

    def drawing(self, reserve: Reserve) -> Kernel:
        distribution, dtype = type(self).distribution, self.dtype

        def draw(shape: Array) -> Array:
            sizes, count = draws.requested_sizes(shape, dtype)
            return distribution(reserve(count * RESERVED_PER_VALUE), count, dtype).reshape(sizes)

        return draw


@op("RandomUniform", inputs="shape:T", outputs="output:dtype")
class RandomUniform(RandomFloats):
    distribution = draws.uniform


@op("RandomUniformInt", inputs="shape:T minval:Tout maxval:Tout", outputs="output:Tout")
class RandomUniformInt(Seeded):
    Tout: DType = one_of(draws.WIDE_INTEGERS)
    T: DType = one_of(draws.WIDE_INTEGERS)

    allocates_outputs = True

    def infer_shape(self, shape: Tensor, minval: Tensor, maxval: Tensor) -> Dims:
        draws.check_scalar_bounds(minval.dims, maxval.dims)
        return draws.requested_dims(shape)

    def drawing(self, reserve: Reserve) -> Kernel:
        def draw(shape: Array, minval: Array, maxval: Array) -> Array:
            sizes, count = draws.requested_sizes(shape, self.Tout)
            sampler = reserve(count * RESERVED_PER_VALUE)
            return draws.integers(sampler, count, self.Tout, minval, maxval).reshape(sizes)

        return draw


def random_uniform(
    shape: TensorLike,
    minval: TensorLike = 0,
    maxval: TensorLike = None,
    dtype: DTypeLike = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Return values spread evenly over [minval, maxval). For floats, `maxval` defaults to 1."""
    with name_scope(name, "random_uniform", [shape, minval, maxval]) as scope:
        shape = draws.shape_tensor(shape)
        low, high = draws.uniform_bounds(minval, maxval, dtype)
        seed, seed2 = get_seed(seed)
        if low.dtype.is_integer:
            return apply(RandomUniformInt, shape, low, high, seed=seed, seed2=seed2, name=scope)
        values = apply(RandomUniform, shape, dtype=dtype, seed=seed, seed2=seed2)
        return draws.rescaled(values, high - low, low, scope)


@op("RandomStandardNormal", inputs="shape:T", outputs="output:dtype")
class RandomStandardNormal(RandomFloats):
    distribution = draws.normal


def random_normal(
    shape: TensorLike,
    mean: TensorLike = 0.0,
    stddev: TensorLike = 1.0,
    dtype: DTypeLike = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Return normally distributed values."""
    with name_scope(name, "random_normal", [shape, mean, stddev]) as scope:
        return _bell_curve(RandomStandardNormal, shape, mean, stddev, dtype, seed, scope)


@op("TruncatedNormal", inputs="shape:T", outputs="output:dtype")
class TruncatedNormal(RandomFloats):
    distribution = draws.truncated_normal


def truncated_normal(
    shape: TensorLike,
    mean: TensorLike = 0.0,
    stddev: TensorLike = 1.0,
    dtype: DTypeLike = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Return normally distributed values, none further than twice `stddev` from `mean`."""
    with name_scope(name, "truncated_normal", [shape, mean, stddev]) as scope:
        return _bell_curve(TruncatedNormal, shape, mean, stddev, dtype, seed, scope)


def _bell_curve(
    op_type: type[RandomFloats],
    shape: TensorLike,
    mean: TensorLike,
    stddev: TensorLike,
    dtype: DTypeLike,
    seed: int | None,
    scope: str,
) -> Tensor:
    shape = draws.shape_tensor(shape)
    mean = convert_to_tensor(mean, dtype, "mean")
    stddev = convert_to_tensor(stddev, dtype, "stddev")
    seed, seed2 = get_seed(seed)
    values = apply(op_type, shape, dtype=dtype, seed=seed, seed2=seed2)
    return draws.rescaled(values, stddev, mean, scope)


@op("RandomShuffle", inputs="value:T", outputs="output:T")
class RandomShuffle(Seeded):
    def infer_shape(self, value: Tensor) -> Dims:
        return value.dims

    def drawing(self, reserve: Reserve) -> Kernel:
        return lambda value: draws.shuffled(value, reserve)


def random_shuffle(value: TensorLike, seed: int | None = None, name: str | None = None) -> Tensor:
    """Return the rows of `value` in a random order."""
    seed, seed2 = get_seed(seed)
    return apply(RandomShuffle, value, seed=seed, seed2=seed2, name=name)


def random_crop(
    value: TensorLike, size: TensorLike, seed: int | None = None, name: str | None = None
) -> Tensor:
    """Return a block of `value` that has this size, from a random place."""
    with name_scope(name, "random_crop", [value, size]) as scope:
        value = convert_to_tensor(value, name="value")
        size = convert_to_tensor(size, dtypes.int32, "size")
        places = apply("Maximum", apply("Shape", value) - size + 1, 1)  # `Slice` rejects a misfit.
        draw = random_uniform(apply("Shape", size), 0, dtypes.int32.max, dtypes.int32, seed)
        return apply("Slice", value, draw % places, size, name=scope)


@op("Multinomial", inputs="logits:T num_samples:int32", outputs="output:output_dtype")
class Multinomial(Seeded):
    T: DType = one_of(dtypes.REAL)
    output_dtype: DType = one_of(draws.WIDE_INTEGERS, dtypes.int64)

    allocates_outputs = True

    def infer_shape(self, logits: Tensor, num_samples: Tensor) -> Dims:
        return draws.classes_dims(logits, num_samples)

    def drawing(self, reserve: Reserve) -> Kernel:
        # TensorFlow rounds each row up to whole blocks, and each draw takes two words.
        reserved = 2 * WORDS_PER_BLOCK * RESERVED_PER_VALUE

        def draw(logits: Array, num_samples: Array) -> Array:
            batch, count = draws.classes_sizes(logits, num_samples)
            sampler = reserve(batch * blocks_for(count) * reserved)
            return draws.classes(sampler, logits, count, self.output_dtype)

        return draw


def categorical(
    logits: TensorLike,
    num_samples: TensorLike,
    dtype: DTypeLike = None,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Return `num_samples` class numbers for each row of unnormalized log-probabilities."""
    with name_scope(name, "categorical", [logits]):
        logits = convert_to_tensor(logits, name="logits")
        seed, seed2 = get_seed(seed)
        return apply(Multinomial, logits, num_samples, seed=seed, seed2=seed2, output_dtype=dtype)


def multinomial(
    logits: TensorLike,
    num_samples: TensorLike,
    seed: int | None = None,
    name: str | None = None,
    output_dtype: DTypeLike = None,
) -> Tensor:
    """The older spelling of `categorical`."""
    return categorical(logits, num_samples, output_dtype, seed, name or "multinomial")
