"""Convolutions over sequences and volumes, dilated ones, and those of any rank."""

from __future__ import annotations

from functools import partial
from typing import Any

from dfgraph.api.nn.spatial import (
    as_planar,
    planar_numbers,
    sizes_of,
    spatial_rank,
    with_space_to_batch,
)
from dfgraph.ops.checking import checked_shape
from dfgraph.ops.kit import (
    Tensor,
    TensorLike,
    apply,
    constant_dims,
    convert_alike,
    convert_to_tensor,
    name_scope,
    renamed_argument,
)
from dfgraph.ops.naming import named
from dfgraph.ops.nn.channels import to_channels_last
from dfgraph.ops.nn.conv import conv2d, conv2d_transpose, convolution_attrs
from dfgraph.ops.nn.conv3d import Conv3D, Conv3DBackpropFilterV2, Conv3DBackpropInputV2
from dfgraph.ops.nn.windows import PADDINGS, per_axis


def conv1d(
    value: TensorLike = None,
    filters: TensorLike = None,
    stride: Any = None,
    padding: str | None = None,
    use_cudnn_on_gpu: bool | None = None,
    data_format: str | None = None,
    name: str | None = None,
    input: TensorLike = None,
    dilations: Any = None,
) -> Tensor:
    """Return sequences correlated with a filter of shape [width, in, out]."""
    value = renamed_argument("input", input, "value", value)
    strides = planar_numbers(stride, data_format, "stride")
    rates = planar_numbers(dilations, data_format, "dilations")
    with name_scope(name, "conv1d", [value, filters]) as scope:
        value, filters = convert_alike(value, filters, names=("input", "filters"))

        def convolve(rows: Tensor, layout: str) -> Tensor:
            flat = apply("ExpandDims", filters, 0)
            cudnn = use_cudnn_on_gpu is not False
            return conv2d(rows, flat, strides, padding, cudnn, layout, rates, scope)

        return as_planar(convolve, value, data_format)


def conv1d_transpose(
    input: TensorLike,
    filters: TensorLike,
    output_shape: TensorLike,
    strides: Any,
    padding: str = "SAME",
    data_format: str | None = "NWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """Return sequences upsampled through a filter of shape [width, out, in]."""
    strides = planar_numbers(strides, data_format, "strides")
    rates = planar_numbers(dilations, data_format, "dilations")
    with name_scope(name, "conv1d_transpose", [input, filters, output_shape]) as scope:
        input, filters = convert_alike(input, filters, names=("input", "filters"))
        sizes = convert_to_tensor(output_shape, name="output_shape")

        def upsample(rows: Tensor, layout: str) -> Tensor:
            axis = layout.index("H")
            shape = apply("ConcatV2", [sizes[:axis], [1], sizes[axis:]], 0)
            flat = apply("ExpandDims", filters, 0)
            return conv2d_transpose(
                rows, flat, shape, strides, padding, layout, scope, dilations=rates
            )

        return as_planar(upsample, input, data_format)


def conv3d(
    input: TensorLike,
    filter: TensorLike = None,
    strides: Any = None,
    padding: str | None = None,
    data_format: str | None = "NDHWC",
    dilations: Any = (1, 1, 1, 1, 1),
    name: str | None = None,
    filters: TensorLike = None,
) -> Tensor:
    """Return volumes correlated with a filter of shape [depth, height, width, in, out]."""
    filter = renamed_argument("filters", filters, "filter", filter)
    attrs = convolution_attrs(strides, padding, data_format, dilations, 5)
    return apply(Conv3D, input, filter, name=name, **attrs)


def conv3d_backprop_filter(
    input: TensorLike,
    filter_sizes: TensorLike,
    out_backprop: TensorLike,
    strides: Any,
    padding: str,
    data_format: str | None = "NDHWC",
    dilations: Any = (1, 1, 1, 1, 1),
    name: str | None = None,
) -> Tensor:
    """Return the gradient of `conv3d` for its filter."""
    attrs = convolution_attrs(strides, padding, data_format, dilations, 5)
    return apply(Conv3DBackpropFilterV2, input, filter_sizes, out_backprop, name=name, **attrs)


def conv3d_transpose(
    value: TensorLike = None,
    filter: TensorLike = None,
    output_shape: TensorLike = None,
    strides: Any = None,
    padding: str = "SAME",
    data_format: str | None = "NDHWC",
    name: str | None = None,
    input: TensorLike = None,
    filters: TensorLike = None,
    dilations: Any = None,
) -> Tensor:
    """Return volumes upsampled through a filter of shape [depth, height, width, out, in]."""
    value = renamed_argument("input", input, "value", value)
    filter = renamed_argument("filters", filters, "filter", filter)
    attrs = convolution_attrs(strides, padding, data_format, dilations, 5)
    name = name or "conv3d_transpose"
    return apply(Conv3DBackpropInputV2, output_shape, filter, value, name=name, **attrs)


def convolution(
    input: TensorLike,
    filter: TensorLike = None,
    padding: str | None = None,
    strides: Any = None,
    dilation_rate: Any = None,
    name: str | None = None,
    data_format: str | None = None,
    filters: TensorLike = None,
    dilations: Any = None,
) -> Tensor:
    """Return a convolution over as many spatial axes as `input` has."""
    filter = renamed_argument("filters", filters, "filter", filter)
    rates = renamed_argument("dilations", dilations, "dilation_rate", dilation_rate)
    with name_scope(name, "convolution", [input, filter]) as scope:
        x, weights = convert_alike(input, filter, names=("input", "filter"))
        rank = spatial_rank(x, data_format, weights)
        if rank == 1:
            y = conv1d(x, weights, strides, padding, None, data_format, scope, dilations=rates)
            return named(y, "BatchToSpaceND") if max(planar_numbers(rates, None, "rate")) > 1 else y
        convolve = partial(conv2d if rank == 2 else conv3d, data_format=data_format, name=scope)
        rates = per_axis(rates, data_format, "dilation_rate", rank + 2)
        rates = to_channels_last(rates, data_format or "NHWC")[1:-1]
        if set(rates) == {1}:
            return convolve(x, weights, strides, padding)
        if max(per_axis(strides, None, "strides", rank + 2)) > 1:
            raise ValueError("a dilation_rate above 1 needs strides of 1")

        # TensorFlow's CPU kernels for volumes, and for the gradients of images, refuse `dilations`.
        def undilated(x: Tensor, _: int, padding: str) -> Tensor:
            return convolve(x, weights, strides, padding)

        window = sizes_of(weights, range(rank))
        return with_space_to_batch(x, rates, str(padding), undilated, window, None, data_format)


def conv_transpose(
    input: TensorLike,
    filters: TensorLike,
    output_shape: TensorLike,
    strides: Any,
    padding: str = "SAME",
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """Return a transposed convolution over as many spatial axes as `input` has."""
    with name_scope(name, "conv_transpose", [input, filters, output_shape]) as scope:
        x, weights = convert_alike(input, filters, names=("input", "filters"))
        rank = spatial_rank(x, data_format, weights)
        arguments = x, weights, output_shape, strides, padding, data_format
        if rank == 1:
            return conv1d_transpose(*arguments, dilations, scope)
        transpose = conv2d_transpose if rank == 2 else conv3d_transpose
        return transpose(*arguments, scope, dilations=dilations)


def atrous_conv2d(
    value: TensorLike, filters: TensorLike, rate: int, padding: str, name: str | None = None
) -> Tensor:
    """Return `conv2d` with the elements of the filter `rate` pixels apart."""
    return convolution(value, filters, padding, dilation_rate=rate, name=name, data_format="NHWC")


def atrous_conv2d_transpose(
    value: TensorLike,
    filters: TensorLike,
    output_shape: TensorLike,
    rate: int,
    padding: str,
    name: str | None = None,
) -> Tensor:
    """Return the transpose of `atrous_conv2d`."""
    if padding not in PADDINGS:
        raise ValueError(f"padding must be 'SAME' or 'VALID', got {padding!r}")
    with name_scope(name, "atrous_conv2d_transpose", [value, filters, output_shape]):
        x, weights = convert_alike(value, filters, names=("value", "filters"))
        reaches = [(taps - 1) * rate for taps in sizes_of(weights, range(2))]
        margins = [[n - n // 2, n // 2] if padding == "SAME" else [n, n] for n in reaches]
        mirrored = apply("Transpose", apply("ReverseV2", weights, [0, 1]), [0, 1, 3, 2])
        y = atrous_conv2d(apply("Pad", x, [[0, 0], *margins, [0, 0]]), mirrored, rate, "VALID")
        output_shape = convert_to_tensor(output_shape, name="output_shape")
        y = checked_shape(y, output_shape, "output_shape does not suit the input")
        y.set_shape(constant_dims(output_shape))
        return named(y, "BatchToSpaceND")
