"""The graphs that various programs log, and the choice among them."""

import json

import numpy as np
import pytest

import dfgraph as tf
from dfgraph_proto import GraphDef, NodeDef, RunMetadata, Summary
from dfgraph_writer import SummaryWriter
from dfgraph_writer.plugins import tensor_value
from dfgraph_writer.reader import event_files
from tests.layered import FLOAT, node, placeholder, shape


def log(logdir, input_name, name=None):
    with SummaryWriter(logdir) as writer:
        writer.add_graph(GraphDef(node=[placeholder(input_name)]), name=name)


def log_blob(logdir, plugin, blob):
    value = tensor_value("step", np.array(blob, object), plugin, content=b"1")
    with SummaryWriter(logdir) as writer:
        writer.add_summary(Summary(value=[value]), 0)


def log_trace(logdir, *functions):
    graphs = [{"pre_optimization_graph": {"node": nodes}} for nodes in functions]
    trace = RunMetadata(function_graphs=graphs)
    log_blob(logdir, "graph_run_metadata_graph", trace.SerializeToString())


def function(*ops):
    """Return the nodes of a traced function that applies `ops` to its argument x."""
    shapes = {"list": {"shape": [shape(2)["shape"]]}}
    nodes = [node("x", "_Arg", T=FLOAT, index={"i": 0}, _output_shapes=shapes)]
    for op in ops:
        nodes.append(node(op, op, nodes[-1].name))
    return [*nodes, node("result", "_Retval", nodes[-1].name, T=FLOAT, index={"i": 0})]


def wiring(path, tags=None):
    operations = tf.load_graph(path, tags).get_operations()
    return {each.name: (each.type, *(x.name for x in each.inputs)) for each in operations}


def test_the_last_version_of_a_named_graph_is_found(tmp_path):
    log(tmp_path, "old", "encoder")
    log(tmp_path, "new", "encoder")
    assert list(wiring(tmp_path)) == list(wiring(event_files(tmp_path)[-1])) == ["new"]


def test_tags_choose_among_runs_and_names(tmp_path):
    log(tmp_path / "a", "own")
    log(tmp_path / "a", "first", "encoder")
    log(tmp_path / "b", "second", "encoder")
    log(tmp_path / "b", "third", "decoder")
    found = [[*wiring(tmp_path, tags)] for tags in (None, "a", "b/encoder", "decoder")]
    assert found == [["own"], ["own"], ["second"], ["third"]]
    with pytest.raises(ValueError, match=r"2 graphs named 'encoder'.* 'a/encoder', 'b/encoder'\."):
        wiring(tmp_path, "encoder")
    with pytest.raises(ValueError, match=r"no graphs named 'c'.* 'a', 'a/encoder', 'b/decoder'"):
        wiring(tmp_path, "c")
    with pytest.raises(ValueError, match=r"has 2 graphs. Choose one with --tags: 'decoder', "):
        wiring(tmp_path / "b")
    assert list(wiring(event_files(tmp_path / "b")[-1], "decoder")) == ["third"]


def test_a_trace_runs_without_the_eager_ops_around_it(tmp_path):
    log_trace(tmp_path, function("_EagerConst"), function("Neg", "Identity"))
    graph = tf.load_graph(tmp_path)
    assert graph.get_tensor_by_name("result:0").shape == [2]
    assert tf.Session(graph=graph).run("result:0", {"x:0": [1, -2]}).tolist() == [-1, 2]


def test_the_functions_of_a_trace_lie_side_by_side(tmp_path):
    log_trace(tmp_path, function("Neg", "Identity"), function("Abs", "Identity"))
    found = wiring(tmp_path)
    assert found["graph_1/Neg"] == ("Neg", "graph_1/x:0")
    assert found["graph_2/Abs"] == ("Abs", "graph_2/x:0")


@pytest.mark.parametrize(("blob", "problem"), [(b"\xff", "damaged"), (b"\x0a\x00", "no nodes")])
def test_a_bad_trace_is_named(tmp_path, blob, problem):
    log_blob(tmp_path, "graph_run_metadata_graph", blob)
    with pytest.raises(ValueError, match=f"{problem}.* 'step'"):
        tf.load_graph(tmp_path)


def log_drawing(logdir, *nodes):
    SummaryWriter(logdir, GraphDef(node=nodes, versions={"producer": 22})).close()


def test_pytorchs_drawing_loses_its_dangling_inputs(tmp_path):
    log_drawing(
        tmp_path,
        NodeDef(name="input/x", op="IO Node"),
        NodeDef(name="output/y", op="IO Node", input=["Net/7"]),
        NodeDef(name="Net/weight", op="prim::GetAttr", input=["Net/self"]),
        NodeDef(name="Net/7", op="aten::linear", input=["input/x", "Net/weight"]),
    )
    assert wiring(tmp_path) == {
        "input/x": ("IO Node",),
        "Net/weight": ("prim::GetAttr",),
        "Net/7": ("aten::linear", "input/x:0", "Net/weight:0"),
        "output/y": ("IO Node", "Net/7:0"),
    }


def test_an_onnx_drawing_is_not_taken_for_tensorflows(tmp_path):
    log_drawing(
        tmp_path,
        node("x:0", "Variable", shape=shape(1, 3)),
        node("y", "Variable", shape=shape(1, 5)),
        node("y", "MatMul", "x:0", "weights", parameters={"s": b""}),
    )
    assert wiring(tmp_path) == {"x_0": ("Input",), "y": ("onnx::MatMul", "x_0:0")}
    assert tf.load_graph(tmp_path).get_tensor_by_name("y:0").shape == [1, 5]


def test_an_old_tensorflow_graph_is_not_taken_for_a_drawing(tmp_path):
    log_drawing(tmp_path, node("v", "Variable", dtype=FLOAT, shape=shape(2)))
    assert wiring(tmp_path) == {"v": ("Variable",)}


def test_the_layers_of_a_keras_model_are_read(tmp_path):
    layers = [
        {"class_name": kind, "config": {"name": name}}
        for kind, name in [("InputLayer", "x"), ("Softmax", "odds")]
    ]
    config = {"class_name": "Sequential", "config": {"name": "net", "layers": layers}}
    log_blob(tmp_path, "graph_keras_model", json.dumps(config).encode())
    assert wiring(tmp_path) == {"net/x": ("Input",), "net/odds": ("keras::Softmax", "net/x:0")}
