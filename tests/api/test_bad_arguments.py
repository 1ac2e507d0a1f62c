"""Arguments whose shape or value only a run can tell are lined up or refused, as known ones are."""

import numpy as np
import pytest

import dfgraph as tf

TABLE = np.float32([[2, 4], [6, 10]])
ZEROS = np.zeros((2, 2), np.float32)


def fed(build, *values):
    """Run `build` on placeholders of unknown rank."""
    arrays = [np.asarray(each) for each in values]
    arrays = [x.astype({"f": np.float32, "i": np.int32}[x.dtype.kind]) for x in arrays]
    with tf.Graph().as_default(), tf.Session() as session:
        holders = [tf.placeholder(each.dtype) for each in arrays]
        result = build(*holders)
        session.run(tf.local_variables_initializer())
        return session.run(result, dict(zip(holders, arrays, strict=True)))


@pytest.mark.parametrize(
    ("weights", "mean"),
    [
        (3.0, 5.5),
        ([1.0, 3.0], 6.75),
        ([[1.0], [3.0]], 6.75),
        ([[[1.0]], [[3.0]]], 6.75),
        ([[1.0, 3.0]], 6.25),
    ],
)
def test_a_metric_lines_up_weights_of_unknown_rank(weights, mean):
    assert fed(lambda w: tf.metrics.mean(TABLE, w)[1], weights) == mean
    assert fed(lambda x: tf.metrics.mean(x, weights)[1], TABLE) == mean
    assert fed(lambda x, w: tf.metrics.mean(x, w)[1], TABLE, weights) == mean


@pytest.mark.parametrize("shapes", [((4,), (4, 1)), ((4, 1), (4,)), ((2, 2), (2, 2))])
def test_a_metric_lines_up_labels_of_unknown_rank(shapes):
    labels, predictions = np.reshape([0, 1, 2, 3], shapes[0]), np.reshape([0, 1, 2, 0], shapes[1])
    assert fed(lambda *pair: tf.metrics.accuracy(*pair)[1], labels, predictions) == 0.75


def test_labels_of_unknown_rank_belong_to_a_row_each():
    scores = np.float32([[9, 1, 0], [0, 9, 1]])
    assert fed(lambda labels: tf.metrics.recall_at_k(labels, scores, 1)[1], [1, 0]) == 0


@pytest.mark.parametrize(("weights", "loss"), [(2.0, 11), ([[0.0], [1.0]], 8), ([[0.0, 1.0]], 7)])
def test_a_loss_takes_a_scalar_weight_or_weights_of_its_rank(weights, loss):
    assert fed(lambda w: tf.losses.absolute_difference(TABLE, ZEROS, w), weights) == loss


@pytest.mark.parametrize("shape", [(2,), (2, 1)])
def test_sparse_cross_entropy_drops_a_spare_axis(shape):
    def build(labels, weights):
        return tf.losses.sparse_softmax_cross_entropy(labels, ZEROS, weights, reduction="none")

    losses = fed(build, np.reshape([0, 1], shape), np.reshape([1.0, 3.0], shape))
    np.testing.assert_allclose(losses, np.log([2, 8]), 1e-6)


def test_a_fed_axis_may_count_from_the_end():
    product = fed(lambda axes: tf.tensordot(TABLE, TABLE, axes), [[-1], [-2]])
    np.testing.assert_array_equal(product, TABLE @ TABLE)


def sparse():
    return tf.SparseTensor([[0, 1]], [3], [2, 2])


def ones(*shape):
    return np.ones(shape, np.float32)


def ctc(blank):
    return tf.nn.ctc_loss_v2([[1]], ones(2, 1, 3), [1], [2], blank_index=blank)


def upsampled(shape):
    return tf.nn.atrous_conv2d_transpose(ones(1, 4, 4, 1), ones(2, 2, 1, 1), shape, 2, "SAME")


def entropy(labels):
    return tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=ones(2, 3, 4))


@pytest.mark.parametrize(
    ("build", "value", "message"),
    [
        (lambda w: tf.losses.huber_loss(TABLE, ZEROS, w), [1.0, 2.0], "weights can not"),
        (lambda x: tf.losses.compute_weighted_loss(x, [1.0, 2.0]), TABLE, "weights can not"),
        (lambda w: tf.losses.mean_pairwise_squared_error(TABLE, ZEROS, w), [1.0, 2.0], "weights"),
        (lambda w: tf.metrics.mean(ones(2, 2, 2), w)[1], [1.0, 2.0], "weights can not"),
        (lambda y: tf.metrics.recall_at_k(y, TABLE, 1)[1], [[1]], "a row for each"),
        (lambda axes: tf.tensordot(TABLE, TABLE, axes), [[0], [2]], "axis is out of range"),
        (lambda axes: tf.tensordot(TABLE, TABLE, axes), [[-3], [0]], "axis is out of range"),
        (lambda axes: tf.nn.sufficient_statistics(TABLE, axes)[0], [2], "axis is out of range"),
        (lambda axis: tf.sparse.expand_dims(sparse(), axis), 3, "axis is out of range"),
        (lambda size: tf.sparse.merge(sparse(), sparse(), size), 3, "vocab_size"),
        (lambda n: tf.sparse.slice(sparse(), [0, 0], tf.to_int64(n)), [1, -1], "negative"),
        (ctc, 3, "blank_index is out of range"),
        (upsampled, [1, 5, 4, 1], "output_shape"),
        (entropy, np.zeros((3, 2), int), "labels must have the shape"),
        (lambda n: tf.image.crop_to_bounding_box(ones(4, 4, 1), 1, 1, n, 2), -1, "target size"),
        (lambda x: tf.image.psnr(ones(2, 2, 3), x, 1.0), ones(2, 2, 1), "one size"),
        (tf.image.grayscale_to_rgb, ones(2, 2, 3), "last size"),
        (tf.image.rgb_to_yuv, ones(0, 2, 6), "last size"),
        (lambda step: tf.signal.frame(ones(9), 2, step), -1, "frame_step"),
        (lambda x: tf.gather_nd(x, [[0]], batch_dims=1), TABLE, "batch sizes"),
    ],
)
def test_a_bad_argument_fails_the_run(build, value, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        fed(build, value)
