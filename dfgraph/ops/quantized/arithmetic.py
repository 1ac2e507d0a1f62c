"""Sums and products of quantized tensors. Products are exact, and run through BLAS."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dfgraph.core import registry
from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    dims,
    dtypes,
    one_of,
    op,
)
from dfgraph.ops.quantized.ranges import Range, Ranged, product_range, saturated

_WHOLE_FLOAT32 = 1 << 24  # Every whole number up to this one is a float32.


class Binary(Ranged):
    """An op on two tensors of codes, followed by the ends of their ranges."""

    def ranges(self, ends: Sequence[Array]) -> tuple[Range, Range]:
        first, second = self.input_dtypes[:2]
        return Range.of(ends[0], ends[1], first), Range.of(ends[2], ends[3], second)

    def kernel(self) -> Kernel:
        if self.output_dtypes[0] is not dtypes.qint32:
            raise NotImplementedError(
                f"the result must be qint32, got {self.output_dtypes[0].name}"
            )
        return lambda a, b, *ends: self.compute(a, b, *self.ranges(ends))

    def compute(self, a: Array, b: Array, of_a: Range, of_b: Range) -> tuple[Any, ...]:
        raise NotImplementedError


def _sum_range(of_a: Range, of_b: Range, spare_bits: int) -> Range:
    bound = max(map(abs, (*of_a[:2], *of_b[:2]))) * (1 << spare_bits)
    return Range(-bound, bound, dtypes.qint32)


class Elementwise(Binary):
    T1: DType = one_of(dtypes.QUANTIZED)
    T2: DType = one_of(dtypes.QUANTIZED)
    Toutput: DType = one_of(dtypes.QUANTIZED, dtypes.qint32)

    def codes_dims(self, *inputs: Tensor) -> Dims:
        return dims.broadcast(inputs[0].dims, inputs[1].dims)


_X_AND_Y = "x:T1 y:T2 min_x:float32 max_x:float32 min_y:float32 max_y:float32"
_Z = "z:Toutput min_z:float32 max_z:float32"


@op("QuantizedAdd", inputs=_X_AND_Y, outputs=_Z)
class QuantizedAdd(Elementwise):
    def compute(self, a: Array, b: Array, of_a: Range, of_b: Range) -> tuple[Any, ...]:
        total = _sum_range(of_a, of_b, 14)

        def rescaled(codes: Array, span: Range) -> Any:
            if codes.size == 1 or span.dtype is not dtypes.quint8:
                return total.code(span.value(codes))
            zero, one = total.code(span.value([0, 1]))  # TensorFlow rounds the step just once.
            return zero + codes * (one - zero)

        codes = rescaled(a, of_a) + rescaled(b, of_b)
        return saturated(codes, total.dtype), total.low, total.high


@op("QuantizedMul", inputs=_X_AND_Y, outputs=_Z)
class QuantizedMul(Elementwise):
    def compute(self, a: Array, b: Array, of_a: Range, of_b: Range) -> tuple[Any, ...]:
        codes = (a - of_a.code(0)) * (b - of_b.code(0))
        return codes.astype(np.int32), *product_range(of_a, of_b, self.Toutput)


@op(
    "QuantizedBiasAdd",
    inputs="input:T1 bias:T2 min_input:float32 max_input:float32 min_bias:float32 max_bias:float32",
    outputs="output:out_type min_out:float32 max_out:float32",
)
class QuantizedBiasAdd(Binary):
    T1: DType = one_of(dtypes.QUANTIZED)
    T2: DType = one_of(dtypes.QUANTIZED)
    out_type: DType = one_of(dtypes.QUANTIZED)

    def compute(self, a: Array, b: Array, of_a: Range, of_b: Range) -> tuple[Any, ...]:
        dims.at_least_rank(a.shape, 2, "input")
        dims.merge(b.shape, a.shape[-1:])
        total = _sum_range(of_a, of_b, 17)
        codes = total.quantize(of_a.dequantize(a)) + total.quantize(of_b.dequantize(b))
        return codes, total.low, total.high


class Contraction(Binary):
    """Runs a float op on the codes less their zeros, in a type that holds every sum exactly."""

    def float_op(self, dtype: DType) -> Op:
        raise NotImplementedError

    def terms(self, b: Array) -> int:
        """Return how many products go into one element of the result."""
        raise NotImplementedError

    def codes_dims(self, *inputs: Tensor) -> Any:
        return self.float_op(dtypes.float32).infer_shape(*inputs[:2])

    def compute(self, a: Array, b: Array, of_a: Range, of_b: Range) -> tuple[Any, ...]:
        zeros, largest = [], self.terms(b)
        for span in (of_a, of_b):
            if not span.high > span.low:
                raise ValueError(f"a range must rise, got {span.low} to {span.high}")
            zeros.append(int(span.code(0)))
            largest *= max(span.dtype.max - zeros[-1], zeros[-1] - span.dtype.min)
        exact = dtypes.float32 if largest <= _WHOLE_FLOAT32 else dtypes.float64
        centered = [x.astype(exact.numpy) - zero for x, zero in zip((a, b), zeros, strict=True)]
        sums = self.float_op(exact).shared_kernel(*centered)
        return sums.astype(np.int32), *product_range(of_a, of_b, dtypes.qint32)


@op(
    "QuantizedMatMul",
    inputs="a:T1 b:T2 min_a:float32 max_a:float32 min_b:float32 max_b:float32",
    outputs="out:Toutput min_out:float32 max_out:float32",
)
class QuantizedMatMul(Contraction):
    T1: DType = one_of(dtypes.QUANTIZED)
    T2: DType = one_of(dtypes.QUANTIZED)
    Toutput: DType = one_of(dtypes.QUANTIZED, dtypes.qint32)
    transpose_a: bool = False
    transpose_b: bool = False
    Tactivation: DType = one_of(dtypes.QUANTIZED, dtypes.quint8)

    def float_op(self, dtype: DType) -> Op:
        transposes = {"transpose_a": self.transpose_a, "transpose_b": self.transpose_b}
        return registry.lookup("MatMul").of(T=dtype, **transposes)

    def terms(self, b: Array) -> int:
        return int(b.shape[self.transpose_b])


@op(
    "QuantizedConv2D",
    inputs="input:Tinput filter:Tfilter min_input:float32 max_input:float32 "
    "min_filter:float32 max_filter:float32",
    outputs="output:out_type min_output:float32 max_output:float32",
)
class QuantizedConv2D(Contraction):
    Tinput: DType = one_of(dtypes.QUANTIZED)
    Tfilter: DType = one_of(dtypes.QUANTIZED)
    out_type: DType = one_of(dtypes.QUANTIZED, dtypes.qint32)
    strides: tuple[int, ...]
    padding: str = one_of(("SAME", "VALID"))
    dilations: tuple[int, ...] = (1, 1, 1, 1)

    def float_op(self, dtype: DType) -> Op:
        motion = {"strides": self.strides, "padding": self.padding, "dilations": self.dilations}
        return registry.lookup("Conv2D").of(T=dtype, **motion)

    def terms(self, b: Array) -> int:
        return int(np.prod(b.shape[:-1]))
