"""Every row of the table, in ONNX Runtime, against TensorFlow's recorded answers to the op cases.

`pytest tests/backends/onnx/test_rows.py -k FAMILY -rP` also shows what was refused, and why.
"""

from contextlib import suppress
from functools import cache
from zlib import crc32

import pytest

import dfgraph as tf
from dfgraph.backends.onnx import table
from dfgraph.backends.onnx.graph import Refusal
from dfgraph.backends.onnx.versions import OPSETS
from tests.backends.onnx.harness import FAMILIES, check
from tests.backends.onnx.test_other_rows import TESTED
from tests.ops import harness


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
    if variant is sizes_unknown and any(x.type.startswith("TensorArray") for x in operations):
        try:
            harness.run(tf, graph, feeds, runs)
        except tf.errors.UnimplementedError:  # An empty array needs the shape of its elements.
            return set()
    answers = dict(zip(map(graph.get_tensor_by_name, names), recorded, strict=True))
    if variant is sizes_unknown:  # The cases share the opsets out among them.
        with suppress(Refusal):
            check(case, graph, feeds, answers, OPSETS[crc32(case.name.encode()) % len(OPSETS)])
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
    assert " ".join(sorted(table.ROWS.keys() - tested - TESTED)) == ""
