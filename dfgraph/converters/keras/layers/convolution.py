"""Convolutions of every rank. Each is computed with its channels last."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

import dfgraph as tf
from dfgraph.converters.keras.calls import Call, layer, sizes
from dfgraph.converters.keras.layers.activations import activation
from dfgraph.core.tensor import Tensor
from dfgraph_proto.limits import limits

_WEIGHTS = "kernel bias?use_bias"
_MARGINS: dict[str, Callable[[int], list[int]]] = {
    "causal": lambda reach: [reach, 0],
    "full": lambda reach: [reach, reach],
    "half": lambda reach: [reach - reach // 2, reach // 2],
}


def convolve(
    x: Tensor,
    kernel: Tensor,
    padding: str = "same",
    strides: list[int] | None = None,
    rates: list[int] | None = None,
    is_depthwise: bool = False,
) -> Tensor:
    *window, _, _ = sizes(kernel)
    strides, rates = strides or [1] * len(window), rates or [1] * len(window)
    if padding in _MARGINS:
        reach = [rate * (size - 1) for rate, size in zip(rates, window, strict=True)]
        x, padding = tf.pad(x, [[0, 0], *map(_MARGINS[padding], reach), [0, 0]]), "valid"
    if len(window) == 1:
        x, kernel = tf.expand_dims(x, 1), tf.expand_dims(kernel, 0)
        return tf.squeeze(convolve(x, kernel, padding, [1, *strides], [1, *rates], is_depthwise), 1)
    function: Any = tf.nn.conv2d if len(window) == 2 else tf.nn.conv3d
    function = tf.nn.depthwise_conv2d_native if is_depthwise else function
    y: Tensor = function(x, kernel, [1, *strides, 1], padding.upper(), dilations=[1, *rates, 1])
    return y


def convolve_as_set(call: Call, x: Tensor, kernel: Tensor, is_depthwise: bool = False) -> Tensor:
    """Convolve with the padding, strides and dilation of the layer's config."""
    strides, rates = call.each("strides"), call.each("dilation_rate")
    return convolve(x, kernel, call.get("padding", "valid"), strides, rates, is_depthwise)


def _finished(call: Call, y: Tensor) -> Tensor:
    return activation(call)(call.own_layout(call.biased(y)))


@layer("Conv#D", _WEIGHTS)
def convolution(call: Call, x: Tensor) -> Tensor:
    x, kernel, groups = call.channels_last(x), call.weight("kernel"), call.get("groups", 1)
    *window, depth, filters = sizes(kernel)
    kernel.shape[-1:].assert_is_compatible_with([call["filters"]])
    x.shape[-1:].assert_is_compatible_with([depth * groups])
    if groups == 1:
        y = convolve_as_set(call, x, kernel)
    elif depth == 1 and call.rank < 3:
        y = convolve_as_set(call, x, tf.reshape(kernel, [*window, groups, filters // groups]), True)
    else:
        pairs = zip(tf.split(kernel, groups, -1), tf.split(x, groups, -1), strict=True)
        y = tf.concat([convolve_as_set(call, piece, each) for each, piece in pairs], -1)
    return _finished(call, y)


@layer("DepthwiseConv#D", "depthwise_kernel bias?use_bias")
def depthwise(call: Call, x: Tensor) -> Tensor:
    y = convolve_as_set(call, call.channels_last(x), call.weight("depthwise_kernel"), True)
    return _finished(call, y)


@layer("SeparableConv#D", "depthwise_kernel pointwise_kernel bias?use_bias")
def separable(call: Call, x: Tensor) -> Tensor:
    y = convolve_as_set(call, call.channels_last(x), call.weight("depthwise_kernel"), True)
    return _finished(call, convolve(y, call.weight("pointwise_kernel"), "valid"))


@layer("Conv#DTranspose", _WEIGHTS)
def transposed(call: Call, x: Tensor) -> Tensor:
    x, kernel = call.channels_last(x), call.weight("kernel")
    (batch, *space, _), (*window, filters, _) = sizes(x), sizes(kernel)
    strides, rates, padding = call.each("strides"), call.each("dilation_rate"), call["padding"]
    settings = zip(space, window, strides, rates, call.each("output_padding", None), strict=True)
    space = [_grown(padding, *each) for each in settings]
    if "nb_filter" in call.layer.config:  # Keras 1 was told the shape.
        space = call["output_shape"][-2:] if call.is_channels_first else call["output_shape"][-3:-1]
    function = [tf.nn.conv1d_transpose, tf.nn.conv2d_transpose, tf.nn.conv3d_transpose]
    build: Any = function[call.rank - 1]
    shape = [batch, *space, filters]
    y = build(x, kernel, shape, [1, *strides, 1], padding.upper(), dilations=[1, *rates, 1])
    y.set_shape([each if isinstance(each, int) else None for each in shape])
    return _finished(call, y)


def _grown(padding: str, size: Any, window: int, stride: int, rate: int, extra: int | None) -> Any:
    reach = (window - 1) * rate + 1
    if extra is None:
        return size * stride + (max(reach - stride, 0) if padding == "valid" else 0)
    return (size - 1) * stride + (reach if padding == "valid" else reach % 2) + extra


@layer("LocallyConnected#D", _WEIGHTS)
def locally_connected(call: Call, x: Tensor) -> Tensor:
    """Each position has a kernel of its own, which lists a patch in the layout of the input."""
    if call.get("implementation", 1) != 1 or "kernel_size" not in call.layer.config:
        raise NotImplementedError
    x.set_shape([None] * (call.rank + 2))
    kernel, shape = call.weight("kernel"), sizes(x)[1:]
    window, strides, first = call.each("kernel_size"), call.each("strides"), call.is_channels_first
    space = shape[1:] if first else shape[:-1]
    starts = [range(0, n - k + 1, s) for n, k, s in zip(space, window, strides, strict=True)]
    limits.check("expanded_bytes", 8 * math.prod(shape), "The input of a locally connected layer")
    kernel.shape[:1].assert_is_compatible_with([math.prod(map(len, starts))])
    places = np.arange(math.prod(shape), dtype=np.int32).reshape(shape)
    patches = [
        places[(*[slice(None)] * first, *map(slice, corner, np.add(corner, window)))].ravel()
        for corner in itertools.product(*starts)
    ]
    rows = tf.gather(tf.reshape(x, [-1, places.size]), np.array(patches), axis=1)
    grid = [*map(len, starts), call["filters"]]
    y = tf.reshape(tf.einsum("bpi,pio->bpo", rows, kernel), [-1, *grid])
    y = y + call.weight("bias") if call.has("bias") and not first else y
    y = call.own_layout(y)
    if call.has("bias") and first:  # Keras reshapes it, and does not transpose it.
        y += tf.reshape(call.weight("bias"), sizes(y)[1:])
    return activation(call)(y)
