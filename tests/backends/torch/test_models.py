"""Whole models and functions on a GPU, and the ways to ask for one."""

import json
import sys

import pytest
from click.testing import CliRunner

import dfgraph as tf
from dfgraph.api.test.devices import list_local_devices
from dfgraph.formats import save_graph
from dfgraph_cli.main import main

ON_THE_GPU = [("up", (1, 2)), ("down", (1, 2))]


@pytest.fixture
def model(tmp_path):
    with tf.device("/gpu:0"):
        tf.negative(tf.placeholder(tf.float32, [None, 2], name="x"), name="y")
    save_graph(tf.get_default_graph(), tmp_path / "model.pb")
    return str(tmp_path / "model.pb")


@pytest.mark.parametrize(("device", "copies"), [("cpu:0", []), ("gpu:0", ON_THE_GPU)])
def test_a_model_runs_where_it_is_told_to(traffic, model, device, copies):
    assert tf.load(model, device=device)(x=[[1, 2]])["y"].tolist() == [[-1, -2]]
    result = CliRunner().invoke(
        main, ["run", model, "--feed=x=[[1,2]]", "--json", "--device", device]
    )
    assert json.loads(result.stdout) == {"y": [[-1, -2]]}
    assert traffic == copies * 2


def test_batches_refuse_a_gpu(gpu, model):
    with pytest.raises(ValueError, match="runs on CPUs"):
        tf.load(model, device="gpu:0").map([[[1, 2]]])
    result = CliRunner().invoke(main, ["run", model, "--each=x=*.npy", "-oout", "--device=gpu:0"])
    assert "made on CPUs" in result.stderr


def test_a_model_does_not_fall_back_to_the_cpu(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    result = CliRunner().invoke(main, ["run", model, "--feed=x=[[1,2]]", "--device=gpu:0"])
    assert result.exit_code == 1
    assert 'pip install ".[gpu]"' in result.stderr
    assert (tf.test.is_gpu_available(), tf.test.gpu_device_name()) == (False, "")


def test_an_emulated_gpu_is_available_but_not_as_cuda(torch, monkeypatch):
    monkeypatch.setattr(tf.gpu.settings, "emulated_gpus", 1)
    assert tf.test.is_gpu_available()
    assert not tf.test.is_gpu_available(cuda_only=True)
    assert tf.test.gpu_device_name() == "/device:GPU:0"
    assert [each.name for each in list_local_devices()] == ["/device:CPU:0", "/device:GPU:0"]


def test_a_function_runs_on_the_device_of_its_caller(traffic):
    graph_def = tf.GraphDef()
    body = graph_def.library.function.add(signature={"name": "Negate"}, ret={"y": "neg:y:0"})
    body.signature.input_arg.add(name="x", type="DT_FLOAT")
    body.signature.output_arg.add(name="y", type="DT_FLOAT")
    body.node_def.add(name="neg", op="Neg", input=["x"]).attr["T"].type = "DT_FLOAT"
    graph_def.node.add(name="x", op="Placeholder").attr["dtype"].type = "DT_FLOAT"
    graph_def.node.add(name="first", op="Negate", input=["x"], device="/cpu:0")
    graph_def.node.add(name="second", op="Negate", input=["first"], device="/gpu:0")
    tf.import_graph_def(graph_def, name="")
    assert tf.Session().run("second:0", {"x:0": [[1, 2]]}).tolist() == [[1, 2]]
    assert traffic == ON_THE_GPU
