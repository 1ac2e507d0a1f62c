"""ONNX Runtime's products and convolutions agree with NumPy's, and share threads safely."""

import multiprocessing
import os
import platform
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dfgraph as tf
from dfgraph.backends.onnx import training
from dfgraph.backends.onnx.training import convolution, models
from dfgraph.inspection.plans import plan_of
from tests.backends.onnx.forcing import force_training
from tests.ops.harness import floats
from tests.runtime.rewriting import assert_agrees, config, fed, properties, random_network, run

pytestmark = pytest.mark.skipif(platform.machine() not in training._MACHINES, reason="needs x86")


@pytest.fixture(autouse=True)
def calls(monkeypatch):
    """Gives a list that grows with each call of a model."""
    monkeypatch.delenv("DFGRAPH_FAST", raising=False)
    assert convolution.is_available()
    made, call = [], models.Model.__call__
    monkeypatch.setattr(models.Model, "__call__", lambda *args: made.append(1) or call(*args))
    return made


@pytest.fixture
def forced(monkeypatch):
    force_training(monkeypatch.setattr)


def whole_numbers(*shape):
    """Their sums are exact in any order."""
    return (floats(*shape) * 3).round()


@settings(properties, max_examples=250)
@given(st.data())
def test_a_convolution_and_its_gradients_are_exact_for_any_window(forced, calls, data):
    def pair(*choices):
        return [data.draw(st.sampled_from(choices)) for _ in range(2)]

    window, strides, (depth, channels) = pair(2, 3, 4, 7), pair(1, 1, 2, 3, 5), pair(4, 12, 20, 68)
    sides, depth = pair(1, 2, 7, 8, 13, 30), data.draw(st.sampled_from([1, 3, depth, depth]))
    padding = [[data.draw(st.integers(0, taps - 1)) for _ in range(2)] for taps in window]
    if any(
        side + sum(pads) < taps for side, pads, taps in zip(sides, padding, window, strict=True)
    ):
        padding = None
    with tf.Graph().as_default():
        x = tf.placeholder(tf.float32, [data.draw(st.sampled_from([1, 2, 17])), *sides, depth])
        filter = tf.Variable(whole_numbers(*window, depth, channels))
        y = tf.nn.conv2d(x, filter, strides, [[0, 0], *padding, [0, 0]] if padding else "SAME")
        fetches = [y, *tf.gradients(y, [x, filter], whole_numbers(*y.shape.as_list()))]
        feeds = {x: whole_numbers(*x.shape.as_list())}
        calls.clear()
        for got, want in zip(run(fetches, feeds), run(fetches, feeds, 1, False), strict=True):
            np.testing.assert_array_equal(got, want, strict=True)
    assert len(calls) >= 2


@properties
@given(st.data())
def test_random_networks_agree(forced, data):
    with tf.Graph().as_default():
        layers, feeds = random_network(data.draw)
        assert_agrees(layers[-1:], feeds)


@pytest.mark.parametrize("flips", [(False, False), (True, False), (False, True), (True, True)])
@pytest.mark.parametrize(("rows", "depth", "width"), [(1, 1, 5), (49, 70, 33), (13, 4100, 64)])
def test_products(forced, calls, flips, rows, depth, width):
    a, feeds = fed(*((depth, rows) if flips[0] else (rows, depth)))
    b, more = fed(*((width, depth) if flips[1] else (depth, width)))
    layer = tf.nn.relu(tf.matmul(a[::-1], more[b], *flips) + tf.Variable(floats(width)))
    assert_agrees([tf.matmul(a, b, *flips), layer], feeds | more)
    assert len(calls) == 2


@pytest.mark.parametrize(
    ("depth", "options"),
    [(8, {}), (16, {"dilations": [1, 2, 3, 1]}), (16, {"data_format": "NCHW"})],
    ids=["groups", "dilations", "channels first"],
)
def test_other_kinds_of_convolution(forced, depth, options):
    (x, feeds), filter = fed(2, 16, 11, 16), tf.Variable(floats(3, 2, depth, 24))
    y = tf.nn.conv2d(x, filter, 1, "SAME", **options)
    assert_agrees([y, *tf.gradients(y**2, [x, filter])], feeds)


def test_an_infinite_weight_meets_the_padding(forced):
    (x, feeds), weights = fed(1, 6, 6, 4), floats(3, 3, 4, 4)
    weights[0, 1, 0, 0] = np.inf
    y = tf.nn.conv2d(x, tf.Variable(weights), 1, "SAME")
    assert np.isnan(run(y, feeds)[0, 0, :, 0]).all()


def test_wrong_sizes_name_the_node(forced):
    x, feeds = fed(1, 6, 6, 5, static=[1, 6, 6, None])
    y = tf.nn.conv2d(x, tf.Variable(floats(3, 3, 4, 4)), 1, "SAME", name="first")
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"(?s)first.*Depth|Depth.*first"):
        run(y, feeds)


def network(batch):
    x, feeds = fed(batch, 16, 16, 16)
    weights = [tf.Variable(floats(3, 3, 16, 32)), tf.Variable(floats(2048, 64))]
    pooled = tf.nn.max_pool(tf.nn.relu(tf.nn.conv2d(x, weights[0], 1, "SAME")), 2, 2, "SAME")
    return tf.gradients(tf.nn.l2_loss(tf.reshape(pooled, [batch, -1]) @ weights[1]), weights), feeds


@pytest.mark.parametrize(
    ("batch", "setting", "is_used"), [(32, "auto", True), (32, "never", False), (2, "auto", False)]
)
def test_heavy_training_uses_the_engine(monkeypatch, calls, batch, setting, is_used):
    monkeypatch.setenv("DFGRAPH_FAST", setting)
    gradients, feeds = network(batch)
    assert_agrees(gradients, feeds)
    assert bool(calls) == is_used == ("by onnxruntime" in str(plan_of(gradients, list(feeds))))


def test_an_engine_whose_convolution_differs_is_not_used(monkeypatch):
    correlate = convolution._correlate
    monkeypatch.setattr(convolution, "_correlate", lambda *x, **more: correlate(*x, **more) + 1)
    assert not convolution.is_available.__wrapped__()
    monkeypatch.setattr(convolution, "_correlate", correlate)
    monkeypatch.setattr(convolution, "_BLOCKED", "no.such.domain")
    models.model.cache_clear()
    assert not convolution.is_available.__wrapped__()


def stepper():
    (gradients, feeds), session = network(32), tf.Session(config=config(3))
    session.run(tf.global_variables_initializer())
    return lambda _=None: np.concatenate([each.ravel() for each in session.run(gradients, feeds)])


def test_runs_in_several_threads_give_the_same_bits():
    step = stepper()
    with ThreadPoolExecutor(4) as threads:
        np.testing.assert_array_equal(list(threads.map(step, range(24))), [step()] * 24)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_gets_the_same_bits():
    step = stepper()
    expected = step()
    child = multiprocessing.get_context("fork").Process(
        target=lambda: np.testing.assert_array_equal(step(), expected), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0
