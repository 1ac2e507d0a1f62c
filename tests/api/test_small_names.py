import json
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit

import dfgraph as tf
from dfgraph.scripts import answering_tensorflow


def test_the_version_is_tensorflows_only_for_its_scripts():
    with answering_tensorflow():
        import tensorflow
        from tensorflow.compat.v1.version import VERSION

        assert tensorflow.version.VERSION == tensorflow.compat.v1.version.VERSION == VERSION
    assert VERSION == "1.15.5"
    assert tf.__version__ == tf.version.VERSION


def test_data_files_lie_beside_the_caller():
    folder = Path(__file__).parent
    assert Path(tf.resource_loader.get_data_files_path()) == folder
    assert Path(tf.resource_loader.get_path_to_datafile("a/b.txt")) == folder / "a/b.txt"


def test_tensor_specs():
    spec = tf.TensorSpec([None, 2], tf.int32)
    assert spec.is_compatible_with(tf.constant([[1, 2]]))
    assert not spec.is_compatible_with(tf.constant([[1.0, 2.0]]))
    assert not spec.is_compatible_with(tf.TensorSpec([2], tf.int32))
    described = tf.TensorSpec.from_tensor(tf.placeholder(tf.int32, [None, 2], "x"))
    assert tf.TensorSpec.from_spec(described).name == "x"
    batches = tf.data.Dataset.from_tensors([1, 2]).batch(3)
    assert {spec, described, batches.element_spec} == {spec} != {tf.TensorSpec(None, tf.int32)}


@pytest.mark.parametrize("undo", [tf.disable_resource_variables, tf.disable_v2_behavior])
def test_resource_variables_can_be_the_default(undo):
    tf.enable_resource_variables()
    try:
        assert tf.resource_variables_enabled()
        x = tf.get_variable("x", initializer=1.0)
        step = tf.train.AdamOptimizer(0.5).minimize(x * x, tf.train.create_global_step())
        assert all(each.is_resource for each in tf.global_variables())
        assert not tf.Variable(1, use_resource=False).is_resource
    finally:
        undo()
    assert not (tf.resource_variables_enabled() or tf.Variable(1).is_resource)
    with tf.train.MonitoredSession() as session:
        session.run(step)
        assert session.run(x) == pytest.approx(0.5, 1e-4)


def test_a_timeline():
    with answering_tensorflow():
        from tensorflow.python.client.timeline import Timeline
    x, traced = tf.placeholder(tf.float32), tf.RunMetadata()
    options = tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE)
    tf.Session().run(tf.exp(x, "y"), {x: 1}, options, traced)
    events = json.loads(Timeline(traced.step_stats).generate_chrome_trace_format())["traceEvents"]
    (y,) = [each for each in events if each["name"] == "y"]
    assert y["ph"] == "X" and y["dur"] > 0
    trace = json.loads(Timeline(traced.step_stats).generate_chrome_trace_format(show_memory=True))
    assert {"new bytes": 4} in [each["args"] for each in trace["traceEvents"] if each["ph"] == "C"]


@pytest.mark.parametrize("normalizes", [True, False])
def test_the_layer_normalized_cell(normalizes):
    def norm(x):
        centered = x - x.mean(1, keepdims=True)
        return 0.7 * centered / x.std(1, keepdims=True) + 0.1 if normalizes else x

    steps = np.linspace(-1, 1, 12).reshape(2, 3, 2)
    cell = tf.contrib.rnn.LayerNormBasicLSTMCell(
        4, layer_norm=normalizes, norm_gain=0.7, norm_shift=0.1
    )
    _, state = tf.nn.dynamic_rnn(cell, steps, dtype=tf.float64)
    prefix = "rnn/layer_norm_basic_lstm_cell/"
    named = {each.op.name.removeprefix(prefix): each for each in tf.global_variables()}
    assert list(named)[:2] == ["kernel", "input/gamma" if normalizes else "bias"]
    with tf.train.MonitoredSession() as session:
        state, weights = session.run([state, named])
    c = h = np.zeros([2, 4])
    for x in steps.swapaxes(0, 1):
        logits = np.hstack([x, h]) @ weights["kernel"] + weights.get("bias", 0)
        i, candidate, f, o = map(norm, np.split(logits, 4, 1))
        c = norm(c * expit(f + 1) + expit(i) * np.tanh(candidate))
        h = np.tanh(c) * expit(o)
    np.testing.assert_allclose(state, [c, h], atol=1e-6)


def test_a_gradient_through_py_function_is_refused():
    x = tf.constant(2.0)
    y = tf.py_function(lambda a: a * a, [x], tf.float32)
    with pytest.raises(LookupError, match="py_function"):
        tf.gradients(x + y, x)
    assert tf.Session().run(tf.gradients(x * tf.stop_gradient(y), x)) == [4]


def test_a_profile_warns_of_the_nodes_that_it_cannot_count(caplog, capsys):
    tf.square(tf.placeholder(tf.float32, [None]))
    tf.square(tf.ones([1200]), name="known")
    tf.profiler.profile(options=tf.profiler.ProfileOptionBuilder.float_operation())
    assert "1 nodes with unknown sizes" in caplog.text
    assert "  known (1,200/1,200 float_ops)" in capsys.readouterr().out


def test_a_server_takes_and_gives_a_server_def():
    pytest.importorskip("distributed")
    cluster, config = {"ps": ["127.0.0.1:0"] * 2}, tf.ConfigProto(log_device_placement=True)
    described = tf.train.Server(cluster, task_index=1, config=config, start=False).server_def
    assert (described.job_name, described.task_index) == ("ps", 1)
    assert described.default_session_config == config
    assert tf.train.Server(described, start=False).server_def == described
