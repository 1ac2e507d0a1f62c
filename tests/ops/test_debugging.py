import gc
import sys
import time

import numpy as np
import pytest

import dfgraph as tf

CUBE = np.arange(24).reshape(2, 3, 4)


def test_print_summarizes_its_first_runs(capsys):
    y = tf.Print(1, [CUBE, CUBE[0], 1.5, ["a", "b"], [True] * 6], "seen: ", first_n=1, summarize=5)
    session = tf.Session()
    assert [session.run(y), session.run(y)] == [1, 1]
    shown = "[[[0 1 2 3][4...]]...][[0 1 2 3][4...]...][1.5][a b][1 1 1 1 1...]"
    assert capsys.readouterr().err == f"seen: {shown}\n"


def test_print_formats_nested_tensors(capsys):
    nested = tf.print("{}", {"k": tf.constant([1.5, 2])}, tf.range(9), output_stream=sys.stdout)
    assert nested.type == "PrintV2"
    tf.Session().run([nested, tf.print(tf.constant("bare"), end="!")])
    assert capsys.readouterr() == ("{} {'k': [1.5 2]} [0 1 2 ... 6 7 8]\n", "bare!")


def test_a_graph_cannot_print_to_a_file(tmp_path):
    with pytest.raises(tf.errors.UnimplementedError, match="file://"):
        tf.Session().run(tf.print("x", output_stream=f"file://{tmp_path}/out"))
    assert not any(tmp_path.iterdir())


def test_a_failed_assertion_shows_its_data():
    with pytest.raises(tf.errors.InvalidArgumentError) as caught:
        tf.Session().run(tf.Assert(False, ["bad", CUBE]))
    assert caught.value.message.startswith("assertion failed: [bad] [[[0 1 2...]]...]")


def test_timestamp_reads_the_clock_in_each_run(monkeypatch):
    stamp, session = tf.timestamp(), tf.Session()
    assert stamp.op.type == "Timestamp"
    for now in (1.5, 2.5):
        monkeypatch.setattr(time, "time", lambda now=now: now)
        assert session.run(stamp) == now


def test_a_python_function_cannot_change_a_feed():
    x, fed = tf.placeholder(tf.float32), np.ones(2, np.float32)
    tf.Session().run(tf.py_func(lambda a: a.fill(0), [x], []), {x: fed})
    assert fed.tolist() == [1, 1]


def test_a_stored_token_reaches_no_other_function():
    def build(value):
        return tf.py_func(lambda: value, [], tf.float64, name="call")

    stored = build(1.0).graph.as_graph_def()
    tf.reset_default_graph()
    gc.collect()
    build(2.0)
    (imported,) = tf.import_graph_def(stored, return_elements=["call:0"])
    with pytest.raises(tf.errors.NotFoundError, match="not in this process"):
        tf.Session().run(imported)
