"""Convolutions, and the transposed ones that TensorFlow writes as their gradients."""

from __future__ import annotations

from typing import Any

from dfgraph.backends.onnx.rows.kit import Node, OnnxBuilder, Wire, dtypes, translates
from dfgraph.backends.onnx.rows.windows import (
    channels_first,
    in_format,
    same_padding,
    slide,
    static_pads,
)
from dfgraph.ops.nn.channels import channel_axis, to_channels_last


def _window(node: Node, filter: Wire) -> list[int]:
    return [filter.size(axis) for axis in range(node.spec.rank - 2)]


def _weights(out: OnnxBuilder, node: Node, filter: Wire) -> Wire:
    """Return a filter as (outputs, inputs of a group, *window)."""
    rank = node.spec.rank
    if node.type.startswith("Depthwise"):
        filter = out.reshape(filter, [*_window(node, filter), 1, filter.size(2) * filter.size(3)])
    return out.transpose(filter, [rank - 1, rank - 2, *range(rank - 2)])


def _groups(node: Node, filter: Wire, depth: int | None) -> int:
    if node.type.startswith("Depthwise"):
        return filter.size(2)
    return depth // filter.size(-2) if depth else 1


@translates("Conv2D", "Conv3D", "DepthwiseConv2dNative")
def convolution(out: OnnxBuilder, node: Node, x: Wire, filter: Wire) -> Wire:
    spec = node.spec
    groups = _groups(node, filter, x.dims[channel_axis(spec.data_format)] if x.dims else None)
    x, attrs = slide(out, spec, x, _window(node, filter), fill=0)
    result = out.add("Conv", x, _weights(out, node, filter), group=groups, **attrs)
    return in_format(out, result, spec.data_format)


@translates("Conv2DBackpropInput", "Conv3DBackpropInputV2", "DepthwiseConv2dNativeBackpropInput")
def transposed(out: OnnxBuilder, node: Node, shape: Wire, filter: Wire, x: Wire) -> Wire:
    spec, window = node.spec, _window(node, filter)
    strides, dilations, given_pads = zip(*spec.motion, strict=True)
    count = len(window)
    _, *sizes, depth = to_channels_last(
        node.outputs[0].dims or [None] * spec.rank, spec.data_format
    )
    x, weights = channels_first(out, x, spec.data_format), _weights(out, node, filter)
    attrs: dict[str, Any] = {
        "strides": strides,
        "dilations": dilations,
        "group": _groups(node, filter, depth),
    }
    pads = static_pads(spec, sizes, window)
    if pads is not None and all(
        size or step == 1 for size, step in zip(sizes, strides, strict=True)
    ):
        # The last window may stop short of the end of the padded image.
        spare = [
            ((size or 1) + pads[i] + pads[count + i] - (window[i] - 1) * dilations[i] - 1)
            % strides[i]
            for i, size in enumerate(sizes)
        ]
        result = out.add("ConvTranspose", x, weights, pads=pads, output_padding=spare, **attrs)
        return in_format(out, result, spec.data_format)
    whole = out.add("ConvTranspose", x, weights, output_padding=[s - 1 for s in strides], **attrs)
    wanted = out.int64(shape)
    if shape.size(0) == spec.rank:
        first = 2 if channel_axis(spec.data_format) == 1 else 1
        wanted = out.add("Slice", wanted, [first], [first + count])
    if None in given_pads:
        starts = out.add("Div", same_padding(out, spec, wanted, window), 2)
    else:
        starts = out.constant([before for before, _ in given_pads], dtypes.int64)
    result = out.add("Slice", whole, starts, out.add("Add", starts, wanted), range(2, spec.rank))
    return in_format(out, result, spec.data_format)
