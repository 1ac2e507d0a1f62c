"""Which paths a gradient takes, and how they add up."""

import numpy as np

import dfgraph as tf


def test_sparse_gradients_add_up_whatever_the_type_of_their_indices():
    x = tf.zeros([3])
    y = tf.gather(x, np.int32([0, 2])) + tf.gather(x, np.int64([2, 2]))
    (gradient,) = tf.gradients(y, x)
    assert isinstance(gradient, tf.IndexedSlices)
    assert tf.Session().run(tf.convert_to_tensor(gradient)).tolist() == [1, 0, 3]


def test_what_depends_only_on_a_stop_needs_no_gradient():
    x = tf.constant(3.0)
    stop = x * x
    with x.graph.gradient_override_map({"Neg": "NeverRegistered"}):
        factor = -stop
    assert tf.Session().run(tf.gradients(x * factor, x, stop_gradients=[stop])) == [-9]
