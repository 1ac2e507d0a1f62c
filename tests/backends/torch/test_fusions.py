"""Patterns that run as one device kernel, and those that only look like them."""

import numpy as np
import pytest

import dfgraph as tf
from dfgraph.runtime.ir import prune
from dfgraph.runtime.placement import place
from tests.ops.harness import floats

SCALE, OFFSET, X = floats(4), floats(4, seed=1), floats(4, 4)


def layer_norm(x, axis=1, keep_dims=True, scale=SCALE):
    mean, variance = tf.nn.moments(x, [axis], keep_dims=keep_dims)
    return tf.nn.batch_normalization(x, mean, variance, OFFSET, scale, 1e-3)


def curve(x, cubic=0.044715):
    return tf.tanh(np.sqrt(2 / np.pi) * (x + cubic * tf.pow(x, 3)))


def product_used_twice(x):
    product = tf.matmul(x, X)
    return (product + OFFSET) * product


@pytest.mark.parametrize(
    ("build", "is_joined"),
    [
        (lambda x: tf.nn.bias_add(tf.matmul(x, X), OFFSET), True),
        (lambda x: OFFSET + tf.matmul(x, X), True),
        (lambda x: tf.matmul(x, X, transpose_b=True) + OFFSET, False),
        (product_used_twice, False),
        (layer_norm, True),
        (lambda x: layer_norm(x, axis=0), False),
        (lambda x: layer_norm(x, keep_dims=False), False),
        (lambda x: layer_norm(x, scale=2.0), False),
        (lambda x: 0.5 * x * (1 + curve(x)), True),
        (lambda x: x * (0.5 * (1 + curve(x))), True),
        (lambda x: x * (0.5 + 0.5 * curve(x)), True),
        (lambda x: 0.5 * x * (1 + curve(x, 0.05)), False),
        (lambda x: 0.5 * x * (1 + curve(-x)), False),
    ],
)
def test_joins_only_what_it_may_and_keeps_the_result(gpu, build, is_joined):
    with tf.device("/gpu:0"):
        x = tf.placeholder(tf.float32, [4, 4])
        y = build(x)
    place(ir := prune([x], [y], []), tf.ConfigProto())
    nodes = [node for node in ir.nodes if not node.is_constant]
    assert (len(nodes) == 3) is is_joined  # A copy, one kernel and a copy back.
    no_gpus = tf.ConfigProto(allow_soft_placement=True, device_count={"GPU": 0})
    expected = tf.Session(config=no_gpus).run(y, {x: X})
    np.testing.assert_allclose(tf.Session().run(y, {x: X}), expected, 1e-5, 1e-5)
