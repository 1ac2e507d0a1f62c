"""The first ResNet, whose units end with a ReLU."""

from __future__ import annotations

import dfgraph as tf
from dfgraph.api.contrib import layers
from dfgraph.api.contrib.framework.scopes import add_arg_scope
from dfgraph.api.contrib.layers.utils import Keys, finish
from dfgraph.api.contrib.slim.nets import resnet_utils as resnet_utils
from dfgraph.api.contrib.slim.nets.resnet_utils import Version, conv2d_same, subsample
from dfgraph.api.contrib.slim.nets.resnet_utils import resnet_arg_scope as resnet_arg_scope
from dfgraph.api.layers.base import Scope
from dfgraph.core.tensor import Tensor


@add_arg_scope
def bottleneck(
    inputs: Tensor,
    depth: int,
    depth_bottleneck: int,
    stride: int,
    rate: int = 1,
    outputs_collections: Keys = None,
    scope: Scope = None,
) -> Tensor:
    """Add a shortcut to three convolutions, which narrow, look around, and widen to `depth`."""
    with tf.variable_scope(scope, "bottleneck_v1", [inputs]):
        if inputs.shape[-1] == depth:
            shortcut = subsample(inputs, stride, "shortcut")
        else:
            shortcut = layers.conv2d(
                inputs, depth, 1, stride=stride, activation_fn=None, scope="shortcut"
            )
        net = layers.conv2d(inputs, depth_bottleneck, 1, stride=1, scope="conv1")
        net = conv2d_same(net, depth_bottleneck, 3, stride, rate, "conv2")
        net = layers.conv2d(net, depth, 1, stride=1, activation_fn=None, scope="conv3")
        return finish(shortcut + net, tf.nn.relu, outputs_collections)


_VERSION = Version("resnet_v1", bottleneck, preactivates=False)
resnet_v1 = _VERSION.network()
resnet_v1_block = _VERSION.block
resnet_v1_50 = _VERSION.of_depth(50)
resnet_v1_101 = _VERSION.of_depth(101)
resnet_v1_152 = _VERSION.of_depth(152)
resnet_v1_200 = _VERSION.of_depth(200)
