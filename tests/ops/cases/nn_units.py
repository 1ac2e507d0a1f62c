"""Activations, biases, normalisation, dropout and embeddings."""

import numpy as np

from tests.ops.cases.nn_conv import differentiated, imported
from tests.ops.cases.nn_pool import twice
from tests.ops.harness import case, floats, ints

X, IMAGES = floats(3, 4, low=-7, high=7), floats(2, 3, 2, 4)
SCALE, OFFSET, MEAN = floats(4, seed=1), floats(4, seed=2), floats(4, seed=3)
VARIANCE = floats(4, low=0.5)
TABLE, IDS = floats(7, 3), np.array([[6, 0, 3], [3, 2, 5]])
ACTIVATIONS = [
    "relu",
    "relu6",
    "leaky_relu",
    "elu",
    "selu",
    "softplus",
    "crelu",
    "softmax",
    "log_softmax",
]


def batch_norm(version, is_training):
    def build(tf, x, scale, offset):
        statistics = (
            {"mean": [], "variance": []} if is_training else {"mean": MEAN, "variance": VARIANCE}
        )
        op = getattr(tf.raw_ops, f"FusedBatchNorm{version}")
        return op(x=x, scale=scale, offset=offset, is_training=is_training, **statistics)[0]

    return differentiated(f"batch_norm{version}_{is_training}", build, IMAGES, SCALE, OFFSET)


def oldest_batch_norm(tf, *inputs):
    attrs = {"variance_epsilon": {"f": 0.1}, "scale_after_normalization": {"b": True}}
    return imported(tf, "BatchNormWithGlobalNormalization", inputs, 8, **attrs)


def split_lookup(strategy):
    def build(tf, table):
        parts = [table[:3], table[3:5], table[5:]]
        return tf.nn.embedding_lookup(parts, IDS, strategy, max_norm=1.5)

    return case(f"lookup_{strategy}", build, TABLE)


def sparse_lookup(tf, table, values):
    places = [[0, 0], [0, 2], [2, 1], [2, 2]]
    ids = tf.SparseTensor(places, tf.constant([1, 4, 4, 6], tf.int64), [3, 3])
    return [
        tf.nn.embedding_lookup_sparse(table, ids, weights, combiner=combiner)
        for weights in (None, tf.SparseTensor(places, values, [3, 3]))
        for combiner in ("sum", "mean", "sqrtn")
    ]


def safe_lookup(tf, table):
    places = [[0, 0, 0], [0, 0, 2], [0, 1, 1], [1, 0, 0], [1, 0, 1]]
    ids = tf.SparseTensor(places, tf.constant([1, 4, -1, 6, 2], tf.int64), [2, 2, 3])
    weights = tf.SparseTensor(places, [1.0, 2.0, 1.0, -1.0, 3.0], [2, 2, 3])
    lookup = tf.nn.safe_embedding_lookup_sparse
    return [lookup(table, ids), lookup(table, ids, weights, "sqrtn", default_id=5)]


def statistics(tf, x):
    found = tf.nn.sufficient_statistics(x, [0, 2], 0.5)
    return [found, tf.nn.normalize_moments(*found)]


def oldest_batch_norm_grad(tf, x, mean, variance, gamma):
    op_type, inputs = "BatchNormWithGlobalNormalizationGrad", (x, mean, variance, gamma, tf.sin(x))
    attrs = {"variance_epsilon": {"f": 0.1}}
    return [
        imported(tf, op_type, inputs, 8, 5, scale_after_normalization={"b": scales}, **attrs)
        for scales in (False, True)
    ]


CASES = [
    case("oldest_norm_grad", oldest_batch_norm_grad, IMAGES, MEAN, VARIANCE, SCALE, grad=False),
    *[twice(name, lambda tf, x, name=name: getattr(tf.nn, name)(x), X) for name in ACTIVATIONS],
    differentiated("softsign", lambda tf, x: tf.nn.softsign(x), X),
    case("swish", lambda tf, x: tf.nn.swish(x), X),
    case("softmax_axis", lambda tf, x: [tf.nn.softmax(x, 1), tf.nn.log_softmax(x, dim=0)], IMAGES),
    differentiated("bias", lambda tf, x, b: tf.nn.bias_add(x, b), IMAGES, SCALE),
    differentiated(
        "bias_channels_first", lambda tf, x, b: tf.nn.bias_add(x, b, "NCHW"), IMAGES, floats(3)
    ),
    case("bias_v1", lambda tf, x, b: tf.raw_ops.BiasAddV1(value=x, bias=b), X, SCALE),
    case("wrong_bias", lambda tf, x, b: tf.nn.bias_add(x, b), X, floats(3), raises="ValueError"),
    case(
        "layers", lambda tf, *x: [tf.nn.xw_plus_b(*x), tf.nn.relu_layer(*x)], X, floats(4, 4), SCALE
    ),
    *[batch_norm(version, mode) for version in ("", "V2", "V3") for mode in (True, False)],
    case(
        "fused_batch_norm",
        lambda tf, *x: tf.nn.fused_batch_norm(*x),
        IMAGES,
        SCALE,
        OFFSET,
        grad=False,
    ),
    twice("batch_norm_twice", lambda tf, x: tf.nn.fused_batch_norm(x, SCALE, OFFSET)[0], IMAGES),
    case(
        "batch_normalization",
        lambda tf, *x: tf.nn.batch_normalization(*x, 0.01),
        IMAGES,
        MEAN,
        VARIANCE,
        OFFSET,
        SCALE,
    ),
    case(
        "global_normalization",
        lambda tf, *x: tf.nn.batch_norm_with_global_normalization(*x, 0.01, False),
        IMAGES,
        MEAN,
        VARIANCE,
        OFFSET,
        SCALE,
    ),
    case("oldest_batch_norm", oldest_batch_norm, IMAGES, MEAN, VARIANCE, OFFSET, SCALE),
    case("lrn", lambda tf, x: tf.nn.lrn(x), IMAGES),
    differentiated(
        "lrn_gradient", lambda tf, x: tf.nn.lrn(x, 1, 2.0, 0.5, 0.75), IMAGES, grad=False
    ),
    # The variance holds the mean fixed, so its second derivative is not the true one.
    differentiated("moments", lambda tf, x: tf.stack(tf.nn.moments(x, [0, 1])), IMAGES, grad=False),
    case("moments_kept", lambda tf, x: tf.nn.moments(x, [-1], keep_dims=True), IMAGES, grad=False),
    case(
        "weighted_moments", lambda tf, x, w: tf.nn.weighted_moments(x, [0, 3], w), IMAGES, VARIANCE
    ),
    case("sufficient_statistics", statistics, IMAGES),
    case("l2_normalize", lambda tf, x: [tf.nn.l2_normalize(x), tf.nn.l2_normalize(x, dim=1)], X),
    case("zero_fraction", lambda tf, x: tf.nn.zero_fraction(x), ints(9, low=0, high=3)),
    case("dropout", lambda tf, x: tf.nn.dropout(x, 0.6, seed=3), IMAGES, grad=False),
    case(
        "dropout_fed",
        lambda tf, x, rate: tf.nn.dropout(x, rate=rate, noise_shape=[None, 1, 1, 4], seed=5),
        IMAGES,
        np.float32(0.5),
        grad=False,
    ),
    case("dropout_of_all", lambda tf, x: tf.nn.dropout(x, 0.0), X, raises="ValueError"),
    case("lookup", lambda tf, table, ids: tf.nn.embedding_lookup(table, ids), TABLE, IDS),
    case("lookup_safely", safe_lookup, TABLE),
    split_lookup("mod"),
    split_lookup("div"),
    case("lookup_sparse", sparse_lookup, TABLE, VARIANCE),
]
