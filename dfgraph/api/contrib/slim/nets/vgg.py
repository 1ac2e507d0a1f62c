"""The VGG networks of 11, 16 and 19 layers, with convolutions for their dense layers."""

from __future__ import annotations

from typing import Any

import dfgraph as tf
from dfgraph.api.contrib import layers
from dfgraph.api.contrib.framework.scopes import ArgScope, arg_scope
from dfgraph.api.contrib.slim.nets.parts import Network, Outputs, linear_conv2d
from dfgraph.api.layers.base import Scope
from dfgraph.core.tensor import Tensor

_DEPTHS = (64, 128, 256, 512, 512)


def vgg_arg_scope(weight_decay: float = 0.0005) -> ArgScope:
    """Return the defaults that a VGG network's layers are trained with."""
    with (
        arg_scope(
            [layers.conv2d, layers.fully_connected],
            activation_fn=tf.nn.relu,
            weights_regularizer=layers.l2_regularizer(weight_decay),
            biases_initializer=tf.zeros_initializer(),
        ),
        arg_scope([layers.conv2d], padding="SAME") as scope,
    ):
        return scope


def _network(name: str, *counts: int) -> Network:
    """Return the function that builds a network with so many convolutions before each pooling."""

    def build(
        inputs: Tensor,
        num_classes: int = 1000,
        is_training: Any = True,
        dropout_keep_prob: Any = 0.5,
        spatial_squeeze: bool = True,
        scope: Scope = name,
    ) -> Outputs:
        """Return the logits, and each layer's output."""
        with tf.variable_scope(scope, name, [inputs]) as own:
            net, key = inputs, f"{own.original_name_scope}_end_points"
            with arg_scope([layers.conv2d, layers.max_pool2d], outputs_collections=key):
                for at, (count, depth) in enumerate(zip(counts, _DEPTHS, strict=True), 1):
                    net = layers.repeat(net, count, layers.conv2d, depth, 3, scope=f"conv{at}")
                    net = layers.max_pool2d(net, 2, scope=f"pool{at}")
                for at, size in (6, 7), (7, 1):
                    net = layers.conv2d(net, 4096, size, padding="VALID", scope=f"fc{at}")
                    net = layers.dropout(
                        net, dropout_keep_prob, is_training=is_training, scope=f"dropout{at}"
                    )
                net = linear_conv2d(net, num_classes, "fc8")
            end_points = layers.convert_collection_to_dict(key)
            if spatial_squeeze:
                net = end_points[f"{own.name}/fc8"] = tf.squeeze(net, [1, 2], "fc8/squeezed")
            return net, end_points

    vars(build)["default_image_size"] = 224
    return build


vgg_a = _network("vgg_a", 1, 1, 2, 2, 2)
vgg_16 = _network("vgg_16", 2, 2, 3, 3, 3)
vgg_19 = _network("vgg_19", 2, 2, 4, 4, 4)
