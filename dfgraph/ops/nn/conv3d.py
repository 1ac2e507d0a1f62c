"""Convolution over volumes, and its two gradients."""

from __future__ import annotations

import numpy as np

from dfgraph.ops.kit import Array, Dims, DType, Op, Tensor, apply, dims, index_type, op
from dfgraph.ops.nn import conv
from dfgraph.ops.nn.windows import Volumetric


class Convolution3D(Volumetric, conv.Convolution):
    dilations: tuple[int, ...] = (1, 1, 1, 1, 1)

    def sibling(self, suffix: str, *inputs: Tensor) -> Tensor:
        attrs = {name: value for name, value in self.attrs.items() if name != "Tshape"}
        return apply(f"Conv3D{suffix}V2" if suffix else "Conv3D", *inputs, **attrs)


@op("Conv3D", inputs=conv.FORWARD_INPUTS, outputs="output:T")
class Conv3D(Convolution3D, conv.Forward):
    pass


@op(
    "Conv3DBackpropInputV2", inputs="input_sizes:Tshape filter:T out_backprop:T", outputs="output:T"
)
class Conv3DBackpropInputV2(Convolution3D, conv.BackpropInput):
    Tshape: DType = index_type()


@op("Conv3DBackpropFilterV2", inputs=conv.BACKPROP_FILTER_INPUTS, outputs="output:T")
class Conv3DBackpropFilterV2(Convolution3D, conv.BackpropFilter):
    pass


class FirstGradient(conv.Convolution):
    """The first gradient ops took a whole tensor for its shape, and knew only one data format."""

    dilations: tuple[int, ...] = (1, 1, 1, 1, 1)

    rank = 5
    data_format = "NDHWC"
    grad = Op.grad


@op("Conv3DBackpropInput", inputs="input:T filter:T out_backprop:T", outputs="output:T")
class Conv3DBackpropInput(FirstGradient, conv.BackpropInput):
    def infer_shape(self, input: Tensor, filter: Tensor, g: Tensor) -> Dims:
        return dims.with_rank(input.dims, self.rank, "input")

    def compute(self, x: Array, filter: Array, g: Array) -> Array:
        return super().compute(np.array(x.shape), filter, g)


@op("Conv3DBackpropFilter", inputs="input:T filter:T out_backprop:T", outputs="output:T")
class Conv3DBackpropFilter(FirstGradient, conv.BackpropFilter):
    def infer_shape(self, input: Tensor, filter: Tensor, g: Tensor) -> Dims:
        return dims.with_rank(filter.dims, self.rank, "filter")

    def compute(self, x: Array, filter: Array, g: Array) -> Array:
        return super().compute(x, np.array(filter.shape), g)
