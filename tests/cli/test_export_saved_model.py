"""`dfg export` to a SavedModel."""

import errno
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import dfgraph as tf
from dfgraph.core.building import apply
from dfgraph.exporting import saved_model
from dfgraph.formats import read_model, save_graph


def checkpoint(weight, name="run"):
    with tf.Graph().as_default(), tf.Session() as session:
        x = tf.placeholder(tf.float32, [None, 2], name="x")
        scale = tf.placeholder_with_default(1.0, (), name="scale")
        y = tf.multiply(tf.matmul(x, tf.Variable([[weight], [2.0]], name="w")), scale, name="y")
        tf.train.AdamOptimizer().minimize(tf.reduce_sum(y))
        session.run(tf.global_variables_initializer())
        tf.train.Saver().save(session, f"{name}/model")


def contents(folder):
    return {x: x.is_file() and x.read_bytes() for x in Path(folder).rglob("*")}


@pytest.mark.parametrize(
    "target",
    ["serve/1/saved_model.pb", "serve/1/saved_model.pbtxt", "serve/1 --format saved-model"],
)
def test_a_frozen_graph_is_served(dfg, model, target):
    assert "Compared 1 output" in dfg(f"export model.pb -o {target}").stdout
    with tf.Session(graph=tf.Graph()) as session:
        meta_graph = tf.saved_model.loader.load(session, ["serve"], "serve/1")
        signature = meta_graph.signature_def["serving_default"]
        found = session.run(signature.outputs["y"].name, {signature.inputs["x"].name: [[1, 2]]})
    assert found.tolist() == [[3, 5]]


def test_a_checkpoint_keeps_its_variables_and_loses_its_optimizer(dfg):
    checkpoint(1.0)
    dfg("export run -o serve/saved_model.pb --outputs y")
    assert tf.train.list_variables("serve/variables/variables") == [("w", [2, 1])]
    served = tf.load("serve")
    assert list(served.inputs) == ["x"]
    assert served(x=[[3, 4]])["y"].tolist() == [[11]]
    dfg("export run -o serve/saved_model.pb --outputs y --inputs x,scale --freeze")
    assert tf.load("serve")(x=[[3, 4]], scale=2)["y"].tolist() == [[22]]
    assert not list(Path("serve").rglob("variables.*"))


@pytest.mark.parametrize("is_asset", [False, True])
def test_a_table_outlives_its_source(dfg, is_asset):
    Path("words.txt").write_text("cat\ndog\n")
    path = tf.constant("words.txt", name="words")
    table = tf.lookup.StaticHashTable(
        tf.lookup.TextFileInitializer(path, tf.string, -2, tf.int64, -1), -1
    )
    word = tf.placeholder(tf.string, [None], name="word")
    ends = {"word": word}, {"id": tf.identity(table.lookup(word), name="id")}
    with tf.Session() as session:
        if is_asset:
            tf.saved_model.simple_save(session, "source", *ends, tf.tables_initializer())
        else:
            session.run(tf.Variable(0).initializer)
            tf.train.Saver().save(session, "source/model")
    dfg("export source -o serve/saved_model.pb --outputs id" + " --allow-files" * (not is_asset))
    shutil.rmtree("source")
    Path("words.txt").unlink()
    assert Path("serve/assets/words.txt").exists() == is_asset
    assert tf.load("serve")(word=["dog", "owl"])["id"].tolist() == [1, -1]


def test_attributes_that_version_1_refuses_are_replaced(dfg):
    ids = tf.placeholder(tf.int64, [2], name="ids")
    rows = tf.matmul(np.eye(2, dtype=np.float32), [[1.0], [2.0]], name="rows")
    apply("SparseSegmentSum", rows, [0, 1], ids, name="y")
    graph_def = tf.get_default_graph().as_graph_def()
    next(x for x in graph_def.node if x.name == "rows").attr["grad_a"].b = True
    save_graph(graph_def, "new.pb")
    dfg("export new.pb -o serve/saved_model.pb --feed ids=[0,0]")
    attrs = {name for node in read_model("serve").graph_def.node for name in node.attr}
    assert not attrs & {"Tsegmentids", "grad_a"}
    assert tf.load("serve")(ids=[0, 0])["y"].tolist() == [[3]]


def test_the_proof_makes_up_examples(dfg):
    examples = tf.placeholder(tf.string, [None], name="examples")
    features = {"a": tf.FixedLenFeature([2], tf.float32), "b": tf.FixedLenFeature([], tf.string)}
    tf.negative(tf.parse_example(examples, features)["a"], name="y")
    save_graph(examples.graph, "model.pb")
    report = json.loads(dfg("export model.pb -o serve/saved_model.pb --outputs y --json").stdout)
    assert report["comparison"]["differences"] == {"y:0": 0}
    assert report["comparison"]["generated"] == ["examples:0"]


@pytest.mark.parametrize("target", ["serve", "new/1"])
@pytest.mark.parametrize("failure", ["proof", "disk"])
def test_a_failure_changes_no_file(dfg, monkeypatch, target, failure):
    checkpoint(1.0)
    checkpoint(5.0, "later")
    dfg("export run -o serve/saved_model.pb --outputs y")
    before, copied, replacing = contents("."), [], saved_model.replacing

    def filling_up(path):
        copied.append(path)
        if len(copied) == 3:
            raise OSError(errno.ENOSPC, "No space left on device")
        return replacing(path)

    if failure == "disk":
        monkeypatch.setattr(saved_model, "replacing", filling_up)
    else:
        wrong = {"w": np.zeros((2, 1), np.float32)}
        monkeypatch.setattr(saved_model.capturing, "needed_values", lambda *_: wrong)
    error = dfg(f"export later -o {target}/saved_model.pb --outputs y", 1).stderr
    assert {"disk": "No space left", "proof": "differs from the original"}[failure] in error
    assert contents(".") == before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("serve -o serve/saved_model.pb", "also an input"),
        ("serve -o serve --format saved-model", "also an input"),
        ("serve -o model.pb --format saved-model", "a SavedModel is a folder"),
        ("serve -o other", "give --format"),
        ("serve -o other/saved_model.pb --optimizer-slots", "takes no --optimizer-slots"),
    ],
)
def test_refusals(dfg, model, line, message):
    dfg("export model.pb -o serve/saved_model.pb")
    before = contents(".")
    assert message in dfg(f"export {line}", 1).stderr
    assert contents(".") == before
