"""Pooling over windows, over a grid, and over all of space."""

from __future__ import annotations

from typing import Any

import dfgraph as tf
from dfgraph.converters.keras.calls import Call, layer, sizes
from dfgraph.core.tensor import Tensor
from dfgraph_proto.limits import limits


def _reduction(call: Call) -> Any:
    return tf.reduce_max if "Max" in call.layer.kind else tf.reduce_mean


@layer("MaxPooling#D AveragePooling#D")
def pooling(call: Call, x: Tensor) -> Tensor:
    x, window = call.channels_last(x), call.each("pool_size", 2)
    strides = call.each("strides", window)
    if call.rank == 1:
        x, window, strides = tf.expand_dims(x, 1), [1, *window], [1, *strides]
    if "Max" in call.layer.kind:
        pool: Any = tf.nn.max_pool3d if call.rank == 3 else tf.nn.max_pool
    else:
        pool = tf.nn.avg_pool3d if call.rank == 3 else tf.nn.avg_pool
    y = pool(x, [1, *window, 1], [1, *strides, 1], call.get("padding", "valid").upper())
    return call.own_layout(tf.squeeze(y, 1) if call.rank == 1 else y)


@layer("GlobalMaxPooling#D GlobalAveragePooling#D")
def global_pooling(call: Call, x: Tensor, mask: Tensor | None = None) -> Tensor:
    x.set_shape([None] * (call.rank + 2))
    mask = call.mask(x) if mask is None else mask
    axes = [axis + 1 + call.is_channels_first for axis in range(call.rank)]
    keepdims = call.get("keepdims", False)
    if mask is None or call.layer.kind != "GlobalAveragePooling1D":
        y: Tensor = _reduction(call)(x, axes, keepdims)
        return y
    counted = tf.expand_dims(tf.cast(mask, x.dtype), 1 if call.is_channels_first else 2)
    total = tf.reduce_sum(x * counted, axes, keepdims)
    return tf.divide(total, tf.reduce_sum(counted, axes, keepdims))


@layer("AdaptiveMaxPooling#D AdaptiveAveragePooling#D")
def adaptive_pooling(call: Call, x: Tensor) -> Tensor:
    x = call.channels_last(x)
    for axis, count in enumerate(call.each("output_size"), 1):
        limits.check("graph_nodes", 100 * count, "The output of an adaptive pooling")
        size = sizes(x)[axis]
        bounds = [slice(i * size // count, -(-(i + 1) * size // count)) for i in range(count)]
        pieces = [x[(*[slice(None)] * axis, each)] for each in bounds]
        x = tf.stack([_reduction(call)(each, axis) for each in pieces], axis)
    return call.own_layout(x)
