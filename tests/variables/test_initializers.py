"""What each initializer draws."""

import numpy as np
import pytest

import dfgraph as tf

SHAPE = [2, 5, 30, 50]  # 300 inputs and 500 outputs.
init = tf.initializers


def drawn(initializer, shape=None, dtype=None):
    v = tf.get_variable("v", shape, dtype, initializer)
    with tf.Session():
        v.initializer.run()
        return v.eval()


@pytest.mark.parametrize(
    ("initializer", "mean", "variance"),
    [
        (None, 0, 1 / 400),
        (init.glorot_normal(), 0, 1 / 400),
        (init.he_normal(), 0, 2 / 300),
        (init.he_uniform(), 0, 2 / 300),
        (init.lecun_normal(), 0, 1 / 300),
        (init.lecun_uniform(), 0, 1 / 300),
        (init.variance_scaling(3, "fan_out", "untruncated_normal"), 0, 3 / 500),
        (init.uniform_unit_scaling(2), 0, 4 / 300),
        (init.random_uniform(1, 4), 2.5, 0.75),
        (init.random_normal(1, 2), 1, 4),
        (init.truncated_normal(1, 2), 1, 4 * 0.7737),
    ],
)
def test_moments(initializer, mean, variance):
    tf.set_random_seed(1)
    values = drawn(initializer, SHAPE)
    assert values.mean() == pytest.approx(mean, abs=0.04 * variance**0.5)
    assert values.var() == pytest.approx(variance, rel=0.04)


@pytest.mark.parametrize(
    ("initializer", "expected"),
    [
        (init.zeros, [[0, 0, 0], [0, 0, 0]]),
        (init.ones(), [[1, 1, 1], [1, 1, 1]]),
        (init.constant([1, 2]), [[1, 2, 2], [2, 2, 2]]),
        (init.identity(3), [[3, 0, 0], [0, 3, 0]]),
        (lambda shape, dtype: tf.constant(4, dtype, shape), [[4, 4, 4], [4, 4, 4]]),
    ],
)
def test_fixed_values(initializer, expected):
    values = drawn(initializer, [2, 3], tf.float64)
    assert (values.dtype, values.tolist()) == (np.float64, expected)


def test_zeros_initializer_takes_a_shape_as_in_0x():
    assert drawn(tf.zeros_initializer([2])).tolist() == [0, 0]


@pytest.mark.parametrize("shape", [[2, 3], [3, 2], [2, 2, 5]])
def test_orthogonal_along_the_shorter_side(shape):
    matrix = drawn(init.orthogonal(2.0), shape).reshape(-1, shape[-1])
    np.testing.assert_allclose(np.linalg.svd(matrix, compute_uv=False), 2, rtol=1e-5)


def test_orthogonal_needs_a_matrix():
    with pytest.raises(ValueError, match="at least rank 2"):
        init.orthogonal()([3])


def test_config_rebuilds_an_initializer():
    config = init.glorot_uniform(seed=3).get_config()
    assert config == {"seed": 3, "dtype": "float32"}
    assert vars(init.glorot_uniform.from_config(config)) == vars(init.glorot_uniform(3))


@pytest.mark.parametrize("arguments", [{"scale": 0}, {"mode": "in"}, {"distribution": "flat"}])
def test_variance_scaling_checks_its_arguments(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        init.variance_scaling(**arguments)
