"""The gradient of `Prod`, where the whole product is out of range or the axes are not known."""

import numpy as np
import pytest

import dfgraph as tf


@pytest.mark.parametrize(
    ("factors", "expected"),
    [
        ([1e25, 1e25, 1e-25], [1, 1, np.inf]),
        ([1e-25, 1e-25, 1e25], [1, 1, 0]),
        ([np.inf, 2, 3], [6, np.inf, np.inf]),
        ([2, 0, 3], [0, 6, 0]),
    ],
)
def test_a_factor_does_not_enter_its_own_gradient(factors, expected):
    x = tf.constant(factors, tf.float32)
    (gradient,) = tf.Session().run(tf.gradients(tf.reduce_prod(x), x))
    np.testing.assert_allclose(gradient, expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("shape", "axes"),
    [((2, 3, 4), [-1, 0]), ((2, 3, 4), 1), ((2, 3), []), ((), []), ((2, 0), [1]), ((0, 2), [1])],
)
def test_shape_and_axes_may_be_fed(shape, axes):
    x, along = tf.placeholder(tf.float64), tf.placeholder(tf.int32)
    value = np.random.default_rng(0).uniform(1, 2, shape)
    (gradient,) = tf.Session().run(
        tf.gradients(tf.reduce_prod(x, along), x), {x: value, along: axes}
    )
    expected = np.prod(value, tuple(np.int64(axes).flat), keepdims=True) / value
    np.testing.assert_allclose(gradient, expected, strict=True)
