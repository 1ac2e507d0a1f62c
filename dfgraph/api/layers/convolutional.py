"""Convolutions: plain, transposed and separable."""

from __future__ import annotations

from typing import Any, ClassVar

from dfgraph.api.layers.arguments import (
    Activation,
    Sizes,
    known_size,
    one_choice,
    op_format,
    per_axis,
)
from dfgraph.api.layers.base import Scope
from dfgraph.api.layers.core import ZEROS, Weighted, weight_options
from dfgraph.api.nn.convolutions import conv_transpose, convolution
from dfgraph.api.nn.separable import separable_conv2d
from dfgraph.core import dims
from dfgraph.core.shapes import TensorShape
from dfgraph.core.tensor import Tensor
from dfgraph.ops import array
from dfgraph.ops.naming import named
from dfgraph.variables.scopes import Regularizer
from dfgraph.variables.variable import Constraint


class Conv(Weighted):
    """A convolution over `rank` spatial axes. Sequences may also have the padding "causal"."""

    rank: ClassVar[int]

    def __init__(
        self,
        filters: int,
        kernel_size: Sizes,
        strides: Sizes = 1,
        padding: str = "valid",
        data_format: str = "channels_last",
        dilation_rate: Sizes = 1,
        activation: Activation = None,
        use_bias: bool = True,
        kernel_initializer: Any = None,
        bias_initializer: Any = ZEROS,
        kernel_regularizer: Regularizer | None = None,
        bias_regularizer: Regularizer | None = None,
        activity_regularizer: Any = None,
        kernel_constraint: Constraint | None = None,
        bias_constraint: Constraint | None = None,
        trainable: bool = True,
        name: Scope = None,
        **kwargs: Any,
    ) -> None:
        kernel = weight_options(kernel_initializer, kernel_regularizer, kernel_constraint)
        bias = weight_options(bias_initializer, bias_regularizer, bias_constraint)
        kwargs.update(activity_regularizer=activity_regularizer, trainable=trainable, name=name)
        super().__init__(activation, use_bias, kernel, bias, **kwargs)
        self.filters = int(filters)
        self.kernel_size = per_axis("kernel_size", kernel_size, self.rank)
        self.strides = per_axis("strides", strides, self.rank)
        self.dilation_rate = per_axis("dilation_rate", dilation_rate, self.rank)
        self.padding = one_choice(
            "padding", padding, "valid", "same", *["causal"] * (self.rank == 1)
        )
        self.data_format = one_choice("data_format", data_format, "channels_last", "channels_first")
        self._format = op_format(self.data_format, self.rank)
        self._op_padding = "SAME" if self.padding == "same" else "VALID"

    def _channels(self, input_shape: TensorShape) -> int:
        shape = TensorShape(input_shape).with_rank(self.rank + 2)
        return known_size(shape, self._format.index("C"), self.name)

    def _padded(self, inputs: Tensor) -> Tensor:
        if self.padding != "causal":
            return inputs
        reach = self.dilation_rate[0] * (self.kernel_size[0] - 1)
        return array.pad(inputs, [[reach * (axis == "W"), 0] for axis in self._format])

    def build(self, input_shape: TensorShape) -> None:
        self._add_kernel(*self.kernel_size, self._channels(input_shape), self.filters)
        self._add_bias(self.filters)

    def call(self, inputs: Tensor) -> Tensor:
        name = "conv1d" if self.rank == 1 else f"Conv{self.rank}D"
        window = (self._op_padding, self.strides, self.dilation_rate)
        output = convolution(self._padded(inputs), self.kernel, *window, name, self._format)
        output = named(output, "BatchToSpaceND") if max(self.dilation_rate) > 1 else output
        return self._finish(output, self._format)


class Conv1D(Conv):
    """A convolution of sequences."""

    rank = 1


class Conv2D(Conv):
    """A convolution of images."""

    rank = 2


class Conv3D(Conv):
    """A convolution of volumes."""

    rank = 3


class ConvTranspose(Conv):
    """The transpose of a convolution, which upsamples by `strides`."""

    def __init__(
        self,
        filters: int,
        kernel_size: Sizes,
        strides: Sizes = 1,
        padding: str = "valid",
        data_format: str = "channels_last",
        *args: Any,
        **kwargs: Any,
    ) -> None:
        """Takes the arguments of a convolution, except `dilation_rate`."""
        super().__init__(filters, kernel_size, strides, padding, data_format, 1, *args, **kwargs)

    def build(self, input_shape: TensorShape) -> None:
        self._add_kernel(*self.kernel_size, self.filters, self._channels(input_shape))
        self._add_bias(self.filters)

    def _output_sizes(self, sizes: list[Any]) -> list[Any]:
        """Return the output's sizes, given the input's as numbers, tensors or None."""
        channels = self._format.index("C")
        spatial = [axis for axis in range(1, len(sizes)) if axis != channels]
        grown = [self.filters if axis == channels else size for axis, size in enumerate(sizes)]
        for axis, window, stride in zip(spatial, self.kernel_size, self.strides, strict=True):
            if sizes[axis] is not None:
                overhang = max(window - stride, 0) if self.padding == "valid" else 0
                grown[axis] = sizes[axis] * stride + overhang
        return grown

    def call(self, inputs: Tensor) -> Tensor:
        known, actual = list(dims.with_rank(inputs.dims, self.rank + 2)), array.shape(inputs)
        sizes = [actual[axis] if size is None else size for axis, size in enumerate(known)]
        output = conv_transpose(
            inputs,
            self.kernel,
            array.stack(self._output_sizes(sizes)),
            self.strides,
            self._op_padding,
            self._format,
            name=f"conv{self.rank}d_transpose",
        )
        output.set_shape(self._output_sizes(known))
        return self._finish(output, self._format)


class Conv2DTranspose(ConvTranspose):
    """A transposed convolution of images."""

    rank = 2


class Conv3DTranspose(ConvTranspose):
    """A transposed convolution of volumes."""

    rank = 3


class SeparableConv(Conv):
    """A convolution of each channel alone, and then one that only mixes channels."""

    def __init__(
        self,
        filters: int,
        kernel_size: Sizes,
        strides: Sizes = 1,
        padding: str = "valid",
        data_format: str = "channels_last",
        dilation_rate: Sizes = 1,
        depth_multiplier: int = 1,
        activation: Activation = None,
        use_bias: bool = True,
        depthwise_initializer: Any = None,
        pointwise_initializer: Any = None,
        bias_initializer: Any = ZEROS,
        depthwise_regularizer: Regularizer | None = None,
        pointwise_regularizer: Regularizer | None = None,
        bias_regularizer: Regularizer | None = None,
        activity_regularizer: Any = None,
        depthwise_constraint: Constraint | None = None,
        pointwise_constraint: Constraint | None = None,
        bias_constraint: Constraint | None = None,
        trainable: bool = True,
        name: Scope = None,
        **kwargs: Any,
    ) -> None:
        window = (filters, kernel_size, strides, padding, data_format, dilation_rate)
        kwargs.update(activity_regularizer=activity_regularizer, trainable=trainable, name=name)
        super().__init__(*window, activation, use_bias, **kwargs)
        self.depth_multiplier = depth_multiplier
        self._set_options(
            bias=weight_options(bias_initializer, bias_regularizer, bias_constraint),
            depthwise=weight_options(
                depthwise_initializer, depthwise_regularizer, depthwise_constraint
            ),
            pointwise=weight_options(
                pointwise_initializer, pointwise_regularizer, pointwise_constraint
            ),
        )

    def build(self, input_shape: TensorShape) -> None:
        channels = self._channels(input_shape)
        apart = (*self.kernel_size, channels, self.depth_multiplier)
        mixing = (*[1] * self.rank, channels * self.depth_multiplier, self.filters)
        self.depthwise_kernel = self.add_weight(
            "depthwise_kernel", apart, **self._options("depthwise")
        )
        self.pointwise_kernel = self.add_weight(
            "pointwise_kernel", mixing, **self._options("pointwise")
        )
        self._add_bias(self.filters)

    def _convolve(
        self, images: Tensor, kernels: list[Any], strides: tuple[int, ...], rates: tuple[int, ...]
    ) -> Tensor:
        layout = op_format(self.data_format, 2)
        steps = [1, *strides, 1] if layout == "NHWC" else [1, 1, *strides]
        return separable_conv2d(
            images, kernels[0], kernels[1], steps, self._op_padding, rates, data_format=layout
        )


class SeparableConv1D(SeparableConv):
    """A separable convolution of sequences."""

    rank = 1

    def call(self, inputs: Tensor) -> Tensor:
        axis = self._format.index("W")
        images = array.expand_dims(self._padded(inputs), axis)
        kernels = [array.expand_dims(k, 0) for k in (self.depthwise_kernel, self.pointwise_kernel)]
        output = self._convolve(images, kernels, self.strides * 2, (1, *self.dilation_rate))
        output = self._biased(output, op_format(self.data_format, 2))
        return self.activation(array.squeeze(output, [axis]))


class SeparableConv2D(SeparableConv):
    """A separable convolution of images."""

    rank = 2

    def call(self, inputs: Tensor) -> Tensor:
        kernels = [self.depthwise_kernel, self.pointwise_kernel]
        output = self._convolve(inputs, kernels, self.strides, self.dilation_rate)
        return self._finish(output, self._format)
