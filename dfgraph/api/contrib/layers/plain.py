"""Layers without variables, and the functions that chain layers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import dfgraph as tf
from dfgraph.api import layers, nn
from dfgraph.api.contrib.framework.scopes import add_arg_scope
from dfgraph.api.contrib.layers.utils import (
    Keys,
    claim_layer_name,
    collect_named_outputs,
    layout_of,
)
from dfgraph.api.layers.arguments import Sizes, known_size
from dfgraph.api.rnn.cell import size_along
from dfgraph.core.tensor import Tensor, TensorLike


@add_arg_scope
def max_pool2d(
    inputs: TensorLike,
    kernel_size: Sizes,
    stride: Sizes = 2,
    padding: str = "VALID",
    data_format: str = "NHWC",
    outputs_collections: Keys = None,
    scope: str | None = None,
) -> Tensor:
    """Take the maximum of each window."""
    with tf.name_scope(scope, "MaxPool2D", [inputs]) as name:
        layer = layers.MaxPooling2D(kernel_size, stride, padding, layout_of(data_format))
        outputs = layer.call(tf.convert_to_tensor(inputs))
        return collect_named_outputs(outputs_collections, name, outputs)


@add_arg_scope
def avg_pool2d(
    inputs: TensorLike,
    kernel_size: Sizes,
    stride: Sizes = 2,
    padding: str = "VALID",
    data_format: str = "NHWC",
    outputs_collections: Keys = None,
    scope: str | None = None,
) -> Tensor:
    """Take the mean of each window."""
    with tf.name_scope(scope, "AvgPool2D", [inputs]) as name:
        layer = layers.AveragePooling2D(kernel_size, stride, padding, layout_of(data_format))
        outputs = layer.call(tf.convert_to_tensor(inputs))
        return collect_named_outputs(outputs_collections, name, outputs)


@add_arg_scope
def dropout(
    inputs: TensorLike,
    keep_prob: TensorLike = 0.5,
    noise_shape: TensorLike = None,
    is_training: TensorLike = True,
    outputs_collections: Keys = None,
    scope: str | None = None,
    seed: int | None = None,
) -> Tensor:
    """In training, keep a share `keep_prob` of the input, scaled to make up for the rest."""
    with tf.name_scope(scope, "Dropout", [inputs]) as name:
        layer = layers.Dropout(1 - keep_prob, noise_shape, seed)
        claim_layer_name(name)
        outputs = layer.call(tf.convert_to_tensor(inputs), is_training)
        return collect_named_outputs(outputs_collections, name, outputs)


@add_arg_scope
def maxout(inputs: TensorLike, num_units: int, axis: int = -1, scope: str | None = None) -> Tensor:
    """Shrink an axis to `num_units`, by the maximum of each run of values."""
    with tf.name_scope(scope, "MaxOut", [inputs]):
        x = tf.convert_to_tensor(inputs)
        run, rest = divmod(known_size(x.shape, axis, "maxout"), num_units)
        if rest:
            raise ValueError(f"Axis {axis} of {x.shape} is no multiple of {num_units}.")
        sizes = [size_along(x, at) for at in range(len(x.shape))]
        sizes[axis] = num_units
        # As in TensorFlow, the values of a run are neighbours in memory, whichever the axis.
        return tf.reduce_max(tf.reshape(x, [*sizes, run]), -1)


def dense_to_sparse(
    tensor: TensorLike,
    eos_token: TensorLike = 0,
    outputs_collections: Keys = None,
    scope: str | None = None,
) -> Any:
    """Return the values other than `eos_token` as a sparse tensor."""
    with tf.name_scope(scope, "dense_to_sparse", [tensor]) as name:
        places = tf.where(tf.not_equal(tensor, eos_token))
        shape = tf.shape(tensor, out_type=tf.int64)
        sparse: Any = tf.SparseTensor(places, tf.gather_nd(tensor, places), shape)
        return collect_named_outputs(outputs_collections, name, sparse)


@add_arg_scope
def flatten(
    inputs: TensorLike, outputs_collections: Keys = None, scope: str | None = None
) -> Tensor:
    """Merge all axes but the first."""
    with tf.name_scope(scope, "Flatten", [inputs]) as name:
        return collect_named_outputs(outputs_collections, name, layers.flatten(inputs))


@add_arg_scope
def one_hot_encoding(
    labels: TensorLike,
    num_classes: TensorLike,
    on_value: TensorLike = 1.0,
    off_value: TensorLike = 0.0,
    outputs_collections: Keys = None,
    scope: str | None = None,
) -> Tensor:
    """Return a row of `num_classes` values for each label."""
    with tf.name_scope(scope, "OneHotEncoding", [labels]) as name:
        outputs = tf.one_hot(labels, num_classes, on_value, off_value)
        return collect_named_outputs(outputs_collections, name, outputs)


@add_arg_scope
def softmax(logits: TensorLike, scope: str | None = None) -> Tensor:
    """Return the softmax over the last axis. It can be fetched as `<scope>/Reshape_1`."""
    with tf.name_scope(scope, "softmax", [logits]):
        logits = tf.convert_to_tensor(logits)
        shape = tf.shape(logits)
        outputs = tf.reshape(nn.softmax(tf.reshape(logits, [-1, shape[-1]])), shape)
        outputs.set_shape(logits.shape)
        return outputs


def repeat(
    inputs: TensorLike, repetitions: int, layer: Callable[..., Tensor], *args: Any, **kwargs: Any
) -> Tensor:
    """Apply a layer several times, with the same arguments and with variables of its own each."""
    return _chain("Repeat", inputs, layer, [args] * repetitions, **kwargs)


def stack(
    inputs: TensorLike, layer: Callable[..., Tensor], stack_args: Sequence[Any], **kwargs: Any
) -> Tensor:
    """Apply a layer once for each of `stack_args`: an argument, or a list of them."""
    each_args = [each if isinstance(each, list | tuple) else [each] for each in stack_args]
    return _chain("Stack", inputs, layer, each_args, **kwargs)


def _chain(
    default_name: str,
    inputs: TensorLike,
    layer: Callable[..., Tensor],
    each_args: Sequence[Sequence[Any]],
    scope: str | None = None,
    **kwargs: Any,
) -> Tensor:
    with tf.variable_scope(scope, default_name, [inputs]):
        outputs = tf.convert_to_tensor(inputs)
        name = scope or getattr(getattr(layer, "func", layer), "__name__", default_name.lower())
        for number, args in enumerate(each_args, 1):
            outputs = layer(outputs, *args, scope=f"{name}_{number}", **kwargs)
        return outputs
