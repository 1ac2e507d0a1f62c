"""Convolution over volumes, and its two gradients."""

from __future__ import annotations

from dfgraph.ops.kit import DType, Tensor, apply, index_type, op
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
