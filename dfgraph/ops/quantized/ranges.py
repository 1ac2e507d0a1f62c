"""The arithmetic of codes that stand for evenly spaced floats.

Which steps run in float32 decides how codes round, so that follows TensorFlow's CPU kernels.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    Op,
    Tensor,
    dims,
    no_gradient,
)

_LARGEST_FLOAT_IN_INT32 = 2**31 - 128


def round_away(x: Any) -> Any:
    """Round to the nearest whole number, and halves away from zero."""
    whole = np.trunc(x)
    return whole + np.trunc(2 * (x - whole))


def saturated(codes: Any, dtype: DType) -> Array:
    """Return whole numbers in a quantized type, clipped to what it holds."""
    codes = np.asarray(codes)
    most = min(dtype.max, _LARGEST_FLOAT_IN_INT32) if codes.dtype == np.float32 else dtype.max
    return np.asarray(codes.clip(dtype.min, most)).astype(dtype.numpy)


def scale_to(code: Any, bound: Any) -> Array:
    """Return the factor that takes `bound` to `code`; the largest float if signs differ."""
    scale: Array = np.where(code * bound > 0, code / bound, np.finfo(bound.dtype).max)
    return scale


def one_float(bound: Any) -> Any:
    """Return the one number in an input that holds an end of a range."""
    if bound.size != 1:
        raise ValueError(f"the end of a range must be one number, got {dims.show(bound.shape)}")
    return bound.flat[0]


def along(axis: int, x: Array, *bounds: Array) -> list[Any]:
    """Shape the ends of ranges for `x`: one per index of `axis`, or one for all if that is -1."""
    if axis == -1:
        return list(map(one_float, bounds))
    size = x.shape[dims.normalize_axis(axis, x.ndim)]
    for each in bounds:
        dims.merge(each.shape, (size,))
    return [each.reshape((size,) + (1,) * (x.ndim - axis - 1)) for each in bounds]


def axis_attribute(axis: int | None, tensor: Tensor) -> int:
    """Return an `axis` argument as ops take it: counted from the front, and -1 for none."""
    if axis is None or axis >= 0:
        return -1 if axis is None else axis
    if tensor.rank is None:
        raise ValueError("A negative axis needs an input of known rank.")
    return dims.normalize_axis(axis, tensor.rank)


class Quantized(NamedTuple):
    """Codes, and the floats that the lowest and the highest code stand for."""

    output: Tensor
    output_min: Tensor
    output_max: Tensor


class Range(NamedTuple):
    """The floats that the codes of a type stand for in MIN_FIRST mode, in which 0.0 is exact."""

    low: Any
    high: Any
    dtype: DType

    @classmethod
    def of(cls, low: Array, high: Array, dtype: DType) -> Range:
        return cls(one_float(low), one_float(high), dtype)

    @property
    def steps(self) -> int:
        return int(self.dtype.max - self.dtype.min)

    @property
    def width(self) -> Any:
        return np.float64(self.high - self.low)

    def code(self, values: Any) -> Any:
        """Return the nearest codes, found in float64, which the type may be too small for."""
        if self.low == self.high:
            return np.full(np.shape(values), self.dtype.min, np.int64)
        scale = self.steps / self.width
        codes = round_away(values * scale) - round_away(self.low * scale) + self.dtype.min
        return codes.astype(np.int64)

    def value(self, codes: Any) -> Any:
        """Return the float32 values of codes, found in float64."""
        if self.low == self.high:
            return np.full(np.shape(codes), self.low, np.float32)
        step = self.width / self.steps
        start = round_away(self.low / np.float32(step)) * np.float32(step)
        return (start + (np.asarray(codes, np.float64) - self.dtype.min) * step).astype(np.float32)

    def quantize(self, values: Array) -> Array:
        """Return codes in the type, found in float32."""
        scale = np.where(self.width == 0, 0, self.steps / self.width).astype(np.float32)
        offset = round_away(self.low * scale) - np.float32(self.dtype.min)
        scaled = np.clip(values * scale, -1e30, 1e30)  # Rounding would make NaN of an infinity.
        return saturated(round_away(scaled) - offset, self.dtype)

    def dequantize(self, codes: Array) -> Array:
        """Return the values of codes, found in float32."""
        step = (self.width / self.steps).astype(np.float32)
        start = np.where(step == 0, self.low, round_away(self.low / step) * step)
        values: Array = codes.astype(np.float32) * step + (start - self.dtype.min * step)
        return values


def product_range(a: Range, b: Range, dtype: DType) -> tuple[Any, Any]:
    """Return the range in which a product of codes, less their zeros, stands for the product."""
    step = (a.high - a.low) / a.steps * ((b.high - b.low) / b.steps)
    return step * dtype.min, step * dtype.max


class Ranged(Op):
    """An op that returns codes and the two ends of their range."""

    grad = no_gradient

    def codes_dims(self, *inputs: Tensor) -> Dims:
        return inputs[0].dims

    def infer_shape(self, *inputs: Tensor) -> list[Dims]:
        return [self.codes_dims(*inputs), (), ()]
