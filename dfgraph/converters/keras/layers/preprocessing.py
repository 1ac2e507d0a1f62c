"""Layers that prepare images. Those that augment them do nothing in a prediction."""

from __future__ import annotations

from typing import Any

import dfgraph as tf
from dfgraph.converters.keras.calls import Call, layer, move_axis, sizes
from dfgraph.core.tensor import Tensor

_RANDOM = """Brightness ColorDegeneration ColorJitter Contrast ElasticTransform Erasing Flip
GaussianBlur Grayscale Height Hue Invert Perspective Posterization Rotation Saturation Sharpness
Shear Translation Width Zoom"""
_AUGMENTATIONS = [f"Random{each}" for each in _RANDOM.split()]
_AUGMENTATIONS += ["AugMix", "CutMix", "Equalization", "MixUp", "RandAugment", "Solarization"]
_FILTERS = {"bilinear": "triangle", "bicubic": "keyscubic"}


@layer(" ".join(_AUGMENTATIONS))
def augmentation(call: Call, x: Tensor) -> Tensor:
    if call.conversion.is_training and call.version < 3:  # Keras 3 writes that of every one.
        raise NotImplementedError
    return tf.identity(x)


@layer("Rescaling", keeps_mask=True)
def rescaling(call: Call, x: Tensor) -> Tensor:
    scale, offset = (tf.constant(call.get(key, 0), x.dtype) for key in ("scale", "offset"))
    return tf.add(x * scale, offset)


def resized(x: Tensor, size: Any, method: str = "bilinear", antialias: bool = False) -> Tensor:
    """Resize a batch of images as TensorFlow 2 does."""
    if method == "area":
        return tf.image.resize_area(x, size)
    if method == "nearest":
        return tf.image.resize_nearest_neighbor(x, size, half_pixel_centers=True)
    if method in _FILTERS and not antialias:
        resize = tf.image.resize_bilinear if method == "bilinear" else tf.image.resize_bicubic
        return resize(x, size, half_pixel_centers=True)
    y: Tensor = tf.raw_ops.ScaleAndTranslate(
        images=x,
        size=size,
        scale=tf.cast(size, tf.float32) / tf.cast(tf.shape(x)[1:3], tf.float32),
        translation=[0.0, 0.0],
        kernel_type=_FILTERS.get(method, method),
        antialias=antialias,
    )
    return y


def _least(a: Any, b: Any) -> Any:
    return min(a, b) if isinstance(a, int) and isinstance(b, int) else tf.minimum(a, b)


def _middle(x: Tensor, height: Any, width: Any) -> Tensor:
    _, rows, columns, _ = sizes(x)
    top, left = (rows - height) // 2, (columns - width) // 2
    y: Tensor = x[:, top : top + height, left : left + width]
    return y


def _cropped_to_ratio(x: Tensor, height: int, width: int) -> Tensor:
    _, rows, columns, _ = sizes(x)
    return _middle(
        x, _least(rows, columns * height // width), _least(columns, rows * width // height)
    )


def _padded_to_ratio(x: Tensor, height: int, width: int, value: float) -> Tensor:
    _, rows, columns, _ = sizes(x)
    lacking = columns * height // width - rows, rows * width // height - columns
    margins = [[-_least(-each, 0) // 2] * 2 for each in lacking]
    return tf.pad(x, [[0, 0], *margins, [0, 0]], constant_values=value)


def _center_cropped(x: Tensor, height: int, width: int) -> Tensor:
    """An image that is too small is cropped to the ratio, and enlarged."""
    _, rows, columns, _ = sizes(x)
    fits = (rows >= height) & (columns >= width)
    ways = (
        lambda: _middle(x, height, width),
        lambda: resized(_cropped_to_ratio(x, height, width), [height, width]),
    )
    y: Tensor = tf.cond(fits, *ways) if isinstance(fits, Tensor) else ways[not fits]()
    y.set_shape([None, height, width, None])
    return y


@layer("Resizing CenterCrop RandomCrop")
def resizing(call: Call, x: Tensor) -> Tensor:
    kind, size = call.layer.kind, [call["height"], call["width"]]
    if kind == "RandomCrop" and call.version >= 3 and not call.is_from(r"3\.[0-5]\..*"):
        return tf.identity(x)
    if x.rank == 3:
        return tf.squeeze(resizing(call, tf.expand_dims(x, 0)), 0)
    x.set_shape([None] * 4)
    x = move_axis(x, 1, -1) if call.is_channels_first else x
    if kind == "CenterCrop":
        return call.own_layout(_center_cropped(x, *size))
    if kind != "Resizing" or call.get("crop_to_aspect_ratio"):
        x = _cropped_to_ratio(x, *size)
    elif call.get("pad_to_aspect_ratio"):
        x = _padded_to_ratio(x, size[0], size[1], call.get("fill_value", 0.0))
    y = resized(x, size, call.get("interpolation", "bilinear"), call.get("antialias", False))
    return call.own_layout(y)


@layer("AutoContrast")
def auto_contrast(call: Call, x: Tensor) -> Tensor:
    low, high = call.get("value_range", [0, 255])
    axes = [-2, -1] if call.is_channels_first else [-3, -2]
    least, most = tf.reduce_min(x, axes, True), tf.reduce_max(x, axes, True)
    stretched = low + tf.div_no_nan(x - least, most - least) * (high - low)
    return tf.where_v2(most > least, stretched, x)
