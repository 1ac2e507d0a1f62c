"""The first and third Inception networks."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any

import dfgraph as tf
from dfgraph.api.contrib import layers
from dfgraph.api.contrib.framework.scopes import ArgScope, arg_scope
from dfgraph.api.contrib.slim.nets.inception_stages import V1, V3, Branch, Stages, Step
from dfgraph.api.contrib.slim.nets.parts import Outputs, linear_conv2d
from dfgraph.api.layers.base import Scope
from dfgraph.core.tensor import Tensor
from dfgraph.variables.scopes import Reuse

_Width = Callable[[int], int]


def _widths(min_depth: int, multiplier: float) -> _Width:
    if multiplier <= 0:
        raise ValueError(f"depth_multiplier must be positive, got {multiplier}.")
    return lambda depth: max(int(depth * multiplier), min_depth)


def _build(net: Tensor, stages: Stages, last: str, width: _Width) -> Outputs:
    if last not in stages:
        raise ValueError(f"Unknown final endpoint {last!r}. There are {', '.join(stages)}.")

    def take(x: Tensor, step: Step | list[Step]) -> Tensor:
        if isinstance(step, list):
            return tf.concat([take(x, each) for each in step], 3)
        options: dict[str, Any] = {"stride": step.stride, "padding": step.padding}
        if step.depth:
            return layers.conv2d(x, width(step.depth), step.size, scope=step.name, **options)
        pool = layers.max_pool2d if step.name.startswith("Max") else layers.avg_pool2d
        return pool(x, step.size, scope=step.name, **options)

    def follow(x: Tensor, number: int, branch: Branch) -> Tensor:
        with tf.variable_scope(f"Branch_{number}"):
            return reduce(take, branch, x)

    end_points: dict[str, Tensor] = {}
    for name, stage in stages.items():
        if isinstance(stage, Step):
            net = take(net, stage)
        else:
            with tf.variable_scope(name):
                net = tf.concat([follow(net, *each) for each in enumerate(stage)], 3)
        end_points[name] = net
        if name == last:
            break
    return net, end_points


def _logits(net: Tensor, classes: int, squeezes: bool, scope: str, **options: Any) -> Tensor:
    logits = linear_conv2d(net, classes, scope, **options)
    return tf.squeeze(logits, [1, 2], "SpatialSqueeze") if squeezes else logits


def _fitting(net: Tensor, size: int) -> tuple[int, int]:
    """Return a square window, or a smaller one if the images are known to be smaller."""
    height, width = net.shape.as_list()[1:3]
    return (min(height, size), min(width, size)) if height and width else (size, size)


def inception_v1_base(
    inputs: Tensor, final_endpoint: str = "Mixed_5c", scope: Scope = "InceptionV1"
) -> Outputs:
    """Return the features at an end point, and all the end points up to it."""
    with (
        tf.variable_scope(scope, "InceptionV1", [inputs]),
        arg_scope([layers.conv2d], weights_initializer=tf.truncated_normal_initializer(0, 0.01)),
    ):
        return _build(inputs, V1, final_endpoint, _widths(0, 1))


def inception_v1(
    inputs: Tensor,
    num_classes: int = 1000,
    is_training: Any = True,
    dropout_keep_prob: Any = 0.8,
    prediction_fn: Callable[..., Tensor] = layers.softmax,
    spatial_squeeze: bool = True,
    reuse: Reuse = None,
    scope: Scope = "InceptionV1",
) -> Outputs:
    """Return the logits and the end points."""
    with (
        tf.variable_scope(scope, "InceptionV1", [inputs], reuse=reuse) as own,
        arg_scope([layers.batch_norm, layers.dropout], is_training=is_training),
    ):
        net, ends = inception_v1_base(inputs, scope=own)
        with tf.variable_scope("Logits"):
            net = layers.avg_pool2d(net, 7, stride=1, scope="MaxPool_0a_7x7")
            net = layers.dropout(net, dropout_keep_prob, scope="Dropout_0b")
            ends["Logits"] = logits = _logits(net, num_classes, spatial_squeeze, "Conv2d_0c_1x1")
            ends["Predictions"] = prediction_fn(logits, scope="Predictions")
    return logits, ends


def inception_v3_base(
    inputs: Tensor,
    final_endpoint: str = "Mixed_7c",
    min_depth: int = 16,
    depth_multiplier: float = 1.0,
    scope: Scope = None,
) -> Outputs:
    """Return the features at an end point, and all the end points up to it."""
    with tf.variable_scope(scope, "InceptionV3", [inputs]):
        return _build(inputs, V3, final_endpoint, _widths(min_depth, depth_multiplier))


def inception_v3(
    inputs: Tensor,
    num_classes: int = 1000,
    is_training: Any = True,
    dropout_keep_prob: Any = 0.8,
    min_depth: int = 16,
    depth_multiplier: float = 1.0,
    prediction_fn: Callable[..., Tensor] = layers.softmax,
    spatial_squeeze: bool = True,
    reuse: Reuse = None,
    scope: Scope = "InceptionV3",
) -> Outputs:
    """Return the logits and the end points, among which are the auxiliary logits."""
    width = _widths(min_depth, depth_multiplier)
    with (
        tf.variable_scope(scope, "InceptionV3", [inputs], reuse=reuse) as own,
        arg_scope([layers.batch_norm, layers.dropout], is_training=is_training),
    ):
        net, ends = inception_v3_base(inputs, "Mixed_7c", min_depth, depth_multiplier, own)
        with tf.variable_scope("AuxLogits"):
            ends["AuxLogits"] = _auxiliary(ends["Mixed_6e"], width, num_classes, spatial_squeeze)
        with tf.variable_scope("Logits"):
            size = _fitting(net, 8)
            net = layers.avg_pool2d(
                net, size, padding="VALID", scope=f"AvgPool_1a_{size[0]}x{size[1]}"
            )
            ends["PreLogits"] = net = layers.dropout(net, dropout_keep_prob, scope="Dropout_1b")
            ends["Logits"] = logits = _logits(net, num_classes, spatial_squeeze, "Conv2d_1c_1x1")
        ends["Predictions"] = prediction_fn(logits, scope="Predictions")
    return logits, ends


def _auxiliary(net: Tensor, width: _Width, classes: int, squeezes: bool) -> Tensor:
    net = layers.avg_pool2d(net, 5, stride=3, padding="VALID", scope="AvgPool_1a_5x5")
    net = layers.conv2d(net, width(128), 1, scope="Conv2d_1b_1x1")
    size, normal = _fitting(net, 5), tf.truncated_normal_initializer
    name = f"Conv2d_2a_{size[0]}x{size[1]}"
    net = layers.conv2d(
        net, width(768), size, padding="VALID", weights_initializer=normal(0, 0.01), scope=name
    )
    return _logits(net, classes, squeezes, "Conv2d_2b_1x1", weights_initializer=normal(0, 0.001))


def inception_v1_arg_scope(
    weight_decay: float = 0.00004,
    use_batch_norm: bool = True,
    batch_norm_var_collection: str = "moving_vars",
) -> ArgScope:
    """Return the defaults that the first network's layers are trained with."""
    bare = {} if use_batch_norm else {"normalizer_fn": None}
    with (
        arg_scope(inception_v3_arg_scope(weight_decay, batch_norm_var_collection)),
        arg_scope([layers.conv2d], **bare) as scope,
    ):
        return scope


def inception_v3_arg_scope(
    weight_decay: float = 0.00004,
    batch_norm_var_collection: str = "moving_vars",
    batch_norm_decay: float = 0.9997,
    batch_norm_epsilon: float = 0.001,
    updates_collections: str | None = tf.GraphKeys.UPDATE_OPS,
    use_fused_batchnorm: bool = True,
) -> ArgScope:
    """Return the defaults that the third network's layers are trained with."""
    moving = [batch_norm_var_collection]
    with (
        arg_scope(
            [layers.conv2d, layers.fully_connected],
            weights_regularizer=layers.l2_regularizer(weight_decay),
        ),
        arg_scope(
            [layers.conv2d],
            activation_fn=tf.nn.relu,
            weights_initializer=layers.variance_scaling_initializer(),
            normalizer_fn=layers.batch_norm,
            normalizer_params={
                "decay": batch_norm_decay,
                "epsilon": batch_norm_epsilon,
                "fused": use_fused_batchnorm,
                "updates_collections": updates_collections,
                "variables_collections": {"moving_mean": moving, "moving_variance": moving},
            },
        ) as scope,
    ):
        return scope


vars(inception_v1)["default_image_size"] = 224
vars(inception_v3)["default_image_size"] = 299
