"""Convolution, grouped or not, and its two gradients."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dfgraph.ops.array import measuring
from dfgraph.ops.kit import (
    Array,
    Dim,
    Dims,
    DType,
    Tensor,
    TensorLike,
    apply,
    constant_dims,
    dims,
    dtypes,
    one_of,
    op,
    renamed_argument,
)
from dfgraph.ops.nn import im2col
from dfgraph.ops.nn.channels import from_channels_last
from dfgraph.ops.nn.windows import (
    FreelyPadded,
    Ints,
    Sliding,
    Windows,
    check_gradient,
    padding_attrs,
    per_axis,
    zeros,
)


class Convolution(Sliding):
    """What a convolution and its gradients share. Each group of channels is convolved alone."""

    def output_channels(self, depth: Dim, filter: Sequence[Dim]) -> Dim:
        """Check that a filter of this shape suits an input of `depth` channels."""
        group_depth, channels = filter[-2:]
        if depth is not None and group_depth is not None:
            if not group_depth or depth % group_depth:
                raise ValueError(
                    f"Depth of input ({depth}) is not a multiple of "
                    f"input depth of filter ({group_depth})"
                )
            groups = depth // group_depth
            if channels is not None and (not groups or channels % groups):
                raise ValueError(
                    f"Depth of output ({channels}) is not a multiple of "
                    f"the number of groups ({groups})"
                )
        return channels

    def fit(self, image: Ints, filter: Ints) -> tuple[Windows, int]:
        """Return the windows and the number of output channels for these shapes."""
        dims.with_rank(filter, self.rank, "filter")
        channels = self.output_channels(image[-1], filter) or 0
        return self.windows(image, filter[:-2]), channels

    def forward(self, x: Array, filter: Array, windows: Windows) -> Array:
        groups = x.shape[-1] // filter.shape[-2]
        parts = [im2col.convolve(*pair, windows) for pair in _grouped(groups, x, filter)]
        return _joined(parts)

    def to_input(self, depth: int, filter: Array, g: Array, windows: Windows) -> Array:
        groups = depth // filter.shape[-2]
        parts = [im2col.input_gradient(*pair, windows) for pair in _grouped(groups, filter, g)]
        return _joined(parts)

    def to_filter(self, x: Array, shape: Ints, g: Array, windows: Windows) -> Array:
        groups = x.shape[-1] // shape[-2]
        parts = [im2col.filter_gradient(*pair, windows) for pair in _grouped(groups, x, g)]
        return _joined(parts)

    def sibling(self, suffix: str, *inputs: Tensor) -> Tensor:
        """Add the forward op or one of its gradients, with this op's attributes."""
        forward = self.signature.type.partition("Backprop")[0]
        return apply(forward + suffix, *inputs, **self.attrs)


class Convolution2D(FreelyPadded, Convolution):
    dilations: tuple[int, ...] = (1, 1, 1, 1)


def _grouped(groups: int, a: Array, b: Array) -> list[tuple[Array, Array]]:
    if groups == 1:
        return [(a, b)]
    return list(zip(np.split(a, groups, -1), np.split(b, groups, -1), strict=True))


def _joined(parts: list[Array]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts, -1)


class Forward(Convolution):
    def infer_shape(self, input: Tensor, filter: Tensor) -> Dims:
        return self.convolved_dims(input.dims, filter.dims)

    def convolved_dims(self, input: Dims, filter: Dims) -> Dims:
        image = self.image_dims(input)
        weights = dims.with_rank(filter, self.rank, "filter")
        return self.output_dims(image, weights[:-2], self.output_channels(image[-1], weights))

    def compute(self, x: Array, filter: Array) -> Array:
        windows, channels = self.fit(x.shape, filter.shape)
        shape = (len(x), *windows.steps, channels)
        return self.forward(x, filter, windows) if x.size and all(shape) else zeros(shape, x.dtype)

    def grad(self, g: Tensor, out: Tensor, input: Tensor, filter: Tensor) -> list[Tensor]:
        return [
            self.sibling("BackpropInput", apply("Shape", input), filter, g),
            self.sibling("BackpropFilter", input, apply("Shape", filter), g),
        ]


class BackpropInput(Convolution):
    images = (2,)

    def infer_shape(self, input_sizes: Tensor, filter: Tensor, g: Tensor) -> Dims:
        sizes = constant_dims(input_sizes)
        batch = self.image_dims(g.dims, "out_backprop")[0]
        depth = dims.with_rank(filter.dims, self.rank, "filter")[-2]
        if sizes is not None and len(sizes) == self.rank - 2:
            return from_channels_last((batch, *sizes, depth), self.data_format)
        sizes = dims.with_rank(sizes, self.rank, "the shape in input_sizes")
        return (batch if sizes[0] is None else sizes[0], *sizes[1:])

    def input_shape(self, sizes: Array, filter: Ints, g: Ints) -> Ints:
        """Return the input's shape, channels last. `sizes` may hold the spatial sizes alone."""
        if sizes.shape == (self.rank - 2,) and len(filter) == self.rank:
            sizes = np.array(from_channels_last((g[0], *sizes, filter[-2]), self.data_format))
        return self.image_shape(sizes, "input_sizes")

    def compute(self, input_sizes: Array, filter: Array, g: Array) -> Array:
        shape = self.input_shape(input_sizes, filter.shape, g.shape)
        windows, channels = self.fit(shape, filter.shape)
        check_gradient(g, shape[0], windows, channels)
        if not (g.size and all(shape)):
            return zeros(shape, g.dtype)
        return self.to_input(shape[-1], filter, g, windows)

    def grad(
        self, g: Tensor, out: Tensor, input_sizes: Tensor, filter: Tensor, out_backprop: Tensor
    ) -> list[Tensor | None]:
        to_filter = self.sibling("BackpropFilter", g, apply("Shape", filter), out_backprop)
        return [None, to_filter, self.sibling("", g, filter)]


class BackpropFilter(Convolution):
    images = (0, 2)
    returns_image = False

    def infer_shape(self, input: Tensor, filter_sizes: Tensor, g: Tensor) -> Dims:
        return dims.with_rank(constant_dims(filter_sizes), self.rank, "the shape in filter_sizes")

    def compute(self, x: Array, filter_sizes: Array, g: Array) -> Array:
        shape = self.shape_in(filter_sizes, "filter_sizes")
        windows, channels = self.fit(x.shape, shape)
        check_gradient(g, len(x), windows, channels)
        return self.to_filter(x, shape, g, windows) if x.size and g.size else zeros(shape, x.dtype)

    def grad(
        self, g: Tensor, out: Tensor, input: Tensor, filter_sizes: Tensor, out_backprop: Tensor
    ) -> list[Tensor | None]:
        to_input = self.sibling("BackpropInput", measuring.shape(input), g, out_backprop)
        return [to_input, None, self.sibling("", input, g)]


FORWARD_INPUTS = "input:T filter:T"
BACKPROP_INPUT_INPUTS = "input_sizes:int32 filter:T out_backprop:T"
BACKPROP_FILTER_INPUTS = "input:T filter_sizes:int32 out_backprop:T"


@op("Conv2D", inputs=FORWARD_INPUTS, outputs="output:T")
class Conv2D(Convolution2D, Forward):
    T: DType = one_of(dtypes.FLOAT | {dtypes.int32})
    use_cudnn_on_gpu: bool = True


@op("Conv2DBackpropInput", inputs=BACKPROP_INPUT_INPUTS, outputs="output:T")
class Conv2DBackpropInput(Convolution2D, BackpropInput):
    T: DType = one_of(dtypes.FLOAT | {dtypes.int32})
    use_cudnn_on_gpu: bool = True


@op("Conv2DBackpropFilter", inputs=BACKPROP_FILTER_INPUTS, outputs="output:T")
class Conv2DBackpropFilter(Convolution2D, BackpropFilter):
    use_cudnn_on_gpu: bool = True


def convolution_attrs(
    strides: Any, padding: Any, data_format: str | None, dilations: Any, rank: int = 4
) -> dict[str, Any]:
    """Return the attributes of a convolution from the short forms that programs may give."""
    return {
        "strides": per_axis(strides, data_format, "strides", rank),
        "dilations": per_axis(dilations, data_format, "dilations", rank),
        "data_format": data_format,
        **padding_attrs(padding),
    }


def conv2d(
    input: TensorLike,
    filter: TensorLike = None,
    strides: Any = None,
    padding: Any = None,
    use_cudnn_on_gpu: bool = True,
    data_format: str | None = "NHWC",
    dilations: Any = (1, 1, 1, 1),
    name: str | None = None,
    filters: TensorLike = None,
) -> Tensor:
    """Return images correlated with a filter of shape [height, width, in, out]."""
    filter = renamed_argument("filters", filters, "filter", filter)
    attrs = convolution_attrs(strides, padding, data_format, dilations)
    return apply(Conv2D, input, filter, use_cudnn_on_gpu=use_cudnn_on_gpu, name=name, **attrs)


def conv2d_backprop_input(
    input_sizes: TensorLike,
    filter: TensorLike = None,
    out_backprop: TensorLike = None,
    strides: Any = None,
    padding: Any = None,
    use_cudnn_on_gpu: bool = True,
    data_format: str | None = "NHWC",
    dilations: Any = (1, 1, 1, 1),
    name: str | None = None,
    filters: TensorLike = None,
) -> Tensor:
    """Return the gradient of `conv2d` for its input."""
    inputs = input_sizes, renamed_argument("filters", filters, "filter", filter), out_backprop
    attrs = convolution_attrs(strides, padding, data_format, dilations)
    return apply(
        Conv2DBackpropInput, *inputs, use_cudnn_on_gpu=use_cudnn_on_gpu, name=name, **attrs
    )


def conv2d_backprop_filter(
    input: TensorLike,
    filter_sizes: TensorLike,
    out_backprop: TensorLike,
    strides: Any,
    padding: Any,
    use_cudnn_on_gpu: bool = True,
    data_format: str | None = "NHWC",
    dilations: Any = (1, 1, 1, 1),
    name: str | None = None,
) -> Tensor:
    """Return the gradient of `conv2d` for its filter."""
    inputs = input, filter_sizes, out_backprop
    attrs = convolution_attrs(strides, padding, data_format, dilations)
    return apply(
        Conv2DBackpropFilter, *inputs, use_cudnn_on_gpu=use_cudnn_on_gpu, name=name, **attrs
    )


def conv2d_transpose(
    value: TensorLike = None,
    filter: TensorLike = None,
    output_shape: TensorLike = None,
    strides: Any = None,
    padding: Any = "SAME",
    data_format: str | None = "NHWC",
    name: str | None = None,
    input: TensorLike = None,
    filters: TensorLike = None,
    dilations: Any = None,
) -> Tensor:
    """Return images upsampled through a filter of shape [height, width, out, in]."""
    value = renamed_argument("input", input, "value", value)
    filter = renamed_argument("filters", filters, "filter", filter)
    attrs = convolution_attrs(strides, padding, data_format, dilations)
    name = name or "conv2d_transpose"
    return apply(Conv2DBackpropInput, output_shape, filter, value, name=name, **attrs)
