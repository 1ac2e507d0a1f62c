"""What no recorded case can show: old spellings, layouts TensorFlow's CPU lacks, and draws."""

import numpy as np
import pytest

import dfgraph as tf
from tests.ops.cases.nn_conv import imported
from tests.ops.harness import floats


def run(fetches, feeds=None):
    with tf.Session() as session:
        session.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
        return session.run(fetches, feeds)


def assert_same(a, b):
    for left, right in zip(*run([a, b]), strict=True):
        np.testing.assert_allclose(left, right, 1e-4, 1e-4)


@pytest.mark.parametrize(
    ("formats", "build"),
    [
        ("NWC NCW", lambda x, f: tf.nn.conv1d(x, floats(3, 4, 2), 2, "SAME", data_format=f)),
        ("NHWC NCHW", lambda x, f: tf.nn.conv2d(x, floats(3, 2, 4, 2), [2, 1], "SAME", True, f)),
        ("NHWC NCHW", lambda x, f: tf.nn.pool(x, [2, 2], "MAX", "VALID", [2, 1], data_format=f)),
        ("NDHWC NCDHW", lambda x, f: tf.nn.conv3d(x, floats(2, 2, 2, 4, 3), 1, "SAME", f)),
        ("NDHWC NCDHW", lambda x, f: tf.nn.avg_pool3d(x, 2, [1, 2, 1], "SAME", f)),
    ],
)
def test_channels_first_agrees_with_channels_last(formats, build):
    last, first = formats.split()
    x = tf.constant(floats(*(2, 5, 3, 4)[: len(last) - 1], 4))
    moved = tf.transpose(x, [last.index(axis) for axis in first])
    back = tf.transpose(build(moved, first), [first.index(axis) for axis in last])
    assert_same(*[[y, *tf.gradients(tf.sin(y), x)] for y in (build(x, last), back)])


def test_dilated_pooling_takes_sizes_known_only_in_the_run():
    x = tf.placeholder(tf.float32, [1, None, 1])
    pooled = tf.nn.pool(x, [2], "MAX", "VALID", [2])
    assert run(pooled, {x: np.reshape([1, 5, 2, 0, 4], (1, 5, 1))}).ravel().tolist() == [2, 5, 4]


@pytest.mark.parametrize("scaled", [False, True])
def test_the_oldest_batch_norm_op_agrees_with_plain_arithmetic(scaled):
    vectors = [floats(3, low=0.5, seed=seed) for seed in range(4)]
    inputs = [tf.constant(each) for each in (floats(2, 2, 2, 3), *vectors)]
    attrs = {"variance_epsilon": 0.1, "scale_after_normalization": scaled}
    attrs |= zip(("t", "m", "v", "beta", "gamma"), inputs, strict=True)
    builders = (
        tf.raw_ops.BatchNormWithGlobalNormalization,
        tf.nn.batch_norm_with_global_normalization,
    )
    outputs = [build(**attrs) for build in builders]
    assert_same(*[[y, *tf.gradients(tf.sin(y), inputs[: 4 + scaled])] for y in outputs])


def test_the_argument_orders_of_0x_work():
    logits, classes = floats(2, 3), [[2], [0]]
    onehot, weights = np.eye(3, dtype=np.float32)[[2, 0]], floats(4, 3)
    sampling = {"num_sampled": 1, "num_classes": 4, "sampled_values": ([1], [[0.5], [0.5]], [0.5])}
    old = [
        tf.nn.softmax_cross_entropy_with_logits(logits, onehot),
        tf.nn.sparse_softmax_cross_entropy_with_logits(logits, [2, 0]),
        tf.nn.nce_loss(weights, floats(4), logits, classes, **sampling),
    ]
    new = [
        *[tf.nn.softmax_cross_entropy_with_logits_v2(onehot, logits)] * 2,
        tf.nn.nce_loss(weights, floats(4), labels=classes, inputs=logits, **sampling),
    ]
    assert_same(old, new)


def test_fixed_unigrams_from_a_file_are_drawn_in_proportion(tmp_path):
    path = tmp_path / "vocabulary.csv"
    path.write_text("the,81\ncat,9\nsat,0\n", encoding="utf-8")
    sample = tf.nn.fixed_unigram_candidate_sampler(
        [[1]], 1, 8000, False, 4, str(path), 0.5, 1, seed=1
    )
    shares = np.bincount(run(sample.sampled_candidates), minlength=4) / 8000
    np.testing.assert_allclose(shares, [0, 0.75, 0.25, 0], 0.05)


def test_a_restricted_session_reads_no_vocabulary_from_elsewhere(tmp_path):
    path = tmp_path / "vocabulary.csv"
    path.write_text("the,1\n", encoding="utf-8")
    sample = tf.nn.fixed_unigram_candidate_sampler([[0]], 1, 1, False, 1, str(path))
    with tf.Session() as session, pytest.raises(tf.errors.PermissionDeniedError):
        session.restrict_files([])
        session.run(sample)


def test_unseeded_unique_candidates_do_not_repeat():
    sample = tf.nn.log_uniform_candidate_sampler([[0]], 1, 50, True, 50)
    assert sorted(run(sample.sampled_candidates)) == list(range(50))


def test_unique_candidates_need_enough_classes_with_weight():
    sample = tf.nn.fixed_unigram_candidate_sampler([[0]], 1, 2, True, 3, unigrams=[1, 0, 0])
    with pytest.raises(tf.errors.InvalidArgumentError, match="2 distinct classes from 1"):
        run(sample)


def test_losses_and_regularizers_add_up_by_scope():
    tf.get_variable("w", initializer=[3.0], regularizer=tf.nn.l2_loss)
    tf.losses.mean_squared_error([0], [2], scope="near")
    tf.losses.absolute_difference([0], [10], scope="far")
    tf.losses.absolute_difference([0], [100], loss_collection=None)
    totals = [tf.losses.get_total_loss(), tf.losses.get_total_loss(False, scope="near")]
    assert run(totals) == [18.5, 4]


def test_metrics_name_their_variables_and_join_collections():
    value, update = tf.metrics.accuracy([1], [1], None, ["values"], ["updates"])
    tf.metrics.precision([1], [1])
    assert (tf.get_collection("values"), tf.get_collection("updates")) == ([value], [update])
    assert [each.op.name for each in tf.get_collection(tf.GraphKeys.METRIC_VARIABLES)] == [
        "accuracy/total",
        "accuracy/count",
        "precision/true_positives/count",
        "precision/false_positives/count",
    ]
    assert not tf.global_variables()


def test_metrics_line_up_inputs_of_unknown_rank():
    labels, predictions = tf.placeholder(tf.int32), tf.placeholder(tf.int32)
    _, update = tf.metrics.accuracy(labels, predictions)
    assert run(update, {labels: [[1], [2]], predictions: [1, 2]}) == 1


def test_auc_refuses_predictions_that_are_not_probabilities():
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"must be in \[0, 1\]"):
        run(tf.metrics.auc([1, 0], [2.5, 0.1])[1])


@pytest.mark.parametrize(
    ("strategy", "rows"), [("div", [0, 1, 2, 3, 4]), ("mod", [0, 3, 1, 4, 2])], ids=["div", "mod"]
)
def test_a_partitioned_variable_is_looked_up_as_its_shards(strategy, rows):
    values = floats(5, 2)
    table = tf.get_variable("table", initializer=values, partitioner=tf.fixed_size_partitioner(2))
    found = tf.nn.embedding_lookup(table, [0, 1, 2, 3, 4], strategy)
    np.testing.assert_array_equal(run(found), values[rows])


def test_beams_are_traced_back_from_their_last_step():
    ids = np.int32([[1, 2, 3], [4, 5, 0], [7, 8, 9], [1, 1, 1]])[:, None]
    parents = np.int32([[0, 0, 0], [0, 1, 1], [2, 1, 0], [-1, -1, -1]])[:, None]
    given = {"step_ids": ids, "parent_ids": parents, "end_token": 0}
    beams = run(tf.raw_ops.GatherTree(max_sequence_lengths=[3], **given))
    assert beams[:, 0].T.tolist() == [[2, 0, 0, 0], [2, 5, 8, 0], [1, 4, 9, 0]]
    with pytest.raises(tf.errors.InvalidArgumentError, match="parent ids at step 3"):
        run(tf.raw_ops.GatherTree(max_sequence_lengths=[4], **given))


@pytest.mark.parametrize("kind", [b"GeluExact", b"GeluApproximate"])
def test_a_fused_product_may_end_in_gelu(kind):
    x = tf.constant(floats(3, 2))
    attrs = {"num_args": {"i": 0}, "fused_ops": {"list": {"s": [kind]}}}
    fused = imported(tf, "_FusedMatMul", [x, tf.eye(2)], **attrs)
    np.testing.assert_allclose(*run([fused[0], x * (1 + tf.erf(x / 2**0.5)) / 2]), atol=1e-3)


def test_zero_fraction_counts_false():
    assert run(tf.nn.zero_fraction([True, False, False, False])) == 0.75
