import os
import pickle
import subprocess

import numpy as np
import pytest
from dfgraph.contrib import layers, rnn, slim

import dfgraph as tf

IMAGES = np.random.default_rng(0).normal(size=[2, 4, 4, 3]).astype(np.float32)


def evaluate(fetches):
    with tf.train.MonitoredSession() as session:
        return session.run(fetches)


def names(variables):
    return [variable.op.name for variable in variables]


def test_slim_names_variables_as_its_checkpoints_do():
    defaults = {"weights_regularizer": slim.l2_regularizer(0.1), "outputs_collections": "ends"}
    with slim.arg_scope([slim.conv2d, slim.fully_connected], **defaults) as scope:
        x = slim.repeat(IMAGES, 2, slim.conv2d, 2, 3, scope="c")
    x = slim.separable_conv2d(x, None, 3, 2, normalizer_fn=slim.batch_norm)
    x = slim.flatten(slim.avg_pool2d(slim.conv2d_transpose(x, 1, 2, 2, biases_initializer=None), 2))
    with slim.arg_scope(scope):
        y = slim.softmax(slim.stack(x, slim.fully_connected, [3]))
    assert names(slim.get_model_variables()) == [
        *(f"c/c_{n}/{name}" for n in (1, 2) for name in ("weights", "biases")),
        "SeparableConv2d/depthwise_weights",
        *(
            f"SeparableConv2d/BatchNorm/{name}"
            for name in ("beta", "moving_mean", "moving_variance")
        ),
        "Conv2d_transpose/weights",
        "Stack/fully_connected_1/weights",
        "Stack/fully_connected_1/biases",
    ]
    ends = slim.utils.convert_collection_to_dict("ends")
    assert list(ends) == ["c/c_1", "c/c_2", "Stack/fully_connected_1"]
    assert len(slim.losses.get_regularization_losses()) == 3
    assert names(slim.get_variables_to_restore(["c"], ["c/c_1"])) == [
        "c/c_2/weights",
        "c/c_2/biases",
    ]
    np.testing.assert_allclose(evaluate(y).sum(1), 1, rtol=1e-6)


def test_bad_arguments_are_refused():
    with pytest.raises(ValueError, match="add_arg_scope"), slim.arg_scope([tf.add], name="x"):
        pass
    with pytest.raises(ValueError, match="integer"):
        layers.l2_regularizer(1)
    with pytest.raises(ValueError, match="must be among"):
        layers.optimize_loss(1.0, None, 0.1, "Newton")


@pytest.mark.parametrize("shape", [[32, 3], [8, 4, 3], [2, 4, 4, 3]])
def test_batch_norm_moves_its_averages_only_in_training(shape):
    training = tf.placeholder(tf.bool, [])
    y = layers.batch_norm(
        IMAGES.reshape(shape), 0.5, updates_collections=None, is_training=training
    )
    with tf.train.MonitoredSession() as session:
        np.testing.assert_allclose(session.run(y, {training: False}).flat, IMAGES.flat, 1e-3)
        np.testing.assert_allclose(session.run(y, {training: True}).std(), 1, 1e-2)
        mean = session.run(slim.get_unique_variable("BatchNorm/moving_mean"))
    np.testing.assert_allclose(mean, IMAGES.mean((0, 1, 2)) / 2, 1e-4)


@pytest.mark.parametrize(("norm", "axes"), [("layer", (1, 2, 3)), ("instance", (1, 2))])
def test_norms_of_each_example(norm, axes):
    expected = (IMAGES - IMAGES.mean(axes, keepdims=True)) / IMAGES.std(axes, keepdims=True)
    np.testing.assert_allclose(evaluate(getattr(layers, f"{norm}_norm")(IMAGES)), expected, 1e-3)


def test_optimize_loss_multiplies_and_then_clips():
    a, b = tf.Variable(0.0), tf.Variable(0.0)
    step = layers.optimize_loss(a + 4 * b, None, 1.0, "SGD", None, {a: 3.0}, clip_gradients=1.0)
    with tf.train.MonitoredSession() as session:
        session.run(step)
        np.testing.assert_allclose(session.run([a, b]), [-0.6, -0.8], 1e-6)


def test_slim_trains_saves_and_restores(tmp_path):
    v = slim.model_variable("v", initializer=0.0)
    slim.losses.mean_squared_error(v, 1.0)
    optimizer = tf.train.GradientDescentOptimizer(0.25)
    step = slim.learning.create_train_op(slim.losses.get_total_loss(), optimizer)
    assert slim.learning.train(step, tmp_path, number_of_steps=2) == 0.25
    with tf.Session(graph=tf.Graph()) as session:
        wanted = [tf.Variable(0.0, name="v"), tf.Variable(0.0, name="new")]
        slim.assign_from_checkpoint_fn(tf.train.latest_checkpoint(tmp_path), wanted, True)(session)
        assert wanted[0].eval() == 0.75


def test_sequence_loss_averages_by_weight():
    loss = tf.contrib.seq2seq.sequence_loss
    args = tf.zeros([1, 3, 2]), [[0, 1, 0]], [[1.0, 3.0, 0.0]]
    values = evaluate([loss(*args), loss(*args, False, False, True, True)])
    np.testing.assert_allclose(values, np.log(2) * np.array([1, 2]), 1e-6)


def test_stacked_bidirectional_layers():
    cells = [[rnn.LSTMBlockCell(2), rnn.GRUCell(3)] for _ in range(2)]
    dynamic, *_ = rnn.stack_bidirectional_dynamic_rnn(*cells, IMAGES[0], dtype=tf.float32)
    static, *_ = rnn.stack_bidirectional_rnn(
        *cells, tf.unstack(IMAGES[0], axis=1), dtype=tf.float32
    )
    np.testing.assert_allclose(*evaluate([dynamic, tf.stack(static, 1)]), atol=1e-6)


def test_weight_decay_waits_for_the_gradient_and_spares_other_variables():
    a, b = tf.Variable(2.0), tf.Variable(2.0)
    step = tf.contrib.opt.MomentumWOptimizer(0.5, 0.1, 0.0).minimize(a * b, decay_var_list=[a])
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        session.run(step)
        assert session.run([a, b]) == pytest.approx([0.8, 1.8])


def test_scheduled_sampling_feeds_the_embedding_of_what_it_drew():
    helper = tf.contrib.seq2seq.ScheduledEmbeddingTrainingHelper(
        tf.ones([2, 2, 1]), [2, 2], tf.constant([[5.0], [7.0]]), [1.0, 0.0]
    )
    ids = helper.sample(0, tf.constant([[-99.0, 0.0]] * 2), ())
    _, inputs, _ = helper.next_inputs(0, None, (), ids)
    with tf.Session() as session:
        assert [each.tolist() for each in session.run([ids, inputs])] == [[1, -1], [[7], [1]]]


def test_a_saved_vocabulary_cannot_call_a_function(tmp_path):
    class Call:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    (tmp_path / "words").write_bytes(pickle.dumps(Call()))
    with pytest.raises(ValueError, match="holds no VocabularyProcessor"):
        tf.contrib.learn.preprocessing.VocabularyProcessor.restore(tmp_path / "words")


def test_a_vocabulary_cannot_name_a_shell_as_its_tokenizer(tmp_path):
    processor = tf.contrib.learn.preprocessing.VocabularyProcessor
    processor(5, tokenizer_fn=subprocess.getoutput).save(tmp_path / "words")
    with pytest.raises(ValueError, match="getoutput, which is no tokenizer"):
        processor.restore(tmp_path / "words")
    assert not (tmp_path / "made").exists()


def test_old_addresses_lead_to_what_exists():
    assert tf.contrib.signal.stft is tf.signal.stft
    assert tf.contrib.data.group_by_window is tf.data.experimental.group_by_window
    whole = tf.data.Dataset.range(5).apply(tf.contrib.data.batch_and_drop_remainder(2))
    assert whole.output_shapes == [2]
