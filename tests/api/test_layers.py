import numpy as np
import pytest

import dfgraph as tf
from tests.ops.harness import floats

ONES = tf.ones_initializer()


def run(fetches, feeds=None):
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        return session.run(fetches, feeds)


def variables():
    return {v.op.name: v.shape.as_list() for v in tf.global_variables()}


def test_dense_works_on_the_last_axis():
    x = floats(2, 3, 4)
    layer = tf.layers.Dense(5, "relu", bias_initializer=ONES)
    output, (kernel, bias) = run([layer(x), layer.weights])
    np.testing.assert_allclose(output, np.maximum(x @ kernel + bias, 0), atol=1e-5)
    assert (layer.name, layer.count_params()) == ("dense", 25)
    assert layer.compute_output_shape([None, 4]).as_list() == [None, 5]


def test_a_second_pass_through_a_scope_finds_the_same_layers():
    x = tf.placeholder(tf.float32, [None, 3])
    for reuse in (False, True):
        with tf.variable_scope("net", reuse=reuse):
            hidden = tf.layers.dense(x, 2, use_bias=False, kernel_regularizer=tf.nn.l2_loss)
            tf.layers.dense(hidden, 1, use_bias=False)
    assert variables() == {"net/dense/kernel": [3, 2], "net/dense_1/kernel": [2, 1]}
    assert len(tf.get_collection(tf.GraphKeys.REGULARIZATION_LOSSES)) == 1


def test_a_functions_name_is_exact_and_a_classes_is_numbered():
    x = tf.zeros([1, 3])
    assert tf.layers.dense(x, 2, name="d").name == "d/BiasAdd:0"
    tf.layers.dense(x, 2, name="d", reuse=True)
    with pytest.raises(ValueError, match="already exists"):
        tf.layers.dense(x, 2, name="d")
    tf.layers.Dense(2, name="d")(x)
    assert list(variables()) == ["d/kernel", "d/bias", "d_1/kernel", "d_1/bias"]


@pytest.mark.parametrize(
    ("name", "options", "sizes", "kernel"),
    [
        ("conv1d", {"padding": "causal", "dilation_rate": 2}, [6], [3, 2, 4]),
        ("conv2d", {"strides": 2, "padding": "SAME"}, [3, 3], [3, 3, 2, 4]),
        ("conv3d", {}, [4, 4, 4], [3, 3, 3, 2, 4]),
        ("conv2d_transpose", {"strides": (2, 4)}, [13, 24], [3, 3, 4, 2]),
        ("conv3d_transpose", {"strides": 2, "padding": "same"}, [12] * 3, [3, 3, 3, 4, 2]),
        ("separable_conv1d", {"strides": 2, "depth_multiplier": 5}, [2], [3, 2, 5]),
        ("separable_conv2d", {"dilation_rate": 2}, [2, 2], [3, 3, 2, 1]),
    ],
)
def test_convolutions_agree_in_both_layouts(name, options, sizes, kernel):
    layer, x = getattr(tf.layers, name), floats(1, *[6] * len(sizes), 2)
    last = layer(x, 4, 3, bias_initializer=tf.random_normal_initializer(), **options)
    first = layer(np.moveaxis(x, -1, 1), 4, 3, data_format="channels_first", reuse=True, **options)
    assert last.shape.as_list() == [1, *sizes, 4]
    assert tf.global_variables()[0].shape.as_list() == kernel
    last, first = run([last, first])
    np.testing.assert_allclose(last, np.moveaxis(first, 1, -1), atol=1e-5)


def test_a_causal_convolution_sees_no_later_step():
    x = np.arange(4, dtype=np.float32).reshape(1, 4, 1)
    output = tf.layers.conv1d(x, 1, 2, padding="causal", kernel_initializer=ONES)
    np.testing.assert_array_equal(run(output).ravel(), [0, 1, 3, 5])


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize(("kind", "reduce"), [("max", np.max), ("average", np.mean)])
def test_pooling(kind, reduce, rank):
    x = floats(2, *[2] * rank, 3)
    pooled = tf.layers.flatten(getattr(tf.layers, f"{kind}_pooling{rank}d")(x, 2, 2))
    np.testing.assert_allclose(run(pooled), reduce(x, tuple(range(1, rank + 1))), atol=1e-6)


def test_dropout_follows_a_flag_that_is_fed():
    training = tf.placeholder_with_default(False, [])
    output = tf.layers.dropout(tf.ones([100]), 0.5, seed=1, training=training)
    assert set(run(output)) == {1}
    assert set(run(output, {training: True})) == {0, 2}


@pytest.mark.parametrize(("shape", "ddof"), [((6, 2), 0), ((3, 2, 1, 2), 1)])
def test_batch_normalization_moves_its_averages_only_in_training(shape, ddof):
    x, training = floats(*shape), tf.placeholder(tf.bool, [])
    layer = tf.layers.BatchNormalization(momentum=0.75)
    output, rows = layer(x, training=training), x.reshape(-1, 2)
    updates = tf.get_collection(tf.GraphKeys.UPDATE_OPS)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        trained, _ = session.run([output, updates], {training: True})
        inferred, (mean, variance) = session.run([output, updates], {training: False})
    np.testing.assert_allclose(trained, (x - rows.mean(0)) / np.sqrt(rows.var(0) + 1e-3), 1e-4)
    np.testing.assert_allclose(mean, rows.mean(0) / 4, 1e-5)
    # Images take the fused op, whose variance is the unbiased one.
    np.testing.assert_allclose(variance, 0.75 + rows.var(0, ddof=ddof) / 4, 1e-5)
    np.testing.assert_allclose(inferred, (x - mean) / np.sqrt(variance + 1e-3), 1e-4)


def test_a_frozen_layer_has_nothing_to_train_or_update():
    tf.layers.batch_normalization(tf.zeros([2, 3]), training=True, trainable=False)
    assert len(variables()) == 4
    assert tf.trainable_variables() == tf.get_collection(tf.GraphKeys.UPDATE_OPS) == []


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda x: tf.layers.dense(x, 1), "needs to know axis -1"),
        (lambda x: tf.layers.conv1d(x, 1, 1, padding="full"), "padding must be one of"),
        (lambda x: tf.layers.conv2d(x, 1, [1, 1, 1]), "kernel_size must be"),
        (lambda x: tf.layers.max_pooling2d(x, 2, 2), "must be rank 4"),
    ],
)
def test_bad_arguments(build, message):
    with pytest.raises(ValueError, match=message):
        build(tf.placeholder(tf.float32, [2, 3, None]))
