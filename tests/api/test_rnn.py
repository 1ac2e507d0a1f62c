import numpy as np
import pytest

import dfgraph as tf
from dfgraph.api import rnn
from dfgraph.core import nest
from tests.ops.harness import floats

X = floats(3, 4, 2)
LENGTHS = [4, 2, 0]
CELLS = {
    "basic": lambda: rnn.BasicRNNCell(3),
    "peepholes": lambda: rnn.LSTMCell(3, True, 0.5, num_proj=2, proj_clip=0.2),
    "flat": lambda: rnn.MultiRNNCell([rnn.BasicLSTMCell(2, state_is_tuple=False)] * 2, False),
    "stack": lambda: rnn.MultiRNNCell([rnn.LSTMCell(3), rnn.ResidualWrapper(rnn.GRUCell(3))]),
    "projected": lambda: rnn.OutputProjectionWrapper(
        rnn.InputProjectionWrapper(rnn.DeviceWrapper(rnn.GRUCell(3), "/cpu:0"), 4), 1
    ),
}


def run(fetches):
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        return session.run(fetches)


def assert_alike(left, right):
    for a, b in zip(*run([nest.flatten(left), nest.flatten(right)]), strict=True):
        np.testing.assert_allclose(a, b, atol=1e-5)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def test_an_lstm_step():
    x, c, h = X[:, 0], floats(3, 5), floats(3, 5, seed=1)
    cell = rnn.BasicLSTMCell(5)
    (output, state), (kernel, bias) = run([cell(x, (c, h)), cell.weights])
    i, j, f, o = np.split(np.hstack([x, h]) @ kernel + bias, 4, 1)
    c = c * sigmoid(f + 1) + sigmoid(i) * np.tanh(j)
    np.testing.assert_allclose(state.c, c, atol=1e-5)
    np.testing.assert_allclose([output, state.h], [np.tanh(c) * sigmoid(o)] * 2, atol=1e-5)


def test_a_gru_step():
    x, h = X[:, 0], floats(3, 5)
    cell = rnn.GRUCell(5)
    (output, _), (gates, _, candidate, _) = run([cell(x, h), cell.weights])
    reset, keep = np.split(sigmoid(np.hstack([x, h]) @ gates + 1), 2, 1)
    expected = keep * h + (1 - keep) * np.tanh(np.hstack([x, reset * h]) @ candidate)
    np.testing.assert_allclose(output, expected, atol=1e-5)


@pytest.mark.parametrize("name", CELLS)
def test_a_loop_gives_the_values_and_gradients_of_an_unrolled_network(name):
    cell, x = CELLS[name](), tf.constant(X)
    looped = rnn.dynamic_rnn(cell, x, LENGTHS, dtype=tf.float32)
    outputs, state = rnn.static_rnn(cell, tf.unstack(x, axis=1), None, tf.float32, LENGTHS)
    unrolled = tf.stack(outputs, 1), state
    sources = [x, *tf.trainable_variables()]
    assert_alike(
        *([each, tf.gradients(nest.flatten(each), sources)] for each in (looped, unrolled))
    )


def test_a_finished_example_outputs_zeros_and_keeps_its_state():
    outputs, state = run(rnn.dynamic_rnn(rnn.GRUCell(2), X, LENGTHS, dtype=tf.float32))
    np.testing.assert_array_equal(outputs.any(2), np.arange(4) < np.c_[LENGTHS])
    np.testing.assert_array_equal(state, [outputs[0, 3], outputs[1, 1], [0, 0]])


@pytest.mark.parametrize("lengths", [None, LENGTHS])
def test_both_directions(lengths):
    cells, options = (rnn.GRUCell(2), rnn.BasicRNNCell(3)), {"dtype": tf.float32}
    outputs, states = rnn.bidirectional_dynamic_rnn(*cells, X, lengths, **options)
    steps = list(X.swapaxes(0, 1))
    unrolled, *last = rnn.static_bidirectional_rnn(
        *cells, steps, sequence_length=lengths, **options
    )
    assert_alike([tf.concat(outputs, 2), states], [tf.stack(unrolled, 1), last])
    assert_alike(outputs[1][:, 0], states[1])
    assert tf.global_variables()[-1].op.name == "bidirectional_rnn/bw/basic_rnn_cell/bias"


def test_variables_have_the_names_that_checkpoints_use():
    cell = rnn.MultiRNNCell([rnn.DropoutWrapper(rnn.BasicLSTMCell(2), 0.5), rnn.BasicRNNCell(2)])
    rnn.dynamic_rnn(cell, X, dtype=tf.float32)
    assert [v.op.name for v in cell.variables[::2]] == [
        "rnn/multi_rnn_cell/cell_0/basic_lstm_cell/kernel",
        "rnn/multi_rnn_cell/cell_1/basic_rnn_cell/kernel",
    ]


class Summing(rnn.RNNCell):
    """A cell in the style of 0.x, with nested inputs."""

    state_size = output_size = 2

    def __call__(self, inputs, state, scope=None):
        total = state + inputs["a"] * tf.get_variable("w", initializer=[1.0, 1.0]) + inputs["b"]
        return total, total


def test_a_users_cell_with_nested_time_major_inputs():
    outputs, _ = rnn.dynamic_rnn(Summing(), {"a": X, "b": X}, dtype=tf.float32, time_major=True)
    steps = [{"a": x, "b": x} for x in X]
    unrolled, _ = rnn.static_rnn(Summing(), steps, dtype=tf.float32, scope="other")
    np.testing.assert_allclose(run([outputs, unrolled]), [2 * X.cumsum(0)] * 2, atol=1e-5)


def test_raw_rnn_can_do_what_dynamic_rnn_does():
    cell = rnn.LSTMCell(3)

    def loop(time, output, state, calls):
        state = cell.zero_state(3, tf.float32) if output is None else state
        batch = tf.gather(X, tf.minimum(time, 3), axis=1)
        return time >= LENGTHS, batch, state, output, 0 if calls is None else calls + 1

    emitted, state, calls = rnn.raw_rnn(cell, loop)
    expected = rnn.dynamic_rnn(cell, X, LENGTHS, dtype=tf.float32)
    assert_alike([tf.transpose(emitted.stack(), [1, 0, 2]), state], expected)
    assert run(calls) == 4


@pytest.mark.parametrize("variational", [False, True])
def test_dropout_spares_the_memory_and_can_keep_one_mask(variational):
    options = {"variational_recurrent": variational, "dtype": tf.float32, "seed": 1}
    cell = rnn.DropoutWrapper(rnn.LSTMCell(20), 1.0, 0.5, 0.5, **options)
    outputs, state = run(rnn.dynamic_rnn(cell, X, dtype=tf.float32))
    assert state.c.all()
    assert not state.h.all()
    assert ((outputs == 0) == (outputs[0, 0] == 0)).all() == variational


def test_an_embedding_wrapper_takes_integers():
    cell = rnn.EmbeddingWrapper(rnn.BasicRNNCell(2), 5, 3)
    (output,), _ = run(rnn.static_rnn(cell, [tf.constant([4, 1, 4])], dtype=tf.float32))
    assert (output[0] == output[2]).all()
    assert (output[0] != output[1]).all()


def test_bad_arguments():
    with pytest.raises(ValueError, match="dtype must be given"):
        rnn.dynamic_rnn(rnn.GRUCell(2), X)
    with pytest.raises(TypeError, match="must be an RNNCell"):
        rnn.dynamic_rnn(2, X)
    with pytest.raises(TypeError, match="must be a list"):
        rnn.static_rnn(rnn.GRUCell(2), tf.constant(X), dtype=tf.float32)


def test_a_state_that_is_fed_back_resumes_the_sequence():
    x = tf.placeholder(tf.float32, [None, None, 2])
    cell = tf.nn.rnn_cell.MultiRNNCell([tf.nn.rnn_cell.LSTMCell(3), tf.nn.rnn_cell.GRUCell(2)])
    start = cell.zero_state(tf.shape(x)[0], tf.float32)
    outputs, state = tf.nn.dynamic_rnn(cell, x, initial_state=list(start))
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        resumed = session.run(outputs, {x: X[:, 3:], start: session.run(state, {x: X[:, :3]})})
        np.testing.assert_allclose(resumed, session.run(outputs, {x: X})[:, 3:], atol=1e-6)
