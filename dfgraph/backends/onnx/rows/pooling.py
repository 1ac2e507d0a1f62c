"""Max and average pooling."""

from __future__ import annotations

from dfgraph.backends.onnx.rows.kit import Node, OnnxBuilder, Wire, require, translates
from dfgraph.backends.onnx.rows.windows import in_format, slide
from dfgraph.ops.nn.channels import channel_axis
from dfgraph.ops.nn.pool import MaxPool


@translates("MaxPool", "MaxPool3D")
def max_pool(out: OnnxBuilder, node: Node, x: Wire) -> Wire:
    require(node.spec.ksize[channel_axis(node.spec.data_format)] == 1, "it pools across channels")
    x, attrs = slide(out, node.spec, x, node.spec.window, fill=x.dtype.min)
    return in_format(out, out.add("MaxPool", x, **attrs), node.spec.data_format)


@translates("MaxPoolV2")
def max_pool_v2(out: OnnxBuilder, node: Node, x: Wire, ksize: Wire, strides: Wire) -> Wire:
    spec = MaxPool.of(
        **node.spec.attrs, ksize=ksize.known("ksize"), strides=strides.known("strides")
    )
    return max_pool(out, node._replace(spec=spec), x)


@translates("AvgPool", "AvgPool3D")
def average_pool(out: OnnxBuilder, node: Node, x: Wire) -> Wire:
    x, attrs = slide(out, node.spec, x, node.spec.window, fill=None)
    return in_format(out, out.add("AveragePool", x, **attrs), node.spec.data_format)
