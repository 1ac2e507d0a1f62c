"""Pooling over windows, over a grid, and over all of space."""

from __future__ import annotations

import math
from functools import partial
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
    pool = partial(pool, ksize=[1, *window, 1], strides=[1, *strides, 1])
    padding = call.get("padding", "valid")
    y = _as_theano(call, pool, x, window) if padding == "half" else pool(x, padding=padding.upper())
    return call.own_layout(tf.squeeze(y, 1) if call.rank == 1 else y)


def _as_theano(call: Call, pool: Any, x: Tensor, window: list[int]) -> Any:
    """Pool with what "same" padding meant on Theano. The padding takes no part in the result."""
    starts = [size - 1 - (size > 2 and size % 2) for size in window]
    margins = [[0, 0], *([a, size - 1 - a] for a, size in zip(starts, window, strict=True)), [0, 0]]

    def pooled(y: Tensor, fill: float = 0) -> Any:
        return pool(tf.pad(y, margins, constant_values=fill), padding="VALID")

    return pooled(x, -math.inf) if "Max" in call.layer.kind else pooled(x) / pooled(tf.ones_like(x))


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
