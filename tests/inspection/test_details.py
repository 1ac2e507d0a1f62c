"""Parameters, FLOPs and the other facts of `dfg info`."""

import numpy as np
import pytest

import dfgraph as tf
from dfgraph.inspection.details import detail, with_input_shapes
from dfgraph.inspection.flops import flops


def given(*shape, dtype=tf.float32):
    return tf.placeholder(dtype, shape)


def conv():
    return tf.nn.conv2d(given(None, 8, 8, 3), given(3, 3, 3, 5), [1, 2, 2, 1], "SAME")


def conv_gradient(position):
    y = conv()
    return tf.gradients(y, y.op.inputs[position], given(1, 4, 4, 5))[0]


CONV_FLOPS = 2 * (4 * 4 * 5) * (3 * 3 * 3)
FLOPS = {
    "product": (lambda: tf.matmul(given(2, 3), given(3, 5)), 60),
    "transposed": (lambda: tf.matmul(given(3, 2), given(5, 3), True, True), 60),
    "open inner size": (lambda: tf.matmul(given(None, None), given(3, 5)), 30),
    "batch": (lambda: tf.matmul(given(7, 3, 2), given(7, 3, 5), adjoint_a=True), 420),
    "einsum": (
        lambda: tf.raw_ops.Einsum(inputs=[given(7, 2, 3), given(3, 5)], equation="...ij,jk->...ik"),
        420,
    ),
    "convolution": (conv, CONV_FLOPS),
    "its input's gradient": (lambda: conv_gradient(0), CONV_FLOPS),
    "its filter's gradient": (lambda: conv_gradient(1), CONV_FLOPS),
    "depthwise": (
        lambda: tf.nn.depthwise_conv2d_native(
            given(1, 4, 4, 3), given(2, 2, 3, 2), [1] * 4, "SAME"
        ),
        2 * (4 * 4 * 6) * (2 * 2),
    ),
    "pool": (lambda: tf.nn.max_pool(given(1, 4, 4, 3), [1, 2, 2, 1], [1, 2, 2, 1], "VALID"), 48),
    "broadcast": (lambda: given(4, 1) + given(5), 20),
    "activation": (lambda: tf.nn.relu(given(4, 5)), 20),
    "reduction": (lambda: tf.reduce_sum(given(4, 5)), 20),
    "indices": (lambda: given(4, dtype=tf.int32) + 1, 0),
    "moving": (lambda: tf.transpose(given(4, 5)), 0),
}


@pytest.mark.parametrize("case", FLOPS)
def test_flops(case):
    build, expected = FLOPS[case]
    assert flops(build().op) == expected


def test_a_training_graph_counts_neither_slots_nor_gradients(stored):
    x, labels = given(None, 4), given(None, 3)
    with tf.name_scope("net"), tf.name_scope("dense"):
        logits = tf.matmul(x, tf.Variable(tf.ones([4, 3])), name="logits")
    loss = tf.reduce_sum(logits * labels, name="loss")
    tf.train.AdamOptimizer().minimize(loss)
    details = detail(stored())
    assert (details.parameters, details.flops) == (12, 24)
    assert [each.name for each in details.outputs] == [logits.name]
    net = details.tree[0]
    assert [(x.name, x.parameters, x.flops) for x in (net, *net.scopes)] == [
        ("net", 12, 24),
        ("net/dense", 12, 24),
    ]
    assert [each.bytes for each in details.variables] == [48, 4, 4, 48, 48]
    assert "no stored values" in details.obstacles[0]


def test_a_function_works_at_each_call_but_has_its_weights_once(stored, calls):
    details = detail(stored(calls))
    assert (details.parameters, details.flops, details.open_nodes) == (4, 2 * (8 + 2), 4)
    assert details.ops["MatMul"] == 1
    assert details.largest_constants[0].name == "w@layer"
    shaped = detail(with_input_shapes(stored(calls), {"x": [10, 2]}))
    assert (shaped.flops, shaped.open_nodes) == (200, 0)


def test_only_unsupported_ops_that_the_outputs_need_are_obstacles(stored, calls):
    calls.library.function[0].node_def.add(name="spare", op="Spare")
    assert detail(stored(calls)).runnable
    calls.node.add(name="z", op="Exotic", input=["y"])
    assert "Exotic (node 'z')" in detail(stored(calls)).obstacles[0]


def test_the_largest_constant_comes_first(stored):
    tf.matmul(given(1, 300), np.random.default_rng(0).random((300, 200), np.float32))
    assert detail(stored()).largest_constants[0].bytes == 240_000
