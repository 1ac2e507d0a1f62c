"""Models with a part missing: a meta graph, a known saver, or the end of their freezing."""

from pathlib import Path

import numpy as np
import pytest

import dfgraph as tf
from dfgraph.exporting import export_graph
from dfgraph.formats.loading import read_model_or_values
from dfgraph.formats.weights import weights
from dfgraph_proto import MetaGraphDef

pytestmark = pytest.mark.usefixtures("here")


def train(**options):
    """Save y = 3 * x and z = 5 * x."""
    x = tf.placeholder(tf.float32, [], name="x")
    tf.multiply(x, tf.Variable(3.0, name="w"), name="y")
    tf.multiply(x, tf.Variable(5.0, name="v"), name="z")
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        tf.train.Saver().save(session, "run/model", **options)


def test_a_checkpoint_alone_is_listed_but_not_run():
    train(write_meta_graph=False)
    found = weights(read_model_or_values("run"))
    assert {name: each.read() for name, each in found.items()} == {"v": 5, "w": 3}
    with pytest.raises(ValueError, match=r"model\.meta is missing"):
        tf.load("run")


def test_a_checkpoint_pairs_with_a_graph_that_is_named_or_beside_it():
    train(write_meta_graph=False)
    tf.save_graph(tf.get_default_graph(), "other.pb")
    assert tf.load("other.pb", weights="run").run(["y"], {"x": 2}) == {"y": 6}
    tf.save_graph(tf.get_default_graph(), "run/graph.pbtxt")
    export_graph("run", "frozen.pb", ["y"], freeze=True)
    assert tf.load("frozen.pb")(x=2) == {"y": 6}


def test_an_unknown_op_in_the_saver_blocks_only_what_needs_it():
    train()
    path = Path("run/model.meta")
    meta_graph = MetaGraphDef.FromString(path.read_bytes())
    nodes = meta_graph.graph_def.node
    (assign,) = (x for x in nodes if x.name.startswith("save/Assign") and x.input[0] == "v")
    nodes.add(name="unpacked", op="Unpacking", input=assign.input[1:])
    assign.input[1] = "unpacked"
    path.write_bytes(meta_graph.SerializeToString())
    with pytest.warns(UserWarning, match="Unpacking"):
        model = tf.load("run")
    assert model.run(["y"], {"x": 2}) == {"y": 6}
    with pytest.raises(tf.errors.FailedPreconditionError):
        model.run(["z"], {"x": 2})


def test_a_constant_in_place_of_a_handle_is_read_as_the_value():
    rows = np.float32([[1, 2], [3, 4]])
    table = tf.Variable(rows, use_resource=True, name="table")
    tf.add(table.sparse_read(tf.placeholder(tf.int32, [], name="x")), table, name="y")
    graph_def = tf.graph_util.extract_sub_graph(tf.get_default_graph().as_graph_def(), ["y"])
    with tf.Graph().as_default():
        graph_def.node[0].CopyFrom(tf.constant(rows, name="table").op.node_def)
    Path("half.pb").write_bytes(graph_def.SerializeToString())
    export_graph("half.pb", "mended.pb", ["y"], freeze=True)
    for path in ("half.pb", "mended.pb"):
        assert tf.load(path)(x=1)["y"].tolist() == [[4, 6], [6, 8]]
    assert not any("Variable" in x.op for x in tf.load_graph_def("mended.pb").node)
