"""Whole TFLite files: their graphs, signatures and state, the commands, and strangers' tricks."""

import math
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import dfgraph as tf
from dfgraph.formats import read_model
from dfgraph.formats.signatures import default_signature
from dfgraph.inspection.drawing import arranged
from dfgraph_cli.main import main
from tests.converters.tflite.recording import RECORDED, file_of, inputs_of
from tests.ops.harness import assert_matches


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(name):
    Path(name).write_bytes(file_of(name))
    return name


def dfg(*arguments, status=0):
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == status, result.output
    return result.output


def test_a_float_layer_has_no_extra_nodes_and_keeps_its_names():
    nodes = tf.load_graph_def(saved("float16 weights")).node
    assert Counter(node.op for node in nodes) == {
        **dict.fromkeys(["Placeholder", "Conv2D", "BiasAdd", "Relu"], 1),
        "Const": 2,
    }
    names = {node.name for node in nodes if "/" not in node.name}
    assert names == {"fed_0", "stored_1", "stored_3", "made_5"}


def test_signatures_share_their_variables():
    model = tf.load(saved("signatures"), signature="peek")
    assert model() == {"y": 100_000}
    model.signatures["scale"](x=3)
    assert model() == {"y": 300_000}


def test_a_flex_op_is_tensorflows():
    (y,) = tf.load(saved("Flex"))([0, 1, -2]).values()
    np.testing.assert_allclose(y, [0, math.erf(1), math.erf(-2)], 1e-6)


def test_a_flex_op_writes_no_file():
    (y,) = tf.load(saved("Flex that writes"), allow_files=True)([1, 2, 3]).values()
    assert y.tolist() == [-1, -2, -3]
    assert not Path("made").exists()


def test_an_unknown_operator_blocks_only_what_needs_it():
    model = tf.load(saved("unknown"))
    known, blocked = model.outputs
    assert model.run([known], {"fed_0": [1, 2, 3]})[known].tolist() == [-1, -2, -3]
    with pytest.raises(tf.errors.UnimplementedError, match="Mystery"):
        model.run([blocked], {"fed_0": [1, 2, 3]})


def test_a_custom_operator_is_not_taken_for_the_op_of_its_name():
    with pytest.raises(tf.errors.UnimplementedError, match="Neg"):
        tf.load(saved("custom named as an op"))([1, 2, 3])


@pytest.mark.parametrize(
    ("name", "limit"), [("recursion", "loop_nesting"), ("huge and sparse", "tensor_bytes")]
)
def test_sizes_obey_limits(name, limit):
    with pytest.raises(ValueError, match=limit):
        tf.load(saved(name))


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_a_truncated_file_is_refused(share):
    data = file_of("float16 weights")
    Path("cut").write_bytes(data[: int(len(data) * share)])
    with pytest.raises(ValueError, match=r"cut .*truncated"):
        tf.load("cut")


@pytest.mark.parametrize("name", ["int4 weights", "WHILE", "detection"])
def test_optimizing_keeps_the_answers(name):
    dfg("optimize", saved(name), "-o", "small.pb")
    source, small = tf.load(name), tf.load("small.pb")
    results = small(dict(zip(source.inputs, inputs_of(name), strict=True)))
    assert_matches([results[key] for key in source.outputs], RECORDED[name]["runs"][0], 1e-5)


def test_it_is_described_compared_and_drawn():
    assert "TFLite model" in (report := dfg("info", saved("int4 weights")))
    assert "24 parameters" in report
    assert "differences" in dfg("diff", "int4 weights", saved("sequence LSTM"), status=1)
    model = read_model("sequence LSTM")
    drawing = arranged(model.graph, default_signature(model))
    assert "Sigmoid" in {node.op for node in drawing.graph_def.node}
