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


def test_a_graph_takes_its_values_from_a_checkpoint_that_is_named(dfg):
    expected = answer(dfg, "run")
    tf.save_graph(tf.load_graph_def("run"), "graph.pb")
    assert answer(dfg, "graph.pb --weights run") == expected
    assert json.loads(dfg("info graph.pb --weights run --json").stdout)["variables"]
    for command in ("export --freeze", "optimize"):
        dfg(f"{command} graph.pb --weights run -o frozen.pb")
        assert answer(dfg, "frozen.pb") == expected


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
    assert answer(dfg, "frozen.pb") == {"y" if source == "run" else "made": 10}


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
    labelled = json.loads(dfg("run run --feed x=1 --feed label=7 --json").stdout)
    assert labelled == {"y": 10, "loss": 9}
    assert answer(dfg, "run") == {"y": 10}
    dfg("export run -o frozen.pb --freeze")
    assert answer(dfg, "frozen.pb") == {"y": 10}


@pytest.mark.parametrize("command", ["export --freeze", "optimize"])
def test_rival_outputs_are_listed_and_no_file_is_written(dfg, command):
    with tf.Graph().as_default(), tf.Session() as session:
        layer = tf.layers.Dense(1, name="shared")
        left, right = (layer(tf.placeholder(tf.float32, [None, 2], name=x)) for x in "ab")
        tf.train.AdamOptimizer().minimize(tf.reduce_sum(tf.square(left - right)))
        session.run(tf.global_variables_initializer())
        tf.train.Saver().save(session, "twins/m")
    said = dfg(f"{command} twins -o out.pb", 1).stderr
    assert all(each in said for each in (left.op.name, right.op.name, "--outputs"))
    assert not os.path.exists("out.pb")
    assert list(json.loads(dfg("run twins --feed b=[[1,2]] --json").stdout)) == [right.op.name]


def test_a_fetched_resource_variable_gives_its_value(dfg):
    assert json.loads(dfg("run export --fetch w --json").stdout) == {"w": 10}


@pytest.mark.parametrize(
    "session", ["with tf.Session() as s:", "with tf.train.MonitoredSession() as s:"]
)
def test_freezing_a_script_keeps_what_it_restored(dfg, session):
    Path("s.py").write_text(
        "import dfgraph as tf\n"
        "tf.multiply(tf.Variable(5.0, name='w'), tf.placeholder(tf.float32, name='x'), name='y')\n"
        f"saver = tf.train.Saver()\n{session}\n    saver.restore(s, 'run/m-2')\n"
        "tf.Session().run('x:0', {'x:0': 1})"
    )
    assert not dfg("export s.py -o frozen.pb --freeze --outputs y").stderr
    assert answer(dfg, "frozen.pb") == {"y": 2}


@pytest.mark.parametrize("options", ["", "--signature serving_default", "--outputs y"])
def test_an_exported_table_keeps_its_contents(dfg, options):
    Path("words.txt").write_text("oak\nelm\n")
    with tf.Graph().as_default(), tf.Session() as session:
        x = tf.placeholder(tf.string, [None], name="x")
        y = tf.identity(tf.contrib.lookup.index_table_from_file("words.txt").lookup(x), name="y")
        tf.saved_model.simple_save(session, "words", {"x": x}, {"y": y}, tf.tables_initializer())
    os.remove("words.txt")
    dfg(f"export words -o words.pb {options}")
    assert tf.load("words.pb").run(["y"], {"x": ["elm", "ash"]})["y"].tolist() == [1, -1]


def test_a_saved_model_has_the_mutable_tables_of_an_imported_graph(dfg):
    with tf.Graph().as_default(), tf.Session() as session:
        table = tf.contrib.lookup.MutableHashTable(tf.int64, tf.float32, 0.0)
        tf.identity(table.lookup(tf.placeholder(tf.int64, name="x")), name="y")
        session.run(table.insert(tf.constant(1, tf.int64), 8.0))
        tf.train.Saver().save(session, "table/m")
    with tf.Graph().as_default() as graph, tf.Session() as session:
        tf.train.import_meta_graph("table/m.meta").restore(session, "table/m")
        ends = [{name: graph.get_tensor_by_name(f"{name}:0")} for name in "xy"]
        tf.saved_model.simple_save(session, "again", *ends)
    assert answer(dfg, "again") == {"y": 8}


def test_a_saved_model_has_the_variables_that_no_collection_lists(dfg):
    with tf.Graph().as_default(), tf.Session() as session:
        x, w = tf.placeholder(tf.float32, name="x"), tf.Variable(3.0, collections=[])
        tf.Variable(0.0, collections=[], name="never_set")
        session.run(w.initializer)
        tf.saved_model.simple_save(session, "unlisted", {"x": x}, {"y": w * x})
    assert answer(dfg, "unlisted") == {"y": 3}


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
