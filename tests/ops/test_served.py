"""The ops of cases/served_ops.py for which TensorFlow 2 has no plain kernel on the CPU."""

import numpy as np

import dfgraph as tf
from dfgraph.ops.kit import apply
from tests.ops.harness import floats


def test_approximate_search_is_exact():
    x = np.float32([[3, 9], [7, 1], [5, 4]])
    most = tf.raw_ops.ApproxTopK(input=x, k=1)
    least = tf.raw_ops.ApproxTopK(input=x, k=2, reduction_dimension=0, is_max_k=False)
    found = [each.tolist() for each in tf.Session().run([*most, *least])]
    assert found == [[[9], [7], [5]], [[1], [0], [0]], [[3, 1], [5, 4]], [[0, 1], [2, 2]]]


def test_the_first_projective_transform_keeps_the_size():
    images, shift = np.float32([1, 2, 3, 4, 5, 6]).reshape(1, 2, 3, 1), [[1.0, 0, 1, 0, 1, 0, 0, 0]]
    moved = apply("ImageProjectiveTransform", images, shift, interpolation="NEAREST")
    assert tf.Session().run(moved)[0, ..., 0].tolist() == [[2, 3, 0], [5, 6, 0]]


def test_a_fused_depthwise_convolution_is_its_parts():
    x, filter, bias = floats(1, 4, 4, 2), floats(2, 2, 2, 3), floats(6)
    attrs = {"strides": [1, 2, 2, 1], "padding": "SAME"}
    fusing = {"fused_ops": ["BiasAdd", "Relu"], "name": "fused"}
    fused = apply("_FusedDepthwiseConv2dNative", x, filter, [bias], **fusing, **attrs)
    parts = tf.nn.relu(tf.nn.depthwise_conv2d(x, filter, **attrs) + bias)
    np.testing.assert_allclose(*tf.Session().run([fused, parts]), atol=1e-6)


def test_quantile_buckets_are_those_of_tensorflow_1():
    values, boundaries = np.float32([-2, -1, -0.5, 0, 0.5, 1, 3]), [[-1.0, 0.0, 1.0], [0.5], []]
    buckets = tf.raw_ops.BoostedTreesBucketize(
        float_values=[values] * 3, bucket_boundaries=boundaries
    )
    assert [x.tolist() for x in tf.Session().run(buckets)] == [
        [0, 0, 1, 1, 2, 2, 2],
        [0] * 7,
        [0] * 7,
    ]
