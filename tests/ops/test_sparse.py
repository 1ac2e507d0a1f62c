"""What recorded cases cannot show of sparse tensors: feeding them, and gradients."""

import pytest

import dfgraph as tf


@pytest.mark.parametrize(
    ("shape", "static"), [(None, None), ([None, 2], (None, None)), ([2, 2], (2, 2))]
)
def test_a_sparse_placeholder_takes_a_triple(shape, static):
    with tf.Graph().as_default(), tf.Session() as session:
        x = tf.sparse_placeholder(tf.int32, shape, "x")
        dense = tf.sparse_tensor_to_dense(x)
        assert [part.op.name for part in x.components()] == ["x/indices", "x/values", "x/shape"]
        assert dense.dims == static
        assert session.run(dense, {x: ([[1, 0]], [7], [2, 2])}).tolist() == [[0, 0], [7, 0]]


@pytest.mark.parametrize(("values", "expected"), [([0.0, 0.0], [2, 8]), (0.0, 10)])
def test_gradient_is_split_between_the_values_and_the_default(values, expected):
    with tf.Graph().as_default(), tf.Session() as session:
        dense = tf.sparse_to_dense([1, 3], [4], values)
        grads = dense.op.spec.grad(tf.constant([1.0, 2, 4, 8]), dense, *dense.op.inputs)
        of_values, of_default = session.run(grads[2:])
        assert (of_values.tolist(), of_default) == (expected, 5)
