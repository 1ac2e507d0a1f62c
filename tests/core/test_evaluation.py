"""What ops work out from constants: their values, and how they scale each channel."""

import numpy as np
import pytest

import dfgraph as tf
from dfgraph.core.building import apply_op
from dfgraph.core.channel_affine import Channels
from dfgraph.core.evaluation import try_evaluate


@pytest.mark.parametrize("is_static", [False, True])
def test_the_budget_holds_whether_or_not_the_size_is_known(is_static):
    fill = apply_op("Fill", [6] if is_static else tf.placeholder(tf.int32, [1]), 2.0)
    request = fill.spec, [np.array([6]), np.array(2, np.float32)], fill.outputs
    assert try_evaluate(*request, 6)[0].tolist() == [2] * 6
    assert try_evaluate(*request, 24, in_bytes=True)[0].tolist() == [2] * 6
    assert try_evaluate(*request, 5) is None
    assert try_evaluate(*request, 23, in_bytes=True) is None


GLOBAL = {"variance_epsilon": 0.1}


@pytest.mark.parametrize(
    ("op_type", "operands", "attrs"),
    [
        *[(each, 1, {}) for each in ("Add", "AddV2", "Sub", "Mul", "RealDiv", "BiasAdd")],
        ("FusedBatchNorm", 4, {"is_training": False}),
        ("BatchNormWithGlobalNormalization", 4, GLOBAL | {"scale_after_normalization": True}),
        ("BatchNormWithGlobalNormalization", 4, GLOBAL | {"scale_after_normalization": False}),
    ],
)
def test_an_op_scales_and_shifts_as_it_says(op_type, operands, attrs):
    random = np.random.default_rng(0)
    x = random.random((2, 3, 3, 3), np.float32)
    vectors = list(random.random((operands, 3), np.float32) + 1)
    node = apply_op(op_type, x, *vectors, **attrs)
    affine = node.spec.channel_affine(Channels(4, -1, 3), None, *vectors)
    said = x
    for combine, part in zip((np.subtract, np.divide, np.multiply, np.add), affine, strict=True):
        said = said if part is None else combine(said, part)
    np.testing.assert_allclose(said, tf.Session().run(node.outputs[0]), atol=1e-6)
    assert node.spec.channel_affine(Channels(4, 1, 3), None, *vectors) is None


@pytest.mark.parametrize("op_type", ["Sub", "RealDiv", "BiasAdd"])
def test_the_order_of_the_operands_counts(op_type):
    spec = apply_op(op_type, [[1.0]], [1.0]).spec
    assert spec.channel_affine(Channels(2, -1, 1), np.ones((1, 1)), None) is None
