"""An export refuses the values that its source's assertions refuse."""

import numpy as np
import pytest
from numpy import float32, inf, nan

import dfgraph as tf
from dfgraph.backends.onnx import engine
from tests.backends.onnx.test_cleaning import IMAGES, conv, ops_of
from tests.backends.onnx.test_edges import ROW, exported
from tests.ops.cases.functional_calls import func, node


def positive(x, result=None):
    with tf.control_dependencies([tf.assert_positive(x, name="wanted")]):
        return tf.identity(x if result is None else result)


def guarded(x):
    """TensorFlow puts an assertion into a branch, so that its data is computed only for a fault."""
    holds = tf.reduce_all(x > 0)
    guard = tf.cond(holds, tf.no_op, lambda: tf.Assert(holds, [x], name="wanted"))
    with tf.control_dependencies([guard]):
        return tf.identity(x)


GUARD = """
function {
  signature { name: "Wanted" is_stateful: true
    input_arg { name: "x" type: DT_BOOL } output_arg { name: "y" type: DT_BOOL } }
  node_def { name: "wanted" op: "Assert" input: ["x", "x"]
    attr { key: "T" value { list { type: DT_BOOL } } } }
  node_def { name: "same" op: "Identity" input: ["x", "^wanted"]
    attr { key: "T" value { type: DT_BOOL } } }
  ret { key: "y" value: "same:output:0" }
}
function {
  signature { name: "Same"
    input_arg { name: "x" type: DT_BOOL } output_arg { name: "y" type: DT_BOOL } }
  ret { key: "y" value: "x" }
}
"""


def guarded_by_functions(x):
    holds, types = tf.reduce_all(x > 0), dict.fromkeys(["Tin", "Tout"], "list { type: DT_BOOL }")
    branches = {"then_branch": func("Same"), "else_branch": func("Wanted")}
    guard = node(tf, "If", [holds, holds], GUARD, Tcond="type: DT_BOOL", **branches, **types)
    with tf.control_dependencies(guard):
        return tf.identity(x)


def in_a_branch(x):
    return tf.cond(x[0] > 0, lambda: positive(x), lambda: -x)


def in_a_loop(x):
    def step(i, total):
        return i + 1, positive(x[i], total + 1)

    return tf.while_loop(lambda i, _: i < 3, step, [0, 0.0])[1]


def finite(x):
    return tf.argmax(tf.check_numerics(x, "bad", name="wanted"))


# A function, an input that it takes, its result, and an input that it refuses.
CHECKED = {
    "plain": (positive, ROW, ROW, -ROW),
    "guarded": (guarded, ROW, ROW, -ROW),
    "guarded_by_functions": (guarded_by_functions, ROW, ROW, -ROW),
    "strings": (lambda x: positive(x, [["a", "b"]]), ROW, [["a", "b"]], -ROW),
    "branch": (in_a_branch, -ROW, ROW, [1, -1]),
    "loop": (in_a_loop, [1, 2, 3, -4], 3, [1, 2, -3]),
    "nan": (finite, [3e38, 3.1e38], 1, [1, nan]),
    "infinity": (finite, ROW, 2, [1, -inf]),
}


@pytest.mark.parametrize("name", CHECKED)
@pytest.mark.parametrize("opset", [13, 20])
def test_a_check_of_values_fails_the_run_in_its_name(name, opset):
    build, good, result, bad = CHECKED[name]
    np.testing.assert_array_equal(exported(build, float32(good), opset=opset), result)
    with pytest.raises(engine.failures(), match="wanted"):
        exported(build, float32(bad), opset=opset)


def test_a_check_of_shapes_adds_nothing():
    assert ops_of(lambda x: positive(tf.shape(x), conv(x)), IMAGES) == ops_of(conv, IMAGES)


def test_a_check_that_onnx_cannot_express_is_left_out_with_a_warning():
    def build(x):
        return positive(tf.py_func(np.negative, [x], tf.float32), x + 1)

    with pytest.warns(UserWarning, match="wanted.* is left out, since ONNX cannot express PyFunc"):
        np.testing.assert_array_equal(exported(build, ROW), ROW + 1)


def pooled(x):
    return tf.nn.max_pool(
        tf.nn.conv2d(x, np.ones((1, 1, 1, 16), float32), 1, "SAME"), 2, 2, "VALID"
    )


def resized(x):
    return tf.image.resize_bilinear(x, [2, 4])


@pytest.mark.parametrize(
    ("build", "odd", "name"),
    [(pooled, nan, "MaxPool"), (resized, nan, "ResizeBilinear"), (resized, inf, "ResizeBilinear")],
)
def test_a_value_that_onnx_runtime_would_get_wrong_fails_the_run(build, odd, name):
    images = float32([9, 1, 2, 3]).reshape(1, 2, 2, 1)
    assert exported(build, images).max() == 9
    images[0, 0, 1] = odd
    with pytest.raises(engine.failures(), match=name):
        exported(build, images)


def test_features_that_are_masked_with_minus_infinity_are_pooled():
    assert exported(pooled, float32([9, -inf, 2, 3]).reshape(1, 2, 2, 1)).min() == 9
