"""Hue, saturation and contrast."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from dfgraph.ops.image.sampling import cached_parts
from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    Tensor,
    TensorLike,
    apply,
    dims,
    dtypes,
    no_gradient,
    one_of,
    op,
)
from dfgraph.ops.nn.precision import Widening


def _by_planes(change: Callable[..., Sequence[Array]], images: Array) -> Array:
    """Apply a function from three planes to three. NumPy is slow on interleaved channels."""
    if images.shape[-1:] != (3,):
        raise ValueError(f"images must have 3 channels, got shape {dims.show(images.shape)}")
    pixels = images.reshape(-1, 3)
    result = np.empty(pixels.shape, pixels.dtype)
    for part in cached_parts(pixels):
        for channel, plane in enumerate(change(*np.ascontiguousarray(pixels[part].T))):
            result[part, channel] = plane
    return result.reshape(images.shape)


def _hue_and_extremes(red: Array, green: Array, blue: Array) -> tuple[Array, Array, Array]:
    """Return each pixel's hue in sixths of a turn, its brightest channel, and their spread."""
    value = np.maximum(np.maximum(red, green), blue)
    spread = value - np.minimum(np.minimum(red, green), blue)
    # Multiplying by masks is quicker than `where`, whose branches cannot be predicted.
    is_red = red == value
    is_green, is_blue = (green == value) > is_red, (green != value) > is_red
    reds, greens, blues = (each.astype(red.dtype) for each in (is_red, is_green, is_blue))
    hue = reds * (green - blue) + greens * (blue - red) + blues * (red - green)
    hue /= spread + (spread == 0)
    hue += 2 * greens + 4 * blues
    hue += (hue < 0) * hue.dtype.type(6)
    return hue, value, spread


def _saturation(value: Array, spread: Array) -> Array:
    return np.where(value > 0, spread / value, 0)


def _to_rgb(hue: Array, value: Array, spread: Array) -> list[Array]:
    """Undo `_hue_and_extremes`."""
    lacks = (2 - abs(hue - 3), abs(hue - 2) - 1, abs(hue - 4) - 1)
    return [value - spread * lack.clip(0, 1) for lack in lacks]


class Coloring(Widening):
    T: DType = one_of(dtypes.FLOAT, dtypes.float32)

    def infer_shape(self, images: Tensor, *_: Tensor) -> Dims:
        shape = dims.at_least_rank(images.dims, 1, "images")
        return None if shape is None else (*shape[:-1], dims.merge_dim(shape[-1], 3, "channels"))


@op("RGBToHSV", inputs="images:T", outputs="output:T")
class RGBToHSV(Coloring):
    def compute(self, images: Array) -> Array:
        def convert(*rgb: Array) -> list[Array]:
            hue, value, spread = _hue_and_extremes(*rgb)
            return [hue / 6, _saturation(value, spread), value]

        return _by_planes(convert, images)

    def grad(self, g: Tensor, out: Tensor, images: Tensor) -> list[Tensor]:
        brightest, dimmest = (
            apply("OneHot", apply(pick, images, -1), 3, 1.0, 0.0, T=self.T)
            for pick in ("ArgMax", "ArgMin")
        )
        saturation, value = out[..., 1:2], out[..., 2:]
        # The hue is (next channel - previous channel) / spread / 6, counted from the brightest.
        turn = _rolled(brightest, 1) - _rolled(brightest, 2)
        spread = saturation * value
        lean = apply("DivNoNan", apply("Sum", turn * images, -1, keep_dims=True), spread)
        by_hue = apply("DivNoNan", turn - lean * (brightest - dimmest), 6 * spread)
        by_saturation = apply("DivNoNan", (1 - saturation) * brightest - dimmest, value)
        return [g[..., :1] * by_hue + g[..., 1:2] * by_saturation + g[..., 2:] * brightest]


def _rolled(channels: Tensor, shift: int) -> Tensor:
    return apply("ConcatV2", [channels[..., -shift:], channels[..., :-shift]], -1)


@op("HSVToRGB", inputs="images:T", outputs="output:T")
class HSVToRGB(Coloring):
    grad = no_gradient

    def compute(self, images: Array) -> Array:
        return _by_planes(lambda h, s, v: _to_rgb(h * 6, v, s * v), images)


def _check_adjustment(images: Dims, amount: Dims) -> None:
    dims.at_least_rank(images, 3, "images")
    dims.with_rank(amount, 0, "the adjustment")


@op("AdjustHue", inputs="images:T delta:float32", outputs="output:T")
class AdjustHue(Coloring):
    def compute(self, images: Array, delta: Array) -> Array:
        _check_adjustment(images.shape, delta.shape)

        def turn(*rgb: Array) -> list[Array]:
            hue, value, spread = _hue_and_extremes(*rgb)
            hue += delta * 6
            return _to_rgb(hue - 6 * np.floor(hue / 6), value, spread)  # `%` is far slower.

        return _by_planes(turn, images)


@op("AdjustSaturation", inputs="images:T scale:float32", outputs="output:T")
class AdjustSaturation(Coloring):
    def compute(self, images: Array, scale: Array) -> Array:
        _check_adjustment(images.shape, scale.shape)

        def saturate(*rgb: Array) -> list[Array]:
            hue, value, spread = _hue_and_extremes(*rgb)
            return _to_rgb(hue, value, (_saturation(value, spread) * scale).clip(0, 1) * value)

        return _by_planes(saturate, images)


@op("AdjustContrastv2", inputs="images:T contrast_factor:float32", outputs="output:T")
class AdjustContrastv2(Coloring):
    def infer_shape(self, images: Tensor, *factor: Tensor) -> Dims:
        _check_adjustment(images.dims, factor[0].dims)
        return images.dims

    def compute(self, images: Array, factor: Array) -> Array:
        _check_adjustment(images.shape, factor.shape)
        # Whole rows at a time, for NumPy is slow along a few channels.
        height, width = images.shape[-3:-1]
        total = images.sum(-3, np.float64, keepdims=True).sum(-2, keepdims=True)
        mean = (total / (height * width)).astype(images.dtype).repeat(width, -2)
        result: Array = (images - mean) * factor + mean
        return result


def rgb_to_hsv(images: TensorLike, name: str | None = None) -> Tensor:
    """Return the hue, saturation and value of RGB pixels, all in [0, 1]."""
    return apply(RGBToHSV, images, name=name)


def hsv_to_rgb(images: TensorLike, name: str | None = None) -> Tensor:
    """Undo `rgb_to_hsv`."""
    return apply(HSVToRGB, images, name=name)
