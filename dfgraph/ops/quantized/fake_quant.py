"""Rounding floats as quantization would, for training. Gradients pass straight through."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from dfgraph.ops.kit import (
    Array,
    Dims,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    apply_op,
    dims,
    one_of,
    op,
)
from dfgraph.ops.quantized.ranges import along, round_away


class Faking(Op):
    num_bits: int = one_of(range(2, 17), 8)
    narrow_range: bool = False

    allocates_outputs = True

    def nudged(self, low: Any, high: Any) -> tuple[Any, ...]:
        """Shift a range until 0.0 has a code. Return its ends, its step, and one over that."""
        first, last = int(self.narrow_range), (1 << self.num_bits) - 1
        step = (high - low) / (last - first)
        zero = round_away(np.clip(first - low / step, first, last))
        return (first - zero) * step, (last - zero) * step, step, (last - first) / (high - low)

    def rounded(self, x: Array, low: Any, high: Any) -> Array:
        start, stop, step, scale = self.nudged(low, high)
        kept = x.clip(start, np.maximum(start, stop))  # Training can leave `low` above `high`.
        codes = np.floor((kept - start) * scale - np.floor(0.5 - start * scale) + 0.5)
        unset = (low == 0) & (high == 0)
        return np.where(unset, 0, codes * step) if unset.any() else np.asarray(codes * step)

    def split(self, g: Array, x: Array, low: Any, high: Any) -> tuple[Array, Array, Array]:
        """Return `g` where `x` is within the range, below it, and above it."""
        dims.merge(g.shape, x.shape)
        start, stop, _, _ = self.nudged(low, high)  # NaN for a range that is unset.
        below, above = x < start, x > stop
        return g * ~(below | above | np.isnan(x)), g * below, g * above


class FixedFaking(Faking):
    min: float = -6.0
    max: float = 6.0

    def infer_shape(self, first: Tensor, *_: Tensor) -> Dims:
        return first.dims

    def ends(self) -> tuple[np.float32, np.float32]:
        if not self.min < self.max:
            raise ValueError(f"min must be below max, got {self.min} and {self.max}")
        return np.float32(self.min), np.float32(self.max)


@op("FakeQuantWithMinMaxArgs", inputs="inputs:float32", outputs="outputs:float32")
class FakeQuantWithMinMaxArgs(FixedFaking):
    def kernel(self) -> Kernel:
        low, high = self.ends()
        return lambda x: self.rounded(x, low, high)

    def grad(self, g: Tensor, out: Tensor, inputs: Tensor) -> list[Tensor]:
        return [apply(FakeQuantWithMinMaxArgsGradient, g, inputs, **self.attrs)]


@op(
    "FakeQuantWithMinMaxArgsGradient",
    inputs="gradients:float32 inputs:float32",
    outputs="backprops:float32",
)
class FakeQuantWithMinMaxArgsGradient(FixedFaking):
    def kernel(self) -> Kernel:
        low, high = self.ends()
        return lambda g, x: self.split(g, x, low, high)[0]


class LearnedFaking(Faking):
    per_channel: ClassVar[bool] = False

    def ends(self, x: Array, low: Array, high: Array) -> list[Any]:
        return along(max(x.ndim - 1, 0) if self.per_channel else -1, x, low, high)


_LEARNED = "inputs:float32 min:float32 max:float32"
_BACKPROPS = "backprops_wrt_input:float32 backprop_wrt_min:float32 backprop_wrt_max:float32"


@op("FakeQuantWithMinMaxVars", inputs=_LEARNED, outputs="outputs:float32")
class FakeQuantWithMinMaxVars(LearnedFaking):
    def infer_shape(self, inputs: Tensor, min: Tensor, max: Tensor) -> Dims:
        dims.with_rank(dims.merge(min.dims, max.dims), int(self.per_channel), "min and max")
        return inputs.dims

    def kernel(self) -> Kernel:
        return lambda x, low, high: self.rounded(x, *self.ends(x, low, high))

    def grad(self, g: Tensor, out: Tensor, *inputs: Tensor) -> list[Tensor]:
        return apply_op(f"{self.signature.type}Gradient", g, *inputs, **self.attrs).outputs


@op("FakeQuantWithMinMaxVarsPerChannel", inputs=_LEARNED, outputs="outputs:float32")
class FakeQuantWithMinMaxVarsPerChannel(FakeQuantWithMinMaxVars):
    per_channel = True


@op("FakeQuantWithMinMaxVarsGradient", inputs=f"gradients:float32 {_LEARNED}", outputs=_BACKPROPS)
class FakeQuantWithMinMaxVarsGradient(LearnedFaking):
    def infer_shape(self, gradients: Tensor, *inputs: Tensor) -> list[Dims]:
        return [each.dims for each in inputs]

    def kernel(self) -> Kernel:
        def differentiate(g: Array, x: Array, low: Array, high: Array) -> tuple[Array, ...]:
            inside, below, above = self.split(g, x, *self.ends(x, low, high))
            axes = tuple(range(x.ndim - self.per_channel))
            return inside, below.sum(axes), above.sum(axes)

        return differentiate


@op(
    "FakeQuantWithMinMaxVarsPerChannelGradient",
    inputs=f"gradients:float32 {_LEARNED}",
    outputs=_BACKPROPS,
)
class FakeQuantWithMinMaxVarsPerChannelGradient(FakeQuantWithMinMaxVarsGradient):
    per_channel = True


def fake_quant_with_min_max_args(
    inputs: TensorLike,
    min: float = -6,
    max: float = 6,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
) -> Tensor:
    """Round to the values that `num_bits` can stand for between `min` and `max`."""
    attrs = {"min": min, "max": max, "num_bits": num_bits, "narrow_range": narrow_range}
    return apply(FakeQuantWithMinMaxArgs, inputs, name=name, **attrs)


def fake_quant_with_min_max_args_gradient(
    gradients: TensorLike,
    inputs: TensorLike,
    min: float = -6,
    max: float = 6,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return `gradients` where `inputs` lie within the range, and zero elsewhere."""
    attrs = {"min": min, "max": max, "num_bits": num_bits, "narrow_range": narrow_range}
    return apply(FakeQuantWithMinMaxArgsGradient, gradients, inputs, name=name, **attrs)


def fake_quant_with_min_max_vars(
    inputs: TensorLike,
    min: TensorLike,
    max: TensorLike,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
) -> Tensor:
    """Round as `fake_quant_with_min_max_args` does, within a range that can be learned."""
    attrs = {"num_bits": num_bits, "narrow_range": narrow_range}
    return apply(FakeQuantWithMinMaxVars, inputs, min, max, name=name, **attrs)


def fake_quant_with_min_max_vars_gradient(
    gradients: TensorLike,
    inputs: TensorLike,
    min: TensorLike,
    max: TensorLike,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
) -> list[Tensor]:
    """Return the gradients of `inputs`, `min` and `max`."""
    attrs = {"num_bits": num_bits, "narrow_range": narrow_range}
    cls = FakeQuantWithMinMaxVarsGradient
    return apply_op(cls, gradients, inputs, min, max, name=name, **attrs).outputs


def fake_quant_with_min_max_vars_per_channel(
    inputs: TensorLike,
    min: TensorLike,
    max: TensorLike,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
) -> Tensor:
    """Round within a range for each index of the last axis."""
    attrs = {"num_bits": num_bits, "narrow_range": narrow_range}
    return apply(FakeQuantWithMinMaxVarsPerChannel, inputs, min, max, name=name, **attrs)


def fake_quant_with_min_max_vars_per_channel_gradient(
    gradients: TensorLike,
    inputs: TensorLike,
    min: TensorLike,
    max: TensorLike,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
) -> list[Tensor]:
    """Return the gradients of `inputs`, `min` and `max` for a range per channel."""
    attrs = {"num_bits": num_bits, "narrow_range": narrow_range}
    cls = FakeQuantWithMinMaxVarsPerChannelGradient
    return apply_op(cls, gradients, inputs, min, max, name=name, **attrs).outputs
