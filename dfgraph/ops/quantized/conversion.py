"""Converting floats to quantized types, back, and from one range to another."""

from __future__ import annotations

from typing import Any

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
    apply_op,
    convert_to_tensor,
    dims,
    dtypes,
    no_gradient,
    one_of,
    op,
    since_v2,
)
from dfgraph.ops.quantized.ranges import (
    Quantized,
    Range,
    Ranged,
    along,
    axis_attribute,
    round_away,
    saturated,
    scale_to,
)

_MODES = ("MIN_COMBINED", "MIN_FIRST", "SCALED")
_FRACTION_BITS = 16


class Conversion(Op):
    T: DType = one_of(dtypes.QUANTIZED)
    mode: str = one_of(_MODES, "MIN_COMBINED")
    narrow_range: bool = since_v2(False)
    axis: int = since_v2(-1)

    allocates_outputs = True
    grad = no_gradient


@op(
    "QuantizeV2",
    inputs="input:float32 min_range:float32 max_range:float32",
    outputs="output:T output_min:float32 output_max:float32",
)
class QuantizeV2(Conversion):
    round_mode: str = one_of(("HALF_AWAY_FROM_ZERO", "HALF_TO_EVEN"), "HALF_AWAY_FROM_ZERO")
    ensure_minimum_range: float = since_v2(0.01)

    def infer_shape(self, input: Tensor, min_range: Tensor, max_range: Tensor) -> list[Dims]:
        ends = dims.with_rank(dims.merge(min_range.dims, max_range.dims), int(self.axis != -1))
        return [input.dims, ends, ends]

    def kernel(self) -> Kernel:
        if self.round_mode == "HALF_TO_EVEN" and self.mode != "SCALED":
            raise ValueError(f"HALF_TO_EVEN is for SCALED mode, got {self.mode}")
        if self.axis != -1 and self.mode == "MIN_FIRST":
            raise NotImplementedError("MIN_FIRST mode does not take an axis")
        return self._quantize

    def _quantize(self, x: Array, min_range: Array, max_range: Array) -> tuple[Any, ...]:
        low, high = along(self.axis, x, min_range, max_range)
        if (high < low).any():
            raise ValueError(f"max_range {max_range} is below min_range {min_range}")
        least = np.maximum(np.maximum(abs(low), abs(high)), 1) * self.ensure_minimum_range
        low = np.minimum(low, 0)
        high = np.maximum(np.maximum(high, low + least), 0)
        span = Range(low, high, self.T)
        if self.mode == "MIN_FIRST":
            codes = span.quantize(x)
        elif self.mode == "MIN_COMBINED":
            codes = (x.clip(low, high) - low) * (span.steps / span.width).astype(np.float32)
            codes = round_away(codes + self.T.min) if self.T.min else np.floor(codes + 0.5)
        else:
            first, last = np.float32(self.T.min + self.narrow_range), np.float32(self.T.max)
            scale = np.minimum(scale_to(first, low), scale_to(last, high))
            low, high = first / scale, last / scale
            rounding = np.rint if self.round_mode == "HALF_TO_EVEN" else round_away
            codes = rounding(x.clip(low, high) * scale)
        ends = () if self.axis == -1 else (-1,)
        return saturated(codes, self.T), np.reshape(low, ends), np.reshape(high, ends)


@op("Dequantize", inputs="input:T min_range:float32 max_range:float32", outputs="output:dtype")
class Dequantize(Conversion):
    dtype: DType = since_v2(one_of({dtypes.bfloat16, dtypes.float32}, dtypes.float32))

    def infer_shape(self, input: Tensor, min_range: Tensor, max_range: Tensor) -> Dims:
        return input.dims

    def kernel(self) -> Kernel:
        first, last = self.T.min, self.T.max

        def dequantize(codes: Array, min_range: Array, max_range: Array) -> Array:
            low, high = along(self.axis, codes, min_range, max_range)
            if self.mode == "MIN_FIRST":
                values = Range(low, high, self.T).dequantize(codes)
            elif self.mode == "MIN_COMBINED":
                values = (codes.astype(np.float32) - first) * ((high - low) / (last - first)) + low
            else:
                step = high / last
                step = np.maximum(step, low / (first + self.narrow_range)) if first else step
                values = codes.astype(np.float32) * step
            return values.astype(self.dtype.numpy, copy=False)

        return dequantize


def _used_range(codes: Array, span: Range) -> tuple[Any, Any]:
    """Return the range that the codes really take up, stretched down to zero."""
    lowest, highest = codes.min(initial=span.dtype.max), codes.max(initial=span.dtype.min)
    return np.minimum(span.value(lowest), 0), span.value(highest)


def _requantized(codes: Array, old: Range, new: Range) -> Array:
    if (old.dtype, new.dtype) != (dtypes.qint32, dtypes.quint8):
        return new.quantize(old.dequantize(codes))
    if not new.width:
        return np.zeros(codes.shape, np.uint8)
    one = 1 << _FRACTION_BITS  # TensorFlow does the usual case in fixed point.
    middle = (old.low + old.high) / 2 * np.float32(255 / new.width)
    offset = int(middle * one) - int(one * 255 * np.float64(new.low) / new.width) + one // 2
    fixed = codes * np.int64(255 * one * old.width / new.width)
    fixed >>= 32
    fixed += offset
    fixed >>= _FRACTION_BITS
    return saturated(fixed, new.dtype)


_RANGED_INPUT = "input:Tinput input_min:float32 input_max:float32"
_RANGED_OUTPUT = "output:out_type output_min:float32 output_max:float32"


@op("RequantizationRange", inputs=_RANGED_INPUT, outputs="output_min:float32 output_max:float32")
class RequantizationRange(Op):
    Tinput: DType = one_of(dtypes.QUANTIZED)

    grad = no_gradient

    def infer_shape(self, *inputs: Tensor) -> list[Dims]:
        return [(), ()]

    def kernel(self) -> Kernel:
        return lambda codes, low, high: _used_range(codes, Range.of(low, high, self.Tinput))


class Requantizing(Ranged):
    Tinput: DType = one_of(dtypes.QUANTIZED)
    out_type: DType = one_of(dtypes.QUANTIZED)


@op(
    "Requantize",
    inputs=f"{_RANGED_INPUT} requested_output_min:float32 requested_output_max:float32",
    outputs=_RANGED_OUTPUT,
)
class Requantize(Requantizing):
    def kernel(self) -> Kernel:
        def requantize(codes: Array, *ends: Array) -> tuple[Any, ...]:
            old = Range.of(ends[0], ends[1], self.Tinput)
            new = Range.of(ends[2], ends[3], self.out_type)
            if new.low > min(new.high, 0):
                raise ValueError(f"the range must rise from 0 or less, got {new.low} to {new.high}")
            return _requantized(codes, old, new), new.low, new.high

        return requantize


@op("QuantizeDownAndShrinkRange", inputs=_RANGED_INPUT, outputs=_RANGED_OUTPUT)
class QuantizeDownAndShrinkRange(Requantizing):
    def kernel(self) -> Kernel:
        def shrink(codes: Array, low: Array, high: Array) -> tuple[Any, ...]:
            old = Range.of(low, high, self.Tinput)
            new = Range(*_used_range(codes, old), self.out_type)
            return _requantized(codes, old, new), new.low, new.high

        return shrink


def quantize(
    input: TensorLike,
    min_range: TensorLike,
    max_range: TensorLike,
    T: DTypeLike,
    mode: str = "MIN_COMBINED",
    round_mode: str = "HALF_AWAY_FROM_ZERO",
    name: str | None = None,
    narrow_range: bool = False,
    axis: int | None = None,
    ensure_minimum_range: float = 0.01,
) -> Quantized:
    """Return floats as codes of type `T`, with the range that those stand for."""
    input = convert_to_tensor(input, dtypes.float32)
    operation = apply_op(
        QuantizeV2,
        input,
        min_range,
        max_range,
        T=T,
        mode=mode,
        round_mode=round_mode,
        narrow_range=narrow_range,
        axis=axis_attribute(axis, input),
        ensure_minimum_range=ensure_minimum_range,
        name=name,
    )
    return Quantized(*operation.outputs)


def quantize_v2(
    input: TensorLike,
    min_range: TensorLike,
    max_range: TensorLike,
    T: DTypeLike,
    mode: str = "MIN_COMBINED",
    name: str | None = None,
    round_mode: str = "HALF_AWAY_FROM_ZERO",
) -> Quantized:
    """The older spelling of `quantize`."""
    return quantize(input, min_range, max_range, T, mode, round_mode, name)


def dequantize(
    input: TensorLike,
    min_range: TensorLike,
    max_range: TensorLike,
    mode: str = "MIN_COMBINED",
    name: str | None = None,
    axis: int | None = None,
    narrow_range: bool = False,
    dtype: DTypeLike = dtypes.float32,
) -> Tensor:
    """Undo `quantize`."""
    input = convert_to_tensor(input)
    attrs = {"mode": mode, "axis": axis_attribute(axis, input), "narrow_range": narrow_range}
    return apply(Dequantize, input, min_range, max_range, dtype=dtype, name=name, **attrs)
