"""`dfg import`."""

import json
from pathlib import Path

import numpy as np

import dfgraph as tf
from dfgraph.formats import load_graph_def, save_graph


def test_overview(dfg, model):
    assert dfg("import model.pb").stdout.splitlines() == [
        f"model.pb: binary GraphDef, {Path('model.pb').stat().st_size} bytes, 5 nodes",
        *["", "Inputs", "  x:0  float32  [?, 2]  Placeholder"],
        *["", "Likely outputs", "  y:0  float32  [?, 2]  Add"],
        *["", "Scopes", "  layer  2 nodes", "  y      1 node"],
        *["", "Unsupported ops: none"],
    ]


def test_json_with_a_run_and_a_log(dfg, model):
    facts = json.loads(dfg("import model.pb --json --feed x=[[1,2]] --logdir log").stdout)
    assert facts["inputs"] == [
        {"key": "x", "name": "x:0", "dtype": "float32", "shape": [None, 2], "op": "Placeholder"}
    ]
    assert facts["results"] == {"y": [[3, 5]]}
    assert tf.load_graph("log").operations.keys() == model.operations.keys()


def test_likely_outputs_leave_out_upkeep(dfg):
    weight = tf.Variable(2.0)
    y = tf.multiply(tf.placeholder(tf.float32), weight, name="y")
    tf.Variable(0, name="unused")
    tf.summary.scalar("y", y)
    tf.global_variables_initializer()
    with tf.name_scope("gradients"):
        gradient = tf.identity(y)
    tf.assign_sub(weight, gradient * 0.1)
    save_graph(tf.get_default_graph(), "model.pb")
    outputs = json.loads(dfg("import model.pb --json").stdout)["outputs"]
    assert [each["name"] for each in outputs] == ["y:0"]


def test_names_are_shown_as_plain_text(dfg):
    graph_def = tf.GraphDef(node=[{"name": "[red]\x1b[2J\n/a", "op": "Acme[/b]"}])
    graph_def.node.add(name="b", op="Warp\x1b]0;\u202e")
    save_graph(graph_def, "model.pb")
    shown = dfg("import model.pb").stdout
    assert "[red]\\x1b[2J\\n/a:0" in shown
    assert "Acme[/b]" in shown
    assert "Warp\\x1b]0;\\u202e" in shown
    assert "Warp\\x1b]0;\\u202e" in dfg("run model.pb", 1).stderr


def test_log_without_large_constants_is_described_but_not_run_or_exported(dfg):
    tf.identity(tf.constant(np.random.default_rng(0).random((500, 500)), name="big"), name="y")
    save_graph(tf.get_default_graph(), "model.pb")
    dfg("import model.pb --logdir log")
    facts = json.loads(dfg("import log --json --logdir again").stdout)
    assert (facts["left_out_constants"], facts["inputs"]) == (["big"], [])
    assert load_graph_def("again").node[0].op == "Const"
    for line in ("run log", "run again", "export log -o out.pb"):
        assert "left out when it was logged ('big')" in dfg(line, 1).stderr
