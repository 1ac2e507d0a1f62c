"""Depthwise convolution, in which each channel has filters of its own."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from dfgraph.core import workers
from dfgraph.ops.kit import (
    Array,
    Dim,
    Tensor,
    TensorLike,
    apply,
    dims,
    op,
)
from dfgraph.ops.math.blas import Epilogue
from dfgraph.ops.nn import conv
from dfgraph.ops.nn.channels import channel_sums
from dfgraph.ops.nn.conv import convolution_attrs
from dfgraph.ops.nn.tiles import Tile, tiles
from dfgraph.ops.nn.windows import Ints, Windows, allocate, check_size

_TILE_ELEMENTS = 1 << 17


def _lines(x: Array, windows: Windows) -> Array:
    """Return patches as (batch, row, tap row, tap column, width * channels).

    With width and channels merged, the inner loop of an einsum is long.
    """
    patches = windows.patches(np.ascontiguousarray(windows.pad(x))).transpose(0, 1, 3, 4, 2, 5)
    return patches.reshape(*patches.shape[:4], -1)


def along_lines(weights: Array, windows: Windows) -> Array:
    """Return weights of shape (height, width, channels) in the form that `convolve` takes."""
    check_size((*windows.steps, weights.shape[-1]), weights.dtype)
    return weights if windows.axes[1].stride > 1 else np.tile(weights, windows.steps[1])


def convolve(x: Array, weights: Array, windows: Windows, epilogue: Epilogue | None = None) -> Array:
    """Convolve each channel with its own weights, as given by `along_lines`."""
    channels = x.shape[-1]
    out = allocate((len(x), *windows.steps, channels), x.dtype)
    is_strided = windows.axes[1].stride > 1

    def compute(tile: Tile) -> None:
        target = out[tile.target]
        if is_strided:
            np.einsum("nhwijc,ijc->nhwc", tile.patches(x), weights, out=target)
        else:
            lines = _lines(x[tile.source], tile.windows)
            np.einsum("nhijx,ijx->nhx", lines, weights, out=target.reshape(*target.shape[:2], -1))
        if epilogue:
            epilogue(target.reshape(-1, channels), tile.rows)

    work = math.prod(windows.window) * channels
    workers.parallel_for(compute, tiles(len(x), windows, max(_TILE_ELEMENTS // channels, 1), work))
    return out


def _convolve(x: Array, weights: Array, windows: Windows) -> Array:
    return convolve(x, along_lines(weights, windows), windows)


def _repeated(x: Array, multiplier: int) -> Array:
    return x if multiplier == 1 else np.repeat(x, multiplier, -1)


class Depthwise(conv.Convolution2D):
    """Filters are (height, width, channels, multiplier)."""

    def output_channels(self, depth: Dim, filter: Sequence[Dim]) -> Dim:
        depth = dims.merge_dim(depth, filter[-2], "the depths of input and filter")
        return dims.product((depth, filter[-1]))

    def forward(self, x: Array, filter: Array, windows: Windows) -> Array:
        weights = filter.reshape(*windows.window, -1)
        return _convolve(_repeated(x, filter.shape[-1]), weights, windows)

    def to_input(self, depth: int, filter: Array, g: Array, windows: Windows) -> Array:
        weights = filter.reshape(*windows.window, -1)
        if back := windows.reversed:
            total = _convolve(g, weights[::-1, ::-1], back)
        else:
            padded = windows.padded_zeros(len(g), g.shape[-1], g.dtype)
            patches = windows.patches(padded)
            for tap in windows.taps():
                target = patches[tap]
                target += g * weights[tap]
            total = windows.crop(padded)
        if filter.shape[-1] > 1:
            total = total.reshape(*total.shape[:-1], depth, -1).sum(-1)
        return total

    def to_filter(self, x: Array, shape: Ints, g: Array, windows: Windows) -> Array:
        x = _repeated(x, shape[-1])
        if windows.axes[1].stride > 1:
            columns = np.einsum("nhwijc,nhwc->ijwc", windows.patches(windows.pad(x)), g)
        else:
            columns = np.einsum("nhijx,nhx->ijx", _lines(x, windows), g.reshape(*g.shape[:2], -1))
        by_column = columns.reshape(*windows.window, *g.shape[2:]).transpose(2, 0, 1, 3)
        return channel_sums(by_column.reshape(g.shape[2], -1), -1).reshape(shape)


@op("DepthwiseConv2dNative", inputs=conv.FORWARD_INPUTS, outputs="output:T")
class DepthwiseConv2dNative(Depthwise, conv.Forward):
    pass


@op("DepthwiseConv2dNativeBackpropInput", inputs=conv.BACKPROP_INPUT_INPUTS, outputs="output:T")
class DepthwiseConv2dNativeBackpropInput(Depthwise, conv.BackpropInput):
    pass


@op("DepthwiseConv2dNativeBackpropFilter", inputs=conv.BACKPROP_FILTER_INPUTS, outputs="output:T")
class DepthwiseConv2dNativeBackpropFilter(Depthwise, conv.BackpropFilter):
    pass


def depthwise_conv2d_native(
    input: TensorLike,
    filter: TensorLike,
    strides: Any,
    padding: Any,
    data_format: str | None = "NHWC",
    dilations: Any = (1, 1, 1, 1),
    name: str | None = None,
) -> Tensor:
    """Return a depthwise convolution as a single node."""
    attrs = convolution_attrs(strides, padding, data_format, dilations)
    return apply(DepthwiseConv2dNative, input, filter, name=name, **attrs)


def depthwise_conv2d_native_backprop_input(
    input_sizes: TensorLike,
    filter: TensorLike,
    out_backprop: TensorLike,
    strides: Any,
    padding: Any,
    data_format: str | None = "NHWC",
    dilations: Any = (1, 1, 1, 1),
    name: str | None = None,
) -> Tensor:
    """Return the gradient of a depthwise convolution for its input."""
    inputs = input_sizes, filter, out_backprop
    attrs = convolution_attrs(strides, padding, data_format, dilations)
    return apply(DepthwiseConv2dNativeBackpropInput, *inputs, name=name, **attrs)


def depthwise_conv2d_native_backprop_filter(
    input: TensorLike,
    filter_sizes: TensorLike,
    out_backprop: TensorLike,
    strides: Any,
    padding: Any,
    data_format: str | None = "NHWC",
    dilations: Any = (1, 1, 1, 1),
    name: str | None = None,
) -> Tensor:
    """Return the gradient of a depthwise convolution for its filter."""
    inputs = input, filter_sizes, out_backprop
    attrs = convolution_attrs(strides, padding, data_format, dilations)
    return apply(DepthwiseConv2dNativeBackpropFilter, *inputs, name=name, **attrs)
