"""What recorded cases cannot show of the random ops: seeds, sessions, threads and entropy."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import dfgraph as tf
from dfgraph.ops.random.philox import Philox


@pytest.fixture(autouse=True)
def new_graph():
    with tf.Graph().as_default():
        yield


def test_philox_gives_the_published_answer_for_zeros():
    assert Philox(0, 0).words(4).tolist() == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]


def test_a_long_draw_continues_the_same_stream():
    start = Philox(5, 7)
    np.testing.assert_array_equal(start.words(40_000)[-8:], start.skipped(9998).words(8))


@pytest.mark.parametrize(
    ("graph_seed", "op_seed", "expected"),
    [
        (None, None, (None, None)),
        (None, -2, (87654321, 2147483645)),
        (5, None, (5, 1)),
        (2**40, 2**33, (512, 4)),
        (0, 0, (0, 2147483647)),
    ],
)
def test_seeds_combine(graph_seed, op_seed, expected):
    tf.set_random_seed(graph_seed)
    tf.constant(1)
    assert tf.get_seed(op_seed) == expected


def test_a_node_has_one_stream_per_session_whatever_is_fetched():
    x = tf.random_uniform([3], seed=1)
    one, other = tf.Session(), tf.Session()
    expected = [one.run(x), one.run(x)]
    np.testing.assert_array_equal([other.run(x), -other.run(-x)], expected)
    assert not np.array_equal(*expected)


def test_threads_share_out_the_stream():
    x = tf.random_uniform([], dtype=tf.float64, seed=1)
    alone, shared = tf.Session(), tf.Session()
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(shared.run, [x] * 64)) == sorted(map(alone.run, [x] * 64))


@pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16, tf.float32, tf.float64])
@pytest.mark.parametrize(
    ("sample", "mean", "deviation", "bound"),
    [
        (tf.random_uniform, 0.5, 0.289, 1),
        (tf.random_normal, 0, 1, 9),
        (tf.truncated_normal, 0, 0.88, 2),
    ],
)
def test_unseeded_values_follow_their_distribution(sample, mean, deviation, bound, dtype):
    x = sample([40_001], dtype=dtype)
    values, others = tf.Session().run(x), tf.Session().run(x)
    assert values.dtype == dtype.numpy
    assert not np.array_equal(values, others)
    values = values.astype(float)
    assert (values.mean(), values.std()) == pytest.approx((mean, deviation), abs=0.04)
    assert np.abs(values).max() <= bound


def test_unseeded_choices_cover_their_range():
    dice = tf.random_uniform([999], 1, 7, tf.int32)
    classes = tf.multinomial([[0, -np.inf, 1]], 999)
    dice, classes, order = tf.Session().run([dice, classes, tf.random_shuffle(np.arange(50))])
    assert set(dice) == {1, 2, 3, 4, 5, 6}
    assert set(classes[0]) == {0, 2}
    assert list(order) != sorted(order) == list(range(50))


def test_nodes_have_tensorflows_names():
    tf.random_normal([2])
    parts = ["/shape", "/mean", "/stddev", "/RandomStandardNormal", "/mul", ""]
    assert list(tf.get_default_graph().operations) == [f"random_normal{part}" for part in parts]


def test_gamma_draws_move_with_alpha_as_their_mean_does():
    alpha = tf.constant([0.5, 3.0, 20.0])
    means = tf.reduce_mean(tf.random_gamma([20_000], alpha, beta=2.0, seed=1), 0)
    with tf.Session() as session:
        np.testing.assert_allclose(session.run(tf.gradients(means, alpha))[0], 0.5, rtol=0.03)
