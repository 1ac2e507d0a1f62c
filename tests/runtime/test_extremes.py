"""Rewrites change nothing but rounding, for huge, tiny, infinite and zero values too."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dfgraph as tf
from tests.backends.onnx.forcing import force_regions, force_training
from tests.ops.harness import floats
from tests.runtime.rewriting import fed, properties, run

SETTINGS = {"numpy": "never", "onnxruntime": "auto", "training": "auto", "numba": "always"}
EXTREMES = [-1e9, 1e15, 1e30, np.inf, -np.inf, np.nan]


@pytest.fixture(autouse=True, params=SETTINGS)
def engine(request, monkeypatch):
    monkeypatch.setenv("DFGRAPH_FAST", SETTINGS[request.param])
    if request.param == "onnxruntime":
        force_regions(monkeypatch.setattr)
    if request.param == "training":
        force_training(monkeypatch.setattr)
    if request.param == "numba":
        pytest.importorskip("numba")
        monkeypatch.setattr("dfgraph.backends.numba.gemm._LEAST_PRODUCTS", 0)
        monkeypatch.setattr("dfgraph.backends.numba.trains", lambda ir: True)


def both_ways(fetches, feeds):
    return run(fetches, feeds), run(fetches, feeds, 1, rewrites=False)


def assert_same(got, want):
    np.testing.assert_allclose(got, want, rtol=1e-6)
    zeros = want == 0
    np.testing.assert_array_equal(np.signbit(got[zeros]), np.signbit(want[zeros]))


def spoiled(draw, array):
    """Return `array` with a region of zeros, and a few extreme pixels."""
    array[:, : draw(st.integers(0, 9)), draw(st.integers(0, 9)) :] = 0
    rows, columns = (st.sampled_from([0, 1, 4, 5, size - 1]) for size in array.shape[1:3])
    for value in draw(st.lists(st.sampled_from(EXTREMES), max_size=2)):
        array[0, draw(rows), draw(columns), draw(st.sampled_from([0, slice(None)]))] = value
    return array


@properties
@given(st.data())
def test_each_sum_of_a_convolution_is_rounded_by_its_own_terms_alone(data):
    draw = data.draw
    taps, channels = draw(st.sampled_from([3, 5])), draw(st.sampled_from([1, 33, 36]))
    padding, side = draw(st.sampled_from(["SAME", "VALID"])), draw(st.sampled_from([13, 44]))
    weights = floats(taps, taps, 32, channels, seed=1)
    if draw(st.integers(0, 3)) == 0:  # A causal mask.
        weights[taps // 2 + 1 :] = 0
    with tf.Graph().as_default():
        x, feeds = fed(1, side, side + 1, 32)
        kind = draw(st.sampled_from([tf.constant, tf.Variable]))
        g, more = fed(*tf.nn.conv2d(x, weights, 1, padding).shape.as_list())
        feeds = {key: spoiled(draw, value) for key, value in (feeds | more).items()}

        def sums(x, filter, g):
            y = tf.nn.conv2d(x, filter, 1, padding)
            return [y, *tf.gradients(y, [x, filter], g)]

        found = both_ways(sums(x, kind(weights), g), feeds)
        sizes = run(sums(abs(x), kind(abs(weights)), abs(g)), feeds, 1, rewrites=False)
    for got, want, size in zip(*found, sizes, strict=True):
        bounded = np.isfinite(size)
        # One small weight may meet a huge pixel, whose rounding follows the larger weights.
        allowed = size[bounded] * np.where(size[bounded] < 1e4, 1e-5, 1e-2)
        assert (abs(got[bounded] - want[bounded]) <= allowed).all()
        np.testing.assert_array_equal(np.isfinite(got), np.isfinite(want))


CONSTANTS = [0.0, -0.0, 0.3, -7.0, 2.0**23, -(2.0**23), 1e20, 1e-20, 1e-40, np.inf, np.nan]
STEPS = [
    lambda y, c: y + c,
    lambda y, c: y - c,
    lambda y, c: y * c,
    lambda y, c: y * c,
    lambda y, c: y / c,
    lambda y, c: y + tf.Variable(np.full(y.shape[-1].value, c, np.float32)),
    lambda y, c: y + tf.Variable(np.full(y.shape.as_list(), c, np.float32)),
    lambda y, c: tf.nn.relu(y),
    lambda y, c: tf.nn.relu6(y),
]


@settings(properties, max_examples=150)
@given(
    st.sampled_from([1.0, 1e20, 1e-20]),
    st.lists(st.tuples(st.sampled_from(STEPS), st.sampled_from(CONSTANTS)), max_size=5),
)
def test_the_steps_after_a_product_overflow_and_cancel_as_they_do_alone(weight, steps):
    with tf.Graph().as_default():
        x, feeds = fed(6, 96)
        feeds[x] *= np.array([[0], [1e-30], [1e-15], [1], [1e7], [1e30]], np.float32)
        y = tf.matmul(x, np.eye(96, dtype=np.float32) * weight)
        for step, constant in steps:
            y = step(y, constant)
        assert_same(*both_ways(y, feeds))


def test_a_batch_norm_subtracts_a_far_mean_before_it_scales():
    x, feeds = fed(1, 4, 4, 16)
    feeds[x] = feeds[x] * 9 + 1e7
    y, ones = tf.nn.conv2d(x, np.eye(16, dtype=np.float32)[None, None], 1, "SAME"), np.ones(16, "f")
    y, *_ = tf.nn.fused_batch_norm(y, ones * 0.3, ones * 0, ones * 1e7, ones, is_training=False)
    assert_same(*both_ways(y, feeds))


def test_a_long_sum_is_scaled_whole():
    (a, feeds), (b, more) = fed(8, 5000), fed(5000, 32)
    got, want = both_ways((tf.matmul(a, b) + 1) * 3 + tf.Variable(floats(8, 32)), feeds | more)
    np.testing.assert_allclose(got, want, atol=1e-5 * abs(want).max())


@pytest.mark.parametrize("size", [1e-42, 1e37])
def test_a_filter_at_either_end_of_the_range_is_not_transformed(size):
    x, feeds = fed(1, 16, 16, 32)
    feeds[x] *= 1e15 if size < 1 else 1e-15
    got, want = both_ways(tf.nn.conv2d(x, floats(5, 5, 32, 32) * size, 1, "SAME"), feeds)
    np.testing.assert_allclose(got, want, atol=1e-5 * abs(want).max())


@pytest.mark.parametrize("function", [tf.tanh, tf.nn.relu, tf.nn.relu6, tf.sqrt, tf.negative])
def test_a_chain_keeps_the_sign_of_a_zero(function):
    x = tf.placeholder(tf.float32, [4, 32])
    assert_same(*both_ways(1 / function(x * 2), {x: np.tile([0.0, -0.0], (4, 16))}))


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_max_pooling_of_masked_values(padding):
    x, feeds = fed(1, 7, 7, 16)
    feeds[x][:, :4] = -np.inf
    y = tf.nn.max_pool(x, 3, 1, padding)
    for got, want in zip(*both_ways([y, *tf.gradients(y, x)], feeds), strict=True):
        np.testing.assert_array_equal(got, want)


def test_max_pooling_passes_over_nan_as_tensorflow_does():
    windows = [[9, np.nan, 2, 3], [1, 3, 2, np.nan], [np.nan] * 4, [-np.inf] * 4]
    x = tf.placeholder(tf.float32, [4, 2, 2, 16])
    feeds = {x: np.reshape(windows, (4, 2, 2, 1)).repeat(16, 3)}
    y = tf.nn.max_pool(x, 2, 2, "VALID")
    assert run(y, feeds)[..., 0].ravel().tolist() == [9, 3, tf.float32.min, tf.float32.min]
    slopes = run(tf.gradients(y, x)[0], feeds)[:2, ..., 0]
    assert slopes.reshape(2, 4).tolist() == [[1, 0, 0, 0], [0, 1, 0, 0]]


def test_a_nan_between_the_taps_of_a_dilated_window_stays_out_of_it():
    x, feeds = fed(1, 12, 12, 1)
    feeds[x][0, 6, 6] = np.nan
    y = tf.nn.depthwise_conv2d(x, floats(3, 3, 1, 1), [1] * 4, "SAME", rate=[2, 2])
    assert np.isnan(run(y, feeds)).sum() == 3 * 3
