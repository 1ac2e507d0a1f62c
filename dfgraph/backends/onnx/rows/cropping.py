"""Cropping and warping images: reading pixels at computed positions."""

from __future__ import annotations

from functools import partial
from typing import Any

from dfgraph.backends.onnx.rows.checks import unless
from dfgraph.backends.onnx.rows.kit import (
    Node,
    Term,
    dtypes,
    formula,
    require,
)

_FLOAT = dtypes.float32


def _pixels(images: Term, batch: Term, y: Term, x: Term) -> Term:
    """Return the pixels at whole positions, which broadcast together."""
    height, width = images.length(1), images.length(2)
    places = (batch.int64() * height + y.int64()) * width + x.int64()
    return images.reshape(-1, images.length(3)).Gather(places)


def _blend(start: Term, stop: Term, at: Term) -> Term:
    return start + (stop - start) * (at - at.Floor()).unsqueeze(-1)


@formula("CropAndResize")
def crop_and_resize(node: Node, images: Term, boxes: Term, batch: Term, size: Term) -> Term:
    inside, places, batch = [], [], unless(batch < 0, batch)
    boxes = unless((boxes - boxes).IsNaN(), boxes)
    for i in (0, 1):
        start, stop = (boxes.reshape(-1, 4, 1).at(each, 1) for each in (i, i + 2))
        last, new = (images.length(i + 1) - 1).to(_FLOAT), size.at(i).to(_FLOAT)
        spread = start * last + new.counting() * ((stop - start) * last / (new - 1))
        at = (new > 1).Where(spread, 0.5 * (start + stop) * last).unsqueeze(2 - i)
        inside.append((at >= 0) & (at <= last))
        places.append(inside[i].Where(at, 0))
    (y, x), read = places, partial(_pixels, images.to(_FLOAT), batch.reshape(-1, 1, 1))
    if node.spec.method == "nearest":
        crops = read(y + 0.5, x + 0.5)
    else:
        top, bottom = (_blend(read(row, x), read(row, x.Ceil()), x) for row in (y, y.Ceil()))
        crops = _blend(top, bottom, y)
    return (inside[0] & inside[1]).unsqueeze(-1).Where(crops, node.spec.extrapolation_value)


@formula("ExtractGlimpse", "ExtractGlimpseV2")
def glimpse(node: Node, images: Term, size: Term, offsets: Term) -> Term:
    require(node.spec.noise == "zero", "it fills with noise")
    bounds = images.shape(1, 3)
    corners = node.spec.corners(offsets, bounds.to(_FLOAT), size.to(_FLOAT)).int64()
    y = corners.at(0, 1).unsqueeze(1, 2) + size.int64().at(0).counting().unsqueeze(1)
    x = corners.at(1, 1).unsqueeze(1, 2) + size.int64().at(1).counting()
    return _pixels_or(0, images, y, x)


def _pixels_or(outside: Any, images: Term, y: Term, x: Term) -> Term:
    """Return the pixels of each image at whole positions, which may be outside it."""
    height, width = (images.length(axis).to(y.dtype) for axis in (1, 2))
    inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
    batch = images.length(0).counting().unsqueeze(1, 2)
    pixels = _pixels(images, batch, inside.Where(y, 0), inside.Where(x, 0))
    return inside.unsqueeze(-1).Where(pixels, outside)


def _folded(mode: str, at: Term, size: Term) -> Term:
    """Bring positions that are outside an image back into it."""
    if mode == "REFLECT":
        lap = at.Mod(2 * size, fmod=1)
        before = (lap < -size).Where(lap + 2 * size, -lap - 1)
        at = (at < 0).Where(before, (lap >= size).Where(2 * size - lap - 1, lap))
    elif mode == "WRAP":
        laps = (at.Abs() / (size - 1).Max(1)).Floor()
        at = (at < 0).Where(at + size * (laps + 1), (at > size - 1).Where(at - size * laps, at))
    return at if mode == "CONSTANT" else at.Clip(0, size - 1)


@formula("ImageProjectiveTransform", "ImageProjectiveTransformV2", "ImageProjectiveTransformV3")
def project(
    node: Node, images: Term, transforms: Term, size: Term | None = None, fill: Term | None = None
) -> Term:
    size, mode = size or images.shape(1, 3), getattr(node.spec, "fill_mode", "CONSTANT")
    a, b, c, d, e, f, g, h = (transforms.unsqueeze(2, 3).at(i, 1) for i in range(8))
    row, column = size.at(0).to(_FLOAT).counting().unsqueeze(1), size.at(1).to(_FLOAT).counting()
    height, width = images.length(1).to(_FLOAT), images.length(2).to(_FLOAT)
    depth = g * column + h * row + 1
    y = _folded(mode, (d * column + e * row + f) / depth, height)
    x = _folded(mode, (a * column + b * row + c) / depth, width)
    outside = fill.to(images.dtype) if fill else 0
    read = partial(_pixels_or, outside, images)
    if node.spec.interpolation == "NEAREST":
        result = read(y.round_away(), x.round_away())
    else:
        corners = [read(y.Floor() + i, x.Floor() + j).to(_FLOAT) for i in (0, 1) for j in (0, 1)]
        result = _blend(_blend(corners[0], corners[1], x), _blend(corners[2], corners[3], x), y).to(
            images.dtype
        )
    return depth.Equal(0).unsqueeze(-1).Where(outside, result)
