"""Depthwise convolutions, dilated or not, and separable ones."""

from __future__ import annotations

from typing import Any

from dfgraph.api.nn.spatial import sizes_of, with_space_to_batch
from dfgraph.ops.kit import (
    Tensor,
    TensorLike,
    convert_to_tensor,
    dims,
    name_scope,
    renamed_argument,
)
from dfgraph.ops.nn.conv import conv2d
from dfgraph.ops.nn.depthwise import depthwise_conv2d_native
from dfgraph.ops.nn.windows import per_axis


def depthwise_conv2d(
    input: TensorLike,
    filter: TensorLike,
    strides: Any,
    padding: Any,
    rate: Any = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Any = None,
) -> Tensor:
    """Return each channel convolved alone, by a filter of shape [height, width, in, multiplier]."""
    rate = renamed_argument("dilations", dilations, "rate", rate)
    rates = per_axis(rate, None, "rate")[1:3]
    with name_scope(name, "depthwise", [input, filter]) as scope:
        input = convert_to_tensor(input, name="tensor_in")
        filter = convert_to_tensor(filter, input.dtype, "filter_in")

        def undilated(x: Tensor, _: int, padding: Any) -> Tensor:
            return depthwise_conv2d_native(x, filter, strides, padding, data_format, name=scope)

        if rates == (1, 1):
            return undilated(input, 2, padding)
        # TensorFlow's CPU kernel ignores `dilations`, and zeros between the taps would spread NaN.
        window = sizes_of(filter, (0, 1))
        return with_space_to_batch(input, rates, padding, undilated, window, None, data_format)


def separable_conv2d(
    input: TensorLike,
    depthwise_filter: TensorLike,
    pointwise_filter: TensorLike,
    strides: Any,
    padding: Any,
    rate: Any = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Any = None,
) -> Tensor:
    """Return a depthwise convolution followed by a 1x1 convolution that mixes the channels."""
    with name_scope(name, "separable_conv2d", [input, depthwise_filter, pointwise_filter]) as scope:
        x = depthwise_conv2d(
            input, depthwise_filter, strides, padding, rate, "depthwise", data_format, dilations
        )
        pointwise = convert_to_tensor(pointwise_filter, x.dtype, "pointwise_filter")
        dims.merge(pointwise.dims, (1, 1, None, None))
        return conv2d(x, pointwise, 1, "VALID", data_format=data_format, name=scope)
