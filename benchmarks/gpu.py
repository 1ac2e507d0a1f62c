"""Time five of the benchmark networks on `/gpu:0` beside the same layers in eager PyTorch.

    python benchmarks/gpu.py [--emulate] [WORKLOAD ...]

PyTorch's layers take their weights from the graph, in the order that it made them. A call takes a
NumPy array and returns one, so both sides pay for the copies and the wait.
"""

import argparse
import sys
import timeit
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import networks
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import (
    batch_norm,
    conv2d,
    cross_entropy,
    gelu,
    layer_norm,
    linear,
    max_pool2d,
    pad,
    relu,
    relu6,
)

import dfgraph as tf

Layer = Callable[[Tensor], Tensor]
Step = Callable[[], Any]
TARGET = 1.1  # The highest acceptable ratio of dfgraph's time to PyTorch's.
RATE = 2e-5


class Eager:
    """Makes the layers that have weights. Images are channels-last in memory."""

    def __init__(self, weights: Iterable[np.ndarray], device: str, trains: bool) -> None:
        self.weights, self.device, self.trains = iter(weights), device, trains
        self.parameters: list[Tensor] = []

    def take(self, *axes: int) -> Tensor:
        """Return the next weights, with their axes in this order."""
        array = next(self.weights).transpose(axes or None)
        layout = torch.channels_last if array.ndim == 4 else torch.contiguous_format
        tensor = torch.tensor(array, device=self.device).contiguous(memory_format=layout)
        self.parameters.append(tensor.requires_grad_(self.trains))
        return tensor

    def conv(self, stride: int = 1, depthwise: bool = False) -> Layer:
        """Return a convolution with a bias in training, and with a batch norm otherwise."""
        w = self.take(2, 3, 0, 1) if depthwise else self.take(3, 2, 0, 1)
        b = self.take() if self.trains else None
        size, groups = w.shape[-1], len(w) if depthwise else 1

        def convolve(x: Tensor) -> Tensor:
            x, padding = same(x, size, stride)
            return conv2d(x, w, b, stride, padding, groups=groups)

        if self.trains:
            return convolve
        scale, offset, mean, variance = (self.take() for _ in range(4))
        return lambda x: batch_norm(convolve(x), mean, variance, scale, offset, eps=1e-3)

    def dense(self) -> Layer:
        return partial(linear, weight=self.take(1, 0), bias=self.take())

    def layer_norm(self) -> Layer:
        offset, scale = self.take(), self.take()
        return lambda x: layer_norm(x, scale.shape, scale, offset, 1e-6)

    def attention(self, heads: int) -> Layer:
        inner = [self.dense() for _ in "qkv"]

        def attend(x: Tensor) -> Tensor:
            q, k, v = (dense(x).view(len(x), heads, -1).transpose(0, 1) for dense in inner)
            scores = (q @ k.mT * q.shape[-1] ** -0.5).softmax(-1)
            return torch.matmul(scores, v).transpose(0, 1).flatten(1)

        return chain(attend, self.dense())


def same(x: Tensor, size: int, stride: int, fill: float = 0) -> tuple[Tensor, int]:
    """Return a square image and the padding to ask for, to match TensorFlow's SAME."""
    total = max((-(-x.shape[-1] // stride) - 1) * stride + size - x.shape[-1], 0)
    return pad(x, (0, 1, 0, 1), value=fill) if total % 2 else x, total // 2


def pool(size: int, x: Tensor) -> Tensor:
    x, padding = same(x, size, 2, -np.inf)
    return max_pool2d(x, size, 2, padding)


def chain(*layers: Layer) -> Layer:
    def forward(x: Tensor) -> Tensor:
        for layer in layers:
            x = layer(x)
        return x

    return forward


def residual(branch: Layer, shortcut: Layer = lambda x: x) -> Layer:
    return lambda x: branch(x) + shortcut(x)


def mobilenet_v2(nn: Eager) -> Layer:
    layers = [nn.conv(2), relu6, nn.conv(depthwise=True), relu6, nn.conv()]
    for blocks, stride in [(2, 2), (3, 2), (4, 2), (3, 1), (3, 2), (1, 1)]:
        for index in range(blocks):
            wide = [nn.conv(), relu6, nn.conv(1 if index else stride, depthwise=True), relu6]
            block = chain(*wide, nn.conv())
            layers.append(residual(block) if index else block)
    return chain(*layers, nn.conv(), relu6, lambda x: x.mean((2, 3)), nn.dense())


def resnet_50(nn: Eager) -> Layer:
    layers: list[Layer] = [nn.conv(2), relu, partial(pool, 3)]
    for blocks, stride in [(3, 1), (4, 2), (6, 2), (3, 2)]:
        for index in range(blocks):
            shortcut = chain() if index else nn.conv(stride)
            branch = chain(nn.conv(1 if index else stride), relu, nn.conv(), relu, nn.conv())
            layers += [residual(branch, shortcut), relu]
    return chain(*layers, lambda x: x.mean((2, 3)), nn.dense())


def encoder(nn: Eager) -> Layer:
    layers: list[Layer] = []
    for _ in range(6):
        layers += [residual(nn.attention(12)), nn.layer_norm()]
        wide = chain(nn.dense(), partial(gelu, approximate="tanh"), nn.dense())
        layers += [residual(wide), nn.layer_norm()]
    return chain(*layers)


def perceptron(nn: Eager) -> Layer:
    return chain(nn.dense(), relu, nn.dense())


def convnet(nn: Eager) -> Layer:
    stages = [chain(nn.conv(), relu, partial(pool, 2)) for _ in range(2)]
    return chain(*stages, lambda x: x.movedim(1, -1).flatten(1), nn.dense())


WORKLOADS = {
    "mobilenet_v2": (networks.mobilenet_v2, mobilenet_v2),
    "resnet_50": (networks.resnet_50, resnet_50),
    "encoder": (networks.encoder, encoder),
    "train_perceptron": (networks.perceptron, perceptron),
    "train_convnet": (networks.convnet, convnet),
}


def graph_step(logits: tf.Tensor, feeds: dict[Any, Any], labels: np.ndarray, trains: bool) -> Step:
    fetches: list[tf.Tensor | tf.Operation] = [logits]
    if trains:
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)
        loss = tf.reduce_mean(losses)
        fetches = [loss, tf.train.AdamOptimizer(RATE).minimize(loss)]
    session = tf.Session()
    session.run(tf.global_variables_initializer())
    return lambda: session.run(fetches, feeds)[0]


def eager_step(forward: Layer, nn: Eager, example: np.ndarray, labels: np.ndarray) -> Step:
    targets = torch.tensor(labels, device=nn.device)
    optimizer = torch.optim.Adam(nn.parameters, RATE) if nn.trains else None

    def step() -> np.ndarray:
        x = torch.from_numpy(example).to(nn.device)
        y = forward(x.movedim(-1, 1) if x.ndim == 4 else x)
        if optimizer:
            y = cross_entropy(y, targets)
            optimizer.zero_grad()
            torch.autograd.backward(y)
            optimizer.step()
        return y.detach().cpu().numpy()

    return step


def measure(name: str, device: str, calls: int) -> list[float]:
    """Return the best time of dfgraph and of PyTorch, having checked that they agree."""
    (graph_network, eager_network), trains = WORKLOADS[name], name.startswith("train")
    with tf.Graph().as_default() as graph, tf.device("/gpu:0"):
        x, y = graph_network(tf)
        constants = [op.get_attr("value") for op in graph.get_operations() if op.type == "Const"]
        weights = [w for w in map(tf.make_ndarray, constants) if w.ndim and w.dtype == np.float32]
        example = np.random.default_rng(1).standard_normal(x.shape.as_list(), np.float32)
        labels = np.arange(len(example)) % 10
        ours = graph_step(y, {x: example}, labels, trains)
    nn = Eager(weights, device, trains)
    theirs = eager_step(eager_network(nn), nn, example, labels)
    for _ in range(3):
        np.testing.assert_allclose(ours(), theirs(), rtol=1e-3, atol=1e-3)
    samples = [[timeit.timeit(step, number=calls) for step in (ours, theirs)] for _ in range(5)]
    return [min(side) / calls for side in zip(*samples, strict=True)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    parser.add_argument("--emulate", action="store_true", help="use PyTorch's CPU device")
    parser.add_argument("--calls", type=int, default=50, help="calls in each of five samples")
    args = parser.parse_args()
    if unknown := set(args.workloads) - WORKLOADS.keys():
        parser.error(f"there is no workload {min(unknown)}")
    if not (args.emulate or torch.cuda.is_available()):
        parser.error("PyTorch finds no CUDA device; --emulate runs without one")
    tf.gpu.settings.emulated_gpus = int(args.emulate)
    torch.backends.cudnn.allow_tf32 = tf.gpu.settings.allow_tf32  # Both sides round alike.
    print(f"PyTorch {torch.__version__}, {tf.Session().list_devices()[1].physical_device_desc}")
    print(f"{'workload':<20}{'dfgraph ms':>12}{'PyTorch ms':>12}{'ratio':>8}")
    ratios = []
    for name in args.workloads or WORKLOADS:
        ours, theirs = measure(name, "cpu" if args.emulate else "cuda:0", args.calls)
        ratios.append(ours / theirs)
        print(f"{name:<20}{ours * 1e3:>12.3f}{theirs * 1e3:>12.3f}{ratios[-1]:>8.2f}", flush=True)
    return int(max(ratios) > TARGET and not args.emulate)


if __name__ == "__main__":
    sys.exit(main())
