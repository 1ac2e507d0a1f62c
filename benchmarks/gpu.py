"""Time five workloads on `/gpu:0` beside the same layers in eager PyTorch.

    python benchmarks/gpu.py [--emulate] [WORKLOAD ...]

Each network is written once, against a small set of layers that both sides provide with the same
weights. A call takes a NumPy array and returns one, so both sides pay for the copies and the wait.
"""

import argparse
import sys
import time

import numpy as np
import torch
from torch.nn import functional

import dfgraph as tf

TARGET = 1.1  # The highest acceptable ratio of dfgraph's time to PyTorch's.
RATE = 2e-5


class Layers:
    """Draws the same weights for each side."""

    def __init__(self, trains):
        self.trains, self.random = trains, np.random.RandomState(0)

    def draw(self, *shape):
        fan_in = np.prod(shape[:-1]) if len(shape) > 1 else 100
        return (self.random.standard_normal(shape) / np.sqrt(fan_in)).astype(np.float32)

    def statistics(self, channels):
        """Return a batch norm's scale, offset, mean and variance."""
        return [self.draw(channels) + start for start in (1, 0, 0, 1)]


class Graph(Layers):
    """Each layer returns a function that adds its nodes to the graph."""

    relu, relu6 = staticmethod(tf.nn.relu), staticmethod(tf.nn.relu6)

    def weights(self, *shape):
        return (tf.Variable if self.trains else tf.constant)(self.draw(*shape))

    def conv(self, size, depth, channels, stride=1, depthwise=False):
        convolve = tf.nn.depthwise_conv2d if depthwise else tf.nn.conv2d
        w = self.weights(size, size, depth, 1 if depthwise else channels)
        if self.trains:
            b = self.weights(channels)
            return lambda x: convolve(x, w, [1, stride, stride, 1], "SAME") + b
        vectors = self.statistics(channels)
        return lambda x: tf.nn.fused_batch_norm(
            convolve(x, w, [1, stride, stride, 1], "SAME"), *vectors, is_training=False
        )[0]

    def dense(self, depth, units):
        w, b = self.weights(depth, units), self.weights(units)
        return lambda x: tf.nn.bias_add(tf.matmul(x, w), b)

    def layer_norm(self, width):
        offset, scale = self.weights(width), 1 + self.weights(width)
        return lambda x: tf.nn.batch_normalization(
            x, *tf.nn.moments(x, [1], keep_dims=True), offset, scale, 1e-6
        )

    def pool(self, x, size):
        return tf.nn.max_pool(x, size, 2, "SAME")

    def average(self, x):
        return tf.reduce_mean(x, [1, 2])

    def flatten(self, x):
        return tf.reshape(x, [int(x.shape[0]), -1])

    def gelu(self, x):
        return 0.5 * x * (1 + tf.tanh(0.79788456 * (x + 0.044715 * tf.pow(x, 3.0))))

    def attend(self, heads, *parts):
        tokens, width = parts[0].shape.as_list()
        q, k, v = (tf.transpose(tf.reshape(x, [tokens, heads, -1]), [1, 0, 2]) for x in parts)
        scores = tf.nn.softmax(tf.matmul(q, k, transpose_b=True) * (width / heads) ** -0.5)
        return tf.reshape(tf.transpose(tf.matmul(scores, v), [1, 0, 2]), [tokens, width])

    def stepper(self, network, shape, labels):
        with tf.Graph().as_default(), tf.device("/gpu:0"):
            x = tf.placeholder(tf.float32, shape)
            fetches = [network(self)(x)]
            if self.trains:
                loss = tf.reduce_mean(
                    tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=fetches[0])
                )
                fetches = [loss, tf.train.AdamOptimizer(RATE).minimize(loss)]
            session = tf.Session()
            session.run(tf.global_variables_initializer())
        return lambda array: session.run(fetches, {x: array})[0]


class Eager(Layers):
    """Each layer returns a function on tensors. Images are channels-last in memory."""

    relu, relu6 = staticmethod(functional.relu), staticmethod(functional.relu6)

    def __init__(self, trains, device):
        super().__init__(trains)
        self.device, self.parameters = device, []

    def kept(self, array):
        layout = torch.channels_last if array.ndim == 4 else torch.contiguous_format
        tensor = torch.tensor(array, device=self.device).contiguous(memory_format=layout)
        self.parameters.append(tensor.requires_grad_(self.trains))
        return tensor

    @staticmethod
    def same(x, size, stride, fill=0.0):
        """Return a square image and the padding to ask for, to match TensorFlow's SAME."""
        total = max((-(-x.shape[-1] // stride) - 1) * stride + size - x.shape[-1], 0)
        return functional.pad(x, (0, 1, 0, 1), value=fill) if total % 2 else x, total // 2

    def conv(self, size, depth, channels, stride=1, depthwise=False):
        drawn = self.draw(size, size, depth, 1 if depthwise else channels)
        w = self.kept(drawn.transpose((2, 3, 0, 1) if depthwise else (3, 2, 0, 1)))
        b = self.kept(self.draw(channels)) if self.trains else None

        def convolve(x):
            x, padding = self.same(x, size, stride)
            return functional.conv2d(x, w, b, stride, padding, groups=depth if depthwise else 1)

        if self.trains:
            return convolve
        scale, offset, mean, variance = map(self.kept, self.statistics(channels))
        return lambda x: functional.batch_norm(convolve(x), mean, variance, scale, offset, eps=1e-3)

    def dense(self, depth, units):
        w, b = self.kept(self.draw(depth, units).T), self.kept(self.draw(units))
        return lambda x: functional.linear(x, w, b)

    def layer_norm(self, width):
        offset, scale = self.kept(self.draw(width)), self.kept(1 + self.draw(width))
        return lambda x: functional.layer_norm(x, [width], scale, offset, 1e-6)

    def pool(self, x, size):
        x, padding = self.same(x, size, 2, -np.inf)
        return functional.max_pool2d(x, size, 2, padding)

    def average(self, x):
        return x.mean((2, 3))

    def flatten(self, x):
        return x.movedim(1, -1).flatten(1)

    def gelu(self, x):
        return functional.gelu(x, approximate="tanh")

    def attend(self, heads, *parts):
        q, k, v = (x.unflatten(1, (heads, -1)).transpose(0, 1) for x in parts)
        return ((q @ k.mT * q.shape[-1] ** -0.5).softmax(-1) @ v).transpose(0, 1).flatten(1)

    def stepper(self, network, shape, labels):
        forward, labels = network(self), torch.tensor(labels, device=self.device)
        optimizer = torch.optim.Adam(self.parameters, RATE) if self.trains else None

        def step(array):
            x = torch.from_numpy(array).to(self.device)
            y = forward(x.movedim(-1, 1) if x.ndim == 4 else x)
            if optimizer:
                y = functional.cross_entropy(y, labels)
                optimizer.zero_grad()
                y.backward()
                optimizer.step()
            return y.detach().cpu().numpy()

        return step


def chain(*layers):
    def forward(x):
        for layer in layers:
            x = layer(x)
        return x

    return forward


def residual(branch, shortcut=lambda x: x):
    return lambda x: branch(x) + shortcut(x)


def mobilenet(nn):
    layers, depth = [nn.conv(3, 3, 32, 2), nn.relu6], 32
    stages = [(1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1)]
    for expansion, channels, blocks, stride in [*stages, (6, 160, 3, 2), (6, 320, 1, 1)]:
        for index in range(blocks):
            wide = depth * expansion
            block = [nn.conv(1, depth, wide), nn.relu6] if expansion > 1 else []
            block += [nn.conv(3, wide, wide, 1 if index else stride, depthwise=True), nn.relu6]
            block = chain(*block, nn.conv(1, wide, channels))
            layers.append(residual(block) if index else block)
            depth = channels
    return chain(*layers, nn.conv(1, depth, 1280), nn.relu6, nn.average, nn.dense(1280, 1000))


def resnet(nn):
    layers, depth = [nn.conv(7, 3, 64, 2), nn.relu, lambda x: nn.pool(x, 3)], 64
    for width, blocks, stride in [(64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)]:
        for index in range(blocks):
            narrow = [nn.conv(1, depth, width, 1 if index else stride), nn.relu]
            branch = chain(*narrow, nn.conv(3, width, width), nn.relu, nn.conv(1, width, 4 * width))
            shortcut = chain() if index else nn.conv(1, depth, 4 * width, stride)
            layers += [residual(branch, shortcut), nn.relu]
            depth = 4 * width
    return chain(*layers, nn.average, nn.dense(depth, 1000))


def transformer(nn, width=384):
    def encoder():
        *inner, outer = [nn.dense(width, width) for _ in range(4)]
        attention = chain(lambda x: nn.attend(12, *[dense(x) for dense in inner]), outer)
        wide = chain(nn.dense(width, 4 * width), nn.gelu, nn.dense(4 * width, width))
        return chain(
            residual(attention), nn.layer_norm(width), residual(wide), nn.layer_norm(width)
        )

    return chain(*[encoder() for _ in range(6)])


def mlp(nn):
    return chain(nn.dense(784, 256), nn.relu, nn.dense(256, 10))


def cnn(nn):
    finish = chain(nn.relu, lambda x: nn.pool(x, 2))
    convolutions = chain(nn.conv(5, 1, 32), finish, nn.conv(5, 32, 64), finish)
    return chain(convolutions, nn.flatten, nn.dense(7 * 7 * 64, 10))


WORKLOADS = {
    "infer_mobilenet": (mobilenet, (1, 224, 224, 3)),
    "infer_resnet": (resnet, (1, 224, 224, 3)),
    "infer_transformer": (transformer, (128, 384)),
    "train_mlp": (mlp, (100, 784)),
    "train_cnn": (cnn, (50, 28, 28, 1)),
}


def seconds(step, x, calls):
    start = time.perf_counter()
    for _ in range(calls):
        step(x)
    return (time.perf_counter() - start) / calls


def measure(name, device, calls):
    """Return the best time of dfgraph and of PyTorch, having checked that they agree."""
    (network, shape), trains = WORKLOADS[name], name.startswith("train")
    random = np.random.RandomState(1)
    x, labels = random.standard_normal(shape).astype(np.float32), random.randint(10, size=shape[0])
    sides = (Graph(trains), Eager(trains, device))
    steps = [side.stepper(network, shape, labels.astype(np.int64)) for side in sides]
    for _ in range(3):  # dfgraph goes first, which switches TF32 off for both.
        np.testing.assert_allclose(*[step(x) for step in steps], rtol=1e-3, atol=1e-3)
    return np.min([[seconds(step, x, calls) for step in steps] for _ in range(5)], 0)


def main():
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
    print(f"PyTorch {torch.__version__}, {tf.Session().list_devices()[1].physical_device_desc}")
    print(f"{'workload':<20}{'dfgraph ms':>12}{'PyTorch ms':>12}{'ratio':>8}")
    ratios = []
    for name in args.workloads or WORKLOADS:
        ours, theirs = measure(name, "cpu" if args.emulate else "cuda:0", args.calls)
        ratios.append(ours / theirs)
        print(f"{name:<20}{ours * 1e3:>12.3f}{theirs * 1e3:>12.3f}{ratios[-1]:>8.2f}", flush=True)
    return int(max(ratios) > TARGET)


if __name__ == "__main__":
    sys.exit(main())
