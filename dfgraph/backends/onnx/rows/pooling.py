"""Max and average pooling, and other ops on the windows of an image."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from dfgraph.backends.onnx.facts import is_feature_map
from dfgraph.backends.onnx.rows.kit import (
    Node,
    OnnxBuilder,
    Term,
    Wire,
    dtypes,
    formula,
    require,
    translates,
)
from dfgraph.backends.onnx.rows.windows import in_format, same_padding, slide
from dfgraph.ops.nn.channels import channel_axis
from dfgraph.ops.nn.pool import MaxPool
from dfgraph.ops.nn.windows import Sliding


@translates("MaxPool", "MaxPool3D")
def max_pool(out: OnnxBuilder, node: Node, x: Wire) -> Wire:
    images = Term(out, x)
    if (group := node.spec.ksize[channel_axis(node.spec.data_format)]) > 1:
        require(node.spec.data_format == "NHWC", "it pools across channels")
        groups = images.reshape(images.shape(0, 3), images.length(3) / group, group)
        return groups.ReduceMax([4], keepdims=0).wire
    # In data, NaN may mark a gap. Between layers this is too slow, and assertions.py refuses it.
    if x.dtype.is_floating and not is_feature_map(x):
        x = (images > x.dtype.min).Where(images, x.dtype.min).shaped(x.dims).wire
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


@formula("MaxPoolWithArgmax")
def max_pool_with_argmax(node: Node, x: Term) -> list[Term]:
    image, attrs = slide(x.out, node.spec, x.wire, node.spec.window, fill=None)
    pooled = Term(x.out, image).many("MaxPool", [None, dtypes.int64], **attrs)
    largest, places = (each.transpose(0, 2, 3, 1) for each in pooled)
    area, depth = x.count(1, 3), x.length(3)
    own = places % area * depth + depth.counting()
    return [
        largest,
        own + places / (area * depth) * (area * depth) if node.spec.include_batch_in_index else own,
    ]


def _patches(spec: Sliding, x: Term, window: Sequence[int], fill: float) -> Term:
    """Return the windows of images as (batch, *steps, *window, channels)."""
    count, sizes = len(window), x.shape(1, len(window) + 1)
    total = x.vector([0] * count)
    if spec.padding == "SAME":
        total = Term(x.out, same_padding(x.out, spec, sizes.wire, window))
        x = x.Pad(x.vector(total / 2, total - total / 2), fill, range(1, count + 1))
    for i in reversed(range(count)):
        stride, dilation, _ = spec.motion[i]
        starts = sizes.constant(0).Range((sizes + total).at(i) - (window[i] - 1) * dilation, stride)
        x = x.Gather(starts.unsqueeze(1) + np.arange(window[i]) * dilation, axis=i + 1)
    return x.transpose(0, *range(1, 2 * count, 2), *range(2, 2 * count + 1, 2), 2 * count + 1)


@formula("ExtractImagePatches", "ExtractVolumePatches")
def extract_patches(node: Node, x: Term) -> Term:
    window = node.spec.window
    patches = _patches(node.spec, x, window, 0)
    return patches.reshape(patches.shape(0, len(window) + 1), x.length(-1) * math.prod(window))


@formula("Dilation2D")
def dilation(node: Node, x: Term, filter: Term) -> Term:
    window, x = (
        [filter.wire.size(0), filter.wire.size(1)],
        x if x.dtype.is_floating else x.to(dtypes.float64),
    )
    sums = _patches(node.spec, x, window, -np.inf) + filter.to(x.dtype)
    return sums.IsNaN().Where(-np.inf, sums).ReduceMax([3, 4], keepdims=0).Max(node.dtype.min)
