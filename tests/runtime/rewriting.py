"""Graphs on which to compare a rewritten plan with a plain one."""

from unittest.mock import Mock

import numpy as np
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

import dfgraph as tf
from tests.ops.harness import floats

properties = settings(
    max_examples=60,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


def config(threads, rewrites=True):
    options = {"optimizer_options": {"opt_level": "L1" if rewrites else "L0"}}
    return tf.ConfigProto(intra_op_parallelism_threads=threads, graph_options=options)


def run(fetches, feeds, threads=3, rewrites=True):
    with tf.Session(config=config(threads, rewrites)) as session:
        session.run(tf.global_variables_initializer())
        return session.run(fetches, feeds)


def assert_agrees(fetches, feeds):
    originals = [value.copy() for value in feeds.values()]
    for got, want in zip(run(fetches, feeds), run(fetches, feeds, 1, False), strict=True):
        np.testing.assert_allclose(got, want, rtol=0, atol=1e-4 * np.abs(want).max(), strict=True)
    for value, original in zip(feeds.values(), originals, strict=True):
        np.testing.assert_array_equal(value, original)


def fed(*shape, static=None):
    x = tf.placeholder(tf.float32, static or shape)
    return x, {x: floats(*shape)}


def normalized(x):
    scale, offset, mean = (floats(x.shape[-1].value, seed=seed) for seed in range(3))
    return tf.nn.fused_batch_norm(x, scale, offset, mean, 1 + mean**2, is_training=False)[0]


def random_layer(draw, x):
    def weights(*shape):
        values = floats(*shape, seed=draw(st.integers(0, 9))) / np.sqrt(np.prod(shape[:-1]))
        return draw(st.sampled_from([tf.constant, tf.Variable]))(values.astype(np.float32))

    size, stride = draw(st.sampled_from([1, 2, 3, 3, 5])), draw(st.sampled_from([1, 1, 2]))
    fits = min(x.shape.as_list()[1:3]) >= size
    padding = draw(st.sampled_from(["SAME", "VALID"] if fits else ["SAME"]))
    depth, strides = x.shape[-1].value, [1, stride, stride, 1]
    kind = draw(st.sampled_from(["plain", "plain", "padded", "depthwise", "pool"]))
    if kind == "pool":
        y = tf.nn.avg_pool(x, [1, size, size, 1], strides, padding)
    elif kind == "depthwise":
        y = tf.nn.depthwise_conv2d(x, weights(size, size, depth, 1), strides, padding)
    else:
        padding = [[0, 0], [6, 5], [4, 0], [0, 0]] if kind == "padded" else padding
        channels = draw(st.sampled_from([1, 8, 48, 130]))
        y = tf.nn.conv2d(x, weights(size, size, depth, channels), strides, padding)
    endings = [
        normalized,
        tf.nn.relu,
        tf.nn.relu6,
        tf.tanh,
        lambda y: 0.5 - y,
        lambda y: (y - 0.25) / 3,
        lambda y: y * weights(y.shape[-1].value),
        lambda y: tf.nn.bias_add(y, weights(y.shape[-1].value)),
        lambda y: y + x if y.shape.is_compatible_with(x.shape) else y * y,
    ]
    for ending in draw(st.lists(st.sampled_from(endings), max_size=4)):
        y = ending(y)
    return y


def random_network(draw):
    sides = st.sampled_from([1, 7, 24, 45])
    shape = draw(st.tuples(st.sampled_from([1, 3]), sides, sides, st.sampled_from([1, 48])))
    x, feeds = fed(*shape)
    layers = [x]
    for _ in range(draw(st.integers(1, 3))):
        layers.append(random_layer(draw, layers[-1]))
    return layers, feeds


def assert_trains_through(module, monkeypatch, batch, side, taps, depth, channels, padding):
    monkeypatch.setattr(module, "convolve", Mock(wraps=module.convolve))
    x, feeds = fed(batch, side, side + 1, depth)
    filter = tf.Variable(floats(taps, taps, depth, channels))
    y = tf.nn.conv2d(x, filter, 1, padding)
    layer = tf.nn.relu(tf.nn.conv2d(x, filter, 1, padding) + tf.Variable(floats(channels)) + y)
    assert_agrees([y, layer, *tf.gradients(y**2, [x, filter])], feeds)
    assert module.convolve.call_count == 3


TRAINED_CONVOLUTIONS = [
    (1, 45, 3, 33, 40, "SAME"),
    (19, 11, 3, 32, 70, "VALID"),
    (13, 14, 5, 17, 16, "SAME"),
    (2, 37, 5, 35, 48, [[0, 0], [0, 3], [4, 1], [0, 0]]),
]
