"""What can be done with a Keras model besides calling it."""

import json
import shlex
from contextlib import nullcontext
from unittest.mock import Mock

import numpy as np
import pytest
from click.testing import CliRunner

import dfgraph as tf
from dfgraph import board
from dfgraph_cli.main import main
from tests.converters.keras.recordings import recorded

PLAIN = recorded("keras-3", "sequence((3,), Dense(4)")
RECURRENT = recorded("tf_keras", "sequence((3, 2), Bidirectional")

pytestmark = pytest.mark.usefixtures("here")


def dfg(line):
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def test_weights_are_variables_under_their_layers(here):
    with tf.load(PLAIN.written(here)[0]).graph.as_default():
        assert [each.op.name for each in tf.trainable_variables()] == [
            *("dense/kernel", "dense/bias", "batch_normalization/gamma"),
            *("batch_normalization/beta", "dense_1/kernel", "dense_1/bias"),
        ]
    facts = json.loads(dfg("info model.h5 --json"))
    assert (facts["format"], facts["parameters"], facts["obstacles"]) == (
        "Keras HDF5 model",
        42,
        [],
    )


def test_it_is_drawn_with_a_scope_for_each_layer(here, monkeypatch):
    drawn = []

    def serve(logdirs, *args, **kwargs):
        drawn.extend(tf.load_graph(*logdirs).operations)
        return nullcontext(board.Board("http://localhost:1/", Mock(returncode=0)))

    monkeypatch.setattr(board, "serve", serve)
    dfg(f"view {RECURRENT.written(here)[0].name}")
    assert {"bidirectional", "time_distributed", "gru"} <= {x.split("/")[0] for x in drawn}


def test_each_kind_of_file_gives_the_same_graph(here):
    RECURRENT.written(here)
    dfg("diff model.h5 model.keras")
    dfg("diff model.h5 apart.json")


def test_a_shared_layer_has_one_set_of_weights(here):
    recorded("keras-3", "lambda z").written(here)
    assert len(tf.load("model.keras").graph.get_collection("variables")) == 4


@pytest.mark.parametrize("command", ["optimize", "export --freeze"])
@pytest.mark.parametrize("recording", [PLAIN, RECURRENT, recorded("keras-3", "output_sequence_")])
def test_it_freezes(command, recording, here):
    dfg(f"{command} {recording.written(here)[0].name} -o out.pb")
    recording.check(tf.load("out.pb"))


@pytest.mark.parametrize("recording", [PLAIN, RECURRENT])
def test_it_is_fine_tuned_and_saved(recording, here):
    model = tf.load(recording.written(here)[0])
    (x,), (y,), (given,) = model.inputs.values(), model.outputs.values(), recording.inputs
    with model.graph.as_default():
        weights, loss = tf.trainable_variables(), tf.reduce_mean(tf.square(y))
        step = tf.train.AdamOptimizer(0.05).minimize(loss)
        model.session.run(tf.global_variables_initializer())
    recording.check(model)
    first, before = model.session.run([loss, weights], {x: given})
    for _ in range(30):
        model.session.run(step, {x: given})
    last, after = model.session.run([loss, weights], {x: given})
    assert last < first / 4
    assert not any(map(np.array_equal, before, after))
    tf.saved_model.simple_save(model.session, "tuned", model.inputs, model.outputs)
    np.testing.assert_equal(tf.load("tuned")(given), model(given))


def test_dropout_that_a_call_keeps_on(here):
    architecture = json.loads(recorded("tf_keras", "model(list(map(").files["apart.json"])
    dropout = {"class_name": "Dropout", "name": "drop", "config": {"rate": 0.5}}
    config = architecture["config"]
    dropout["inbound_nodes"] = [[[*config["input_layers"][0], {"training": True}]]]
    config["layers"].append(dropout)
    config["output_layers"] = [["drop", 0, 0]]
    recorded("tf_keras", "model(list(map(").written(here)
    (here / "apart.json").write_text(json.dumps(architecture))
    model = tf.load("apart.json")
    assert set(model(dict.fromkeys(model.inputs, np.ones((50, 3))))["drop"].flat) == {0, 2}
