"""Networks of well-known shapes with seeded weights, built alike by dfgraph and TensorFlow.

Each builder returns the input placeholder, named `input`, and the output, named `output`.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

Tensor = Any


class Builder:
    """Layers whose weights are constants or, for training, variables."""

    def __init__(self, tf: Any, trainable: bool = False) -> None:
        self.tf = tf
        self.hold = tf.Variable if trainable else tf.constant
        self.random = np.random.default_rng(7)

    def normal(self, shape: list[int], deviation: float, mean: float = 0) -> Tensor:
        return self.hold(self.random.normal(mean, deviation, shape).astype(np.float32))

    def input(self, *shape: int) -> Tensor:
        return self.tf.placeholder(self.tf.float32, shape, name="input")

    def output(self, x: Tensor) -> Tensor:
        return self.tf.identity(x, name="output")

    def dense(self, x: Tensor, units: int) -> Tensor:
        weights = self.normal([_depth(x), units], _depth(x) ** -0.5)
        return self.tf.nn.xw_plus_b(x, weights, self.normal([units], 0.05))

    def conv(self, x: Tensor, channels: int, size: int = 1, stride: int = 1) -> Tensor:
        shape = [size, size, _depth(x), channels]
        filter = self.normal(shape, math.prod(shape[:3]) ** -0.5)
        return self.tf.nn.conv2d(x, filter, _both_ways(stride), "SAME")

    def depthwise(self, x: Tensor, stride: int) -> Tensor:
        filter = self.normal([3, 3, _depth(x), 1], 0.4)
        return self.tf.nn.depthwise_conv2d(x, filter, _both_ways(stride), "SAME")

    def pool(self, x: Tensor, size: int) -> Tensor:
        return self.tf.nn.max_pool(x, _both_ways(size), _both_ways(2), "SAME")

    def normed(self, x: Tensor) -> Tensor:
        vectors = [self.normal([_depth(x)], 0.05, mean) for mean in (1, 0, 0, 1)]
        return self.tf.nn.fused_batch_norm(x, *vectors, is_training=False)[0]

    def layer_normed(self, x: Tensor) -> Tensor:
        shift, scale = (self.normal([_depth(x)], 0.05, mean) for mean in (0, 1))
        moments = self.tf.nn.moments(x, [1], keep_dims=True)
        return self.tf.nn.batch_normalization(x, *moments, shift, scale, 1e-6)

    def classes(self, x: Tensor) -> Tensor:
        return self.output(self.dense(self.tf.reduce_mean(x, [1, 2]), 1000))


def _depth(x: Tensor) -> int:
    return int(x.shape[-1])


def _both_ways(amount: int) -> list[int]:
    return [1, amount, amount, 1]


def mobilenet_v2(tf: Any) -> tuple[Tensor, Tensor]:
    net = Builder(tf)
    image = net.input(1, 224, 224, 3)
    x = tf.nn.relu6(net.normed(net.conv(image, 32, 3, 2)))
    widths = [16, 24, 24, 32, 32, 32, 64, 64, 64, 64, 96, 96, 96, 160, 160, 160, 320]
    for index, width in enumerate(widths):
        wide = tf.nn.relu6(net.normed(net.conv(x, 6 * _depth(x)))) if index else x
        wide = tf.nn.relu6(net.normed(net.depthwise(wide, 2 if index in (1, 3, 6, 13) else 1)))
        narrow = net.normed(net.conv(wide, width))
        x = x + narrow if width == _depth(x) else narrow
    return image, net.classes(tf.nn.relu6(net.normed(net.conv(x, 1280))))


def resnet_50(tf: Any) -> tuple[Tensor, Tensor]:
    net = Builder(tf)
    image = net.input(1, 224, 224, 3)
    x = net.pool(tf.nn.relu(net.normed(net.conv(image, 64, 7, 2))), 3)
    for index, width in enumerate([64] * 3 + [128] * 4 + [256] * 6 + [512] * 3):
        widens = _depth(x) != 4 * width
        stride = 2 if widens and index else 1
        shortcut = net.normed(net.conv(x, 4 * width, 1, stride)) if widens else x
        x = tf.nn.relu(net.normed(net.conv(x, width, 1, stride)))
        x = tf.nn.relu(net.normed(net.conv(x, width, 3)))
        x = tf.nn.relu(net.normed(net.conv(x, 4 * width)) + shortcut)
    return image, net.classes(x)


def encoder(tf: Any) -> tuple[Tensor, Tensor]:
    """Six transformer layers of width 384 with 12 heads, on 128 tokens."""
    net = Builder(tf)
    tokens = x = net.input(128, 384)
    for _ in range(6):
        q, k, v = (
            tf.transpose(tf.reshape(net.dense(x, 384), [128, 12, 32]), [1, 0, 2]) for _ in "qkv"
        )
        attention = tf.nn.softmax(tf.matmul(q, k, transpose_b=True) / math.sqrt(32))
        joined = tf.reshape(tf.transpose(tf.matmul(attention, v), [1, 0, 2]), [128, 384])
        x = net.layer_normed(net.dense(joined, 384) + x)
        hidden = net.dense(x, 1536)
        gate = tf.tanh(math.sqrt(2 / math.pi) * (hidden + 0.044715 * hidden**3))
        x = net.layer_normed(net.dense(hidden * (0.5 + 0.5 * gate), 384) + x)
    return tokens, net.output(x)


def chain(tf: Any, links: int = 5000) -> tuple[Tensor, Tensor]:
    """Four nodes a link, on eight numbers: all the time goes to the cost of a node."""
    net = Builder(tf)
    start = x = net.input(8)
    for link in range(links):
        with tf.name_scope("link"):
            x = tf.tanh(start + x * math.cos(link))
    return start, net.output(x)


def perceptron(tf: Any) -> tuple[Tensor, Tensor]:
    net = Builder(tf, trainable=True)
    pixels = net.input(100, 784)
    return pixels, net.output(net.dense(tf.nn.relu(net.dense(pixels, 256)), 10))


def convnet(tf: Any) -> tuple[Tensor, Tensor]:
    net = Builder(tf, trainable=True)
    images = x = net.input(50, 28, 28, 1)
    for channels in (32, 64):
        x = net.pool(tf.nn.relu(net.conv(x, channels, 5) + net.normal([channels], 0.05)), 2)
    return images, net.output(net.dense(tf.reshape(x, [50, -1]), 10))
