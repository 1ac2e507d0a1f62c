"""`dfg export` to plain weights, and the options that pick a model's weights."""

from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import dfgraph as tf
from dfgraph.exporting import sources, weights
from dfgraph.formats import save_graph
from tests.converters.tflite.recording import file_of

READERS = {"npz": lambda path: dict(np.load(path)), "safetensors": safetensors.numpy.load_file}
RAW = {"dense/kernel": [[1.0], [2.0]], "dense/bias": 3.0}


def exported(dfg, line, ending="npz"):
    dfg(f"export {line} -o weights.{ending}")
    return {name: x.tolist() for name, x in READERS[ending](f"weights.{ending}").items()}


def train(with_averages=False, by_tensor=False):
    """Save a training graph. Its averages, if any, are zeros."""
    kernel, bias = (tf.Variable(value, name=name) for name, value in RAW.items())
    x = tf.placeholder(tf.float32, [None, 2], name="x")
    y = tf.add(tf.matmul(x, kernel), bias, name="y")
    tf.train.AdamOptimizer().minimize(tf.reduce_sum(y))
    averages = tf.train.ExponentialMovingAverage(0.9)
    if with_averages:
        averages.apply([kernel])
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        if with_averages:
            session.run(averages.average(kernel).assign([[0.0], [0.0]]))
        listed = {each.name: each for each in tf.global_variables()} if by_tensor else None
        tf.train.Saver(listed).save(session, "run/model")


@pytest.mark.parametrize("ending", READERS)
@pytest.mark.parametrize("form", ["checkpoint", "by_tensor", "bare", "frozen", "saved_model"])
def test_every_form_gives_the_same_weights(dfg, form, ending):
    train(by_tensor=form == "by_tensor")
    source = {"frozen": "frozen.pb", "saved_model": "serve/saved_model.pb"}.get(form, "run")
    if form == "bare":
        Path("run/model.meta").unlink()
    elif source != "run":
        dfg(f"export run --outputs y -o {source}" + " --freeze" * (form == "frozen"))
    assert exported(dfg, source, ending) == RAW


def test_slots_come_on_request_and_outputs_narrow_the_choice(dfg):
    train()
    assert {"dense/bias/Adam_1", "beta1_power"} < exported(dfg, "run --optimizer-slots").keys()
    assert list(exported(dfg, "run --outputs MatMul")) == ["dense/kernel"]


def test_a_script_gives_its_trained_weights(dfg):
    Path("net.py").write_text(
        "import tensorflow as tf\n"
        "w = tf.Variable(1.0, name='w')\n"
        "with tf.Session() as session:\n"
        "    session.run(w.assign(5.0))\n"
    )
    assert exported(dfg, "net.py") == {"w": 5}


@pytest.mark.parametrize("ending", READERS)
def test_types_are_kept_and_strings_left_out(dfg, ending):
    values = {"half": np.float16([1]), "flag": np.array(True), "none": np.zeros((0, 2), np.int64)}
    for name, value in (values | {"word": "a"}).items():
        tf.Variable(value, name=name)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        tf.train.Saver().save(session, "run/model")
    assert "'word' is left out" in dfg(f"export run -o w.{ending}").stderr
    found = READERS[ending](f"w.{ending}")
    assert found.keys() == values.keys()
    for name, value in values.items():
        np.testing.assert_array_equal(found[name], value, strict=True)


def test_weights_that_read_back_changed_are_not_written(dfg, monkeypatch):
    train()
    Path("weights.npz").write_text("mine")
    save = weights.save_results
    monkeypatch.setattr(weights, "save_results", lambda x, to: save({k: -x[k] for k in x}, to))
    assert "reads back changed" in dfg("export run -o weights.npz", 1).stderr
    assert Path("weights.npz").read_text() == "mine"


def test_a_graph_without_weights_is_refused(dfg, model):
    assert "has no weights" in dfg("export model.pb -o out/w.npz", 1).stderr
    tf.Variable([1.0])
    save_graph(tf.get_default_graph(), "bare.pb")
    assert "Give a checkpoint" in dfg("export bare.pb -o out/w.npz", 1).stderr
    assert not Path("out").exists()


def test_moving_averages_take_their_weights_places(dfg):
    train(with_averages=True)
    assert exported(dfg, "run --moving-averages") == RAW | {"dense/kernel": [[0], [0]]}
    assert "--moving-averages" in dfg("export run --freeze --outputs y -o raw.pb").stderr
    assert tf.load("raw.pb")(x=[[1, 1]])["y"] == 6
    for line in ("export -o a.pb", "optimize -o b.pb", "export -o c/saved_model.pb"):
        dfg(f"{line} run --outputs y --moving-averages")
        assert tf.load(line.split()[-1])(x=[[1, 1]])["y"] == 3


@pytest.mark.parametrize("target", ["w.npz", "frozen.pb"])
def test_averages_that_are_missing_are_an_error(dfg, target):
    train()
    assert "no moving averages" in dfg(f"export run -o {target} --moving-averages", 1).stderr


@pytest.mark.parametrize("command", ["export --freeze", "optimize"])
def test_the_size_is_checked_before_values_are_loaded(dfg, monkeypatch, command):
    table = tf.get_variable("table", [1000, 100])
    tf.gather(table, tf.placeholder(tf.int32, [None]), name="y")
    with tf.Session() as session:
        session.run(table.initializer)
        tf.train.Saver().save(session, "run/model")
    monkeypatch.setattr(tf.limits, "file_bytes", 100_000)
    monkeypatch.setattr(sources, "Model", lambda *_: pytest.fail("The values were loaded."))
    assert "'table' (400,000 bytes)" in dfg(f"{command} run -o frozen.pb", 1).stderr


def test_quantized_weights_come_with_their_scales(dfg):
    Path("model.tflite").write_bytes(file_of("roundings"))
    found = exported(dfg, "model.tflite")
    names = [name for name in found if f"{name}/scale" in found]
    assert len(found) == 3 * len(names)
    assert {np.shape(found[name]) for name in names} == {(3, 2)}
    assert np.float32([0.37, 0.11, 0.29]).tolist() in [found[f"{name}/scale"] for name in names]
