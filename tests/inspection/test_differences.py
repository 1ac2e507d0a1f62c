"""Comparing graphs as stored, and as they run."""

import copy

import numpy as np
import pytest

import dfgraph as tf
from dfgraph.inference import Model
from dfgraph.inspection.differences import diff_graphs
from dfgraph.inspection.divergence import compare_runs
from dfgraph.inspection.values import mismatch


def build(weights=(1, 1, 1, 1), activation=tf.tanh, transpose=False):
    with tf.Graph().as_default() as graph:
        x = tf.placeholder(tf.float32, [None, 2], name="x")
        w = tf.constant(weights, tf.float32, [2, 2], name="w")
        product = tf.matmul(tf.square(x), w, transpose_b=transpose, name="product")
        activation(product, name="y")
    return graph


def changes(a, b, **tolerance):
    return [(x.name, x.detail) for x in diff_graphs(a, b, **tolerance)]


def test_order_encoding_defaults_and_notes_do_not_count():
    a, b = build().as_graph_def(), build().as_graph_def(add_shapes=True)
    nodes = {node.name: node for node in b.node}
    tensor = nodes["w"].attr["value"].tensor
    tensor.ClearField("tensor_content")
    tensor.float_val[:] = [1]
    del nodes["product"].attr["transpose_a"]
    nodes["y"].input[0] += ":0"
    a.node[-1].input.extend(["^x", "^w"])
    nodes["y"].input.extend(["^w", "^x"])
    b.node.reverse()
    assert changes(a, b) == []


def test_each_kind_of_change():
    a, b = build().as_graph_def(), build((1, 1, 1, 3), tf.sigmoid, True).as_graph_def()
    b.node[0].device = "/gpu:0"
    b.node[-1].input[0] = "x"
    assert changes(a, b) == [
        ("x", "device: none -> /gpu:0"),
        ("w", "value: 1 of 4 values differ, by up to 2"),
        ("product", "transpose_b: False -> True"),
        ("y", "op: Tanh -> Sigmoid"),
        ("y", "input 0: product -> x"),
    ]


def test_functions_are_compared(calls):
    other = copy.deepcopy(calls)
    function = other.library.function[0]
    function.node_def[0].attr["value"].tensor.float_val[0] = 0.501
    assert changes(calls, other) == [("w@layer", "value: 4 of 4 values differ, by up to 0.001")]
    function.ret["b"] = "a"
    assert changes(calls, other, atol=0.01) == [("layer", "result b: log:y:0 -> a")]


@pytest.mark.parametrize(
    ("a", "b", "said"),
    [
        ([np.nan, np.inf], [np.nan, np.inf], None),
        ([np.nan, 0], [1.0, 0], "1 of 2 values differ, by up to nan"),
        ([2**62], [2**62 + 1], f"{2**62} -> {2**62 + 1}"),
        ([True, True], [True, False], "1 of 2 values differ"),
        (np.array(b"a", object), np.array(b"b", object), "'a' -> 'b'"),
        ([1j, 0], [2j, 0], "1 of 2 values differ, by up to 1"),
        ([1.0], [[1.0]], "float64 [1] -> float64 [1, 1]"),
        (*np.array([[1, 2], [1, 4]], tf.bfloat16.numpy), "1 of 2 values differ, by up to 2"),
    ],
)
def test_mismatch(a, b, said):
    assert mismatch(np.asarray(a), np.asarray(b), rtol=1e-3) == said


def test_the_first_tensor_that_diverges(stored):
    a, b = Model(stored(build())), Model(stored(build((1, 1, 1, 3))))
    comparison = compare_runs(a, b, {"x": [[0.1, 0.2]]})
    assert (comparison.first.tensor, comparison.first.op) == ("product:0", "MatMul")
    assert comparison.outputs["y"].startswith("1 of 2 values differ")
    assert compare_runs(a, b, {"x": [[0.1, 0]]}).agrees


def test_divergence_within_a_function(stored, calls):
    a = Model(stored(calls))
    calls.library.function[0].node_def[2].op = "Sqrt"
    assert compare_runs(a, Model(stored(calls)), {"x": [[9, 9]]}).first.tensor == "first/log:0"


def test_a_loop_is_compared_turn_by_turn(stored):
    def counting(cap):
        with tf.Graph().as_default() as graph:
            step = lambda i, x: (i + 1, tf.minimum(x + 1, cap, name="capped"))  # noqa: E731
            tf.identity(tf.while_loop(lambda i, x: i < 5, step, [0, 0.0])[1], name="y")
        return Model(stored(graph))

    first = compare_runs(counting(9.0), counting(3.0), {}, ["y"]).first
    assert (first.tensor, first.detail) == ("while/capped:0", "4.0 -> 3.0")


def test_another_op_is_one_change_whatever_its_attributes():
    a, b = (build(activation=each).as_graph_def() for each in (tf.tanh, tf.nn.leaky_relu))
    assert changes(a, b) == [("y", "op: Tanh -> LeakyRelu")]


def test_equal_numbers_of_another_type_differ():
    a, b = (
        tf.GraphDef(node=[{"name": "c", "op": "Const", "attr": {"value": value}}])
        for value in (tf.AttrValue(tensor=tf.make_tensor_proto(1, x)) for x in (tf.int32, tf.int64))
    )
    assert [name for name, _ in changes(a, b)] == ["c"]
