"""Every op case against TensorFlow's recorded answer, and every op type against the cases."""

import builtins
import importlib

import pytest

import dfgraph as tf
from dfgraph.core import registry
from tests.ops import harness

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


def test_every_op_type_has_a_case():
    covered = {
        operation.type
        for _, case in ALL
        if not case.raises
        for operation in harness.build(tf, case)[0].get_operations()
    }
    assert sorted(registry.op_types().keys() - covered - covered_by_other_tests()) == []


def covered_by_other_tests():
    """A cases module lists, with the test's path, the op types that no recorded case can run."""
    modules = [importlib.import_module(f"tests.ops.cases.{name}") for name in harness.families()]
    claims = [item for module in modules for item in getattr(module, "TESTED_IN", {}).items()]
    for op_type, path in claims:
        assert op_type in (harness.HERE.parent / path).read_text(encoding="utf-8"), (op_type, path)
    return {op_type for op_type, _ in claims}
