"""Layers that prepare images and sound. Those that augment them do nothing in a prediction."""

from __future__ import annotations

import math
from typing import Any

import dfgraph as tf
from dfgraph.converters.keras.calls import Call, layer, move_axis, rank_of, sizes
from dfgraph.core.tensor import Tensor

_RANDOM = """Brightness ColorDegeneration ColorJitter Contrast ElasticTransform Erasing Flip
GaussianBlur Grayscale Height Hue Invert Perspective Posterization Rotation Saturation Sharpness
Shear Translation Width Zoom"""
_AUGMENTATIONS = [f"Random{each}" for each in _RANDOM.split()]
_FILTERS = {"bilinear": "triangle", "bicubic": "keyscubic"}


@layer(" ".join(_AUGMENTATIONS) + " AugMix CutMix MixUp Mosaic RandAugment Solarization")
def augmentation(call: Call, x: Tensor) -> Tensor:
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


@layer("Resizing CenterCrop RandomCrop")
def resizing(call: Call, x: Tensor) -> Tensor:
    kind, size = call.layer.kind, [call["height"], call["width"]]
    if kind == "RandomCrop" and call.version >= 3:
        return tf.identity(x)
    if x.rank == 3:
        return tf.squeeze(resizing(call, tf.expand_dims(x, 0)), 0)
    x.set_shape([None] * 4)
    x = move_axis(x, 1, -1) if call.is_channels_first else x
    space = zip(x.shape.as_list()[1:3], size, strict=True)
    if kind == "CenterCrop" and all((own or wanted) >= wanted for own, wanted in space):
        y = _middle(x, *size)
        y.set_shape([None, *size, None])
        return call.own_layout(y)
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


@layer("MelSpectrogram")
def mel_spectrogram(call: Call, x: Tensor) -> Tensor:
    length, rate = call["fft_length"], call["sampling_rate"]
    width, rank = call.get("sequence_length", length), rank_of(x)
    window = {"hann": tf.signal.hann_window, "hamming": tf.signal.hamming_window}[call["window"]]
    weights = tf.pad(window(width), [[(length - width) // 2, (length - width + 1) // 2]])
    x = tf.pad(x, [*[[0, 0]] * (rank - 1), [length // 2] * 2], "REFLECT")
    frames = tf.signal.frame(x, length, call["sequence_stride"])
    power = tf.abs(tf.signal.rfft(frames * weights, [length])) ** call["mag_exp"]
    edges = call["min_freq"], call.get("max_freq", rate / 2)
    mels = tf.signal.linear_to_mel_weight_matrix(
        call["num_mel_bins"], length // 2 + 1, rate, *edges
    )
    y = tf.tensordot(power, mels, 1)
    if call["power_to_db"]:
        least = call["min_power"]
        y = tf.log(tf.maximum(y, least) / max(abs(call["ref_power"]), least)) * (10 / math.log(10))
        y = tf.maximum(y, tf.reduce_max(y) - call["top_db"])
    return move_axis(y, -1, -2)
