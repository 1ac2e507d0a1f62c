"""Each pass fires, declines, and agrees with a plan that is not rewritten."""

import threading

import numpy as np
import pytest
import threadpoolctl
from hypothesis import given, settings
from hypothesis import strategies as st

import dfgraph as tf
from dfgraph.core import workers
from dfgraph.inspection.plans import plan_of
from dfgraph.ops.nn import banded, winograd
from dfgraph.runtime.backend import passes_with
from dfgraph.runtime.ir import prune
from tests.ops.harness import floats
from tests.runtime.rewriting import (
    TRAINED_CONVOLUTIONS,
    assert_agrees,
    assert_trains_through,
    fed,
    normalized,
    random_network,
    run,
)


def nodes_left(fetches, feeds):
    ir = prune(list(feeds), fetches, [])
    for rewrite in passes_with([]):
        rewrite(ir)
    return [node.type for node in ir.nodes if not node.is_constant]


@pytest.mark.parametrize("sides", [(30, 27), (13, 14), (5, 6)])
def test_a_residual_block_is_one_node(sides):
    x, feeds = fed(1, *sides, 48)
    y = tf.nn.relu(normalized(tf.nn.conv2d(x, floats(3, 3, 48, 48), 1, "SAME")) + x)
    assert nodes_left([y], feeds) == ["Fused"]
    assert_agrees([y], feeds)


def test_a_value_that_is_fetched_or_shared_ends_a_layer():
    x, feeds = fed(1, 5, 5, 2)
    product = tf.nn.conv2d(x, floats(1, 1, 2, 2), 1, "SAME")
    y = tf.nn.relu(product)
    assert nodes_left([y, product], feeds) == ["Fused", "Relu"]
    assert nodes_left([y + product], feeds) == ["Fused", "Relu", "AddV2"]


def test_a_stateful_node_runs_each_time_though_its_inputs_are_constant():
    draws = tf.random_uniform([4], seed=1)
    with tf.Session() as session:
        assert len({session.run(draws).tobytes() for _ in range(5)}) == 5


def test_an_infinite_scale_is_not_folded_into_weights():
    x, feeds = fed(1, 2, 2, 2)
    y = tf.nn.conv2d(x, floats(1, 1, 2, 2), 1, "SAME") * np.inf
    assert np.isinf(run(y, feeds)).all()


@pytest.mark.parametrize(
    ("stride", "dilation", "padding"), [(1, 1, "SAME"), (2, 1, "VALID"), (1, 2, "SAME")]
)
def test_outputs_with_few_channels_share_their_patches(stride, dilation, padding):
    x, feeds = fed(2, 30, 101, 4)
    filter = floats(3, 15, 4, 2)
    y = tf.nn.conv2d(x, filter, stride, padding, dilations=dilation)
    windows, _ = y.op.spec.fit((2, 30, 101, 4), filter.shape)
    assert banded.plan(2, filter.shape, windows)
    want = np.tensordot(windows.patches(windows.pad(feeds[x])), filter, 3)
    np.testing.assert_allclose(run(y, feeds), want, atol=1e-4)
    assert_agrees([tf.nn.relu(y + floats(2) + floats(*y.shape.as_list()))], feeds)


@pytest.mark.parametrize("channels", [1, 48])
def test_a_nan_reaches_only_the_windows_that_hold_it(channels):
    x, feeds = fed(1, 32, 32, 48)
    feeds[x][0, 9, 9, 0] = np.nan
    y = run(tf.nn.conv2d(x, floats(3, 3, 48, channels), 1, "SAME"), feeds)
    assert np.isnan(y).sum() == 3 * 3 * channels


def test_an_addend_may_turn_out_to_broadcast():
    x, feeds = fed(1, 4, 4, 2, static=[None, 4, 4, 2])
    other, more = fed(3, 4, 4, 2, static=[None, 4, 4, 2])
    y = tf.nn.relu(tf.nn.conv2d(x, floats(1, 1, 2, 2), 1, "SAME") + other)
    assert nodes_left([y], feeds | more) == ["Fused"]
    assert_agrees([y], feeds | more)


def test_a_chain_on_large_arrays_is_one_node_and_on_small_ones_is_left():
    for rows, expected in ((600, 1), (6, 5)):
        x, feeds = fed(rows, 300)
        y = tf.nn.softmax(x * tf.tanh(x**3 + floats(300)))
        assert len(nodes_left([y], feeds)) == expected
        assert_agrees([y], feeds)


def test_an_error_within_a_chain_names_its_node_and_the_whole_shapes():
    x, feeds = fed(600, 300)
    other, more = fed(600, 7, static=[600, None])
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"'culprit'.*\[600, ?300\]"):
        run(tf.tanh(tf.add(x, other, name="culprit")), feeds | more)


def test_joining_does_not_move_a_read_past_an_update():
    v = tf.Variable(np.ones((600, 300), np.float32))
    before = tf.exp(v - 1)
    np.testing.assert_array_equal(run(before + tf.assign(v, 5 * tf.ones_like(v)), {}), 6)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.data())
def test_random_networks_agree(data):
    with tf.Graph().as_default():
        layers, feeds = random_network(data.draw)
        assert_agrees(layers[-data.draw(st.integers(1, 2)) :], feeds)


@pytest.mark.parametrize(("batch", "stride"), [(1, 1), (1, 2), (9, 1), (9, 2)])
def test_threads_share_the_gradients_of_a_convolution(batch, stride):
    x, feeds = fed(batch, 60, 50, 8)
    filter = tf.constant(floats(3, 3, 8, 16))
    assert_agrees(tf.gradients(tf.nn.conv2d(x, filter, stride, "SAME") ** 2, [x, filter]), feeds)


@pytest.mark.parametrize(("rows", "flip"), [(1, False), (700, False), (40, True)])
def test_threads_share_a_dense_layer(rows, flip):
    x, feeds = fed(rows, 400)
    y = tf.nn.relu(tf.matmul(x, floats(400, 400), transpose_b=flip) * floats(400) + 1)
    assert nodes_left([y], feeds) == ["Fused"]
    assert_agrees([y], feeds)


@pytest.mark.parametrize("size", [1, 3])
def test_a_thread_scope_has_the_threads_asked_for_and_gives_blas_back(size):
    before, meeting, seen = threadpoolctl.threadpool_info(), threading.Barrier(size), set()

    def task(_):
        seen.add(threading.get_ident())
        meeting.wait(30)

    with workers.thread_scope(size):
        workers.parallel_for(task, range(2 * size))
    assert len(seen) == size
    assert threadpoolctl.threadpool_info()[0] == before[0]


@pytest.mark.parametrize("sizes", TRAINED_CONVOLUTIONS)
def test_training_uses_winograds_method(monkeypatch, sizes):
    monkeypatch.setenv("DFGRAPH_FAST", "never")
    assert_trains_through(winograd, monkeypatch, *sizes)


def test_an_identity_that_waits_for_an_update_is_not_bypassed():
    x, feeds = fed(2)
    count = tf.Variable(0)
    with tf.control_dependencies([count.assign_add(1)]):
        y = tf.identity(x)
    with tf.control_dependencies([y * 2]):
        counted = count.read_value()
    assert run(counted, feeds) == 1


def test_a_copy_of_a_read_keeps_the_value_from_before_an_update():
    v = tf.Variable(np.ones(3))
    before = tf.identity(tf.identity(v.op.outputs[0]))
    with tf.control_dependencies([before]):
        update = v.assign_add(np.ones(3))
    with tf.control_dependencies([update]):
        negated = -before
    assert run(negated, {}).tolist() == [-1] * 3


def test_an_exponent_of_one_element_still_broadcasts():
    x, feeds = fed(3)
    assert run(x ** [[2.0]], feeds).shape == (1, 3)


@pytest.mark.parametrize(("size", "stride", "padding"), [(2, 2, "VALID"), (3, 2, "SAME")])
@pytest.mark.parametrize("data_format", ["NHWC", "NCHW"])
def test_a_relus_gradient_goes_before_that_of_its_pooling(size, stride, padding, data_format):
    x, feeds = fed(5, 40, 40, 24)
    feeds[x] = feeds[x].round()
    active = tf.nn.relu(x)
    y = tf.nn.max_pool(active, size, stride, padding, data_format)
    g = floats(*y.shape.as_list()).round()
    g[0, :3, :3] = np.inf
    gradient, between = tf.gradients(y, [x, active], tf.Variable(g))
    order = [str(plan_of(gradient, [x])).index(kind) for kind in ("Relu_grad", "MaxPool_grad")]
    assert order == sorted(order)
    for fetches in ([gradient], [gradient, between]):
        np.testing.assert_array_equal(run(fetches, feeds), run(fetches, feeds, 1, False))
