"""The names of results and variables, against those that TensorFlow 1.15 gave."""

import gzip
import inspect
import json
from operator import attrgetter

import pytest

import dfgraph as tf
from tests.api.names import harness

RECORDED = json.loads(gzip.decompress(harness.RECORDING.read_bytes()))
NAMESPACES = """bitwise contrib.layers contrib.losses image layers linalg losses math metrics nn
    random signal sparse strings"""

# These give other names.
DIFFERENT = (
    "debugging.assert_",  # The result is an `Assert`; in TensorFlow, the end of a branch around it.
    "gradients(f(2), f(2), unconnected",  # Its zeros are inside the scope.
    # Of a sparse result, the dense shape or a part that is passed through.
    *[f"sparse_{each}(" for each in ["add", "concat", "reorder", "reset_shape", "reshape"]],
    *[f"sparse_{each}(" for each in ["retain", "transpose"]],
)
NOT_CALLED = {
    # These return a penalty function, which has a call.
    *[f"contrib.layers.{each}_regularizer" for each in ["l1", "l2", "l1_l2", "sum"]],
    # Their `scope` only filters a collection.
    *[
        f"{path}.get_{each}"
        for path in ["losses", "contrib.losses"]
        for each in ["losses", "regularization_losses", "total_loss"]
    ],
    # TensorFlow 1.15 lacks these.
    *["math.erfinv", "math.ndtri", "math.xlog1py"],
}


def test_every_call_is_recorded():
    assert harness.calls() == list(RECORDED)


def test_names_are_tensorflows():
    different = {
        call: (found, expected)
        for call, answers in RECORDED.items()
        if not call.startswith(DIFFERENT)
        for keywords, expected in answers
        if (found := harness.names(tf, call, keywords)) != expected
    }
    assert different == {}


def test_every_function_that_takes_a_name_has_a_call():
    with tf.Graph().as_default():
        called = {harness.evaluate(tf, call)[0] for call in RECORDED}
    missing = {
        f"{path}.{name}"
        for path in NAMESPACES.split()
        for name, function in inspect.getmembers(attrgetter(path)(tf), inspect.isfunction)
        if name in attrgetter(path)(tf).__all__ and function not in called
        if {"name", "scope"} & inspect.signature(function).parameters.keys()
    }
    assert missing == NOT_CALLED


@pytest.mark.parametrize(
    ("build", "former"),
    [
        (lambda x: tf.nn.moments(x, [0])[1], "moments/variance"),
        (lambda x: tf.nn.weighted_moments(x, [0], x)[0], "weighted_moments/Sum_3"),
        (lambda x: tf.nn.weighted_moments(x, [0], x)[1], "weighted_moments/Sum_2"),
        (tf.norm, "norm/Reshape"),
    ],
)
def test_an_average_restores_from_its_former_key(build, former, tmp_path):
    prefix = str(tmp_path / "model")
    with tf.Graph().as_default(), tf.Session() as session:
        session.run(tf.Variable(2.5, name=f"{former}/ExponentialMovingAverage").initializer)
        tf.train.Saver().save(session, prefix)
    with tf.Graph().as_default(), tf.Session() as session:
        followed = build(tf.constant([1.0, 3.0]))
        averages = tf.train.ExponentialMovingAverage(0.9)
        averages.apply([followed])
        tf.train.Saver().restore(session, prefix)
        assert session.run(averages.average(followed)) == 2.5
