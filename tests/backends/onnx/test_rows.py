"""Every row of the table, in ONNX Runtime, against TensorFlow's recorded answers to the op cases.

`pytest tests/backends/onnx/test_rows.py -k FAMILY -rP` also shows what was refused, and why.
"""

from contextlib import suppress
from functools import cache

import numpy as np
import pytest

import dfgraph as tf
from dfgraph.backends.onnx import engine, rows, table  # noqa: F401
from dfgraph.backends.onnx.builder import OnnxBuilder
from dfgraph.backends.onnx.flow import translate_tensors
from dfgraph.backends.onnx.graph import Refusal, stored_dtype
from dfgraph.backends.onnx.serializing import to_model
from dfgraph.core.traversal import upstream_of
from tests.ops import harness

# Their answers are random, or depend on files and on state that outlives a run.
OTHER_FAMILIES = ("data_", "queues_", "random_", "saving", "state_", "summary_")
FAMILIES = [each for each in harness.families() if not each.startswith(OTHER_FAMILIES)]


def as_built(case):
    return harness.build(tf, case)


def sizes_unknown(case):
    return harness.build(tf, case, lambda shape: [None] * len(shape))


def constants_fed(case):
    graph, feeds, runs = harness.build(tf, case)
    # Those with control inputs are within a branch or a loop.
    constants = [x for x in graph.get_operations() if x.type == "Const" and not x.control_inputs]
    return graph, feeds | {x.outputs[0].name: x.spec.value.array for x in constants}, runs


def weights_constant(case):
    first, *others = case.inputs or [None]

    def build(tf, x):
        return case.build(tf, x, *map(tf.constant, others))

    return harness.build(tf, harness.case(case.name, build, first)) if others else None


VARIANTS = (as_built, sizes_unknown, constants_fed, weights_constant)


def to_runtime(array):
    if array.dtype.kind == "c":
        return np.stack([array.real, array.imag], -1)
    return np.vectorize(bytes.decode, [object])(array) if array.dtype == object else array


def from_runtime(array, dtype):
    if dtype.is_complex:
        return np.ascontiguousarray(array).view(dtype.numpy)[..., 0]
    return np.vectorize(str.encode, [object])(array) if array.dtype == object else array


def translated(graph, feeds, fetches):
    """Return a model's inputs, its graph and the op types whose rows made it."""
    used = set()

    def spy(op_type, row):
        def function(*args):
            used.add(op_type)
            return row.function(*args)

        return row._replace(function=function)

    needed = upstream_of([each.op for each in fetches])
    inputs = [x for x in map(graph.get_tensor_by_name, feeds) if x.op in needed]
    types = {each.type for each in graph.get_operations()} | {
        node.op for each in graph.header.library.function for node in each.node_def
    }
    with pytest.MonkeyPatch.context() as patch:
        for op_type in types & table.ROWS.keys():
            patch.setitem(table.ROWS, op_type, spy(op_type, table.ROWS[op_type]))
        out = OnnxBuilder()
        wires = {x: out.input(stored_dtype(x.dtype), table.stored_dims(x)) for x in inputs}
        out.graph.outputs += translate_tensors(out, wires, fetches)
    return inputs, out.graph, used


def check(case, graph, feeds, answers):
    """Compare some outputs of a case with TensorFlow's, and return the op types that this tests."""
    inputs, onnx_graph, used = translated(graph, feeds, list(answers))
    if any(each.dtype is tf.bfloat16 for each in (*inputs, *answers)):
        raise Refusal("NumPy cannot pass bfloat16 to ONNX Runtime")
    try:
        given = {f"x{i}": to_runtime(feeds[each.name]) for i, each in enumerate(inputs)}
    except UnicodeDecodeError:
        raise Refusal("ONNX's strings are UTF-8") from None
    if used:
        model = to_model(onnx_graph, list(given), [f"y{i}" for i in range(len(answers))])
        session = engine.session(model.SerializeToString(), intra_op_num_threads=1)
        found = map(from_runtime, session.run(None, given), [each.dtype for each in answers])
        harness.assert_matches(list(found), list(answers.values()), case.tolerance)
    return used


def check_variant(family, case, variant):
    try:
        graph, feeds, runs = variant(case)
    except (TypeError, ValueError):  # The case cannot be built in this way.
        return set()
    operations = graph.get_operations()
    if any(x.spec.mutates and x.type not in table.ROWS for x in operations):
        return set()
    names = [name for run in runs for name in run if ":" in name]
    recorded = harness.recorded(family)[case.name]
    if len(runs) > 1 or len(names) != len(recorded):
        return set()
    answers = dict(zip(map(graph.get_tensor_by_name, names), recorded, strict=True))
    try:
        return check(case, graph, feeds, answers)
    except Refusal:
        used = set()
    for tensor, answer in answers.items():  # One refusal should not hide the other outputs.
        try:
            used |= check(case, graph, feeds, {tensor: answer})
        except Refusal as refusal:
            if variant is as_built:
                print(f"refused {case.name}: {refusal}")
    if any(x.spec.stateful for x in operations if x.type != "Placeholder") or any(
        each.dtype.is_handle for x in operations for each in x.outputs
    ):
        return used
    # Rows that are behind a refused op answer to NumPy, whose results TensorFlow's vouch for.
    hidden = {x.type: x for x in operations if x.type in table.ROWS.keys() - used and x.outputs}
    for operation in hidden.values() if variant is as_built else ():
        fed = [each for each in operation.inputs if each.op.type != "Const"]
        result, *values = harness.run(tf, graph, feeds, [[operation.outputs[0], *fed]])
        given = {each.name: value for each, value in zip(fed, values, strict=True)}
        with suppress(Refusal):
            used |= check(case, graph, given, {operation.outputs[0]: harness.encode(result)})
    return used


@cache
def outcome(family):
    """Return the op types that a family's cases test, and the failures."""
    used, failures = set(), []
    for case in harness.cases_of(family):
        for variant in () if case.raises else VARIANTS:
            try:
                used |= check_variant(family, case, variant)
            except Exception as error:
                message = " ".join(str(error).split())[:400]
                failures.append(f"{case.name} ({variant.__name__}): {error!r:.20} {message}")
    return used, failures


@pytest.mark.parametrize("family", FAMILIES)
def test_rows_give_tensorflows_values(family):
    if failures := outcome(family)[1]:
        pytest.fail("\n".join(failures), pytrace=False)


def test_every_row_has_a_case():
    tested = {op_type for family in FAMILIES for op_type in outcome(family)[0]}
    assert " ".join(sorted(table.ROWS.keys() - tested)) == ""
