"""`dfg info` finds what stops a run, and runs nothing."""

import os
from pathlib import Path

import pytest

import dfgraph as tf
from dfgraph.formats import read_model
from dfgraph.inspection.details import detail

SHARD = Path("model/variables/variables.data-00000-of-00001")


@pytest.fixture
def exported(tmp_path, monkeypatch):
    """The SavedModel `model`, with a variable and a table that an asset fills."""
    monkeypatch.chdir(tmp_path)
    Path("words.txt").write_text("oak\nelm\n")
    x = tf.placeholder(tf.string, [None])
    rows = tf.contrib.lookup.index_table_from_file("words.txt").lookup(x)
    y = tf.gather(tf.Variable([1.0, 2.0], name="w"), rows)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        tf.saved_model.simple_save(session, "model", {"x": x}, {"y": y}, tf.tables_initializer())


def replace_values(**values):
    with tf.Graph().as_default(), tf.Session() as session:
        saver = tf.train.Saver({name: tf.Variable(value) for name, value in values.items()})
        session.run(tf.global_variables_initializer())
        saver.save(session, "model/variables/variables", write_meta_graph=False)


DAMAGE = {
    "variables.data-00000-of-00001 is missing": SHARD.unlink,
    "truncated": lambda: os.truncate(SHARD, 5),
    "checksum": lambda: SHARD.write_bytes(bytes(8)),
    "variables.index": lambda: os.remove("model/variables/variables.index"),
    "Key w not found": lambda: replace_values(other=[1.0, 2.0]),
    "shape [3] in the checkpoint": lambda: replace_values(w=[1.0, 2.0, 3.0]),
    "int32 in the checkpoint": lambda: replace_values(w=[1, 2]),
    "words.txt": lambda: os.remove("model/assets/words.txt"),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_damaged_files(exported, cause):
    assert detail(read_model("model")).runnable
    DAMAGE[cause]()
    assert cause in " ".join(detail(read_model("model")).obstacles)
    with pytest.raises(tf.errors.OpError):
        tf.load("model")


def table(x):
    contents = tf.lookup.KeyValueTensorInitializer(tf.constant([1], tf.int64), [2.0])
    return tf.lookup.StaticHashTable(contents, 0.0, name="culprit").lookup(tf.to_int64(x))


NEEDS = {
    "table": table,
    "variable": lambda x: x * tf.Variable(1.0, name="culprit"),
    "queue": lambda x: x * tf.FIFOQueue(1, tf.float32).dequeue(name="culprit"),
    "file": lambda x: x * tf.string_to_number(tf.read_file("/absent", name="culprit")),
}


@pytest.mark.parametrize("need", NEEDS)
def test_what_no_file_holds_is_named(stored, need):
    tf.identity(NEEDS[need](tf.placeholder(tf.float32)), name="y")
    (obstacle,) = detail(stored()).obstacles
    assert "culprit" in obstacle


def test_a_py_func_is_named_and_not_called(stored):
    calls = []
    tf.py_func(calls.append, [tf.constant(1.0)], tf.float32, name="culprit")
    graph_def = tf.get_default_graph().as_graph_def()
    detail(stored(graph_def))
    assert not calls
    graph_def.node[-1].attr["token"].s = b"of_another_process"
    assert "culprit" in detail(stored(graph_def)).obstacles[0]
