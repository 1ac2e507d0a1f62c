"""`dfg diff`."""

import json
import shlex

import pytest
from click.testing import CliRunner

import dfgraph as tf
from dfgraph.formats import save_graph
from dfgraph_cli.main import main


def differing(arguments):
    result = CliRunner().invoke(main, ["diff", *shlex.split(arguments)], catch_exceptions=False)
    assert (result.exit_code, result.stderr) == (1, "")
    return [" ".join(line.split()) for line in result.stdout.splitlines()]


@pytest.fixture
def checkpoints():
    """y = w * x + 1, with w = 2 in m-1 and a little more in m-2."""
    x, w = tf.placeholder(tf.float32, name="x"), tf.Variable(1.0, name="w")
    tf.add(tf.multiply(w, x, name="product"), 1, name="y")
    saver = tf.train.Saver()
    with tf.Session() as session:
        for step, value in [(1, 2), (2, 2.125)]:
            w.load(value)
            saver.save(session, "./m", step)


def test_another_encoding_is_the_same(dfg, model):
    save_graph(model, "model.json")
    shown = dfg("diff model.pb model.json --feed 'x=[[1, 2]]'").stdout
    assert "the same nodes" in shown
    assert "agree on the 2 tensors" in shown


def test_added_and_removed_nodes(model):
    with model.as_default():
        tf.no_op(name="extra")
    save_graph(model, "more.pb")
    for order in ("model.pb more.pb", "more.pb model.pb"):
        assert differing(order)[2:] == ["Only in more.pb", "node extra NoOp"]


def test_variables_and_the_first_divergence(dfg, checkpoints):
    shown = differing("m-1 m-2 --feed x=8")
    assert "variable w 2.0 -> 2.125" in shown
    assert "The runs first diverge at product:0 (Mul): 16.0 -> 17.0." in shown
    assert "the same" in dfg("diff m-1 m-2 --feed x=8 --rtol 0.1").stdout


def test_json(checkpoints):
    (line,) = differing("m-1 m-2 --feed x=0 --json")
    assert json.loads(line) == {
        "same": False,
        "differences": [
            {"kind": "variable", "name": "w", "change": "changed", "detail": "2.0 -> 2.125"}
        ],
        "run": {"compared": 2, "first": None, "outputs": {"y": None}},
    }


def test_constants_that_a_log_lacks_are_skipped_with_a_warning(dfg):
    save_graph(tf.constant(list(range(1000))).graph, "big.pb")
    dfg("import big.pb --logdir log")
    assert "not compared" in dfg("diff big.pb log").stderr


def test_a_missing_file(dfg, model):
    assert "gone: No such file" in dfg("diff model.pb gone", 1).stderr
