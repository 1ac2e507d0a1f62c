"""Quantizing around zero and dequantizing again, in one op."""

from __future__ import annotations

from typing import Any

import numpy as np

from dfgraph.ops.kit import (
    Array,
    Dims,
    Tensor,
    TensorLike,
    apply,
    apply_op,
    convert_to_tensor,
    dims,
    one_of,
    op,
    since_v2,
)
from dfgraph.ops.nn.precision import Widening
from dfgraph.ops.quantized.ranges import along, axis_attribute, scale_to


class RoundTrip(Widening):
    """Later versions add `round_mode`, `narrow_range` and `axis`."""

    signed_input: bool = True
    range_given: bool = False

    def infer_shape(self, input: Tensor, *_: Tensor) -> Dims:
        return input.dims

    def rounded(self, x: Array, low: Any, high: Any, bits: int) -> Array:
        if not 0 < bits < (62 if self.signed_input else 63):
            raise ValueError(f"num_bits is out of range: {bits}")
        axis, count = getattr(self, "axis", -1), 1 << (bits - self.signed_input)
        if self.range_given:
            low, high = along(axis, x, low, high)
            if (low > high).any():
                raise ValueError(f"input_min {low} is above input_max {high}")
        else:
            axes = tuple([each for each in range(x.ndim) if each != axis])
            low = x.min(axes, keepdims=True, initial=np.inf)
            high = x.max(axes, keepdims=True, initial=-np.inf)
        first = getattr(self, "narrow_range", False) - count if self.signed_input else 0
        from_low, from_high = scale_to(first, low), scale_to(count - 1, high)
        scale = np.minimum(from_low, from_high)
        step = np.where(from_low < from_high, low / first, high / (count - 1))
        if self.range_given:
            x = x.clip(first * step, (count - 1) * step)
        half_up = getattr(self, "round_mode", "") == "HALF_UP"
        values: Array = (np.floor(x * scale + 0.5) if half_up else np.rint(x * scale)) * step
        return values

    def grad(self, g: Tensor, out: Tensor, *inputs: Tensor) -> list[Tensor]:
        return [g]


@op("QuantizeAndDequantize", inputs="input:T", outputs="output:T")
class QuantizeAndDequantize(RoundTrip):
    num_bits: int = 8
    input_min: float = 0.0
    input_max: float = 0.0

    def compute(self, x: Array) -> Array:
        low, high = np.array([self.input_min, self.input_max], x.dtype)
        return self.rounded(x, low, high, self.num_bits)


_RANGED = "input:T input_min:T input_max:T"


@op("QuantizeAndDequantizeV2", inputs=_RANGED, outputs="output:T")
class QuantizeAndDequantizeV2(RoundTrip):
    num_bits: int = 8
    round_mode: str = one_of(("HALF_TO_EVEN", "HALF_UP"), "HALF_TO_EVEN")
    narrow_range: bool = False
    axis: int = since_v2(-1)

    def compute(self, x: Array, low: Array, high: Array) -> Array:
        return self.rounded(x, low, high, self.num_bits)


@op("QuantizeAndDequantizeV3", inputs=f"{_RANGED} num_bits:int32", outputs="output:T")
class QuantizeAndDequantizeV3(RoundTrip):
    range_given: bool = True
    narrow_range: bool = False
    axis: int = since_v2(-1)

    def compute(self, x: Array, low: Array, high: Array, num_bits: Array) -> Array:
        return self.rounded(x, low, high, num_bits.item())


@op("QuantizeAndDequantizeV4", inputs=_RANGED, outputs="output:T")
class QuantizeAndDequantizeV4(QuantizeAndDequantizeV2):
    def grad(self, g: Tensor, out: Tensor, *inputs: Tensor) -> list[Tensor]:
        return apply_op(QuantizeAndDequantizeV4Grad, g, *inputs, axis=self.axis).outputs


@op(
    "QuantizeAndDequantizeV4Grad",
    inputs=f"gradients:T {_RANGED}",
    outputs="input_backprop:T input_min_backprop:T input_max_backprop:T",
)
class QuantizeAndDequantizeV4Grad(Widening):
    axis: int = -1

    def infer_shape(self, gradients: Tensor, *inputs: Tensor) -> list[Dims]:
        return [each.dims for each in inputs]

    def compute(self, g: Array, x: Array, *ends: Array) -> tuple[Array, ...]:
        dims.merge(g.shape, x.shape)
        low, high = along(self.axis, x, *ends)
        return g * ((x >= low) & (x <= high)), *map(np.zeros_like, ends)


def quantize_and_dequantize(
    input: TensorLike,
    input_min: TensorLike,
    input_max: TensorLike,
    signed_input: bool = True,
    num_bits: int = 8,
    range_given: bool = False,
    round_mode: str = "HALF_TO_EVEN",
    name: str | None = None,
    narrow_range: bool = False,
    axis: int | None = None,
) -> Tensor:
    """Round to multiples of one step, which the given range or else the input's own decides."""
    input = convert_to_tensor(input)
    return apply(
        QuantizeAndDequantizeV2,
        input,
        input_min,
        input_max,
        signed_input=signed_input,
        num_bits=num_bits,
        range_given=range_given,
        round_mode=round_mode,
        narrow_range=narrow_range,
        axis=axis_attribute(axis, input),
        name=name,
    )
