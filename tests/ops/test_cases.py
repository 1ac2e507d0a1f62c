"""Every op case against TensorFlow's recorded answer. tally.py sees that every op type runs."""

import builtins

import pytest

import dfgraph as tf
from tests.ops import harness
from tests.ops.tally import claims_of_other_files

ALL = [(family, case) for family in harness.families() for case in harness.cases_of(family)]
NO_REWRITES = tf.ConfigProto(graph_options={"optimizer_options": {"opt_level": "L0"}})


def each_case(keep):
    chosen = [pytest.param(*pair, id=f"{pair[0]}/{pair[1].name}") for pair in ALL if keep(pair[1])]
    return pytest.mark.parametrize(("family", "case"), chosen)


def reimported(graph):
    with tf.Graph().as_default() as copy:
        data = graph.as_graph_def().SerializeToString()
        tf.import_graph_def(tf.GraphDef.FromString(data), name="")
    return copy


def assert_static_facts_hold(graph, runs, values):
    tensors = [graph.get_tensor_by_name(name) for run in runs for name in run if ":" in name]
    for tensor, value in zip(tensors, values, strict=True):
        assert tensor.shape.is_compatible_with(value.shape), tensor
        assert tensor.dtype.numpy == value.dtype, tensor


@each_case(lambda case: not case.raises)
def test_gives_tensorflows_values(family, case):
    answer = harness.recorded(family)[case.name]
    originals = [array.copy() for array in case.inputs]
    graph, feeds, runs = harness.build(tf, case)
    values = harness.run(tf, graph, feeds, runs)
    harness.assert_matches(values, answer, case.tolerance)
    assert_static_facts_hold(graph, runs, values)
    again = harness.run(tf, reimported(graph), feeds, runs, NO_REWRITES)
    harness.assert_matches(again, answer, case.tolerance)
    harness.assert_matches(case.inputs, list(map(harness.encode, originals)), 0)


@each_case(lambda case: case.raises)
def test_fails_as_tensorflow_does(family, case):
    name = harness.recorded(family)[case.name]
    with pytest.raises(getattr(builtins, name, None) or getattr(tf.errors, name)):
        harness.run(tf, *harness.build(tf, case))


def test_the_files_that_answer_for_other_op_types_exist():
    paths = set(claims_of_other_files().values())
    assert [path for path in paths if not (harness.HERE.parent / path).is_file()] == []
