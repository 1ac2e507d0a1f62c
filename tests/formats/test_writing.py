"""`write_graph` and `save_graph`."""

import os

import pytest

import dfgraph as tf
from dfgraph.formats import check_output, read_model, save_graph
from dfgraph_proto.limits import LimitError, limits


@pytest.mark.parametrize(("as_text", "form"), [(True, "text"), (False, "binary")])
def test_write_graph_makes_the_folder_and_returns_the_path(tmp_path, as_text, form):
    graph = tf.constant(1).graph
    path = tf.train.write_graph(graph, tmp_path / "new", "graph.pb", as_text=as_text)
    assert path == str(tmp_path / "new" / "graph.pb")
    assert read_model(path).form == f"{form} GraphDef"


def test_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    (tmp_path / "graph.pb").write_bytes(b"old")
    monkeypatch.setattr(limits, "file_bytes", 10)
    with pytest.raises(LimitError):
        save_graph(tf.constant(1).graph, tmp_path / "graph.pb")
    with pytest.raises(TypeError, match="got str"):
        tf.train.write_graph("graph", tmp_path, "graph.pb")
    assert [(each.name, each.read_bytes()) for each in tmp_path.iterdir()] == [("graph.pb", b"old")]


def test_an_input_is_recognised_under_another_name(tmp_path):
    (tmp_path / "a.pb").touch()
    os.link(tmp_path / "a.pb", tmp_path / "b.pb")
    with pytest.raises(ValueError, match="also an input"):
        check_output(tmp_path / "b.pb", [tmp_path / "a.pb"])
