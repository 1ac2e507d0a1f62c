"""The compiled kernels agree with NumPy's, serve training on request, and share threads safely."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dfgraph as tf
from tests.ops.harness import floats
from tests.runtime.rewriting import (
    TRAINED_CONVOLUTIONS,
    assert_agrees,
    assert_trains_through,
    config,
    fed,
    random_network,
    run,
)

pytest.importorskip("numba")

from dfgraph.backends.numba import gemm, spin_pool, winograd


@pytest.fixture(autouse=True)
def loops(monkeypatch):
    """Compile for any plan, however small. Gives a list that grows with each compiled loop."""
    monkeypatch.setenv("DFGRAPH_FAST", "always")
    monkeypatch.setattr(gemm, "_LEAST_PRODUCTS", 0)
    monkeypatch.setattr("dfgraph.backends.numba.trains", lambda ir: True)
    monkeypatch.setattr("dfgraph.backends.onnx.backend._HEAVY", 1 << 99)
    calls, task_slot = [], spin_pool.task_slot
    monkeypatch.setattr(spin_pool, "task_slot", lambda: calls.append(1) or task_slot())
    return calls


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.data())
def test_random_networks_and_their_gradients_agree(data):
    with tf.Graph().as_default():
        layers, feeds = random_network(data.draw)
        assert_agrees(layers[-1:], feeds)
        # A ReLU's slope jumps where rounding decides, so the gradient is of a first layer.
        first = next(
            op for op in tf.get_default_graph().get_operations() if "strides" in op.spec.attrs
        )
        assert_agrees(tf.gradients(first.outputs[0] ** 2, list(first.inputs)), feeds)


@pytest.mark.parametrize("flips", [(False, False), (True, False), (False, True), (True, True)])
@pytest.mark.parametrize("stack", [(), (2, 3)])
@pytest.mark.parametrize(("rows", "depth", "width"), [(4, 1, 16), (49, 70, 33), (13, 4100, 64)])
def test_products(loops, flips, stack, rows, depth, width):
    a, feeds = fed(*stack, *((depth, rows) if flips[0] else (rows, depth)))
    b, more = fed(*stack, *((width, depth) if flips[1] else (depth, width)))
    assert_agrees([tf.matmul(a, b, *flips), tf.matmul(a, more[b], *flips)], feeds | more)
    assert loops


def test_a_long_sum_is_clipped_only_at_its_end(loops):
    (a, feeds), (b, more) = fed(20, 5000), fed(5000, 40)
    y = tf.nn.relu(tf.matmul(a, b) + tf.Variable(floats(40)) + tf.Variable(floats(20, 40)))
    assert_agrees([y], feeds | more)
    assert loops


def test_transposed_stacks(loops):
    x, feeds = fed(19, 3, 20)
    heads = tf.transpose(x, [1, 0, 2])
    assert_agrees([tf.matmul(heads, heads[::-1], transpose_b=True)], feeds)
    assert loops


def test_a_stack_times_one_matrix(loops):
    x, feeds = fed(3, 5, 40)
    assert_agrees([tf.raw_ops.BatchMatMulV2(x=x, y=floats(40, 24))], feeds)
    assert loops


def test_a_nan_reaches_only_the_windows_that_hold_it():
    x, feeds = fed(1, 32, 32, 48)
    feeds[x][0, 9, 9, 0] = np.nan
    y = run(tf.nn.relu6(tf.nn.conv2d(x, floats(3, 3, 48, 48), 1, "SAME")), feeds)
    assert np.isnan(y).sum() == 3 * 3 * 48


@pytest.mark.parametrize(("side", "taps"), [(30, 3), (13, 3), (13, 5), (5, 3)])
def test_a_residual_block(loops, side, taps):
    x, feeds = fed(1, side, side, 40)
    assert_agrees([tf.nn.relu(tf.nn.conv2d(x, floats(taps, taps, 40, 40), 1, "SAME") + x)], feeds)
    assert loops


def test_dilated_windows(loops):
    x, feeds = fed(2, 9, 11, 20)
    filter, rates = tf.constant(floats(3, 2, 20, 24)), [1, 2, 3, 1]
    y = tf.nn.conv2d(x, filter, 1, "SAME", dilations=rates)
    z = tf.nn.depthwise_conv2d_native(x, floats(3, 3, 20, 1), [1] * 4, "SAME", dilations=rates)
    assert_agrees([y, z, *tf.gradients(y**2, [x, filter])], feeds)
    assert loops


@pytest.mark.parametrize(("size", "stride", "padding"), [(2, 2, "VALID"), (3, 2, "SAME")])
@pytest.mark.parametrize("data_format", ["NHWC", "NCHW"])
def test_max_pooling_gives_ties_to_the_first(loops, size, stride, padding, data_format):
    x, feeds = fed(3, 9, 10, 37)
    feeds[x] = feeds[x].round()
    y = tf.nn.max_pool(x, size, stride, padding, data_format)
    assert_agrees([y, *tf.gradients(y, x, floats(*y.shape.as_list()))], feeds)
    assert len(loops) == 2


@pytest.mark.parametrize("convolve", [tf.nn.conv2d, tf.nn.depthwise_conv2d_native])
def test_absurd_padding_meets_the_limit(convolve):
    x, feeds = fed(1, 4, 4, 8)
    filter = floats(3, 3, 8, 32 if convolve is tf.nn.conv2d else 1)
    y = convolve(x, filter, [1] * 4, [[0, 0], [2**30, 0], [2**30, 0], [0, 0]])
    with pytest.raises(tf.errors.OpError, match="tensor_bytes"):
        run(y, feeds)


def train(steps):
    """Return a dropout mask and the weights after each step."""
    with tf.Graph().as_default():
        weights = tf.Variable(floats(500, 500))
        mask = tf.nn.dropout(tf.ones([256, 500]), rate=0.5, seed=1)
        step = tf.train.AdamOptimizer(epsilon=0.1).minimize(tf.nn.l2_loss(mask @ weights))
        with tf.Session() as session:
            session.run(tf.global_variables_initializer())
            return [(session.run([mask, step])[0], session.run(weights)) for _ in range(steps)]


def test_training_is_compiled_on_request_alone(loops, monkeypatch):
    monkeypatch.delenv("DFGRAPH_FAST")
    expected = train(10)
    assert not loops
    monkeypatch.setenv("DFGRAPH_FAST", "always")
    found = train(10)
    np.testing.assert_allclose(found[-1][1], expected[-1][1], atol=1e-5)
    np.testing.assert_array_equal(found[-1][0], expected[-1][0])
    assert loops


def test_inference_does_not_import_numba():
    program = (
        "import sys, dfgraph as tf; x = tf.random_normal([500, 500]);"
        "tf.Session().run(x @ x); sys.exit('numba' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_numba_that_cannot_compile_gives_a_warning_and_numpy():
    program = (
        "import dfgraph as tf; x = tf.ones([1]);"
        "print(tf.Session().run(tf.gradients(tf.nn.relu(x), x)[0]))"
    )
    env = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run([sys.executable, "-c", program], env=env, capture_output=True, text=True)
    assert done.stdout == "[1.]\n"
    assert "Running without compiled kernels" in done.stderr


def test_a_wrong_setting_is_refused(monkeypatch):
    monkeypatch.setenv("DFGRAPH_FAST", "1")
    with pytest.raises(ValueError, match="auto, always or never"):
        run(tf.constant(1), {})


def dense_session():
    x = tf.placeholder(tf.float32, [200, 96])
    y, session = tf.tanh(x @ floats(96, 96)), tf.Session(config=config(3))
    return lambda seed: session.run(y, {x: floats(200, 96, seed=seed)})


def test_runs_in_several_threads_give_the_same_bits():
    compute = dense_session()
    with ThreadPoolExecutor(4) as threads:
        np.testing.assert_array_equal(
            list(threads.map(compute, range(100))), list(map(compute, range(100)))
        )


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_run():
    compute = dense_session()
    expected = compute(0)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: np.testing.assert_array_equal(compute(0), expected), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.parametrize("sizes", TRAINED_CONVOLUTIONS)
def test_training_uses_winograds_method(monkeypatch, sizes):
    assert_trains_through(winograd, monkeypatch, *sizes)
