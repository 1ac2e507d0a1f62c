"""Rows keep TensorFlow's meaning on NaN, infinities and empty tensors, or say that they do not."""

from contextlib import suppress
from functools import cache

import numpy as np
import pytest

import dfgraph as tf
from dfgraph.backends.onnx import engine, table
from dfgraph.backends.onnx.departures import DEPARTURES
from dfgraph.backends.onnx.graph import Refusal
from dfgraph.ops.kit import apply_op
from tests.backends.onnx.harness import FAMILIES, check
from tests.ops import harness

LOOSE = harness.case("loose", None, tolerance=1e-3)


@cache
def samples():
    """Return, by op type, a node of the op cases that takes float32, and its inputs' values."""
    found = {}
    for family in FAMILIES:
        if family.startswith(("array", "fourier", "image", "linalg", "math", "nn", "quantized")):
            for case in harness.cases_of(family):
                if not case.raises:
                    found |= samples_of(case, table.ROWS.keys() - found.keys())
    return found


def samples_of(case, wanted):
    graph, feeds, _ = harness.build(tf, case)
    found = {}
    for node in graph.get_operations():
        if node.type in wanted - found.keys() and not node.spec.stateful and varied(node):
            with suppress(tf.errors.OpError, ValueError):  # It is within a branch or a loop.
                values = harness.run(tf, graph, feeds, [list(node.inputs)])
                if all(values[i].size > 1 for i in varied(node)):
                    found[node.type] = node, values
    return found


def varied(node):
    """Return the positions of the inputs to put odd values into."""
    pairs = enumerate(node.inputs)
    return [i for i, x in pairs if x.dtype is tf.float32 and x.dims != ()][:2]


def planted(special, step):
    def change(x):
        x = x.copy()
        x.flat[1::step] = special
        return x

    return change


def agrees(node, values):
    """Whether a row gives what the kernel does, for inputs of unknown sizes that this takes."""
    with tf.Graph().as_default() as graph:
        inputs = [tf.constant(x, like.dtype) for x, like in zip(values, node.inputs, strict=True)]
        for i in varied(node):
            inputs[i] = tf.placeholder(tf.float32, [None] * values[i].ndim)
        feeds = {inputs[i].name: values[i] for i in varied(node)}
        try:
            output = apply_op(type(node.spec), *regrouped(node, inputs), **node.spec.attrs).outputs[
                0
            ]
            (answer,) = harness.run(tf, graph, feeds, [[output]])
        except (tf.errors.OpError, ValueError):
            return True
    try:
        check(LOOSE, graph, feeds, {output: harness.encode(answer)})
    except Refusal:
        return True
    except (AssertionError, *engine.failures()):
        return False
    return True


def regrouped(node, inputs):
    rest = iter(inputs)
    for arg in node.spec.signature.inputs:
        taken = [next(rest) for _ in arg.dtypes_in(node.spec.attrs)]
        yield taken if arg.is_list else taken[0]


CHANGES = {
    "nan": planted(np.nan, 3),
    "inf": planted(np.inf, 5),
    "minus_inf": planted(-np.inf, 2),
    "no_rows": lambda x: x[:0],
}


@pytest.mark.parametrize("change", CHANGES)
def test_unmarked_rows_agree_on_odd_values(change):
    differing = []
    for op_type, (node, values) in samples().items():
        odd = [CHANGES[change](x) if i in varied(node) else x for i, x in enumerate(values)]
        if op_type not in DEPARTURES and not agrees(node, odd):
            differing.append(op_type)
    if change == "minus_inf":  # NumPy takes a power of 0.5 for a square root; the row obeys IEEE.
        differing = [each for each in differing if each != "Pow"]
    assert not differing, " ".join(sorted(differing))


def test_marks_are_on_rows():
    assert DEPARTURES.keys() <= table.ROWS.keys()
