"""Max pooling that takes its window as an input, or that reports where each peak lies."""

from __future__ import annotations

import math
from typing import Any, ClassVar

from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    apply,
    constant_ints,
    dims,
    dtypes,
    index_type,
    one_of,
    op,
)
from dfgraph.ops.nn import pool
from dfgraph.ops.nn.channels import FORMATS_2D
from dfgraph.ops.nn.windows import PADDINGS

_WINDOW = "ksize:int32 strides:int32"


class GivenWindow(Op):
    """Its last two inputs are what `fixed` has as the attributes `ksize` and `strides`."""

    T: DType = one_of(dtypes.REAL, dtypes.float32)
    padding: str = one_of(PADDINGS)
    data_format: str = one_of(FORMATS_2D, "NHWC")

    fixed: ClassVar[type[Op]]
    allocates_outputs = True

    def infer_shape(self, *inputs: Tensor) -> Any:
        ksize, strides = map(constant_ints, inputs[-2:])
        if ksize is None or strides is None:
            return (None,) * 4
        return self.fixed.of(ksize=ksize, strides=strides, **self.attrs).infer_shape(*inputs[:-2])

    def kernel(self) -> Kernel:
        attrs = self.attrs

        def run(*inputs: Array) -> Any:
            *images, ksize, strides = inputs
            dims.with_rank(ksize.shape, 1, "ksize")
            dims.with_rank(strides.shape, 1, "strides")
            return self.fixed.of(ksize=ksize, strides=strides, **attrs).shared_kernel(*images)

        return run


@op("MaxPoolV2", inputs=f"input:T {_WINDOW}", outputs="output:T")
class MaxPoolV2(GivenWindow):
    T: DType = one_of(dtypes.REAL | {dtypes.qint8}, dtypes.float32)
    data_format: str = one_of((*FORMATS_2D, "NCHW_VECT_C"), "NHWC")

    fixed = pool.MaxPool

    def grad(self, g: Tensor, out: Tensor, x: Tensor, *window: Tensor) -> list[Tensor]:
        return [apply(MaxPoolGradV2, x, out, g, *window, **self.attrs)]


@op("MaxPoolGradV2", inputs=f"{pool.GRAD_INPUTS} {_WINDOW}", outputs="output:T")
class MaxPoolGradV2(GivenWindow):
    fixed = pool.MaxPoolGrad

    def grad(self, g: Tensor, out: Tensor, *inputs: Tensor) -> list[Tensor]:
        x, pooled, _, *window = inputs
        gathered = apply(MaxPoolGradGradV2, x, pooled, g, *window, **self.attrs)
        return [*pool.flat_gradients(x, pooled), gathered]


@op("MaxPoolGradGradV2", inputs=f"{pool.GRAD_INPUTS} {_WINDOW}", outputs="output:T")
class MaxPoolGradGradV2(GivenWindow):
    fixed = pool.MaxPoolGradGrad

    def grad(self, g: Tensor, out: Tensor, *inputs: Tensor) -> list[Tensor]:
        x, pooled, _, *window = inputs
        scattered = apply(MaxPoolGradV2, x, pooled, g, *window, **self.attrs)
        return [*pool.flat_gradients(x, pooled), scattered]


class WithArgmax(pool.Pooling):
    T: DType = one_of(dtypes.REAL)
    Targmax: DType = index_type(dtypes.int64)
    include_batch_in_index: bool = False


@op("MaxPoolWithArgmax", inputs="input:T", outputs="output:T argmax:Targmax")
class MaxPoolWithArgmax(WithArgmax):
    def infer_shape(self, input: Tensor) -> list[Dims]:
        return [self.pooled_dims(input.dims)] * 2

    def compute(self, x: Array) -> tuple[Array, Array]:
        largest, pixels = pool.peaks(x, self.windows(x.shape, self.window))
        numbers = pool.element_numbers(pixels, x.shape, self.include_batch_in_index)
        return largest, numbers.astype(self.Targmax.numpy, copy=False)

    def grad(self, g: list[Tensor], out: list[Tensor], input: Tensor) -> list[Tensor]:
        return [apply(MaxPoolGradWithArgmax, input, g[0], out[1], **self.attrs)]


@op("MaxPoolGradWithArgmax", inputs="input:T grad:T argmax:Targmax", outputs="output:T")
class MaxPoolGradWithArgmax(WithArgmax):
    images = (0, 1, 2)

    def infer_shape(self, input: Tensor, grad: Tensor, argmax: Tensor) -> Dims:
        return dims.with_rank(input.dims, 4, "input")

    def compute(self, x: Array, g: Array, argmax: Array) -> Array:
        dims.merge(g.shape, dims.merge(argmax.shape, self.pooled_dims(x.shape)))
        end = math.prod(x.shape if self.include_batch_in_index else x.shape[1:])
        if (wrong := argmax[(argmax < 0) | (argmax >= end)]).size:
            raise ValueError(f"argmax {wrong[0]} is outside the valid range [0, {end})")
        starts = 0 if self.include_batch_in_index else pool.image_starts(x.shape)
        return pool.summed_at(argmax + starts, g, x.shape)
