"""Every operator against TFLite's reference kernels. Integers must be equal."""

import numpy as np
import pytest

import dfgraph as tf
from dfgraph.converters.tflite import operators, schema
from dfgraph.converters.tflite.container import Container
from tests.converters.tflite.recording import RECORDED, file_of, inputs_of
from tests.ops.harness import assert_matches, encode

ANSWERED = [name for name, case in RECORDED.items() if "runs" in case]
# TFLite interpolates 16-bit curves from tables, and rounds a resized uint8 in another order.
OFF_BY_ONE = {"int16 curves": [0, 1, 2], "uint8 windows": [3, 4]}


@pytest.mark.parametrize("name", ANSWERED)
def test_it_computes_as_tflite(name, tmp_path):
    (path := tmp_path / "model").write_bytes(file_of(name))
    # After its first run, a random op goes on from where TensorFlow's would.
    runs = RECORDED[name]["runs"][: 1 if name == "random" else None]
    with tf.load(path) as model:
        feeds = dict(zip(model.inputs, inputs_of(name), strict=True))
        for run in runs:
            for index, (got, want) in enumerate(zip(model(feeds).values(), run, strict=True)):
                if index in OFF_BY_ONE.get(name, ()):
                    np.testing.assert_allclose(encode(got)["values"], want["values"], 0, 1)
                else:
                    assert_matches([np.asarray(got)], [want], 1e-5)


def test_every_rule_has_a_case():
    used = set()
    for container in map(Container, map(file_of, ANSWERED)):
        for number in range(len(container.root.subgraphs)):
            tables = container.subgraph(number).operators
            used |= {container.kind_of(each.read_as(schema.OPERATOR))[0] for each in tables}
    assert not (operators.BUILTIN.keys() | operators.CUSTOM.keys()) - used
