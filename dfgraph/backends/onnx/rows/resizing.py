"""Resizing images."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dfgraph.backends.onnx.rows.checks import unless
from dfgraph.backends.onnx.rows.kit import (
    Node,
    Term,
    dtypes,
    formula,
)
from dfgraph.ops.image.warping import FILTERS

_FLOAT = dtypes.float32
_CUBIC_STEPS = 1024  # TensorFlow looks its cubic weights up in a table of this length.


def _resized(images: Term, size: Term, **attrs: Any) -> Term:
    """Call ONNX's own op. ONNX Runtime's layout optimizer does not know its `axes`."""
    x = images.transpose(0, 3, 1, 2)
    old = x.shape(2).value
    if size.value is not None and old is not None and not (size.value % old).any():
        result = x.Resize(None, np.array([1, 1, *size.value // old], np.float32), **attrs)
    else:
        sizes = x.vector(x.shape(0, 2), size)
        # ONNX Runtime takes sizes whose rank it cannot work out for an empty vector.
        result = x.Resize(None, None, sizes.Reshape([4]) if size.value is None else sizes, **attrs)
    return result.transpose(0, 2, 3, 1)


@formula("ResizeBilinear")
def bilinear(node: Node, images: Term, size: Term) -> Term:
    spec = node.spec
    mode = "half_pixel" if spec.half_pixel_centers else "asymmetric"
    mode = "align_corners" if spec.align_corners else mode
    return _resized(images.to(_FLOAT), size, mode="linear", coordinate_transformation_mode=mode)


def _scale(spec: Any, old: Term, new: Term) -> Term:
    ends = (new > 1).to(_FLOAT) if spec.align_corners else 0
    return (old.to(_FLOAT) - ends) / (new.to(_FLOAT) - ends)


def centers(spec: Any, old: Term, new: Term) -> Term:
    """Return where each new pixel lies along an axis of the old image."""
    return (new.counting().to(_FLOAT) + (0.5 if spec.half_pixel_centers else 0)) * _scale(
        spec, old, new
    )


@formula("ResizeNearestNeighbor")
def nearest(node: Node, images: Term, size: Term) -> Term:
    """TensorFlow's rounding decides between pixels, so ONNX's op serves only where it agrees."""
    picks = []
    for axis in (1, 2):
        old = images.length(axis)
        at = centers(node.spec, old, size.at(axis - 1))
        picks.append((at.round_away() if node.spec.align_corners else at).int64().Min(old - 1))
    if images.dtype is _FLOAT and all(
        map(_repeats, picks, images.dims[1:3] if images.dims else [0, 0])
    ):
        return _resized(
            images, size, coordinate_transformation_mode="asymmetric", nearest_mode="floor"
        )
    return images.Gather(picks[1], axis=2).Gather(picks[0], axis=1)


def _repeats(picks: Term, old: int | None) -> bool:
    """Return whether these indices take each old pixel equally often."""
    if picks.value is None or not old:
        return False
    return np.array_equal(picks.value, np.arange(old).repeat(len(picks.value) // old))


def _weighted(images: Term, axis: int, sources: Term, weights: Term) -> Term:
    """Sum old pixels along an axis. `sources` and `weights` have a row for each new pixel."""
    taps = images.Gather(sources.int64().Clip(0, images.length(axis) - 1), axis=axis)
    return (taps * weights.unsqueeze(*range(2, 5 - axis))).sum(axis + 1)


@formula("ResizeBicubic")
def bicubic(node: Node, images: Term, size: Term) -> Term:
    spec, result, around = node.spec, images.to(_FLOAT), np.arange(-1, 3, dtype=np.float32)
    a = -0.5 if spec.half_pixel_centers else -0.75
    for axis in (1, 2):
        old = images.length(axis)
        at = centers(spec, old, size.at(axis - 1)).unsqueeze(1) - 0.5 * spec.half_pixel_centers
        sources = at.Floor() + around
        x = (((at - at.Floor()) * _CUBIC_STEPS).Round() / _CUBIC_STEPS - around).Abs()
        weights = (x <= 1).Where(((a + 2) * x - a - 3) * x * x + 1, a * (x - 1) * (x - 2) * (x - 2))
        if spec.half_pixel_centers:
            weights = ((sources >= 0) & (sources < old.to(_FLOAT))).Where(weights, 0)
            weights /= weights.sum(1, keep=True)
        result = _weighted(result, axis, sources, weights)
    return result


@formula("ResizeArea")
def area(node: Node, images: Term, size: Term) -> Term:
    result = images.to(_FLOAT)
    for axis in (1, 2):
        scale = _scale(node.spec, images.length(axis), new := size.at(axis - 1))
        index, last = new.counting().to(_FLOAT).unsqueeze(1), images.length(axis).to(_FLOAT) - 1
        starts, stops = index * scale, (index + 1) * scale
        sources = starts.Floor() + (scale.Floor() + 2).counting()
        covered = ((sources + 1).Min(stops) - sources.Max(starts)).Max(0)
        # A weight of 0 would not silence a NaN, so such a tap reads a pixel of padding.
        sources = (covered > 0).Where(sources.Min(last), last + 1)
        padded = result.Pad([int(each == 4 + axis) for each in range(8)])
        result = _weighted(padded, axis, sources, covered / scale)
    return result


def _filter(name: str, x: Term) -> Term:
    """Return the weights that a filter gives at some distances, within its radius."""
    if name.startswith("lanczos"):
        angle, lobes = x * math.pi, int(name[-1])
        return (x < 1e-3).Where(1, lobes * angle.Sin() * (angle / lobes).Sin() / (angle * angle))
    if name == "keyscubic":
        return (x < 1).Where((1.5 * x - 2.5) * x * x + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2)
    if name == "mitchellcubic":
        far = ((2 - 7 / 18 * x) * x - 10 / 3) * x + 16 / 9
        return (x < 1).Where((7 / 6 * x - 2) * x * x + 8 / 9, far)
    if name == "box":
        return ((0.5 - x).Sign() + 1) / 2
    return (-2 * x * x).Exp() if name == "gaussian" else 1 - x


@formula("ScaleAndTranslate")
def scale_and_translate(node: Node, images: Term, size: Term, scale: Term, shift: Term) -> Term:
    result, radius = images.to(_FLOAT), FILTERS[node.spec.kernel_type].radius
    scale = unless(~(scale > 0), scale)
    for axis in (1, 2):
        old, step = images.length(axis).to(_FLOAT), 1 / scale.at(axis - 1)
        stretch = step.Max(1) if node.spec.antialias else step.constant(1)
        index = size.at(axis - 1).counting().to(_FLOAT).unsqueeze(1)
        at = (index + 0.5) * step - step * shift.at(axis - 1)
        is_inside = (at >= 0) & (at <= old)
        first = is_inside.Where((at - radius * stretch - 0.5).Ceil().Clip(0, old - 1), 0)
        sources = first + (2 * (radius * stretch).Ceil() + 1).Min(old).counting()
        x = (sources + 0.5 - at).Abs() / stretch
        used = (x < radius) & (sources < old) & is_inside
        weights = used.Where(_filter(node.spec.kernel_type, x), 0)
        totals = weights.sum(1, keep=True)
        result = _weighted(result, axis, sources, weights / totals.Equal(0).Where(1, totals))
    return result
