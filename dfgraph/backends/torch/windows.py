"""Convolution and pooling, in two and three dimensions.

PyTorch wants the channels as the second axis. Moving the axis copies nothing, and gives the
"channels last" memory format that cuDNN is quickest with.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional, grad

from dfgraph.backends.torch.devices import Device
from dfgraph.backends.torch.table import allowed, kernel
from dfgraph.core import dims
from dfgraph.core.registry import Kernel
from dfgraph.ops.nn.channels import channel_axis
from dfgraph.ops.nn.depthwise import Depthwise
from dfgraph.ops.nn.windows import Ints, Windows
from dfgraph_proto.tensors import Array

aten = torch.ops.aten


class _Motion(NamedTuple):
    """Windows in PyTorch's terms. Its own padding is alike on both sides; `extra` is the rest."""

    steps: Ints
    stride: Ints
    padding: Ints
    dilation: Ints
    extra: Ints  # Pairs, from the last axis to the first.

    def padded(self, x: Tensor, fill: float = 0) -> Tensor:
        return functional.pad(x, self.extra, value=fill) if any(self.extra) else x

    def padded_shape(self, shape: Ints) -> Ints:
        """Return the shape that `padded` gives, from a channels-last shape."""
        growth = map(sum, zip(self.extra[-2::-2], self.extra[::-2], strict=True))
        return (shape[0], shape[-1], *map(sum, zip(shape[1:-1], growth, strict=True)))

    def cropped(self, x: Tensor) -> Tensor:
        return functional.pad(x, [-each for each in self.extra]) if any(self.extra) else x


@lru_cache(1024)
def _motion(windows: Windows, pads_itself: bool = True) -> _Motion:
    axes = windows.axes
    # Pooling takes no more padding than half a window.
    shared = [min(a.before, a.after, a.span // 2) * pads_itself for a in axes]
    rest = [(a.before - both, a.after - both) for a, both in zip(axes, shared, strict=True)]
    strides, dilations = tuple(a.stride for a in axes), tuple(a.dilation for a in axes)
    return _Motion(windows.steps, strides, tuple(shared), dilations, sum(reversed(rest), ()))


def _sliding(*op_types: str, host: str = "") -> Callable[[Callable[[Any], Kernel]], Any]:
    """Register a builder whose kernel takes and gives images with their channels second."""

    def register(build: Callable[[Any], Kernel]) -> Any:
        @kernel(*op_types, host=host)
        def in_any_format(spec: Any, device: Device) -> Kernel | None:
            spec.check_attributes()
            if getattr(spec, "depth_window", 1) > 1:
                return None
            compute, axis = build(spec), channel_axis(spec.data_format)

            def slide(*given: Any) -> Any:
                inputs = list(given)
                for position in spec.images:
                    if inputs[position].ndim != spec.rank:
                        dims.with_rank(tuple(inputs[position].shape), spec.rank, "an image")
                    inputs[position] = inputs[position].movedim(axis, 1)
                result = compute(*inputs)
                return result.movedim(1, axis) if spec.returns_image else result

            return slide

        return build

    return register


def _shape(image: Tensor) -> Ints:
    """Return the shape of an image with its channels last, which is how the specs take it."""
    batch, channels, *space = image.shape
    return (batch, *space, channels)


def _zeros(like: Tensor, batch: int, channels: int, space: Ints) -> Tensor:
    return like.new_zeros(allowed((batch, channels, *space), like))


def _check_gradient(g: Tensor, batch: int, channels: int, motion: _Motion) -> None:
    if g.shape != (batch, channels, *motion.steps):
        expected = [batch, *motion.steps, channels]
        raise ValueError(f"the gradient must have shape {expected}, got {list(_shape(g))}")


class _Convolution:
    """What a convolution and its gradients share."""

    def __init__(self, spec: Any) -> None:
        self.spec = spec
        self.fit = lru_cache(16)(self._fit)
        self.weights = lru_cache(1)(self._weights)  # So a constant filter is laid out only once.

    def _fit(self, image: Ints, filter: Ints) -> tuple[_Motion, int, tuple[Any, ...]]:
        """Return the motion, the number of output channels and the arguments for PyTorch."""
        windows, channels = self.spec.fit(image, tuple(filter))
        motion, depth = _motion(windows), self.group_depth(filter)
        return (
            motion,
            channels,
            (motion.stride, motion.padding, motion.dilation, image[-1] // depth),
        )

    def group_depth(self, filter: Ints) -> int:
        return 1 if isinstance(self.spec, Depthwise) else filter[-2]

    def _weights(self, filter: Tensor) -> Tensor:
        grouped = filter.reshape(*filter.shape[:-2], self.group_depth(filter.shape), -1)
        return grouped.movedim(-1, 0).contiguous().movedim(-1, 1)


@_sliding("Conv2D", "Conv3D", "DepthwiseConv2dNative")
def convolve(spec: Any) -> Kernel:
    shared = _Convolution(spec)
    function = functional.conv2d if spec.rank == 4 else functional.conv3d

    def run(x: Tensor, filter: Tensor) -> Tensor:
        motion, channels, arguments = shared.fit(_shape(x), filter.shape)
        if not (x.numel() and channels and all(motion.steps)):
            return _zeros(x, len(x), channels, motion.steps)
        return function(motion.padded(x), shared.weights(filter), None, *arguments)

    return run


@_sliding(
    "Conv2DBackpropInput",
    "Conv3DBackpropInputV2",
    "DepthwiseConv2dNativeBackpropInput",
    host="input_sizes",
)
def convolution_to_input(spec: Any) -> Kernel:
    shared = _Convolution(spec)
    function: Kernel = grad.conv2d_input if spec.rank == 4 else grad.conv3d_input

    def run(sizes: Array, filter: Tensor, g: Tensor) -> Tensor:
        shape = spec.input_shape(sizes, filter.shape, g.shape)
        motion, channels, arguments = shared.fit(shape, filter.shape)
        _check_gradient(g, shape[0], channels, motion)
        if not (g.numel() and all(shape)):
            return _zeros(g, shape[0], shape[-1], shape[1:-1])
        padded = allowed(motion.padded_shape(shape), g)
        return motion.cropped(function(padded, shared.weights(filter), g, *arguments))

    return run


@_sliding(
    "Conv2DBackpropFilter",
    "Conv3DBackpropFilterV2",
    "DepthwiseConv2dNativeBackpropFilter",
    host="filter_sizes",
)
def convolution_to_filter(spec: Any) -> Kernel:
    shared = _Convolution(spec)
    function: Kernel = grad.conv2d_weight if spec.rank == 4 else grad.conv3d_weight

    def run(x: Tensor, sizes: Array, g: Tensor) -> Any:
        shape = spec.shape_in(sizes, "filter_sizes")
        motion, channels, arguments = shared.fit(_shape(x), shape)
        _check_gradient(g, len(x), channels, motion)
        if not (x.numel() and g.numel()):
            return x.new_zeros(allowed(shape, x))
        weights = allowed((channels, shared.group_depth(shape), *shape[:-2]), x)
        found = function(motion.padded(x), weights, g, *arguments)
        return found.movedim((0, 1), (-1, -2)).reshape(shape)

    return run


def _without_nan(x: Tensor) -> Tensor:
    """TensorFlow's max pooling starts from the lowest number, and passes over NaN."""
    return x.nan_to_num(torch.finfo(x.dtype).min, math.inf)


@_sliding("MaxPool", "MaxPool3D")
def max_pool(spec: Any) -> Kernel:
    function: Kernel = torch.max_pool2d if spec.rank == 4 else torch.max_pool3d

    def run(x: Tensor) -> Any:
        motion = _motion(spec.windows(_shape(x), spec.window))
        if not (x.numel() and all(motion.steps)):
            return _zeros(x, len(x), x.shape[1], motion.steps)
        x = _without_nan(x)
        return function(motion.padded(x, -math.inf), spec.window, motion.stride, motion.padding)

    return run


@_sliding("MaxPoolGrad", "MaxPool3DGrad")
def max_pool_gradient(spec: Any) -> Kernel:
    find = getattr(aten, f"max_pool{spec.rank - 2}d_with_indices")
    spread = getattr(aten, f"max_pool{spec.rank - 2}d_with_indices_backward")

    def run(x: Tensor, pooled: Tensor, g: Tensor) -> Tensor:
        motion = _motion(spec.windows(_shape(x), spec.window))
        for each in (g, pooled):
            _check_gradient(each, len(x), x.shape[1], motion)
        if not g.numel():
            return torch.zeros_like(x)
        padded = motion.padded(_without_nan(x), -math.inf)
        arguments = (padded, spec.window, motion.stride, motion.padding, motion.dilation, False)
        return motion.cropped(spread(g, *arguments, find(*arguments)[1]))

    return run


def _averager(spec: Any) -> Callable[[Tensor, Ints, _Motion], Tensor]:
    """Return a function that corrects means over whole windows for the padding in them."""
    pool = functional.avg_pool2d if spec.rank == 4 else functional.avg_pool3d

    @lru_cache(16)
    def shares(space: Ints, motion: _Motion, dtype: torch.dtype, target: torch.device) -> Tensor:
        ones = torch.ones((1, 1, *space), dtype=torch.float64, device=target)
        return pool(motion.padded(ones), spec.window, motion.stride).to(dtype)

    def correct(means: Tensor, space: Ints, motion: _Motion) -> Tensor:
        if not any(motion.extra):
            return means
        return means / shares(space, motion, means.dtype, means.device)

    return correct


@_sliding("AvgPool", "AvgPool3D")
def average_pool(spec: Any) -> Kernel:
    pool = functional.avg_pool2d if spec.rank == 4 else functional.avg_pool3d
    correct = _averager(spec)

    def run(x: Tensor) -> Tensor:
        motion = _motion(spec.windows(_shape(x), spec.window), pads_itself=False)
        if not (x.numel() and all(motion.steps)):
            return _zeros(x, len(x), x.shape[1], motion.steps)
        return correct(pool(motion.padded(x), spec.window, motion.stride), x.shape[2:], motion)

    return run


@_sliding("AvgPoolGrad", "AvgPool3DGrad", host="orig_input_shape")
def average_pool_gradient(spec: Any) -> Kernel:
    spread, correct = getattr(aten, f"avg_pool{spec.rank - 2}d_backward"), _averager(spec)

    def run(sizes: Array, g: Tensor) -> Tensor:
        shape = spec.image_shape(sizes, "orig_input_shape")
        motion = _motion(spec.windows(shape, spec.window), pads_itself=False)
        _check_gradient(g, shape[0], shape[-1], motion)
        if not g.numel():
            return _zeros(g, shape[0], shape[-1], shape[1:-1])
        like = g.new_empty(allowed(motion.padded_shape(shape), g))
        arguments = (spec.window, motion.stride, motion.padding, False, True, None)
        return motion.cropped(spread(correct(g, shape[1:-1], motion), like, *arguments))

    return run
