"""Training a model that `load` gave, and saving it again."""

import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import dfgraph as tf
from dfgraph.converters.building import building
from dfgraph.formats import read_model

X = [[1, 2], [-3, 1]]


@pytest.fixture(autouse=True)
def models(here):
    shutil.unpack_archive(Path(__file__).with_name("recorded") / "objects.zip", here)


def names(variables):
    return sorted(each.op.name for each in variables)


def save(model, runner=None):
    """Save the model, and return it loaded again."""
    runner = runner or model
    tf.saved_model.simple_save(model.session, "tuned", runner.inputs, runner.outputs)
    return tf.load("tuned")


@pytest.mark.parametrize("path", ["keras_saved", "keras_exported"])
def test_a_step_moves_each_weight_by_its_gradient(path):
    model = tf.load(path)
    (x,), (y,) = model.inputs.values(), model.outputs.values()
    with model.graph.as_default():
        weights = sorted(tf.trainable_variables(), key=lambda each: each.name)
        step = tf.train.MomentumOptimizer(0.01, 0.9).minimize(tf.reduce_sum(y))
        model.session.run(tf.global_variables_initializer())
    model.session.run(step, {x: X})
    expected = [[0.99, 1.98], [2.98, 3.96]], [0.48], [[0.93], [1.9]]
    for found, wanted in zip(model.session.run(weights), expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-6)
    tuned = save(model)
    np.testing.assert_allclose(*tuned(X).values(), [[25.7535], [0.4893]], rtol=1e-5)
    assert names(tuned.graph.get_collection("trainable_variables")) == names(weights)
    assert len(tf.train.list_variables("tuned/variables/variables")) == 6  # With the momenta.


def test_a_counter_is_listed_but_not_trainable():
    with tf.load("nested").graph.as_default():
        assert set(names(tf.global_variables())) - set(names(tf.trainable_variables())) == {
            "save_counter"
        }


def test_tables_and_assets_are_saved_again():
    model = tf.load("functions")
    save(model, model.signatures["look"])
    shutil.rmtree("functions")
    found = tf.load("tuned")(words=["b", "z"])
    assert {key: x.tolist() for key, x in found.items()} == {"line": [1, -1], "count": [-1, 9]}


def test_an_asset_that_links_elsewhere_is_not_copied():
    asset = Path("functions/assets/words.txt")
    asset.unlink()
    asset.symlink_to(Path("words.txt").absolute())
    model = tf.load("functions", allow_files=True)
    tf.saved_model.simple_save(model.session, "tuned", model.inputs, model.outputs)
    assert not Path("tuned/assets").exists()


def test_the_models_own_saver_still_writes_nothing():
    model = tf.load("keras_saved")
    saver = tf.train.Saver(saver_def=read_model("keras_saved").meta_graph.saver_def)
    with pytest.raises(tf.errors.PermissionDeniedError):
        saver.save(model.session, "tuned/model")


@pytest.mark.parametrize("has_meta_graph", [True, False])
@pytest.mark.parametrize("has_optimizer", [True, False])
def test_a_checkpoint_of_tensorflow_1_trains_on(has_meta_graph, has_optimizer):
    x = tf.placeholder(tf.float32, [], name="x")
    mean = tf.Variable(1.0, trainable=False, name="moving_mean")
    y = tf.multiply(tf.Variable(2.0, name="w"), x - mean, name="y")
    if has_optimizer:
        tf.train.AdamOptimizer().minimize(y, tf.train.create_global_step())
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        tf.train.Saver().save(session, "run/model", write_meta_graph=has_meta_graph)
        tf.train.write_graph(session.graph_def, "run", "graph.pbtxt")
    model = tf.load("run")
    with model.graph.as_default():
        assert names(tf.trainable_variables()) == ["w"]
        step = tf.train.GradientDescentOptimizer(0.25).minimize(model.outputs["y"])
        model.session.run(step, {"x:0": 3})
        tf.train.Saver().save(model.session, "tuned/model")
    assert tf.load("tuned").run(["y"], {"x": 3}) == {"y": 3}


def test_a_converted_model_keeps_its_weights_when_all_is_initialized():
    with building() as builder:
        x = tf.placeholder(tf.float32, [], name="x")
        y = x * builder.variable("w", np.array(2, np.float32))
        stored = builder.finish([Path("words.txt")], "test", {"x": x}, {"y": y})
    with mock.patch("dfgraph.inference.model.read_model", return_value=stored):
        model = tf.load("words.txt")
    with model.graph.as_default():
        step = tf.train.MomentumOptimizer(0.25, 0.9).minimize(model.outputs["y"])
        model.session.run(tf.global_variables_initializer())
    model.session.run(step, {model.inputs["x"]: 2})
    assert save(model)(x=2) == {"y": 3}
