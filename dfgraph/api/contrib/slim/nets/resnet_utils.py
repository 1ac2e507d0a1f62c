"""What both versions of ResNet share."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import dfgraph as tf
from dfgraph.api.contrib import layers
from dfgraph.api.contrib.framework.scopes import ArgScope, add_arg_scope, arg_scope
from dfgraph.api.contrib.layers.utils import Keys
from dfgraph.api.contrib.slim.nets.parts import Network, Outputs, linear_conv2d
from dfgraph.api.layers.base import Scope
from dfgraph.core.tensor import Tensor
from dfgraph.variables.scopes import Reuse

_UNITS = {50: (3, 4, 6, 3), 101: (3, 4, 23, 3), 152: (3, 8, 36, 3), 200: (3, 24, 36, 3)}
_ROOT_STRIDE = 4


class Block(NamedTuple):
    """A run of units: `unit_fn` is called once with each of `args`."""

    scope: str
    unit_fn: Callable[..., Tensor]
    args: Sequence[Mapping[str, Any]]


def subsample(inputs: Tensor, factor: int, scope: str | None = None) -> Tensor:
    """Keep every `factor`th row and column."""
    return inputs if factor == 1 else layers.max_pool2d(inputs, 1, stride=factor, scope=scope)


def conv2d_same(
    inputs: Tensor,
    num_outputs: int,
    kernel_size: int,
    stride: int,
    rate: int = 1,
    scope: Scope = None,
) -> Tensor:
    """Convolve with padding that, unlike SAME's, does not depend on the size of the input."""
    if stride > 1:
        overhang = (kernel_size - 1) * rate
        sides = [overhang // 2, overhang - overhang // 2]
        inputs = tf.pad(inputs, [[0, 0], sides, sides, [0, 0]])
    padding = "VALID" if stride > 1 else "SAME"
    return layers.conv2d(
        inputs, num_outputs, kernel_size, stride=stride, padding=padding, rate=rate, scope=scope
    )


@add_arg_scope
def stack_blocks_dense(
    net: Tensor,
    blocks: Sequence[Block],
    output_stride: float | None = None,
    outputs_collections: Keys = None,
) -> Tensor:
    """Apply blocks in turn. Once the stride is `output_stride`, units dilate and do not stride."""
    reached = rate = 1
    for block in blocks:
        with tf.variable_scope(block.scope, "block", [net]) as own:
            for number, args in enumerate(block.args, 1):
                stride, dilates = args.get("stride", 1), reached == output_stride
                with tf.variable_scope(f"unit_{number}", values=[net]):
                    net = block.unit_fn(
                        net, rate=rate, **{**args, "stride": 1} if dilates else args
                    )
                reached, rate = (reached, rate * stride) if dilates else (reached * stride, rate)
            layers.collect_named_outputs(outputs_collections, own.name, net)
    if output_stride not in (None, reached):
        raise ValueError(f"The blocks' strides multiply to {reached}, not to {output_stride}.")
    return net


def resnet_arg_scope(
    weight_decay: float = 0.0001,
    batch_norm_decay: float = 0.997,
    batch_norm_epsilon: float = 1e-5,
    batch_norm_scale: bool = True,
) -> ArgScope:
    """Return the defaults that a ResNet's layers are trained with."""
    norm = {
        "decay": batch_norm_decay,
        "epsilon": batch_norm_epsilon,
        "scale": batch_norm_scale,
        "updates_collections": tf.GraphKeys.UPDATE_OPS,
    }
    with (
        arg_scope(
            [layers.conv2d],
            activation_fn=tf.nn.relu,
            normalizer_fn=layers.batch_norm,
            normalizer_params=norm,
            weights_initializer=layers.variance_scaling_initializer(),
            weights_regularizer=layers.l2_regularizer(weight_decay),
        ),
        arg_scope([layers.batch_norm], **norm),
        arg_scope([layers.max_pool2d], padding="SAME") as scope,
    ):
        return scope


class Version(NamedTuple):
    """A version of ResNet. One that `preactivates` normalizes before it convolves, not after."""

    name: str
    unit: Callable[..., Tensor]
    preactivates: bool

    def block(self, scope: str, base_depth: int, num_units: int, stride: int) -> Block:
        """Describe a block of bottlenecks, the last of which has the stride."""
        depths = {"depth": 4 * base_depth, "depth_bottleneck": base_depth}
        strides = [1] * (num_units - 1) + [stride]
        return Block(scope, self.unit, [{**depths, "stride": each} for each in strides])

    def network(self) -> Network:
        """Return the function that builds a network of any blocks."""

        def build(
            inputs: Tensor,
            blocks: Sequence[Block],
            num_classes: int | None = None,
            is_training: Any = True,
            global_pool: bool = True,
            output_stride: int | None = None,
            include_root_block: bool = True,
            reuse: Reuse = None,
            scope: Scope = None,
        ) -> Outputs:
            """Return the logits, or without `num_classes` the features, and each layer's output."""
            with tf.variable_scope(scope, self.name, [inputs], reuse=reuse) as own:
                key = f"{own.original_name_scope}_end_points"
                collecting: list[Any] = [layers.conv2d, self.unit, stack_blocks_dense]
                with (
                    arg_scope(collecting, outputs_collections=key),
                    arg_scope([layers.batch_norm], is_training=is_training),
                ):
                    net = self._features(inputs, blocks, output_stride, include_root_block)
                    if global_pool:
                        net = tf.reduce_mean(net, [1, 2], keepdims=True, name="pool5")
                    if num_classes is None:
                        return net, layers.convert_collection_to_dict(key)
                    net = linear_conv2d(net, num_classes, "logits")
                    predictions = {"predictions": layers.softmax(net, scope="predictions")}
                    return net, layers.convert_collection_to_dict(key) | predictions

        vars(build)["default_image_size"] = 224
        return build

    def of_depth(self, depth: int) -> Network:
        """Return the function that builds the network of 50, 101, 152 or 200 layers."""
        blocks = [
            self.block(f"block{at + 1}", 64 << at, count, stride=2 if at < 3 else 1)
            for at, count in enumerate(_UNITS[depth])
        ]

        def build(
            inputs: Tensor,
            num_classes: int | None = None,
            is_training: Any = True,
            global_pool: bool = True,
            output_stride: int | None = None,
            reuse: Reuse = None,
            scope: Scope = f"{self.name}_{depth}",
        ) -> Outputs:
            """Return the logits, or without `num_classes` the features, and each layer's output."""
            settings = (num_classes, is_training, global_pool, output_stride)
            return self.network()(inputs, blocks, *settings, reuse=reuse, scope=scope)

        return build

    def _features(
        self, net: Tensor, blocks: Sequence[Block], stride: float | None, has_root: bool
    ) -> Tensor:
        if has_root:
            if stride is not None and stride % _ROOT_STRIDE:
                raise ValueError(f"output_stride must be a multiple of 4, got {stride}.")
            stride = stride and stride // _ROOT_STRIDE
            bare = {"activation_fn": None, "normalizer_fn": None} if self.preactivates else {}
            with arg_scope([layers.conv2d], **bare):
                net = conv2d_same(net, 64, 7, stride=2, scope="conv1")
            net = layers.max_pool2d(net, 3, stride=2, scope="pool1")
        net = stack_blocks_dense(net, blocks, stride)
        if self.preactivates:
            return layers.batch_norm(net, activation_fn=tf.nn.relu, scope="postnorm")
        return net
