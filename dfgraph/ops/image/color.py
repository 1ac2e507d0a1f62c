"""Hue, saturation and contrast."""

from __future__ import annotations

import numpy as np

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


def _channels(images: Array) -> Array:
    if images.shape[-1:] != (3,):
        raise ValueError(f"images must have 3 channels, got shape {dims.show(images.shape)}")
    return np.moveaxis(images, -1, 0)


def _hue_and_extremes(images: Array) -> tuple[Array, Array, Array]:
    """Return each pixel's hue in sixths of a turn, its brightest channel, and their spread."""
    red, green, blue = _channels(images)
    value = np.maximum(np.maximum(red, green), blue)
    spread = value - np.minimum(np.minimum(red, green), blue)
    divisor = np.where(spread > 0, spread, 1)
    hue = np.where(green == value, (blue - red) / divisor + 2, (red - green) / divisor + 4)
    hue = np.where(red == value, (green - blue) / divisor, hue)
    return np.where(hue < 0, hue + 6, hue), value, spread


def _saturation(value: Array, spread: Array) -> Array:
    return np.where(value > 0, spread / value, 0)


def _to_rgb(hue: Array, value: Array, spread: Array) -> Array:
    """Undo `_hue_and_extremes`."""
    lacks = (2 - abs(hue - 3), abs(hue - 2) - 1, abs(hue - 4) - 1)
    return np.stack([value - spread * np.clip(lack, 0, 1) for lack in lacks], -1)


class Coloring(Widening):
    T: DType = one_of(dtypes.FLOAT, dtypes.float32)

    def infer_shape(self, images: Tensor, *_: Tensor) -> Dims:
        shape = dims.at_least_rank(images.dims, 1, "images")
        return None if shape is None else (*shape[:-1], dims.merge_dim(shape[-1], 3, "channels"))


@op("RGBToHSV", inputs="images:T", outputs="output:T")
class RGBToHSV(Coloring):
    def compute(self, images: Array) -> Array:
        hue, value, spread = _hue_and_extremes(images)
        return np.stack([hue / 6, _saturation(value, spread), value], -1)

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
        hue, saturation, value = _channels(images)
        return _to_rgb(hue * 6, value, saturation * value)


def _check_adjustment(images: Dims, amount: Dims) -> None:
    dims.at_least_rank(images, 3, "images")
    dims.with_rank(amount, 0, "the adjustment")


@op("AdjustHue", inputs="images:T delta:float32", outputs="output:T")
class AdjustHue(Coloring):
    def compute(self, images: Array, delta: Array) -> Array:
        _check_adjustment(images.shape, delta.shape)
        hue, value, spread = _hue_and_extremes(images)
        return _to_rgb((hue + delta * 6) % 6, value, spread)


@op("AdjustSaturation", inputs="images:T scale:float32", outputs="output:T")
class AdjustSaturation(Coloring):
    def compute(self, images: Array, scale: Array) -> Array:
        _check_adjustment(images.shape, scale.shape)
        hue, value, spread = _hue_and_extremes(images)
        return _to_rgb(hue, value, np.clip(_saturation(value, spread) * scale, 0, 1) * value)


@op("AdjustContrastv2", inputs="images:T contrast_factor:float32", outputs="output:T")
class AdjustContrastv2(Coloring):
    def infer_shape(self, images: Tensor, *factor: Tensor) -> Dims:
        _check_adjustment(images.dims, factor[0].dims)
        return images.dims

    def compute(self, images: Array, factor: Array) -> Array:
        _check_adjustment(images.shape, factor.shape)
        total = images.sum((-3, -2), np.float64, keepdims=True)
        mean = (total / (images.shape[-3] * images.shape[-2])).astype(images.dtype)
        result: Array = (images - mean) * factor + mean
        return result


def rgb_to_hsv(images: TensorLike, name: str | None = None) -> Tensor:
    """Return the hue, saturation and value of RGB pixels, all in [0, 1]."""
    return apply(RGBToHSV, images, name=name)


def hsv_to_rgb(images: TensorLike, name: str | None = None) -> Tensor:
    """Undo `rgb_to_hsv`."""
    return apply(HSVToRGB, images, name=name)
