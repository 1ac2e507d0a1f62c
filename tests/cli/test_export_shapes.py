"""`--shape`."""

from pathlib import Path

import numpy as np
import pytest

import dfgraph as tf
from dfgraph.formats import save_graph

BATCH = 4
KERNEL = np.linspace(-1, 1, 8, dtype=np.float32).reshape(2, 2, 2, 1)


def flattened(x, batch):
    return tf.matmul(tf.reshape(x, [batch, 16]), np.ones((16, BATCH), np.float32))


def folded(x, batch):
    return tf.reshape(tf.nn.softmax(tf.reshape(x, [batch * 4, 4])), [batch, -1])


def upsampled(x, batch):
    return tf.nn.conv2d_transpose(x, KERNEL, [batch, 8, 8, 2], [1, 2, 2, 1])


def recurrent(x, batch):
    with tf.variable_scope("", initializer=tf.constant_initializer(0.1)):
        cell = tf.nn.rnn_cell.BasicLSTMCell(3)
        start = cell.zero_state(batch, tf.float32)
        return tf.nn.dynamic_rnn(cell, tf.squeeze(x, [3]), initial_state=start)[0]


def built(build, batch):
    """Return a session on the model, as if it had been written for that batch size."""
    with tf.Graph().as_default():
        tf.identity(build(tf.placeholder(tf.float32, [batch, 4, 4, 1], name="x"), batch), name="y")
        tf.Variable(0)
        session = tf.Session()
        session.run(tf.global_variables_initializer())
        tf.train.Saver().save(session, f"run{batch}/model")
    return session


@pytest.mark.parametrize("build", [flattened, folded, upsampled, recurrent])
@pytest.mark.parametrize(
    "line",
    [
        "optimize --shape x=3,4,4,1 -o new.pb",
        "export --shape x=?,4,4,1 -o new.pb",
        "export --shape 'x=[None, 4, 4, 1]' -o new/saved_model.pb",
    ],
)
def test_a_batch_size_changes_throughout(dfg, build, line):
    built(build, BATCH)
    assert "Compared 1 output" in dfg(f"{line} run{BATCH} --outputs y").stdout
    x = np.random.default_rng(0).random((3, 4, 4, 1))
    expected = built(build, 3).run("y:0", {"x:0": x})
    np.testing.assert_allclose(tf.load(line.split()[-1])(x=x)["y"], expected, atol=1e-6)


def test_a_picture_can_grow(dfg):
    built(lambda x, _: tf.nn.conv2d(x, KERNEL[:, :, :1], [1] * 4, "VALID"), 1)
    assert "Compared 1 output" in dfg("optimize run1 --outputs y --shape x=1,9,7,1 -o a.pb").stdout
    assert tf.load("a.pb").outputs["y"].shape == [1, 8, 6, 1]


@pytest.mark.parametrize(
    ("shape", "code", "message"),
    [
        ("x=4,5,5,1", 1, "does not work at that shape"),
        ("y=1", 1, "no placeholder"),
        ("x=four", 2, "expected NAME=SIZES"),
    ],
)
def test_refusals(dfg, shape, code, message):
    built(flattened, BATCH)
    assert message in dfg(f"export run4 --outputs y --shape {shape} -o new.pb", code).stderr
    assert not Path("new.pb").exists()


def test_rows_that_depend_on_their_batch_fail_the_proof(dfg):
    x = tf.placeholder(tf.float32, [BATCH, 2], name="x")
    tf.divide(x, tf.reduce_sum(x, 0), name="y")
    save_graph(x.graph, "model.pb")
    assert "differs" in dfg("export model.pb --shape x=1,2 -o new.pb", 1).stderr
