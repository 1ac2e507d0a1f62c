"""The second ResNet, whose units begin with batch normalization and a ReLU."""

from __future__ import annotations

import dfgraph as tf
from dfgraph.api.contrib import layers
from dfgraph.api.contrib.framework.scopes import add_arg_scope
from dfgraph.api.contrib.layers.utils import Keys, finish
from dfgraph.api.contrib.slim.nets import resnet_utils as resnet_utils
from dfgraph.api.contrib.slim.nets.parts import linear_conv2d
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
    with tf.variable_scope(scope, "bottleneck_v2", [inputs]):
        net = layers.batch_norm(inputs, activation_fn=tf.nn.relu, scope="preact")
        if inputs.shape[-1] == depth:
            shortcut = subsample(inputs, stride, "shortcut")
        else:
            shortcut = linear_conv2d(net, depth, "shortcut", stride=stride)
        net = layers.conv2d(net, depth_bottleneck, 1, stride=1, scope="conv1")
        net = conv2d_same(net, depth_bottleneck, 3, stride, rate, "conv2")
        net = linear_conv2d(net, depth, "conv3", stride=1)
        return finish(shortcut + net, None, outputs_collections)


_VERSION = Version("resnet_v2", bottleneck, preactivates=True)
resnet_v2 = _VERSION.network()
resnet_v2_block = _VERSION.block
resnet_v2_50 = _VERSION.of_depth(50)
resnet_v2_101 = _VERSION.of_depth(101)
resnet_v2_152 = _VERSION.of_depth(152)
resnet_v2_200 = _VERSION.of_depth(200)
