"""Files as editors, Windows and people name and save them."""

import json
import os
from pathlib import Path

import pytest

import dfgraph as tf
from dfgraph.formats import save_graph
from dfgraph_writer import SummaryWriter

FOLDERS = ["my models (old)", "run[1]", "lr=0.1,{a}%s#1", "modèle 模型", "a.index", "-1"]
if os.name == "posix":
    FOLDERS += ["what?*", 'say "hi"\\']
SAVERS = [{}, {"sharded": True}, {"write_version": 1}, {"write_version": 1, "sharded": True}]


@pytest.fixture
def session():
    """A session in which y = 3 * x."""
    x = tf.placeholder(tf.float32, [], name="x")
    tf.multiply(x, tf.Variable(3.0, name="w"), name="y")
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        yield session


def y_of(dfg, path, fetch="y"):
    return json.loads(dfg("run", "--feed", "x=2", "--fetch", fetch, "--json", "--", path))[fetch]


@pytest.mark.parametrize("options", SAVERS)
@pytest.mark.parametrize("folder", FOLDERS)
def test_checkpoint_in_an_odd_folder(dfg, session, folder, options):
    saver = tf.train.Saver(max_to_keep=1, **options)
    saved = [saver.save(session, Path(folder, folder), step) for step in (1, 2)]
    assert tf.train.latest_checkpoint(folder) == saved[1]
    assert not tf.train.checkpoint_exists(saved[0])
    assert y_of(dfg, folder) == y_of(dfg, saved[1]) == 6


@pytest.mark.parametrize("folder", FOLDERS)
def test_saved_model_and_log_in_an_odd_folder(dfg, session, folder):
    ends = [{name: session.graph.get_tensor_by_name(f"{name}:0")} for name in "xy"]
    tf.saved_model.simple_save(session, Path(folder, "1"), *ends)
    assert y_of(dfg, folder) == 6
    with SummaryWriter(log := Path("logs", folder)) as writer:
        writer.add_graph(session.graph)
        writer.add_scalar("précision", 0.5, 1)
    assert y_of(dfg, "logs", "x") == y_of(dfg, log, "x") == 2
    assert "précision,1," in dfg("events", "export", log)


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16"])
def test_list_of_checkpoints_edited_on_windows(dfg, session, codec):
    saver = tf.train.Saver()
    for step in (1, 2):
        saver.save(session, "run/modèle", step)
        session.run(tf.global_variables()[0].assign(4))
    listed = 'model_checkpoint_path: "C:\\\\Users\\\\Zoé\\\\run\\\\modèle-1"\r\n'
    Path("run/checkpoint").write_bytes(listed.encode(codec))
    assert y_of(dfg, "run") == y_of(dfg, "run/checkpoint") == 6


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["g.pbtxt", "g.json"])
def test_accents_in_a_graph_edited_on_windows(dfg, name, codec):
    tf.identity(tf.placeholder(tf.float32, name="x"), name="cafe")
    save_graph(tf.get_default_graph(), name)
    text = Path(name).read_text().replace("cafe", "café").replace("\n", "\r\n")
    Path(name).write_bytes(text.encode(codec))
    assert y_of(dfg, name, "café") == 2


def test_brackets_in_strings_and_comments_are_no_nesting():
    text = "# " + "{" * 200 + "'\nnode { name: '\\'" + "[" * 200 + "' op: \"" + "<" * 200 + '" }'
    Path("g.pbtxt").write_text(text)
    assert tf.load_graph_def("g.pbtxt").node[0].op == "<" * 200


def test_a_truncated_v1_checkpoint_is_named(session):
    path = Path(tf.train.Saver(write_version=1).save(session, "run/m"))
    path.write_bytes(path.read_bytes()[:-20])
    for given in (path, "run"):
        with pytest.raises((ValueError, tf.errors.DataLossError), match=r"checkpoint.*truncated"):
            tf.load(given)
