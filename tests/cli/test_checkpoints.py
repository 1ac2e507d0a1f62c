"""The commands on models that come with the values of their variables."""

import json
import os
from pathlib import Path

import pytest

import dfgraph as tf


@pytest.fixture(autouse=True)
def trained(in_scratch_folder):
    """y = w * x, with w = 2 in run/m-2, and w = 10 in run/m-10 and in the SavedModel `export`."""
    x, w = tf.placeholder(tf.float32, name="x"), tf.Variable(1.0, name="w", use_resource=True)
    y = tf.multiply(w, x, name="y")
    saver = tf.train.Saver()
    with tf.Session() as session:
        for step in (2, 10):
            w.load(step)
            saver.save(session, "run/m", step)
        tf.saved_model.simple_save(session, "export", {"given": x}, {"made": y})


def answer(dfg, model):
    return json.loads(dfg(f"run {model} --feed x=1 --json").stdout)


@pytest.mark.parametrize("ending", ["", ".index", ".meta", ".data-00000-of-00001"])
def test_any_file_of_a_checkpoint_will_do(dfg, ending):
    assert answer(dfg, f"run/m-2{ending}") == {"y": 2}


def test_a_folder_means_its_latest_checkpoint(dfg):
    assert answer(dfg, "run") == answer(dfg, "run/checkpoint") == {"y": 10}
    os.remove("run/checkpoint")
    assert answer(dfg, "run") == {"y": 10}


def test_a_checkpoint_may_borrow_an_earlier_graph(dfg):
    os.remove("run/m-10.meta")
    assert answer(dfg, "run") == {"y": 10}
    os.remove("run/m-2.meta")
    assert "m-10.meta is missing" in dfg("run run", 1).stderr


def test_a_meta_graph_without_a_saver(dfg):
    tf.train.export_meta_graph("run/m-2.meta")
    assert answer(dfg, "run/m-2") == {"y": 2}


def test_a_v1_checkpoint(dfg):
    with tf.Session() as session:
        tf.global_variables()[0].load(4)
        tf.train.Saver(write_version=1).save(session, "old")
    assert answer(dfg, "old") == answer(dfg, "old.meta") == {"y": 4}


def test_damaged_and_missing_files_are_named(dfg):
    Path("run/m-2.data-00000-of-00001").write_bytes(b"\1\2\3\4")
    assert "checksum" in dfg("run run/m-2", 1).stderr
    os.remove("run/m-2.data-00000-of-00001")
    assert "m-2.data-00000-of-00001 is missing" in dfg("run run/m-2", 1).stderr


def test_a_saved_model_goes_by_its_signature(dfg):
    line = "run export --signature serving_default --tags serve --feed given=2 --json"
    assert json.loads(dfg(line).stdout) == {"made": 20}
    assert "Inputs of serving_default\n  given  x:0" in dfg("import export").stdout
    assert "Choose 'serve'" in dfg("import export --tags train", 1).stderr


def test_saving_needs_permission(dfg):
    line = "run run --fetch save/control_dependency --feed save/Const=copy"
    assert "--allow-files" in dfg(line, 1).stderr
    assert not tf.train.checkpoint_exists("copy")
    dfg(f"{line} --allow-files")
    assert tf.train.checkpoint_exists("copy")


@pytest.mark.parametrize("source", ["run", "export", "export --outputs made"])
def test_freezing(dfg, source):
    dfg(f"export {source} -o frozen.pb --freeze")
    assert answer(dfg, "frozen.pb") == {"y": 10}


def test_exporting_says_what_it_leaves_out_and_replaces_no_input(dfg):
    assert "lacks the variables' values" in dfg("export run -o graph.pb").stderr
    assert "also an input" in dfg("export export -o export/saved_model.pb", 1).stderr


def test_freezing_a_script(dfg):
    Path("s.py").write_text(
        "import dfgraph as tf\n"
        "tf.multiply(tf.Variable(5.0), tf.placeholder(tf.float32, name='x'), name='y')"
    )
    assert "initial values" in dfg("export s.py -o frozen.pb --freeze").stderr
    assert answer(dfg, "frozen.pb") == {"y": 5}


def test_without_labels_a_training_graph_gives_its_predictions(dfg):
    y = tf.get_default_graph().get_tensor_by_name("y:0")
    loss = tf.square(y - tf.placeholder(tf.float32, name="label"), name="loss")
    tf.train.GradientDescentOptimizer(0.1).minimize(loss)
    tf.train.export_meta_graph("run/m-10.meta")
    assert json.loads(dfg("run run --feed x=1 --feed label=7 --json").stdout) == {"loss": 9}
    result = dfg("run run --feed x=1 --json")
    assert json.loads(result.stdout) == {"y": 10}
    assert "no value for label" in result.stderr


def test_a_loops_leftovers_are_no_outputs(dfg):
    with tf.Graph().as_default() as graph:
        x = tf.placeholder(tf.float32, name="x")
        with tf.name_scope("layer"):
            tf.shape(x)
            _, doubled, _ = tf.while_loop(
                lambda i, *_: i < 2, lambda i, a, b: (i + 1, a * 2, b), [0, x, x]
            )
        tf.identity(doubled, name="y")
    tf.save_graph(graph, "loop.pb")
    assert answer(dfg, "loop.pb") == {"y": 4}
