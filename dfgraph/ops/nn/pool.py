"""Max and average pooling, and their gradients."""

from __future__ import annotations

from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np

from dfgraph.ops.kit import (
    Array,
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
from dfgraph.ops.nn.channels import FORMATS_2D, channel_axis
from dfgraph.ops.nn.windows import Sliding, Windows, check_gradient, padding_attrs, per_axis


def _pool(combine: np.ufunc, padded: Array, windows: Windows) -> Array:
    """Reduce each window, one axis at a time. Returns a new array."""
    result = padded
    for position, axis in enumerate(windows.axes, 1):
        leading = (slice(None),) * position
        if axis.steps == 1:
            result = combine.reduce(result[(*leading, slice(axis.taps))], position, keepdims=True)
        elif axis.steps == 0:
            result = result[(*leading, slice(0))].copy()
        else:
            first, *others = [result[(*leading, axis.tap(tap))] for tap in range(axis.taps)]
            result = combine(first, others[0]) if others else first.copy()
            for other in others[1:]:
                combine(result, other, result)
    return result


def _pad_with_lowest(x: Array, windows: Windows) -> Array:
    lowest = np.finfo(x.dtype).min if x.dtype.kind == "f" else np.iinfo(x.dtype).min
    return windows.pad(x, lowest)


def _window_sizes(windows: Windows, dtype: np.dtype[Any]) -> Array:
    """Count the elements of each window that are not padding, as (*steps, 1)."""
    counts = []
    for axis in windows.axes:
        starts = np.arange(axis.steps) * axis.stride - axis.before
        counts.append(np.minimum(starts + axis.taps, axis.size) - np.maximum(starts, 0))
    return np.asarray(reduce(np.multiply.outer, counts), dtype)[..., None]


class Pooling(Sliding):
    ksize: tuple[int, ...]

    def __init__(self, attrs: Mapping[str, Any]) -> None:
        super().__init__(attrs)
        self.window = self.spatial("ksize", self.ksize)

    def check_attributes(self) -> None:
        self.require_spatial("ksize", "strides")


class MaxPooling(Pooling):
    T: DType = one_of(dtypes.REAL | {dtypes.qint8}, dtypes.float32)
    explicit_paddings: tuple[int, ...] = ()


@op("MaxPool", inputs="input:T", outputs="output:T")
class MaxPool(MaxPooling):
    data_format: str = one_of((*FORMATS_2D, "NCHW_VECT_C"), "NHWC")

    @property
    def depth_window(self) -> int:
        return self.ksize[channel_axis(self.data_format)]

    def infer_shape(self, input: Tensor) -> Dims:
        if self.data_format not in FORMATS_2D:
            return None
        image = self.image_dims(input.dims)
        stride = self.strides[channel_axis(self.data_format)]
        depth = None if image[-1] is None else -(-image[-1] // stride)
        return self.output_dims(image, self.window, depth)

    def check_attributes(self) -> None:
        if self.data_format not in FORMATS_2D:
            raise NotImplementedError(f"data_format {self.data_format} is not supported")
        if self.depth_window == 1:
            super().check_attributes()
        elif self.ksize != self.strides or np.prod(self.ksize) != self.depth_window:
            raise NotImplementedError(
                "pooling over channels needs strides equal to ksize and 1 on other axes, "
                f"got ksize {list(self.ksize)} and strides {list(self.strides)}"
            )

    def compute(self, x: Array) -> Array:
        if self.depth_window > 1:
            groups, spare = divmod(x.shape[-1], self.depth_window)
            if spare:
                raise ValueError(f"a window of {self.depth_window} must divide {x.shape[-1]}")
            x = x.reshape(*x.shape[:-1], groups, self.depth_window).max(-1)
        windows = self.windows(x.shape, self.window)
        return _pool(np.maximum, _pad_with_lowest(x, windows), windows)

    def grad(self, g: Tensor, out: Tensor, input: Tensor) -> list[Tensor]:
        return [apply(MaxPoolGrad, input, out, g, **self.attrs)]


@op("MaxPoolGrad", inputs="orig_input:T orig_output:T grad:T", outputs="output:T")
class MaxPoolGrad(MaxPooling):
    images = (0, 1, 2)

    def infer_shape(self, orig_input: Tensor, orig_output: Tensor, grad: Tensor) -> Dims:
        return dims.with_rank(orig_input.dims, self.rank, "orig_input")

    def compute(self, x: Array, pooled: Array, g: Array) -> Array:
        windows = self.windows(x.shape, self.window)
        check_gradient(g, len(x), windows, x.shape[-1])
        dims.merge(pooled.shape, g.shape)
        padded = _pad_with_lowest(x, windows)
        largest, patches = _pool(np.maximum, padded, windows), windows.patches(padded)
        total = windows.padded_zeros(len(x), x.shape[-1], g.dtype)
        targets = windows.patches(total)
        inside = windows.patches(windows.pad(np.ones((1, *windows.sizes, 1), bool), False))
        # Masking the bits is quicker than `where`, and keeps an infinite gradient in its place.
        bits = g.view(f"u{g.itemsize}")
        unclaimed = np.ones(g.shape, bool)
        for tap in windows.taps():  # The first of equal elements takes the whole gradient.
            wins = patches[tap] == largest
            wins &= unclaimed
            if not inside[tap].all():
                wins &= inside[tap]
            unclaimed ^= wins
            target = targets[tap]
            target += (bits * wins).view(g.dtype)
        return windows.crop(total)


class AveragePooling(Pooling):
    padding: str = one_of(("SAME", "VALID"))


@op("AvgPool", inputs="value:T", outputs="output:T")
class AvgPool(AveragePooling):
    def infer_shape(self, value: Tensor) -> Dims:
        image = self.image_dims(value.dims)
        return self.output_dims(image, self.window, image[-1])

    def compute(self, x: Array) -> Array:
        windows = self.windows(x.shape, self.window)
        sums = _pool(np.add, windows.pad(x), windows)
        sums /= _window_sizes(windows, x.dtype)
        return sums

    def grad(self, g: Tensor, out: Tensor, value: Tensor) -> list[Tensor]:
        return [apply(AvgPoolGrad, apply("Shape", value), g, **self.attrs)]


@op("AvgPoolGrad", inputs="orig_input_shape:int32 grad:T", outputs="output:T")
class AvgPoolGrad(AveragePooling):
    images = (1,)

    def infer_shape(self, orig_input_shape: Tensor, grad: Tensor) -> Dims:
        return dims.with_rank(constant_dims(orig_input_shape), self.rank, "the input's shape")

    def compute(self, orig_input_shape: Array, g: Array) -> Array:
        shape = self.image_shape(orig_input_shape, "orig_input_shape")
        windows = self.windows(shape, self.window)
        check_gradient(g, shape[0], windows, shape[-1])
        share = g / _window_sizes(windows, g.dtype)
        total = windows.padded_zeros(shape[0], shape[-1], g.dtype)
        targets = windows.patches(total)
        for tap in windows.taps():
            target = targets[tap]
            target += share
        return windows.crop(total)

    def grad(self, g: Tensor, out: Tensor, shape: Tensor, grad: Tensor) -> list[Tensor | None]:
        return [None, apply(AvgPool, g, **self.attrs)]


def _pool_attrs(ksize: Any, strides: Any, padding: Any, data_format: str | None) -> dict[str, Any]:
    return {
        "ksize": per_axis(ksize, data_format, "ksize"),
        "strides": per_axis(strides, data_format, "strides"),
        "data_format": data_format,
        **padding_attrs(padding),
    }


def max_pool(
    value: TensorLike = None,
    ksize: Any = None,
    strides: Any = None,
    padding: Any = None,
    data_format: str | None = "NHWC",
    name: str | None = None,
    input: TensorLike = None,
) -> Tensor:
    """Return the largest element of each window."""
    value = renamed_argument("input", input, "value", value)
    return apply(MaxPool, value, name=name, **_pool_attrs(ksize, strides, padding, data_format))


def max_pool2d(
    input: TensorLike,
    ksize: Any,
    strides: Any,
    padding: Any,
    data_format: str | None = "NHWC",
    name: str | None = None,
) -> Tensor:
    """Return `max_pool` under its later name."""
    return max_pool(input, ksize, strides, padding, data_format, name or "MaxPool2d")


def avg_pool(
    value: TensorLike = None,
    ksize: Any = None,
    strides: Any = None,
    padding: str | None = None,
    data_format: str | None = "NHWC",
    name: str | None = None,
    input: TensorLike = None,
) -> Tensor:
    """Return the mean of each window. Padding does not count."""
    value = renamed_argument("input", input, "value", value)
    return apply(AvgPool, value, name=name, **_pool_attrs(ksize, strides, padding, data_format))
