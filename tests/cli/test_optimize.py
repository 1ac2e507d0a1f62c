"""`dfg optimize`."""

import json
from pathlib import Path

import numpy as np
import pytest

import dfgraph as tf
from dfgraph import transforms
from dfgraph.formats import save_graph


def save(tensor):
    tf.identity(tensor, name="y")
    save_graph(tensor.graph, "model.pb")


@pytest.fixture
def checkpoint():
    """A training graph that reads a queue, and updates its batch norm when `training`."""
    features, _ = tf.FIFOQueue(1, [tf.float32] * 2, [[3], []]).dequeue_many(2, name="batch")
    training = tf.placeholder(tf.bool, (), name="training")
    mean = tf.Variable([1.0, 2.0], use_resource=True)
    hidden = tf.matmul(features, tf.Variable(np.ones((3, 2), np.float32)))

    def train():
        with tf.control_dependencies([mean.assign(tf.reduce_mean(hidden, 0))]):
            return tf.identity(hidden)

    tf.identity(tf.cond(training, train, lambda: (hidden - mean) * 2), name="y")
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        tf.train.Saver().save(session, "run/model")


def test_a_training_checkpoint_becomes_a_layer(dfg, checkpoint):
    result = dfg("optimize run -o small.pb --outputs y --bind training=false")
    assert "After:  6 nodes" in result.stdout
    assert "batch:0  float32  [2, 3]  Placeholder" in result.stdout
    assert "Compared 1 output on made-up inputs" in result.stdout
    assert tf.load("small.pb")(batch=np.ones((2, 3)))["y"].tolist() == [[4, 2]] * 2


def test_the_library_call_leaves_the_model_open(checkpoint):
    with tf.load("run/model") as model:
        stored = tf.formats.read_model("run/model")
        made = tf.optimizing.optimize_model(stored, model, ["batch:0"], ["y"], {"training": False})
        assert made.after.nodes < made.before.nodes
        np.testing.assert_array_equal(
            model.run(["Variable/Read/ReadVariableOp"]).popitem()[1], [1, 2]
        )


def test_an_update_in_a_live_branch_becomes_state(dfg, checkpoint):
    report = json.loads(dfg("optimize run -o small.pb --outputs y --json").stdout)
    assert report["states"] == {"Variable/state": "Variable/next_state"}
    small = tf.load("small.pb")
    for training, mean in ((True, [3, 3]), (False, [1, 2])):
        found = small(batch=np.ones((2, 3)), training=training)
        assert found["Variable/next_state"].tolist() == mean


def test_cutting_with_feeds_and_json(dfg, model):
    line = "optimize model.pb -o cut.pb --inputs layer/doubled --feed layer/doubled=[[1,2]] --json"
    report = json.loads(dfg(f"{line} --strip-devices").stdout)
    assert (report["before"]["nodes"], report["after"]["nodes"]) == (5, 3)
    assert [each["name"] for each in report["inputs"]] == ["layer/doubled:0"]
    assert report["comparison"] == {"generated": [], "differences": {"y:0": 0}, "skipped": {}}
    assert not any(node.device for node in tf.load_graph_def("cut.pb").node)


def test_a_signature_keeps_an_input_that_is_no_placeholder(dfg):
    x = tf.identity(tf.string_to_number(tf.placeholder(tf.string, [1])), name="x")
    with tf.Session() as session:
        tf.saved_model.simple_save(session, "export", {"given": x}, {"twice": tf.add(x, x, "y")})
    assert "twice  y:0" in dfg("optimize export -o small.pb").stdout
    found = tf.load("small.pb")(x=[2])
    assert list(found) == ["twice"]
    assert found["twice"] == found["y"] == [4]


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (lambda: tf.random_normal([9]), "depends on the random op"),
        (lambda: tf.string_to_number(tf.placeholder(tf.string, ())), "not run on made-up inputs"),
    ],
)
def test_it_says_when_it_cannot_compare(dfg, build, reason):
    save(build())
    result = dfg("optimize model.pb -o small.pb")
    assert "Could not compare y:0" in result.stderr
    assert reason in result.stderr
    assert "Compared" not in result.stdout


def test_a_wrong_result_is_not_written(dfg, model, monkeypatch):
    def spoil(graph_def, *_):
        return transforms.bind(graph_def, {"y/y": 5.0}, ["y"])

    monkeypatch.setattr(transforms, "optimize", spoil)
    assert "'y:0' differs" in dfg("optimize model.pb -o small.pb", 1).stderr
    assert not Path("small.pb").exists()
    assert "Compared" not in dfg("optimize model.pb -o small.pb --no-check").stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("-o model.pb", "also an input"),
        ("-o out.pb --inputs layer/double", "Did you mean 'layer/doubled'"),
        ("-o out.pb --bind x=1", "Cannot bind 'x:0'"),
        ("-o out.pb --bind x=[[1,2]] --inputs x", "is bound"),
        ("-o out.pb --feed layer/doubled=[[1,2]]", "is no input"),
    ],
)
def test_refusals_write_nothing(dfg, model, arguments, cause):
    assert cause in dfg(f"optimize model.pb {arguments}", 1).stderr
    assert [each.name for each in Path().iterdir()] == ["model.pb"]


@pytest.mark.parametrize("command", ["optimize", "export --freeze"])
def test_a_result_past_the_size_limit_is_refused(dfg, monkeypatch, command):
    tf.negative(tf.Variable(tf.ones([100_000]), name="embedding"), name="y")
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        tf.train.Saver().save(session, "run/model")
    monkeypatch.setattr(tf.limits, "file_bytes", 100_000)
    assert "'embedding' (400,000 bytes)" in dfg(f"{command} run -o big.pb --outputs y", 1).stderr
    assert not Path("big.pb").exists()
