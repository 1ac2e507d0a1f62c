"""Max and average pooling, and their gradients."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np

from dfgraph.core import workers
from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    Tensor,
    apply,
    constant_dims,
    dims,
    dtypes,
    one_of,
    op,
)
from dfgraph.ops.nn.channels import FORMATS_2D, channel_axis
from dfgraph.ops.nn.precision import UP_TO_FLOAT32
from dfgraph.ops.nn.windows import (
    FreelyPadded,
    Ints,
    Planar,
    Sliding,
    Volumetric,
    Windows,
    allocate,
    check_gradient,
)

GRAD_INPUTS = "orig_input:T orig_output:T grad:T"
_TILE_ELEMENTS = 1 << 17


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
                combine(result, other, out=result)
    return result


def _lowest(x: Array) -> Any:
    return np.finfo(x.dtype).min if x.dtype.kind == "f" else np.iinfo(x.dtype).min


def _taps_first(patches: Array) -> Array:
    """View patches as (*window, batch, *steps, channels)."""
    middle, last = patches.ndim // 2, patches.ndim - 1
    return patches.transpose(*range(middle, last), *range(middle), last)


def _whole_pixels(x: Array) -> Array:
    """View each pixel as one element. NumPy is slow to copy runs as short as the channels."""
    return x.view(f"V{x.shape[-1] * x.itemsize}")


def _spread(x: Array, g: Array, windows: Windows, out: Array) -> None:
    """Fill `out` with the gradient of max pooling, given `g` for its output."""
    fill = -np.inf if x.dtype.kind == "f" else _lowest(x)
    padded = _whole_pixels(np.ascontiguousarray(windows.pad(x, fill)))
    by_tap = _taps_first(windows.patches(padded)).copy().view(x.dtype)
    candidates = by_tap.reshape(math.prod(windows.window), *g.shape)
    largest = candidates.max(0)
    has_nan = np.isnan(largest.min(initial=0))
    wins = candidates == (np.fmax.reduce(candidates) if has_nan else largest)
    if windows.is_padded:
        inside = windows.patches(windows.pad(np.ones((1, *windows.sizes, 1), bool), False))
        wins &= _taps_first(inside).reshape(len(wins), 1, *windows.steps, 1)
    unclaimed = ~wins[0]
    for won in wins[1:]:
        won &= unclaimed  # The first of equal elements takes the whole gradient.
        unclaimed ^= won
    # Masking the bits is quicker than `where`, and keeps an infinite gradient in its place.
    bits = f"u{g.itemsize}"
    shares = np.multiply(g.view(bits), wins, candidates.view(bits) if g.dtype == x.dtype else None)
    shares = shares.view(g.dtype).reshape(by_tap.shape)
    if windows.is_partition:
        _taps_first(windows.patches(_whole_pixels(out)))[...] = _whole_pixels(shares)
        return
    total = windows.padded_zeros(len(x), x.shape[-1], g.dtype)
    targets = _taps_first(windows.patches(total))
    for tap in np.ndindex(windows.window):
        targets[tap] += shares[tap]
    out[...] = total[windows.interior]


def peaks(x: Array, windows: Windows, offsets: Array | None = None) -> tuple[Array, Array]:
    """Return the largest element of each window, and the number of the first pixel that has it.

    `offsets`, of shape (*window, channels), are added to each window first.
    """
    patches, positions = windows.patches(windows.pad(x)), windows.positions()
    largest = np.full((len(x), *windows.steps, x.shape[-1]), _lowest(x), x.dtype)
    pixels = np.full(largest.shape, -1)
    for tap in windows.taps():
        values = patches[tap]
        if offsets is not None:  # A dilation passes over NaN.
            values = np.fmax(values + offsets[tap], _lowest(x))
        wins = (positions[tap] >= 0) & ((values > largest) | (pixels < 0))
        np.copyto(largest, values, where=wins)
        np.copyto(pixels, positions[tap], where=wins)
    return largest, pixels


def element_numbers(pixels: Array, shape: Ints, across_batch: bool) -> Array:
    """Turn a pixel number for each channel into a flat index into an image, or into the batch."""
    numbers: Array = pixels * shape[-1] + np.arange(shape[-1])
    return numbers + image_starts(shape) if across_batch else numbers


def image_starts(shape: Ints) -> Array:
    """Return the flat index at which each image of a batch begins, ready to broadcast."""
    return (np.arange(shape[0]) * math.prod(shape[1:])).reshape(-1, *[1] * (len(shape) - 1))


def summed_at(numbers: Array, g: Array, shape: Ints) -> Array:
    """Return an array of `shape` that has each element of `g` added at its flat index."""
    total = np.zeros(shape, g.dtype)
    np.add.at(total.reshape(-1), numbers.ravel(), g.ravel())
    return total


def flat_gradients(*inputs: Tensor) -> list[Tensor]:
    """Return the gradients of inputs that only decide which elements are taken."""
    return [apply("ZerosLike", each) for each in inputs]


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

    def sibling(self, suffix: str, *inputs: Tensor) -> Tensor:
        """Add the forward op or one of its gradients, on the same windows."""
        attrs = {name: value for name, value in self.attrs.items() if value and name != "TInput"}
        return apply(self.signature.type.partition("Grad")[0] + suffix, *inputs, **attrs)

    def pooled_dims(self, shape: Dims) -> Dims:
        image = self.image_dims(shape)
        return self.output_dims(image, self.window, image[-1])


class PerImage(Pooling):
    cost_per_element = 4

    def independent_axes(self, rank: int) -> int:
        return 1


class Largest(PerImage):
    def infer_shape(self, input: Tensor) -> Dims:
        return self.pooled_dims(input.dims)

    def compute(self, x: Array) -> Array:
        return self.pooled(x, self.windows(x.shape, self.window))

    def pooled(self, x: Array, windows: Windows) -> Array:
        """As in TensorFlow, each maximum starts from the lowest number and passes over NaN."""
        padded = windows.pad(x, lowest := _lowest(x))
        result = _pool(np.maximum, padded, windows)  # It is quicker than `fmax`.
        if not result.size or result.min() >= lowest:
            return result
        return np.asarray(np.fmax(_pool(np.fmax, padded, windows), lowest))

    def grad(self, g: Tensor, out: Tensor, input: Tensor) -> list[Tensor]:
        return [self.sibling("Grad", input, out, g)]


@op("MaxPool", inputs="input:T", outputs="output:T")
class MaxPool(FreelyPadded, Largest):
    T: DType = one_of(dtypes.REAL | {dtypes.qint8}, dtypes.float32)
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
        return super().compute(x)


@op("MaxPool3D", inputs="input:T", outputs="output:T")
class MaxPool3D(Volumetric, Largest):
    T: DType = one_of(UP_TO_FLOAT32)


class LargestGrad(Pooling):
    images = (0, 1, 2)

    def infer_shape(self, orig_input: Tensor, orig_output: Tensor, grad: Tensor) -> Dims:
        return dims.with_rank(orig_input.dims, self.rank, "orig_input")

    def compute(self, x: Array, pooled: Array, g: Array) -> Array:
        windows = self.windows(x.shape, self.window)
        check_gradient(g, len(x), windows, x.shape[-1])
        dims.merge(pooled.shape, g.shape)
        return self.spread(x, g, windows)

    def spread(self, x: Array, g: Array, windows: Windows) -> Array:
        out = allocate(x.shape, g.dtype)
        threads = workers.threads_for(x.size)
        parts = workers.cut(len(x), threads * math.ceil(x.size / _TILE_ELEMENTS / threads))
        if x.size:
            workers.parallel_for(lambda some: _spread(x[some], g[some], windows, out[some]), parts)
        return out

    def grad(self, g: Tensor, out: Tensor, x: Tensor, pooled: Tensor, _: Tensor) -> list[Tensor]:
        return [*flat_gradients(x, pooled), self.sibling("GradGrad", x, pooled, g)]


@op("MaxPoolGrad", inputs=GRAD_INPUTS, outputs="output:T")
class MaxPoolGrad(FreelyPadded, LargestGrad):
    T: DType = one_of(dtypes.REAL, dtypes.float32)


@op("MaxPool3DGrad", inputs="orig_input:TInput orig_output:TInput grad:T", outputs="output:T")
class MaxPool3DGrad(Volumetric, LargestGrad):
    T: DType = one_of(UP_TO_FLOAT32, dtypes.float32)
    TInput: DType = one_of(UP_TO_FLOAT32, dtypes.float32)


class LargestGradGrad(Pooling):
    """Takes from `grad`, which has the input's shape, the element where each window peaks."""

    T: DType = one_of(dtypes.REAL)

    images = (0, 1, 2)

    def infer_shape(self, orig_input: Tensor, orig_output: Tensor, grad: Tensor) -> Dims:
        return dims.merge(orig_output.dims, self.pooled_dims(orig_input.dims))

    def compute(self, x: Array, pooled: Array, g: Array) -> Array:
        dims.merge(x.shape, g.shape)
        _, pixels = peaks(x, self.windows(x.shape, self.window))
        dims.merge(pooled.shape, pixels.shape)
        return g.take(element_numbers(pixels, x.shape, True))

    def grad(self, g: Tensor, out: Tensor, x: Tensor, pooled: Tensor, _: Tensor) -> list[Tensor]:
        return [*flat_gradients(x, pooled), self.sibling("Grad", x, pooled, g)]


@op("MaxPoolGradGrad", inputs=GRAD_INPUTS, outputs="output:T")
class MaxPoolGradGrad(Planar, LargestGradGrad):
    pass


@op("MaxPool3DGradGrad", inputs=GRAD_INPUTS, outputs="output:T")
class MaxPool3DGradGrad(Volumetric, LargestGradGrad):
    pass


class Average(PerImage):
    def infer_shape(self, value: Tensor) -> Dims:
        return self.pooled_dims(value.dims)

    def compute(self, x: Array) -> Array:
        windows = self.windows(x.shape, self.window)
        sums = _pool(np.add, windows.pad(x), windows)
        sums /= _window_sizes(windows, x.dtype)
        return sums

    def grad(self, g: Tensor, out: Tensor, value: Tensor) -> list[Tensor]:
        return [self.sibling("Grad", apply("Shape", value), g)]


@op("AvgPool", inputs="value:T", outputs="output:T")
class AvgPool(Planar, Average):
    pass


@op("AvgPool3D", inputs="input:T", outputs="output:T")
class AvgPool3D(Volumetric, Average):
    pass


class AverageGrad(Pooling):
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
        return [None, self.sibling("", g)]


@op("AvgPoolGrad", inputs="orig_input_shape:int32 grad:T", outputs="output:T")
class AvgPoolGrad(Planar, AverageGrad):
    pass


@op("AvgPool3DGrad", inputs="orig_input_shape:int32 grad:T", outputs="output:T")
class AvgPool3DGrad(Volumetric, AverageGrad):
    pass
