"""Whole networks stay on the device: a run copies its feed there and its result back."""

import numpy as np
import pytest

import dfgraph as tf
from tests.ops.harness import floats

LABELS = [0, 2, 1, 2]


def normalized(x):
    vectors = [floats(int(x.shape[-1]), low=0.5, seed=seed) for seed in range(4)]
    return tf.nn.fused_batch_norm(x, *vectors, is_training=False)[0]


def conv(x, size, channels, stride=1):
    weights = floats(size, size, int(x.shape[-1]), channels) / size**2
    return normalized(tf.nn.conv2d(x, weights, [1, stride, stride, 1], "SAME"))


def mobilenet(x):
    x = tf.nn.relu6(conv(x, 3, 4, 2))
    y = tf.nn.depthwise_conv2d(conv(x, 1, 8), floats(3, 3, 8, 1), [1, 1, 1, 1], "SAME")
    x += conv(tf.nn.relu6(normalized(y)), 1, 4)
    return tf.matmul(tf.reduce_mean(x, [1, 2]), floats(4, 3))


def resnet(x):
    x = tf.nn.max_pool(tf.nn.relu(conv(x, 7, 4, 2)), [1, 3, 3, 1], [1, 2, 2, 1], "SAME")
    x = tf.nn.relu(conv(tf.nn.relu(conv(x, 3, 4)), 1, 8) + conv(x, 1, 8))
    return tf.matmul(tf.reduce_mean(x, [1, 2]), floats(8, 3))


def transformer(x):
    x = tf.nn.bias_add(tf.matmul(tf.reshape(x, [4, -1]), floats(128, 6) / 16), floats(6))
    heads = tf.transpose(tf.reshape(x, [4, 2, 3]), [1, 0, 2])
    scores = tf.nn.softmax(tf.matmul(heads, heads, transpose_b=True) * 0.5)
    x += tf.reshape(tf.transpose(tf.matmul(scores, heads), [1, 0, 2]), [4, 6])
    x = tf.nn.batch_normalization(x, *tf.nn.moments(x, [1], keep_dims=True), floats(6), 2.0, 1e-6)
    return 0.5 * x * (1 + tf.tanh(x + 0.04 * tf.pow(x, 3.0)))


def mlp(x):
    hidden = tf.matmul(tf.reshape(x, [4, -1]), tf.Variable(floats(128, 5) / 16))
    return tf.matmul(tf.nn.relu(hidden + tf.Variable(floats(5))), tf.Variable(floats(5, 3)))


def cnn(x):
    for depth in (2, 4):
        x = tf.nn.conv2d(x, tf.Variable(floats(5, 5, depth, 4) / 16), [1, 1, 1, 1], "SAME")
        x = tf.nn.max_pool(tf.nn.relu(x + tf.Variable(floats(4))), 2, 2, "SAME")
    return tf.matmul(tf.reshape(x, [4, -1]), tf.Variable(floats(16, 3)))


def trained(network):
    def build(x):
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=LABELS, logits=network(x))
        loss = tf.reduce_mean(losses)
        step = tf.train.get_or_create_global_step()
        return loss, tf.train.AdamOptimizer(0.01).minimize(loss, step)

    return build


def stepper(build, device):
    with tf.Graph().as_default():
        with tf.device(device):
            x = tf.placeholder(tf.float32, [4, 8, 8, 2])
            fetches = tf.nest.flatten(build(x))
        session = tf.Session()
        session.run(tf.global_variables_initializer())
    return lambda: session.run(fetches, {x: floats(4, 8, 8, 2)})[0]


@pytest.mark.parametrize(
    ("build", "labels"),
    [
        pytest.param(mobilenet, [], id="mobilenet"),
        pytest.param(resnet, [], id="resnet"),
        pytest.param(transformer, [], id="transformer"),
        pytest.param(trained(mlp), [("up", (4,))], id="train_mlp"),
        pytest.param(trained(cnn), [("up", (4,))], id="train_cnn"),
    ],
)
def test_never_leaves_the_device(traffic, build, labels):
    on_cpu, on_gpu = stepper(build, "/cpu:0"), stepper(build, "/gpu:0")
    for _ in range(3):
        traffic.clear()
        result = on_gpu()
        np.testing.assert_allclose(result, on_cpu(), 1e-5, 1e-5)
    # The gradient of a mean divides by a count, which the host works out from shapes.
    arrays = [copy for copy in traffic if copy != ("up", ())]
    assert arrays == [("up", (4, 8, 8, 2)), *labels, ("down", result.shape)]
