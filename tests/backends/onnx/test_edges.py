"""Rows give what TensorFlow 2.22 does on the CPU, where ONNX Runtime's own ops would not."""

import math

import numpy as np
import pytest
from numpy import float32, inf, int32, int64, nan

import dfgraph as tf
from dfgraph.backends.onnx import engine
from dfgraph.backends.onnx.graph import OPSET
from dfgraph.backends.onnx.serializing import to_model
from tests.backends.onnx.harness import as_exported, translated
from tests.backends.onnx.test_cleaning import IMAGES, conv, ops_of, weights

raw = tf.raw_ops
ROW, MATRIX, LARGE = float32([1, 2, 3]), float32([[1, 2], [3, 4]]), 2**60 + 1


def exported(build, *values, opset=OPSET):
    """Run a function's first result in ONNX Runtime. The sizes of floats are unknown."""
    with tf.Graph().as_default() as graph:
        shapes = [[None] * x.ndim if x.dtype.kind == "f" else x.shape for x in values]
        inputs = [tf.placeholder(x.dtype, shape) for x, shape in zip(values, shapes, strict=True)]
        result = tf.nest.flatten(build(*inputs))[0]
    feeds = {x.name: np.asarray(value) for x, value in zip(inputs, values, strict=True)}
    _, onnx_graph, _ = translated(graph, feeds, [result])
    as_exported(onnx_graph, opset)
    model = to_model(onnx_graph, list(feeds), ["y"], opset)
    return engine.session(model.SerializeToString()).run(None, feeds)[0]


def scatter_max(x, updates):
    return tf.tensor_scatter_nd_max(x, [[0], [1]], updates)


RESULTS = {
    "sum": (tf.reduce_sum, [int64([LARGE, 2, -5])], LARGE - 3),
    "max_pool": (
        lambda x: tf.reshape(tf.nn.max_pool(x, 2, 2, "VALID"), [-1]),
        [float32([[9, nan, 2, 3], [nan] * 4]).reshape(2, 2, 2, 1).repeat(16, 3)],
        [9] * 16 + [tf.float32.min] * 16,
    ),
    "sum_wraps": (tf.reduce_sum, [int64([2**63 - 1, 2])], 1 - 2**63),
    "sum_of_int32": (tf.reduce_sum, [np.full(2**23 + 1, 2**31 - 1, int32)], 2**31 - 2**23 - 1),
    "sum_on_fed_axes": (tf.reduce_sum, [int64([[LARGE, 2]]), int32([1])], [LARGE + 2]),
    "mean": (tf.reduce_mean, [int64([LARGE, LARGE + 2])], LARGE + 1),
    "product": (tf.reduce_prod, [int64([2**31 + 1] * 2)], (2**31 + 1) ** 2),
    "product_wraps": (tf.reduce_prod, [int32([2**30 + 1, 2**30 + 3, 77])], 231),
    "product_on_fed_axes": (
        tf.reduce_prod,
        [int64([[LARGE, 2], [3, 5]]), int32(0)],
        [3 * LARGE, 10],
    ),
    "product_of_nothing": (lambda x: tf.reduce_prod(x, 0), [np.zeros((0, 2), int64)], [1, 1]),
    "power": (tf.pow, [int64([3, -3, 0, 1]), int64([39, 39, 0, 2**62])], [3**39, -(3**39), 1, 1]),
    "power_wraps": (tf.pow, [int32(7), int32([30])], [1878557649]),
    "fixed_power": (lambda x: x**39, [int64([3])], [3**39]),
    "einsum": (
        lambda x: raw.Einsum(inputs=[x], equation="ij->i"),
        [int64([[LARGE, 2]])],
        [LARGE + 2],
    ),
    "trace": (
        lambda x: raw.Einsum(inputs=[x], equation="ii->"),
        [int64([[LARGE, 2], [3, 4]])],
        LARGE + 4,
    ),
    "mean_of_nothing": (lambda x: tf.reduce_mean(x, 0), [MATRIX[:0]], [nan, nan]),
    "mean_on_fed_axes": (tf.reduce_mean, [MATRIX[:0], int32([0])], [nan, nan]),
    "max": (
        lambda x: tf.reduce_max(x, 1),
        [float32([[1, nan], [-inf, inf], [-3, -2]])],
        [nan, inf, -2],
    ),
    "min": (
        lambda x: tf.reduce_min(x, 1),
        [float32([[1, nan], [-inf, inf], [3, 2]])],
        [nan, -inf, 2],
    ),
    "max_of_nothing": (tf.reduce_max, [ROW[:0]], -inf),
    "min_of_nothing": (tf.reduce_min, [ROW[:0]], inf),
    "max_after_relu": (lambda x: tf.reduce_max(tf.nn.relu(x)), [float32([1, nan, 3])], nan),
    "maximum": (tf.maximum, [float32([1, nan]), float32([nan, 1])], [nan, nan]),
    "minimum": (tf.minimum, [float32([1, nan]), float32([nan, 1])], [nan, nan]),
    "segment_max": (lambda x: tf.segment_max(x, [0, 0, 1]), [float32([nan, 1, -inf])], [nan, -inf]),
    "scatter_max": (scatter_max, [float32([1, nan, 3]), float32([nan, 2])], [1, nan, 3]),
    "argmax": (tf.argmax, [float32([nan, 1, 3, 2])], 2),
    "argmin": (tf.argmin, [float32([nan, 2, 1])], 2),
    "area": (
        lambda x: tf.image.resize_area(x[None, None, :, None], [1, 3])[0, 0, :, 0],
        [float32([1, 2, inf, 4, 5, 6])],
        [1.5, inf, 5.5],
    ),
    "unused_root": (lambda y: raw.SqrtGrad(y=y, dy=y), [float32([0, 2])], [0, 0.5]),
    "join_of_nothing": (
        lambda x: tf.equal(tf.reduce_join(tf.fill(tf.shape(x), "a"), [0, 1], separator=","), ""),
        [MATRIX[:0]],
        True,
    ),
    "inplace": (lambda x, i: raw.InplaceAdd(x=x, i=i, v=ROW[:2]), [ROW, int32([-1, 3])], [3, 2, 4]),
    "dropped_segment": (
        lambda x, i: tf.unsorted_segment_sum(x, i, 2),
        [ROW, int32([-1, 1, 1])],
        [0, 5],
    ),
}


@pytest.mark.parametrize("name", RESULTS)
def test_results(name):
    build, values, expected = RESULTS[name]
    np.testing.assert_equal(exported(build, *values).tolist(), expected)


@pytest.mark.parametrize("name", ["sum", "product", "power", "max", "mean_of_nothing", "area"])
def test_results_in_the_oldest_opset(name):
    build, values, expected = RESULTS[name]
    np.testing.assert_equal(exported(build, *values, opset=13).tolist(), expected)


def test_tiny_results_keep_their_digits():
    x = float32([-9, -1, 0, 1.99, 2.01, 3, 5, 9, inf])
    np.testing.assert_allclose(exported(tf.erfc, x), list(map(math.erfc, x)), 5e-5)
    np.testing.assert_allclose(exported(tf.sigmoid, np.float64([-100])), math.exp(-100), 1e-12)


def cropped(index, box=(0.0, 0, 1, 1)):
    return tf.image.crop_and_resize(np.ones((2, 2, 2, 1), float32), [box], index, [1, 1])


def scaled(scale):
    motion = {"scale": tf.to_float(scale), "translation": [0.0, 0.0]}
    return raw.ScaleAndTranslate(images=MATRIX[None, ..., None], size=[2, 2], **motion)


def array():
    return tf.TensorArray(tf.float32, 3).unstack(ROW)


def entropy(labels):
    return tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=MATRIX)


# A function, an input that it takes, and some that TensorFlow rejects.
REJECTED = {
    "gather": (lambda i: tf.gather(ROW, i), [2], [-1], [3]),
    "batch_gather": (lambda i: tf.gather(MATRIX, i, batch_dims=1), [1, 0], [-1, 0]),
    "gather_nd": (lambda i: tf.gather_nd(MATRIX, i), [1, 1], [1, -1]),
    "scatter_nd": (lambda i: tf.scatter_nd(i, [5.0], [3, 3]), [[1, 2]], [[1, -1]], [[1, 3]]),
    "slice": (lambda i: tf.slice(ROW, i[:1], i[1:]), [1, -1], [-1, 1], [3, 1], [1, 3], [1, -2]),
    "partition": (lambda i: tf.dynamic_partition(ROW, i, 2), [0, 1, 1], [0, -1, 1], [0, 2, 1]),
    "stitch": (lambda i: tf.dynamic_stitch([i], [ROW]), [0, 2, 1], [0, -1, 1]),
    "permutation": (tf.invert_permutation, [0, 2, 1], [0, -1, 1], [0, 0, 1]),
    "reversal": (lambda i: tf.reverse_sequence(MATRIX, i, 1, 0), [0, 2], [-1, 2]),
    "segments": (lambda i: tf.segment_sum(ROW, i), [0, 1, 1], [-1, 1, 1], [3, 1, 1]),
    "unsorted": (lambda i: tf.unsorted_segment_sum(ROW, i, 2), [1, 0, 1], [2, 0, 1]),
    "sparse_segments": (lambda i: tf.sparse_segment_sum(ROW, i, [0]), [2], [-1]),
    "sparse_to_dense": (lambda i: tf.sparse_to_dense(i, [3], 5.0), [2], [-1]),
    "bincount": (lambda i: raw.Bincount(arr=i, size=3, weights=ROW[:0]), [3, 1], [-1, 1]),
    "unravel": (lambda i: tf.unravel_index(i, [1, 3]), [2], [-1], [3]),
    "read": (lambda i: array().read(i), 2, -1, 3),
    "write": (lambda i: array().write(i, 5.0).stack(), 2, -1),
    "crop": (cropped, [1], [-1]),
    "entropy": (entropy, [1, 0], [-1, 0]),
    "power": (lambda i: 3**i, [1], [-1]),
    "pad": (lambda i: tf.pad(ROW, i), [[0, 1]], [[0, -1]]),
    "mirror_pad": (lambda i: tf.pad(ROW, i, "SYMMETRIC"), [[0, 1]], [[0, -1]]),
    "float_range": (lambda i: tf.range(0.0, tf.to_float(i)), 2, -2),
    "histogram": (lambda i: tf.histogram_fixed_width(ROW, tf.to_float(i)), [0, 2], [2, 0]),
    "box": (lambda i: cropped([0], [0.0, 0, 1, 1] / tf.to_float(i)), 1, 0),
    "frames": (lambda i: tf.nn.ctc_greedy_decoder(MATRIX[:, None], i)[1], [2], [3]),
    "scale": (scaled, [1, 1], [1, -1]),
    "triangular": (
        lambda a: tf.matrix_triangular_solve(tf.to_float(a), MATRIX),
        MATRIX,
        MATRIX - 1,
    ),
    "inverse": (lambda a: tf.linalg.inv(tf.to_float(a)), MATRIX, [[1, 2], [2, 4]]),
}


@pytest.mark.parametrize("name", REJECTED)
def test_what_tensorflow_rejects_fails_the_run(name):
    build, good, *bad = REJECTED[name]
    exported(build, int32(good))
    for each in bad:
        with pytest.raises(engine.failures(), match="while running"):
            exported(build, int32(each))


def test_networks_pay_nothing_for_what_cannot_happen():
    def classify(x):
        return tf.argmax(tf.reduce_mean(tf.nn.relu(conv(x)), [1, 2]) @ weights(4, 3) + 1, 1)

    def count(x):
        return tf.reduce_prod(tf.shape(x)[1:]) + tf.reduce_sum(tf.to_int32(x > 0))

    def segment(x):
        return tf.gather(ROW, tf.argmax(tf.image.resize_bilinear(conv(x)[..., :3], [9, 9]), 3))

    def pool(x):
        return tf.nn.max_pool(tf.nn.relu(conv(x)), 2, 2, "SAME")

    for network, checks in {classify: 0, count: 0, segment: 1, pool: 1}.items():
        ops = ops_of(network, IMAGES)
        assert not ops.keys() & {"Loop", "Mod", "Where"}
        assert ops["IsNaN"] == checks


@pytest.mark.parametrize("opset", [13, OPSET])
def test_gelu_does_not_compute_the_tail_of_erfc(opset):
    ops = ops_of(lambda x: 0.5 * x * tf.erfc(-x * math.sqrt(0.5)), IMAGES * 5, opset=opset)
    assert ops == {"Gelu": 1} if opset == OPSET else "Where" not in ops
