"""A format is one row and one reader, and then every command serves it.

The toy format is a line that says TOY, and then a JSON list of layers.
"""

import json
import shlex
from contextlib import nullcontext
from unittest.mock import Mock

import numpy as np
import pytest
from click.testing import CliRunner

import dfgraph as tf
from dfgraph import board
from dfgraph.converters.building import building
from dfgraph.formats import read_model, readers
from dfgraph.ops.state.variable_storage import VariableStorage
from dfgraph_cli.main import main
from dfgraph_proto.files import read_whole

DENSE = {"kind": "Dense", "name": "dense", "kernel": [[1, 2], [3, 4]], "bias": [10, 20]}
CUSTOM = {"kind": "Halve", "name": "mine"}
FEED = "--feed 'x=[[1, 1]]'"


def read_toy(path, custom_layers=None):
    layers = json.loads(read_whole(path).removeprefix(b"TOY\n"))
    with building() as model:
        y = x = tf.placeholder(tf.float32, [None, 2], name="input")
        for layer in layers:
            with tf.name_scope(layer["name"]):
                y = add_layer(model, layer, y, custom_layers or {})
        return model.finish([path], "toy model", {"x": x}, {"y": y})


def add_layer(model, layer, x, custom_layers):
    kind = layer["kind"]
    if kind == "Dense":
        kernel = model.variable("kernel", np.array(layer["kernel"], ">f4"))
        return x @ kernel + model.variable("bias", np.float32(layer["bias"]), trainable=False)
    if kind in custom_layers:
        return custom_layers[kind](x)
    return model.unknown(kind, [x], [(x.dtype, x.dims)], name=kind)[0]


def write(name, *layers):
    with open(name, "w") as file:
        file.write("TOY\n" + json.dumps(layers))
    return name


def dfg(line, code=0):
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


@pytest.fixture(autouse=True)
def toy_format(tmp_path, monkeypatch):
    row = readers.Reader(readers.starts_with(b"TOY\n"), f"{__name__}:read_toy", ["custom_layers"])
    monkeypatch.setattr(readers, "READERS", [row, *readers.READERS])
    monkeypatch.chdir(tmp_path)
    write("a.toy", DENSE)


def test_load_and_run():
    assert tf.load("a.toy")(x=[[1, 1]])["y"].tolist() == [[14, 26]]
    assert json.loads(dfg(f"run a.toy {FEED} --json")) == {"y": [[14, 26]]}


def test_info():
    facts = json.loads(dfg("info a.toy --json"))
    assert (facts["format"], facts["parameters"], facts["obstacles"]) == ("toy model", 6, [])
    assert [each["name"] for each in facts["variables"]] == ["dense/kernel", "dense/bias"]
    assert [each["key"] for each in facts["inputs"] + facts["outputs"]] == ["x", "y"]


def test_view(monkeypatch):
    drawn = []

    def serve(logdirs, *args, **kwargs):
        drawn.extend(tf.load_graph(*logdirs).operations)
        return nullcontext(board.Board("http://localhost:1/", Mock(returncode=0)))

    monkeypatch.setattr(board, "serve", serve)
    dfg("view a.toy")
    assert {"dense/kernel", "dense/add"} <= set(drawn)


def test_diff_compares_weights():
    dfg(f"diff a.toy {write('same.toy', DENSE)}")
    said = dfg(f"diff a.toy {write('b.toy', DENSE | {'bias': [10, 21]})} {FEED}", code=1)
    assert "dense/bias" in said and "dense/kernel" not in said and "diverge" in said


@pytest.mark.parametrize("command", ["optimize", "export --freeze"])
def test_frozen_graph_has_the_weights(command):
    dfg(f"{command} a.toy -o out.pb")
    frozen = tf.load("out.pb")
    assert list(frozen.inputs) == ["input"]
    assert [each.tolist() for each in frozen([[1, 1]]).values()] == [[[14, 26]]]


def test_export_without_freezing_warns():
    assert "lacks the variables' values" in dfg("export a.toy -o out.pb")
    assert list(tf.load("out.pb").inputs) == ["input"]


def test_training_changes_one_loaded_model_alone():
    stored = read_model("a.toy")
    trained, other = tf.Model(stored), tf.Model(stored)
    with trained.graph.as_default():
        assert [each.name for each in tf.trainable_variables()] == ["dense/kernel:0"]
        step = tf.train.GradientDescentOptimizer(1.0).minimize(trained.outputs["y"])
    trained.session.run(step, {trained.inputs["x"]: [[1, 1]]})
    assert trained([[1, 1]])["y"].tolist() == [[12, 24]]
    assert other([[1, 1]])["y"].tolist() == [[14, 26]]


def test_weights_are_held_once(monkeypatch):
    storages, write = {}, VariableStorage.write

    def note(storage, value):
        storages[storage.name] = storage
        write(storage, value)

    monkeypatch.setattr(VariableStorage, "write", note)
    stored = read_model("a.toy")
    kernel = stored.values["dense/kernel"]
    assert kernel.tobytes() not in stored.graph_def.SerializeToString()
    with tf.Model(stored):
        assert np.shares_memory(storages["dense/kernel"].read(), kernel)


@pytest.mark.parametrize("kind", ["Halve", "Relu"])
def test_unknown_layer_stops_only_the_runs_that_need_it(kind):
    model = tf.load(write("b.toy", DENSE, CUSTOM | {"kind": kind}))
    y = model.outputs["y"]
    assert (y.dtype, y.shape.as_list()) == (tf.float32, [None, 2])
    assert model.run(["dense/add"], {"x": [[1, 1]]})["dense/add"].tolist() == [[14, 26]]
    assert kind in dfg(f"run b.toy {FEED}", code=1)


def test_options_reach_the_reader_that_takes_them():
    layers = {"Halve": lambda x: x / 2}
    model = tf.load(write("b.toy", DENSE, CUSTOM), custom_layers=layers)
    assert model([[1, 1]])["y"].tolist() == [[7, 13]]
    with pytest.raises(ValueError, match=r"a\.toy takes no 'custom_objects'"):
        tf.load("a.toy", custom_objects=layers)
    with pytest.raises(ValueError, match="has no tags"):
        tf.load("a.toy", tags="serve")


def test_weights_that_do_not_fit_name_the_file():
    with pytest.raises(ValueError, match=r"b\.toy cannot be made into a graph: .*dense/"):
        tf.load(write("b.toy", DENSE | {"kernel": [[1, 2, 3]]}))
