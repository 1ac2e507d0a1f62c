"""Gradients at zeros, poles and the ends of a type's range, as TensorFlow 1.15 gives them."""

import numpy as np
import pytest

import dfgraph as tf


def slopes(function, *values, upstream=None, dtype=np.float32):
    xs = [tf.placeholder_with_default(np.array(each, dtype), None) for each in values]
    weights = None if upstream is None else np.array(upstream, dtype)
    return tf.Session().run(tf.gradients(function(*xs), xs, weights))


@pytest.mark.parametrize(
    ("function", "at_four"), [(tf.sqrt, 1 / 4), (tf.rsqrt, -1 / 16), (tf.reciprocal, -1 / 16)]
)
def test_an_upstream_zero_hides_a_pole(function, at_four):
    (found,) = slopes(function, [0, 4], upstream=[0, 1])
    assert found.tolist() == [0, at_four]


def test_the_norm_of_a_row_of_zeros_that_is_not_used_gives_no_nan():
    (found,) = slopes(lambda x: tf.norm(x, axis=1)[1], [[0, 0], [3, 4]])
    np.testing.assert_allclose(found, [[0, 0], [0.6, 0.8]], 1e-6)


def test_pow_scales_by_the_upstream_gradient_before_it_can_overflow():
    by_base, by_exponent = slopes(tf.pow, [2, 6], [15, 6], upstream=[1 / 512, 0], dtype=np.float16)
    assert by_base.tolist() == [480, 0]
    np.testing.assert_allclose(by_exponent, [64 * np.log(2), 0], 1e-3)


@pytest.mark.parametrize(("function", "expected"), [(tf.asin, np.inf), (tf.acos, -np.inf)])
def test_the_inverse_sine_and_cosine_are_vertical_at_both_ends(function, expected):
    assert slopes(function, [-1, 1])[0].tolist() == [expected, expected]


def test_igamma_at_zero_does_not_depend_on_its_order():
    assert slopes(tf.igamma, [0, 2], [0, 0])[0].tolist() == [0, 0]


def test_a_split_gets_the_gradient_of_its_own_elements_only():
    def grown(x, last):
        array = tf.TensorArray(tf.float32, 2, dynamic_size=True, infer_shape=False)
        return tf.square(array.split(x, [1, 2]).write(2, last).concat())

    assert [each.tolist() for each in slopes(grown, [1, 2, 3], [7])] == [[2, 4, 6], [14]]
