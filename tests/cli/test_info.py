"""`dfg info`."""

import json

import numpy as np
import pytest

import dfgraph as tf
from dfgraph.formats import save_graph


def lines(result):
    return [" ".join(line.split()) for line in result.stdout.splitlines()]


@pytest.fixture
def dense():
    x = tf.placeholder(tf.float32, [None, 30], name="x")
    weights = tf.constant(np.arange(600).reshape(30, 20), tf.float32, name="net/dense/w")
    y = tf.matmul(x, weights, name="net/dense/product")
    with tf.control_dependencies([tf.no_op(name="ready")]):
        tf.identity(y, name="y")
    save_graph(x.graph, "dense.pb")


def test_summary(dfg, dense):
    assert {
        "600 parameters, 1,200 FLOPs, taking each unknown size as 1 (--shape sets them)",
        "dfgraph can run it.",
        "y:0 float32 [?, 20] Identity",
        "MatMul 1 node",
        "net/dense/w float32 [30, 20] 2.4 kB",
    } <= set(lines(dfg("info dense.pb")))


def test_tree(dfg, dense):
    totals = "2 nodes 600 parameters 1,200 FLOPs"
    assert lines(dfg("info dense.pb --tree"))[-2:] == [f"net {totals}", f"dense {totals}"]
    assert lines(dfg("info dense.pb --tree --depth 1"))[-1] == f"net {totals}"


def test_shape(dfg, dense):
    assert lines(dfg("info dense.pb --shape x=1000,30"))[1] == "600 parameters, 1.20 MFLOPs"
    assert "has the shape" in dfg("info dense.pb --shape x=1,2", 1).stderr
    assert "no placeholder" in dfg("info dense.pb --shape y=1,20", 1).stderr
    assert "NAME=SIZES" in dfg("info dense.pb --shape x=-2", 2).stderr


@pytest.mark.parametrize("sizes", ["1000x30", "[1000,30]", "(1000,None)", "1000,?", "1000,-1"])
def test_a_shape_is_typed_as_for_an_export(dfg, dense, sizes):
    assert lines(dfg(f"info dense.pb --shape x={sizes}"))[1] == "600 parameters, 1.20 MFLOPs"


def test_node(dfg, dense):
    shown = lines(dfg("info dense.pb --node net/dense/product"))
    assert shown[0] == "net/dense/product: MatMul, 1,200 FLOPs"
    assert {"transpose_a False", "x:0 float32 [?, 30] Placeholder", "y Identity"} <= set(shown)
    facts = json.loads(dfg("info dense.pb --node ready --json").stdout)
    assert facts["control_consumers"] == {"y": "Identity"}
    assert "'net/dense/product'" in dfg("info dense.pb --node product", 1).stderr


def test_a_log_has_the_totals_of_its_model_but_cannot_run(dfg, dense):
    dfg("import dense.pb --logdir log")
    facts = json.loads(dfg("info log --json").stdout)
    assert (facts["parameters"], facts["flops"], facts["runnable"]) == (600, 1200, False)
    assert facts["largest_constants"][0]["bytes"] == 2400


def test_saved_model(dfg):
    x, w = tf.placeholder(tf.float32, [3]), tf.Variable([1.0, 2, 3], name="w", use_resource=True)
    with tf.Session() as session:
        session.run(w.initializer)
        tf.saved_model.simple_save(session, "export", {"given": x}, {"made": w * x})
    assert {
        "3 parameters, 3 FLOPs",
        "dfgraph can run it.",
        "Outputs of serving_default",
        "w float32 [3] 12 bytes",
    } <= set(lines(dfg("info export")))


@pytest.mark.parametrize("option", ["", "--tree", "--node y"])
def test_names_stay_text(dfg, option):
    name = "\x1b[2J[bold]/x"
    odd = {
        "name": "y",
        "op": "Odd",
        "input": [name],
        "attr": {"note": tf.AttrValue(s=name.encode())},
    }
    save_graph(tf.GraphDef(node=[{"name": name, "op": "\x1b[2J[bold]"}, odd]), "odd.pb")
    shown = dfg(f"info odd.pb {option}").stdout
    assert "\\x1b[2J[bold]" in shown
    assert "\x1b" not in shown
