"""Hue, saturation and contrast."""

from __future__ import annotations

from dfgraph.backends.onnx.rows.kit import (
    Node,
    Term,
    formula,
    stack,
)


def _hue_and_extremes(images: Term) -> tuple[Term, Term, Term]:
    """Return each pixel's hue in sixths of a turn, its brightest channel, and their spread."""
    red, green, blue = (images.at(channel, -1) for channel in range(3))
    value = red.Max(green, blue)
    spread = value - red.Min(green, blue)
    divisor = (spread > 0).Where(spread, 1)
    hue = green.Equal(value).Where((blue - red) / divisor + 2, (red - green) / divisor + 4)
    hue = red.Equal(value).Where((green - blue) / divisor, hue)
    return (hue < 0).Where(hue + 6, hue), value, spread


def _to_rgb(hue: Term, value: Term, spread: Term) -> Term:
    lacks = 2 - (hue - 3).Abs(), (hue - 2).Abs() - 1, (hue - 4).Abs() - 1
    return stack([value - spread * lack.Clip(0, 1) for lack in lacks], -1)


@formula("RGBToHSV")
def to_hsv(node: Node, images: Term) -> Term:
    hue, value, spread = _hue_and_extremes(images)
    return stack([hue / 6, (value > 0).Where(spread / value, 0), value], -1)


@formula("HSVToRGB")
def to_rgb(node: Node, images: Term) -> Term:
    hue, saturation, value = (images.at(channel, -1) for channel in range(3))
    return _to_rgb(hue * 6, value, saturation * value)


@formula("AdjustHue")
def adjust_hue(node: Node, images: Term, delta: Term) -> Term:
    hue, value, spread = _hue_and_extremes(images.to(delta.dtype))
    turns = hue / 6 + delta
    return _to_rgb((turns - turns.Floor()) * 6, value, spread)


@formula("AdjustSaturation")
def adjust_saturation(node: Node, images: Term, scale: Term) -> Term:
    hue, value, spread = _hue_and_extremes(images.to(scale.dtype))
    return _to_rgb(hue, value, (value > 0).Where(spread / value * scale, 0).Clip(0, 1) * value)


@formula("AdjustContrastv2")
def adjust_contrast(node: Node, images: Term, factor: Term) -> Term:
    mean = images.to(factor.dtype).ReduceMean([-3, -2])
    return (images.to(factor.dtype) - mean) * factor + mean
