"""Random ops whose values depend on their inputs alone.

The first generation takes a seed of two integers. The V2 ops take the key and counter that
`StatelessRandomGetKeyCounter` makes of such a seed, and give the same values.
"""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    DTypeLike,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    convert_to_tensor,
    dims,
    dtypes,
    name_scope,
    no_gradient,
    one_of,
    op,
)
from dfgraph.ops.random import draws
from dfgraph.ops.random.draws import WIDE_INTEGERS
from dfgraph.ops.random.philox import UINT64_MASK, WORDS_PER_BLOCK, Philox
from dfgraph.ops.random.samplers import PhiloxSampler, Sampler

_WHOLE_WORDS = WIDE_INTEGERS | {dtypes.uint32, dtypes.uint64}
_SEED_MIXING_KEY = 0x02461E29_3EC8F720
_PHILOX, _THREEFRY, _AUTO_SELECT = 1, 2, 3

_BY_SEED = "shape:T seed:Tseed"
_BY_KEY = "shape:Tshape key:uint64 counter:uint64 alg:int32"
_BOUNDS = "minval:dtype maxval:dtype"


def _check_seed(seed: Dims) -> None:
    if not dims.compatible(seed, (2,)):
        raise ValueError(f"seed must have shape [2], got {dims.show(seed)}")


def _start_from_seed(seed: Array) -> Philox:
    """Scramble a seed, so that similar seeds give unrelated streams."""
    _check_seed(seed.shape)
    low, high = (each & UINT64_MASK for each in seed.tolist())
    mixed = Philox(_SEED_MIXING_KEY, high << 64 | low).words(WORDS_PER_BLOCK)
    key, counter = mixed.view(np.uint64).tolist()
    return Philox(key, counter << 64)


def _check_key(key: Dims, counter: Dims, alg: Dims) -> None:
    if not dims.compatible(key, (1,)):
        raise ValueError(f"key must have shape [1], got {dims.show(key)}")
    dims.with_rank(counter, 1, "counter")
    dims.with_rank(alg, 0, "alg")


def start_from_key(key: Array, counter: Array, alg: Array) -> Philox:
    """Return the place in a stream that these uint64 words and algorithm number stand for."""
    _check_key(key.shape, counter.shape, alg.shape)
    if alg == _THREEFRY:
        raise NotImplementedError("the ThreeFry algorithm is not supported; use Philox")
    if alg not in (_PHILOX, _AUTO_SELECT):
        raise ValueError(f"alg must be {_PHILOX} (Philox) or {_AUTO_SELECT} (automatic), got {alg}")
    if len(counter) < 2:
        raise ValueError(f"counter must have at least 2 elements, got {len(counter)}")
    return Philox(int(key[0]), int(counter[1]) << 64 | int(counter[0]))


def _all_bits(sampler: Sampler, count: int, dtype: DType) -> Array:
    return sampler.bits(count, dtype)


class Stateless(Op):
    """An op that fills a shape. Inputs after those that choose the stream are scalar bounds."""

    dtype: DType = one_of(dtypes.FLOAT, dtypes.float32)

    distribution: ClassVar[draws.Distribution]
    allocates_outputs = True
    grad = no_gradient

    def fill(self, shape: Array, start: Philox, *bounds: Array) -> Array:
        sizes, count = draws.requested_sizes(shape, self.dtype)
        draw = draws.integers if bounds else type(self).distribution
        return draw(PhiloxSampler(start), count, self.dtype, *bounds).reshape(sizes)

    def filled_dims(self, shape: Tensor, *bounds: Tensor) -> Dims:
        if bounds:
            draws.check_scalar_bounds(*(bound.dims for bound in bounds))
        return draws.requested_dims(shape)


class BySeed(Stateless):
    T: DType = one_of(WIDE_INTEGERS, dtypes.int32)
    Tseed: DType = one_of(WIDE_INTEGERS, dtypes.int64)

    def infer_shape(self, shape: Tensor, seed: Tensor, *bounds: Tensor) -> Dims:
        _check_seed(seed.dims)
        return self.filled_dims(shape, *bounds)

    def kernel(self) -> Kernel:
        return lambda shape, seed, *bounds: self.fill(shape, _start_from_seed(seed), *bounds)


class ByKey(Stateless):
    Tshape: DType = one_of(WIDE_INTEGERS, dtypes.int32)

    def infer_shape(
        self, shape: Tensor, key: Tensor, counter: Tensor, alg: Tensor, *bounds: Tensor
    ) -> Dims:
        _check_key(key.dims, counter.dims, alg.dims)
        return self.filled_dims(shape, *bounds)

    def kernel(self) -> Kernel:
        def draw(shape: Array, key: Array, counter: Array, alg: Array, *bounds: Array) -> Array:
            return self.fill(shape, start_from_key(key, counter, alg), *bounds)

        return draw


@op("StatelessRandomUniform", inputs=_BY_SEED, outputs="output:dtype")
class StatelessRandomUniform(BySeed):
    distribution = draws.uniform


@op("StatelessRandomUniformV2", inputs=_BY_KEY, outputs="output:dtype")
class StatelessRandomUniformV2(ByKey):
    distribution = draws.uniform


@op("StatelessRandomUniformInt", inputs=f"{_BY_SEED} {_BOUNDS}", outputs="output:dtype")
class StatelessRandomUniformInt(BySeed):
    dtype: DType = one_of(WIDE_INTEGERS)
    T: DType = one_of(WIDE_INTEGERS)


@op("StatelessRandomUniformIntV2", inputs=f"{_BY_KEY} {_BOUNDS}", outputs="output:dtype")
class StatelessRandomUniformIntV2(ByKey):
    dtype: DType = one_of(_WHOLE_WORDS)


@op("StatelessRandomUniformFullInt", inputs=_BY_SEED, outputs="output:dtype")
class StatelessRandomUniformFullInt(BySeed):
    dtype: DType = one_of(_WHOLE_WORDS, dtypes.uint64)
    Tseed: DType = one_of(_WHOLE_WORDS, dtypes.int64)

    distribution = _all_bits


@op("StatelessRandomUniformFullIntV2", inputs=_BY_KEY, outputs="output:dtype")
class StatelessRandomUniformFullIntV2(ByKey):
    dtype: DType = one_of(_WHOLE_WORDS, dtypes.uint64)

    distribution = _all_bits


def stateless_uniform(
    shape: TensorLike,
    seed: TensorLike,
    minval: TensorLike = 0,
    maxval: TensorLike = None,
    dtype: DTypeLike = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """Like `random_uniform`, but the two integers of `seed` decide the values."""
    with name_scope(name, "stateless_random_uniform", [shape, seed, minval, maxval]) as scope:
        shape = draws.shape_tensor(shape)
        low, high = draws.uniform_bounds(minval, maxval, dtype)
        if low.dtype.is_integer:
            return apply(StatelessRandomUniformInt, shape, seed, low, high, name=scope)
        values = apply(StatelessRandomUniform, shape, seed, dtype=dtype)
        return draws.rescaled(values, high - low, low, scope)


@op("StatelessRandomNormal", inputs=_BY_SEED, outputs="output:dtype")
class StatelessRandomNormal(BySeed):
    distribution = draws.normal


@op("StatelessRandomNormalV2", inputs=_BY_KEY, outputs="output:dtype")
class StatelessRandomNormalV2(ByKey):
    distribution = draws.normal


def stateless_normal(
    shape: TensorLike,
    seed: TensorLike,
    mean: TensorLike = 0.0,
    stddev: TensorLike = 1.0,
    dtype: DTypeLike = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """Like `random_normal`, but the two integers of `seed` decide the values."""
    with name_scope(name, "stateless_random_normal", [shape, seed, mean, stddev]) as scope:
        return _bell_curve(StatelessRandomNormal, shape, seed, mean, stddev, dtype, scope)


@op("StatelessTruncatedNormal", inputs=_BY_SEED, outputs="output:dtype")
class StatelessTruncatedNormal(BySeed):
    distribution = draws.truncated_normal


@op("StatelessTruncatedNormalV2", inputs=_BY_KEY, outputs="output:dtype")
class StatelessTruncatedNormalV2(ByKey):
    distribution = draws.truncated_normal


def stateless_truncated_normal(
    shape: TensorLike,
    seed: TensorLike,
    mean: TensorLike = 0.0,
    stddev: TensorLike = 1.0,
    dtype: DTypeLike = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """Like `truncated_normal`, but the two integers of `seed` decide the values."""
    with name_scope(name, "stateless_truncated_normal", [shape, seed, mean, stddev]) as scope:
        return _bell_curve(StatelessTruncatedNormal, shape, seed, mean, stddev, dtype, scope)


def _bell_curve(
    op_type: type[BySeed],
    shape: TensorLike,
    seed: TensorLike,
    mean: TensorLike,
    stddev: TensorLike,
    dtype: DTypeLike,
    scope: str,
) -> Tensor:
    shape = draws.shape_tensor(shape)
    mean = convert_to_tensor(mean, dtype, "mean")
    stddev = convert_to_tensor(stddev, dtype, "stddev")
    return draws.rescaled(apply(op_type, shape, seed, dtype=dtype), stddev, mean, scope)


@op(
    "StatelessMultinomial",
    inputs="logits:T num_samples:int32 seed:Tseed",
    outputs="output:output_dtype",
)
class StatelessMultinomial(Op):
    T: DType = one_of(dtypes.REAL)
    Tseed: DType = one_of(WIDE_INTEGERS, dtypes.int64)
    output_dtype: DType = one_of(WIDE_INTEGERS, dtypes.int64)

    allocates_outputs = True
    grad = no_gradient

    def infer_shape(self, logits: Tensor, num_samples: Tensor, seed: Tensor) -> Dims:
        _check_seed(seed.dims)
        return draws.classes_dims(logits, num_samples)

    def kernel(self) -> Kernel:
        def draw(logits: Array, num_samples: Array, seed: Array) -> Array:
            _, count = draws.classes_sizes(logits, num_samples)
            sampler = PhiloxSampler(_start_from_seed(seed))
            return draws.classes(sampler, logits, count, self.output_dtype)

        return draw


def stateless_categorical(
    logits: TensorLike,
    num_samples: TensorLike,
    seed: TensorLike,
    dtype: DTypeLike = dtypes.int64,
    name: str | None = None,
) -> Tensor:
    """Like `categorical`, but the two integers of `seed` decide the values."""
    with name_scope(name, "stateless_categorical", [logits, seed]):
        logits = convert_to_tensor(logits, name="logits")
        return apply(StatelessMultinomial, logits, num_samples, seed, output_dtype=dtype)


def stateless_multinomial(
    logits: TensorLike,
    num_samples: TensorLike,
    seed: TensorLike,
    output_dtype: DTypeLike = dtypes.int64,
    name: str | None = None,
) -> Tensor:
    """The older spelling of `stateless_categorical`."""
    name = name or "stateless_multinomial"
    return stateless_categorical(logits, num_samples, seed, output_dtype, name)


@op("StatelessShuffle", inputs="value:T key:uint64 counter:uint64 alg:int32", outputs="output:T")
class StatelessShuffle(Op):
    grad = no_gradient

    def infer_shape(self, value: Tensor, key: Tensor, counter: Tensor, alg: Tensor) -> Dims:
        _check_key(key.dims, counter.dims, alg.dims)
        return value.dims

    def kernel(self) -> Kernel:
        def shuffle(value: Array, key: Array, counter: Array, alg: Array) -> Array:
            sampler = PhiloxSampler(start_from_key(key, counter, alg))
            return draws.shuffled(value, lambda blocks: sampler)

        return shuffle


def _key_and_counter(seed: Array) -> tuple[Array, Array]:
    key, counter = _start_from_seed(seed)
    return np.array([key], np.uint64), np.array([counter & UINT64_MASK, counter >> 64], np.uint64)


@op("StatelessRandomGetKeyCounter", inputs="seed:Tseed", outputs="key:uint64 counter:uint64")
class StatelessRandomGetKeyCounter(Op):
    Tseed: DType = one_of(WIDE_INTEGERS, dtypes.int64)

    grad = no_gradient

    def infer_shape(self, seed: Tensor) -> list[Dims]:
        _check_seed(seed.dims)
        return [(1,), (2,)]

    def kernel(self) -> Kernel:
        return _key_and_counter


@op(
    "StatelessRandomGetKeyCounterAlg",
    inputs="seed:Tseed",
    outputs="key:uint64 counter:uint64 alg:int32",
)
class StatelessRandomGetKeyCounterAlg(StatelessRandomGetKeyCounter):
    def infer_shape(self, seed: Tensor) -> list[Dims]:
        return [*super().infer_shape(seed), ()]

    def kernel(self) -> Kernel:
        return lambda seed: (*_key_and_counter(seed), np.int32(_PHILOX))


@op("StatelessRandomGetAlg", outputs="alg:int32")
class StatelessRandomGetAlg(Op):
    def infer_shape(self) -> Dims:
        return ()

    def kernel(self) -> Kernel:
        return lambda: np.int32(_PHILOX)
