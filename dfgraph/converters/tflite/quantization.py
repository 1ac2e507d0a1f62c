"""TFLite's integer arithmetic, done on whole numbers held in floats.

One rounding that falls the other way spreads through a deep model, so each is made where and how
TFLite's reference kernels make it. *Steps* are stored integers less their zero point.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

import dfgraph as tf
from dfgraph.converters.tflite.container import TensorInfo, node_name
from dfgraph.core.building import apply
from dfgraph.core.dtypes import DType
from dfgraph.core.tensor import Tensor
from dfgraph_proto.tensors import Array

Product = Callable[[Tensor, Tensor], Tensor]
Bounds = tuple[float, float]
UNBOUNDED = -np.inf, np.inf


@dataclass
class Operand:
    """A tensor as it is stored, and what its numbers mean.

    `source` is a tensor, the name of a handle, or an array that becomes a node only if it is used.
    """

    source: Any
    info: TensorInfo

    @property
    def array(self) -> Array | None:
        return self.source if isinstance(self.source, np.ndarray) else None

    @cached_property
    def raw(self) -> Tensor:
        with tf.name_scope(None), tf.control_dependencies(None):
            name = node_name(self.info.name)
            return self.source if self.array is None else tf.constant(self.array, name=name)

    def transposed(self, order: Sequence[int]) -> Operand:
        if self.array is None:
            return Operand(apply("Transpose", self.raw, order), self.info)
        return Operand(self.array.transpose(order), self.info)

    def reshaped(self, shape: Sequence[Any]) -> Operand:
        if self.array is None or any(isinstance(size, Tensor) for size in shape):
            return Operand(tf.reshape(self.raw, shape), self.info)
        return Operand(self.array.reshape(shape), self.info)

    @property
    def scale(self) -> Array:
        return self.info.scale.astype(np.float64)

    def steps(self, dtype: DType = tf.float64) -> Tensor:
        whole, zero_point = cast(self.raw, dtype), self.info.zero_point
        return whole - zero_point.astype(dtype.numpy) if zero_point.any() else whole

    def real(self) -> Tensor:
        if not self.info.is_quantized:
            return self.raw
        return self.steps(tf.float32) * self.info.spread(self.info.scale)


def cast(x: Tensor, dtype: DType) -> Tensor:
    return x if x.dtype == dtype else apply("Cast", x, DstT=dtype)


def clip(x: Tensor, low: Any, high: Any) -> Tensor:
    return apply("Minimum", apply("Maximum", x, low), high)


def round_away(x: Tensor) -> Tensor:
    """Round halves away from zero, as C does."""
    return apply("Sign", x) * apply("Floor", abs(x) + 0.5)


def shift_right(x: Tensor, bits: Any) -> Tensor:
    """Divide whole numbers by a power of two. The excess takes halves away from zero."""
    return apply("Round", x * np.ldexp(1 + 2.0**-44, -bits))


def fixed_point(factor: Any) -> tuple[Array, Array]:
    """Split a factor into a fraction of 31 bits and a power of two."""
    fraction, exponent = np.frexp(np.asarray(factor, np.float64))
    return np.floor(fraction * 2**31 + 0.5) / 2**31, exponent


def multiply(x: Tensor, fraction: Array, exponent: Array) -> Tensor:
    """Multiply by a fixed-point number. The product is rounded, and then so is the shift."""
    product = apply("Floor", x * np.ldexp(fraction, np.maximum(exponent, 0)) + 0.5)
    return shift_right(product, np.maximum(-exponent, 0)) if (exponent < 0).any() else product


def rescale(x: Tensor, factor: Any) -> Tensor:
    """Multiply 32-bit integers by a real factor."""
    return multiply(x, *fixed_point(factor))


def rescale_wide(x: Tensor, factor: Any) -> Tensor:
    """Multiply 64-bit integers by a real factor, of which only 15 bits are kept."""
    fraction, exponent = fixed_point(factor)
    short = np.minimum(np.floor(fraction * 2**15 + 0.5), 2**15 - 1)
    return apply("Floor", x * np.ldexp(short, exponent - 15) + 0.5)


def store(steps: Tensor, info: TensorInfo, bounds: Bounds = UNBOUNDED) -> Tensor:
    """Return steps as a tensor's stored integers, within its type and within real `bounds`."""
    ends = np.array(bounds, np.float32) / info.scale.flat[0]
    ends = np.trunc(ends + np.copysign(0.5, ends)) + info.zero_point.flat[0]
    low, high = np.clip(ends, info.dtype.min, info.dtype.max).tolist()
    if info.zero_point.any():
        steps += info.zero_point.astype(steps.dtype.numpy)
    return cast(clip(steps, low, high), info.dtype)


def quantize(real: Tensor, info: TensorInfo) -> Tensor:
    return store(round_away(cast(real, tf.float32) / info.spread(info.scale)), info)


def accumulate(product: Product, x: Operand, weights: Operand) -> Tensor:
    """Return the product of two tensors' steps. Sums of products of bytes fit in a float32."""
    steps, factors = x.steps(tf.float32), weights.steps(tf.float32)

    def whole(part: Tensor) -> Tensor:
        return cast(apply("Round", product(part, factors)), tf.float64)

    if x.raw.dtype.size == 1:
        return whole(steps)
    high = apply("Round", steps / 256.0)
    return whole(high) * 256.0 + whole(steps - high * 256.0)


def real_product(
    product: Product, x: Tensor, weights: Operand, asymmetric: bool, axes: Sequence[int] = (-1,)
) -> Tensor:
    """Return the product of floats and weights, whose channels are the result's last axis.

    If the weights are quantized, so is `x`, by the range that each example has along `axes`.
    """
    if not weights.info.is_quantized:
        return product(x, cast(weights.raw, x.dtype))
    steps, scale = (_asymmetric_steps if asymmetric else _symmetric_steps)(x, axes)
    signed = cast(weights.raw, tf.int8)  # The first such files call their signed bytes uint8.
    return product(steps, cast(signed, tf.float32)) * (scale * weights.info.scale)


def _or_one(x: Tensor) -> Tensor:
    return x + cast(apply("Equal", x, 0.0), x.dtype)


def _symmetric_steps(x: Tensor, axes: Sequence[int]) -> tuple[Tensor, Tensor]:
    reach = _or_one(apply("Max", abs(x), axes, keep_dims=True))
    return round_away(x * (127.0 / reach)), reach / 127.0


def _asymmetric_steps(x: Tensor, axes: Sequence[int]) -> tuple[Tensor, Tensor]:
    low = cast(apply("Minimum", apply("Min", x, axes, keep_dims=True), 0.0), tf.float64)
    high = cast(apply("Maximum", apply("Max", x, axes, keep_dims=True), 0.0), tf.float64)
    exact = _or_one(high - low) / 255.0
    zero_point, scale = cast(round_away(-128.0 - low / exact), x.dtype), cast(exact, x.dtype)
    return clip(round_away(zero_point + x * (1.0 / scale)), -128.0, 127.0) - zero_point, scale
