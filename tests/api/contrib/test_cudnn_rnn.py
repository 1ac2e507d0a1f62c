"""cuDNN's layers. TensorFlow needs a GPU for them, so the op and the cells are the references."""

import numpy as np
import pytest

import dfgraph as tf
from tests.api.contrib.scenarios import numbers, start

cudnn = tf.contrib.cudnn_rnn
X, LENGTHS = numbers("x", 4, 3, 5), [4, 1, 3]


@pytest.mark.parametrize("time_major", [True, False])
@pytest.mark.parametrize("direction", ["unidirectional", "bidirectional"])
@pytest.mark.parametrize("kind", ["CudnnLSTM", "CudnnGRU", "CudnnRNNRelu"])
def test_a_layer_computes_what_the_op_does(kind, direction, time_major):
    layer = getattr(cudnn, kind)(2, 2, direction=direction)
    x, shape = X, layer.state_shape(3)[0]
    if not time_major:
        x, shape = X.swapaxes(0, 1), [3, shape[0], 2]
    h, c = numbers("h", *shape), numbers("c", *shape)
    outputs, state = layer(x, (h, c)[: len(layer.state_shape(3))], LENGTHS, time_major)
    given = {"input": x, "input_h": h, "input_c": c, "sequence_lengths": LENGTHS}
    options = {"rnn_mode": layer.rnn_mode, "direction": direction, "time_major": time_major}
    expected = tf.raw_ops.CudnnRNNV3(params=layer.kernel, **given, **options)
    with tf.Session() as session:
        start(tf, session)
        for own, theirs in session.run(list(zip((outputs, *state), expected, strict=False))):
            np.testing.assert_allclose(own, theirs, atol=1e-5)


def run(build, restored=None, saved=None):
    with tf.Graph().as_default(), tf.Session() as session:
        outputs, saver = build(), tf.train.Saver()
        saver.restore(session, restored) if restored else start(tf, session)
        if saved:
            saver.save(session, saved)
        return session.run(outputs)


@pytest.mark.parametrize("kind", ["LSTM", "GRU"])
def test_checkpoints_pass_between_a_layer_and_compatible_cells(kind, tmp_path):
    def layer():
        return getattr(cudnn, f"Cudnn{kind}")(2, 2, direction="bidirectional", name="net")(X)[0]

    def cells():
        both = [[getattr(cudnn, f"CudnnCompatible{kind}Cell")(2) for _ in "12"] for _ in "fb"]
        with tf.variable_scope("net"):
            stack = tf.contrib.rnn.stack_bidirectional_dynamic_rnn
            return stack(*both, X, dtype=tf.float32, time_major=True)[0]

    expected = run(layer, saved=tmp_path / "layer")
    for build, restored, saved in ((cells, "layer", "cells"), (layer, "cells", "again")):
        outputs = run(build, tmp_path / restored, tmp_path / saved)
        np.testing.assert_allclose(outputs, expected, atol=1e-5)


def test_a_layer_trains_with_dropout():
    tf.set_random_seed(1)
    layer = cudnn.CudnnLSTM(2, 4, dropout=0.2)
    layer.build([None, None, 5])
    loss, tested = (tf.nn.l2_loss(layer(X, training=each)[0] - 0.5) for each in (True, False))
    step = tf.train.AdamOptimizer(0.1).minimize(loss)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        before = session.run(tested)
        assert session.run(loss) != session.run(loss)
        for _ in range(20):
            session.run(step)
        assert session.run(tested) == session.run(tested) < before / 5
