"""What recorded cases cannot show of the numeric ops: static shapes, spellings and bad input."""

import numpy as np
import pytest

import dfgraph as tf
from dfgraph.core.building import apply


@pytest.fixture
def x():
    with tf.Graph().as_default():
        yield tf.placeholder(tf.float32, [None, 4, 6])


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (lambda x: tf.reduce_mean(tf.placeholder(tf.float32)), []),
        (lambda x: tf.zeros([tf.placeholder(tf.int32), 128]), [None, 128]),
        (lambda x: tf.einsum("...i,ji->...j", x, tf.ones([5, 6])), [None, 4, 5]),
        (lambda x: tf.tensordot(x, tf.ones([4, 2]), [[1], [0]]), [None, 6, 2]),
        (lambda x: tf.norm(x, axis=1), [None, 6]),
        (lambda x: tf.sort(x, 1), [None, 4, 6]),
        (lambda x: tf.repeat(x, 2, axis=1), [None, 8, 6]),
        (lambda x: tf.sequence_mask(tf.argmax(x, 2), 9), [None, 4, 9]),
        (lambda x: tf.random_crop(x, [1, 2, 3]), [1, 2, 3]),
        (lambda x: tf.signal.stft(x, 3, 1), [None, 4, 4, 3]),
        (lambda x: tf.parallel_stack([x, x]), [2, None, 4, 6]),
        (lambda x: tf.batch_matrix_diag(x), [None, 4, 6, 6]),
    ],
)
def test_static_shape(x, build, expected):
    assert build(x).shape.as_list() == expected


def test_static_shapes_broadcast(x):
    assert tf.broadcast_static_shape(x.shape, tf.TensorShape([4, 1])).as_list() == [None, 4, 6]


def test_a_gradient_needs_no_shapes_at_run_time_if_static_ones_decide(x):
    bias = tf.ones([6])
    tf.gradients(2 * (x + bias), [x, bias], [x])
    assert "BroadcastGradientArgs" not in {each.type for each in x.graph.get_operations()}


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda x: tf.einsum("ij->i", x), "rank 3"),
        (lambda x: tf.einsum("ijk->il", x), "'l' is in no input"),
        (lambda x: tf.einsum("...k->k", x), "needs an ellipsis"),
        (lambda x: tf.einsum("i+j", x), "not an einsum equation"),
        (lambda x: tf.tensordot(x, x, [[1, 2], [1]]), "not compatible"),
        (lambda x: tf.sort(x, direction="UP"), "ASCENDING or DESCENDING"),
        (lambda x: tf.meshgrid(x, indexing="yx"), "'xy' or 'ij'"),
        (lambda x: tf.signal.dct(x, type=5), "type 5"),
    ],
)
def test_a_bad_argument_is_named(x, build, message):
    with pytest.raises(ValueError, match=message):
        build(x)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: tf.cholesky(-np.eye(2)), "not positive definite"),
        (lambda: tf.matrix_solve(np.ones((2, 2)), np.eye(2)), "not invertible"),
        (lambda: tf.linalg.lu(np.zeros((2, 2))), "not invertible"),
        (lambda: tf.confusion_matrix([3], [0], 2), r"3 is not in \[0, 2\)"),
        (lambda: tf.histogram_fixed_width([1.0], [2.0, 2.0]), "rising range"),
        (lambda: tf.random_poisson(-1.0, [2]), "lam"),
    ],
)
def test_bad_values_fail_the_run(x, build, message):
    result = build()
    with tf.Session() as session, pytest.raises(tf.errors.InvalidArgumentError, match=message):
        session.run(result)


def test_clipping_and_casting_keep_a_gradient_sparse(x):
    slices = tf.IndexedSlices(tf.constant([[3.0], [-0.5]]), tf.constant([1, 1]))
    clipped = tf.Session().run(tf.cast(tf.clip_by_value(slices, -1, 1), tf.float64))
    assert clipped.values.dtype == np.float64
    assert (clipped.values.tolist(), clipped.indices.tolist()) == ([[1], [-0.5]], [1, 1])


@pytest.mark.parametrize("order", [1, -1])
def test_an_op_type_and_its_old_name_stay_apart(x, order):
    types = ["MatrixDeterminant", "BatchMatrixDeterminant"][::order]
    assert [apply(each, x[..., :4]).op.type for each in types] == types


def test_the_band_of_an_empty_batch_needs_no_memory(x):
    band = tf.matrix_band_part(tf.zeros([0, 1 << 24, 1 << 24]), 0, 0)
    assert tf.Session().run(band).shape == (0, 1 << 24, 1 << 24)


def test_a_temporary_variable_keeps_to_the_size_limit(x):
    huge = apply("TemporaryVariable", shape=[1 << 20, 1 << 20], dtype=tf.float32)
    with pytest.raises(tf.errors.OpError, match="tensor_bytes"):
        tf.Session().run(huge)


@pytest.mark.parametrize("where", [tf.where, tf.where_v2])
def test_a_large_selection_keeps_every_bit(where):
    rng = np.random.default_rng(0)
    t, e = rng.choice(np.float32([np.nan, np.inf, -0.0, 0.0, 1.5]), (2, 70, 70))
    condition = rng.random((70, 70)) < 0.5
    got = tf.Session().run(where(condition, tf.transpose(t), e))
    assert got.tobytes() == np.where(condition, t.T, e).tobytes()


@pytest.mark.parametrize(
    ("values", "value_range", "expected"),
    [
        ([2**31 - 1], [-5, 5], [0, 0, 0, 1]),
        ([0, 2**31 - 1], [1 - 2**31, 2**31 - 1], [0, 0, 1, 1]),
        ([-3e38, 1e38, 3e38], [-3e38, 3e38], [1, 0, 1, 1]),
    ],
)
def test_a_histogram_takes_values_further_apart_than_their_type_holds(
    x, values, value_range, expected
):
    assert tf.Session().run(tf.histogram_fixed_width(values, value_range, 4)).tolist() == expected


def test_float64_mel_filters_keep_every_digit_of_their_edges(x):
    filters = tf.signal.linear_to_mel_weight_matrix(2, 5, 8000, 80.1, 3800.3, tf.float64)
    from_tensorflow = [0.6665251856808575, 0.3334748143191424]
    np.testing.assert_allclose(tf.Session().run(filters)[1], from_tensorflow, rtol=1e-13)
