"""Activations, pooling and rearrangement of quantized tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dfgraph.ops.array.joining import ConcatV2
from dfgraph.ops.array.reshaping import Reshape
from dfgraph.ops.image.resize import ResizeBilinear
from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    DTypeLike,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply_op,
    dims,
    dtypes,
    index_type,
    one_of,
    op,
)
from dfgraph.ops.nn.pool import AvgPool, MaxPool
from dfgraph.ops.quantized.ranges import Quantized, Range, Ranged, one_float, saturated

_FEATURES = "features:Tinput min_features:float32 max_features:float32"
_ACTIVATIONS = "activations:out_type min_activations:float32 max_activations:float32"
_LERP_BITS = 7


class Rectifying(Ranged):
    Tinput: DType = one_of(dtypes.QUANTIZED)
    out_type: DType = one_of(dtypes.QUANTIZED, dtypes.quint8)

    def clipped(self, codes: Array, low: Array, high: Array, ceiling: float | None) -> Any:
        if self.out_type is not self.Tinput:
            raise NotImplementedError(f"out_type must be {self.Tinput.name}, as the input is")
        span = Range.of(low, high, self.Tinput)
        top = span.dtype.max if ceiling is None else span.code(ceiling)
        return codes.clip(*saturated([span.code(0), top], span.dtype)), span.low, span.high


@op("QuantizedRelu", inputs=_FEATURES, outputs=_ACTIVATIONS)
class QuantizedRelu(Rectifying):
    def kernel(self) -> Kernel:
        return lambda codes, low, high: self.clipped(codes, low, high, None)


@op("QuantizedRelu6", inputs=_FEATURES, outputs=_ACTIVATIONS)
class QuantizedRelu6(Rectifying):
    def kernel(self) -> Kernel:
        return lambda codes, low, high: self.clipped(codes, low, high, 6)


class Pooling(Ranged):
    T: DType = one_of(dtypes.QUANTIZED)
    ksize: tuple[int, ...]
    strides: tuple[int, ...]
    padding: str = one_of(("SAME", "VALID"))

    def plain(self, cls: type[Op], dtype: DTypeLike) -> Op:
        return cls.of(T=dtype, ksize=self.ksize, strides=self.strides, padding=self.padding)

    def codes_dims(self, *inputs: Tensor) -> Any:
        return self.plain(AvgPool, dtypes.float32).infer_shape(inputs[0])


_POOL_INPUTS = "input:T min_input:float32 max_input:float32"
_POOL_OUTPUTS = "output:T min_output:float32 max_output:float32"


@op("QuantizedMaxPool", inputs=_POOL_INPUTS, outputs=_POOL_OUTPUTS)
class QuantizedMaxPool(Pooling):
    def kernel(self) -> Kernel:
        pool = self.plain(MaxPool, self.T.name.removeprefix("q")).shared_kernel
        return lambda codes, low, high: (pool(codes), one_float(low), one_float(high))


@op("QuantizedAvgPool", inputs=_POOL_INPUTS, outputs=_POOL_OUTPUTS)
class QuantizedAvgPool(Pooling):
    def kernel(self) -> Kernel:
        pool = self.plain(AvgPool, dtypes.float64).shared_kernel

        def average(codes: Array, low: Array, high: Array) -> tuple[Any, ...]:
            means = pool(codes.astype(np.float64))
            return means.astype(codes.dtype), one_float(low), one_float(high)

        return average


_RANGED_OUTPUT = "output:T output_min:float32 output_max:float32"


@op(
    "QuantizedReshape",
    inputs="tensor:T shape:Tshape input_min:float32 input_max:float32",
    outputs=_RANGED_OUTPUT,
)
class QuantizedReshape(Ranged):
    Tshape: DType = index_type()

    def codes_dims(self, *inputs: Tensor) -> Dims:
        return Reshape.of(**self.attrs).infer_shape(*inputs[:2])

    def kernel(self) -> Kernel:
        reshape = Reshape.of(**self.attrs).shared_kernel
        return lambda codes, shape, *ends: (reshape(codes, shape), *map(one_float, ends))


@op(
    "QuantizedConcat",
    inputs="concat_dim:int32 values:N*T input_mins:N*float32 input_maxes:N*float32",
    outputs=_RANGED_OUTPUT,
)
class QuantizedConcat(Ranged):
    N: int
    T: DType = one_of(dtypes.QUANTIZED)

    def codes_dims(self, *inputs: Tensor) -> Any:
        return ConcatV2.of(**self.attrs).infer_shape(*inputs[1 : self.N + 1], inputs[0])

    def kernel(self) -> Kernel:
        count, dtype, concat = self.N, self.T, ConcatV2.of(**self.attrs).shared_kernel

        def join(axis: Array, *inputs: Array) -> tuple[Any, ...]:
            ends = zip(inputs[count : 2 * count], inputs[2 * count :], strict=True)
            spans = [Range.of(low, high, dtype) for low, high in ends]
            low = min(np.float32(0), *[span.low for span in spans])
            high = max(span.high for span in spans)
            if dtype.min:  # A signed type is centred on zero.
                high = max(abs(low), abs(high))
                low = -high
            joint = Range(low, high, dtype)
            parts = [
                codes if span == joint else saturated(joint.code(span.value(codes)), dtype)
                for codes, span in zip(inputs, spans, strict=False)
            ]
            return concat(*parts, axis), low, high

        return join


@op(
    "QuantizedResizeBilinear",
    inputs="images:T size:int32 min:float32 max:float32",
    outputs="resized_images:T out_min:float32 out_max:float32",
)
class QuantizedResizeBilinear(Ranged):
    T: DType = one_of({dtypes.quint8, dtypes.qint32, dtypes.float32})
    align_corners: bool = False
    half_pixel_centers: bool = False

    @property
    def _plain(self) -> ResizeBilinear:
        return ResizeBilinear.of(**self.attrs | {"T": dtypes.float32})

    def codes_dims(self, *inputs: Tensor) -> Dims:
        return self._plain.infer_shape(*inputs[:2])

    def kernel(self) -> Kernel:
        def resize(images: Array, size: Array, low: Array, high: Array) -> tuple[Any, ...]:
            span = Range.of(low, high, self.T)
            if self.T is dtypes.quint8:
                resized = self._in_fixed_point(images, size)
            elif self.T is dtypes.qint32:
                resized = saturated(
                    span.code(self._plain.compute(span.value(images), size)), self.T
                )
            else:
                resized = self._plain.compute(images, size)
            return resized, span.low, span.high

        return resize

    def _in_fixed_point(self, images: Array, size: Array) -> Array:
        plain, one = self._plain, 1 << _LERP_BITS
        height, width = plain.check(images, size)
        left, right, across = plain.neighbours(images.shape[2], width, 2)
        top, bottom, down = plain.neighbours(images.shape[1], height, 1)
        start = images.take(left, 2).astype(np.int32)
        rows = start * one + (images.take(right, 2) - start) * (across * one).astype(np.int32)
        start = rows.take(top, 1)
        rise = ((rows.take(bottom, 1) - start) / one).astype(np.int32)
        fixed: Array = start + rise * (down * one).astype(np.int32) + one // 2
        return (fixed >> _LERP_BITS).astype(np.uint8)


def quantized_concat(
    concat_dim: TensorLike,
    values: Sequence[TensorLike],
    input_mins: Sequence[TensorLike],
    input_maxes: Sequence[TensorLike],
    name: str | None = None,
) -> Quantized:
    """Join quantized tensors along an axis, in one range that holds them all."""
    inputs = (concat_dim, values, input_mins, input_maxes)
    return Quantized(*apply_op(QuantizedConcat, *inputs, name=name).outputs)


@op(
    "QuantizedInstanceNorm",
    inputs="x:T x_min:float32 x_max:float32",
    outputs="y:T y_min:float32 y_max:float32",
)
class QuantizedInstanceNorm(Ranged):
    T: DType = one_of({dtypes.quint8})
    output_range_given: bool = False
    given_y_min: float = 0.0
    given_y_max: float = 0.0
    variance_epsilon: float = 1e-5
    min_separation: float = 1e-3

    def kernel(self) -> Kernel:
        def normalize(codes: Array, low: Array, high: Array) -> Any:
            dims.with_rank(codes.shape, 4, "x")
            x = codes.astype(np.float32) * ((one_float(high) - one_float(low)) / 255)
            spread = np.sqrt(x.var((1, 2), keepdims=True) + self.variance_epsilon)
            y = (x - x.mean((1, 2), keepdims=True)) / spread
            given = np.float32(self.given_y_min), np.float32(self.given_y_max)
            bottom, top = given if self.output_range_given else (y.min(), y.max())
            span = Range(bottom, max(top, bottom + self.min_separation), self.T)
            return span.quantize(y), span.low, span.high

        return normalize


@op(
    "QuantizedBatchNormWithGlobalNormalization",
    inputs=" ".join(
        f"{name}:Tinput {name}_min:float32 {name}_max:float32"
        for name in ("t", "m", "v", "beta", "gamma")
    ),
    outputs="result:out_type result_min:float32 result_max:float32",
)
class QuantizedBatchNormWithGlobalNormalization(Ranged):
    Tinput: DType = one_of({dtypes.quint8})
    out_type: DType = one_of({dtypes.qint32})
    variance_epsilon: float
    scale_after_normalization: bool

    def kernel(self) -> Kernel:
        span = Range(np.float32(-(2**20)), np.float32(2**20), self.out_type)

        def normalize(*inputs: Array) -> tuple[Any, ...]:
            dims.with_rank(inputs[0].shape, 4, "t")
            x, mean, variance, beta, gamma = (
                Range.of(low, high, self.Tinput).value(codes)
                for codes, low, high in zip(inputs[::3], inputs[1::3], inputs[2::3], strict=True)
            )
            scale = 1 / np.sqrt(variance + np.float32(self.variance_epsilon))
            scale = scale * gamma if self.scale_after_normalization else scale
            scaled = np.trunc(span.code(x) * span.code(scale) / span.code(1))
            return saturated(scaled + span.code(beta - mean * scale), span.dtype), *span[:2]

        return normalize
