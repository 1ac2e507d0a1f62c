"""Layers that move, repeat, add or drop elements."""

from __future__ import annotations

import math
from typing import Any

import dfgraph as tf
from dfgraph.converters.keras.calls import Call, layer, move_axis, sizes
from dfgraph.converters.keras.layers.preprocessing import resized
from dfgraph.core.nest import as_list
from dfgraph.core.tensor import Tensor


def _reshaped(x: Tensor, shape: list[int]) -> Tensor:
    """Give each example a shape, in which one size may be -1."""
    size = x.shape[1:].num_elements()
    if -1 in shape and size is not None:
        shape = [size // -math.prod(shape) if each == -1 else each for each in shape]
    if -1 in shape or size is None or not math.prod(shape):
        return tf.reshape(x, [tf.shape(x)[0], *shape])
    if math.prod(shape) != size:
        raise ValueError(f"an example of shape {x.shape[1:]} cannot take the shape {shape}")
    return tf.reshape(x, [-1, *shape])


@layer("Flatten", takes_floats=False)
def flatten(call: Call, x: Tensor) -> Tensor:
    return _reshaped(move_axis(x, 1, -1) if call.is_channels_first and x.rank != 1 else x, [-1])


@layer("Reshape", takes_floats=False)
def reshape(call: Call, x: Tensor) -> Tensor:
    return _reshaped(x, call["target_shape"])


@layer("Permute", takes_floats=False)
def permute(call: Call, x: Tensor) -> Tensor:
    return tf.transpose(x, [0, *call["dims"]])


@layer("RepeatVector", takes_floats=False)
def repeat_vector(call: Call, x: Tensor) -> Tensor:
    return tf.tile(tf.expand_dims(x, 1), [1, call["n"], 1])


def _margins(call: Call, key: str) -> list[list[int]]:
    """Return what to add or drop before and after, along every axis."""
    given: Any = call[key]
    if isinstance(given, dict):  # As Keras 1 allowed.
        sides = ("top", "bottom", "left", "right")[-2 * call.rank :]
        given = [given.get(f"{side}_pad", 0) for side in sides]
    given = given if isinstance(given, list) else [given] * call.rank
    if len(given) == 2 * call.rank:
        given = [given[start : start + 2] for start in range(0, len(given), 2)]
    pairs = [[0, 0], *((as_list(each) * 2)[:2] for each in given)]
    pairs.insert(1 if call.is_channels_first else len(pairs), [0, 0])
    return pairs


@layer("ZeroPadding#D", takes_floats=False)
def zero_padding(call: Call, x: Tensor) -> Tensor:
    return tf.pad(x, _margins(call, "padding"))


@layer("Cropping#D", takes_floats=False)
def cropping(call: Call, x: Tensor) -> Tensor:
    y: Tensor = x[tuple(slice(start, -end or None) for start, end in _margins(call, "cropping"))]
    return y


@layer("UpSampling#D")
def up_sampling(call: Call, x: Tensor) -> Tensor:
    x, factors = call.channels_last(x), call.each("size", 2)
    batch, *space, channels = sizes(x)
    grown = [size * factor for size, factor in zip(space, factors, strict=True)]
    if call.rank == 2:
        method = call.get("interpolation", "nearest")
        if method == "bilinear" and call.is_from(r"2\.[0-3]\.\d+"):  # As TensorFlow 1 resizes.
            return call.own_layout(tf.image.resize_bilinear(x, grown))
        return call.own_layout(resized(x, grown, method))
    x = tf.reshape(x, [batch, *(each for size in space for each in (size, 1)), channels])
    x = tf.tile(x, [1, *(each for factor in factors for each in (1, factor)), 1])
    return call.own_layout(tf.reshape(x, [batch, *grown, channels]))
