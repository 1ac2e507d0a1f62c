"""Write this release's set of files under `files/`. A set is never written a second time."""

import os
from pathlib import Path

import numpy as np

import dfgraph as tf

FILES = Path(__file__).with_name("files")
WEIGHTS = np.array([[1, 2], [0, 1]], np.float32)
PICTURE = np.arange(12, dtype=np.uint8).reshape(2, 2, 3)


def build(make):
    """Build y = x @ WEIGHTS ** 3 + 0.5 with a loop. `make` gives constants or variables."""
    x = tf.placeholder(tf.float32, [None, 2], "x")
    weights, label = make(WEIGHTS, name="weights"), make("café", name="label")
    bias = make(0.5, name="bias")
    _, product = tf.while_loop(lambda i, _: i < 3, lambda i, h: (i + 1, h @ weights), [0, x])
    return {"x": x}, {"y": tf.add(product, bias, "y"), "text": tf.identity(label, "text")}


def write_graphs():
    with tf.Graph().as_default() as graph:
        build(tf.constant)
    for ending in ("pb", "pbtxt", "json"):
        tf.save_graph(graph, f"graph.{ending}")
    return graph


def write_trained_models():
    def variable(value, name):
        return tf.Variable(value, name=name, use_resource=name == "bias")

    with tf.Graph().as_default(), tf.Session() as session:
        inputs, outputs = build(variable)
        session.run(tf.global_variables_initializer())
        tf.train.Saver(save_relative_paths=True).save(session, "checkpoint/model", global_step=7)
        tf.saved_model.simple_save(session, "saved_model", inputs, outputs)


def build_partitioned():
    """Return a training step after which the momentum of a variable of two parts is WEIGHTS."""
    w = tf.get_variable("w", initializer=WEIGHTS, partitioner=tf.fixed_size_partitioner(2))
    return tf.train.MomentumOptimizer(0.1, 0.9).minimize(tf.reduce_sum(w * WEIGHTS))


def write_partitioned():
    with tf.Graph().as_default(), tf.Session() as session:
        step = build_partitioned()
        session.run(tf.global_variables_initializer())
        session.run(step)
        tf.train.Saver().save(session, "partitioned/model", write_state=False)


def write_log(graph):
    with tf.SummaryWriter("log", graph) as writer:
        for step in range(3):
            writer.add_scalar("loss", 0.5**step, step)
        writer.add_histogram("weights", WEIGHTS, 2)
        writer.add_image("picture", PICTURE, 2, dataformats="HWC")
        writer.add_text("note", "café", 2)
    (log,) = Path("log").iterdir()
    log.rename("log/events.out.tfevents.0")  # Its name had the host's in it.


if __name__ == "__main__":
    (FILES / tf.__version__).mkdir(parents=True)
    os.chdir(FILES / tf.__version__)
    write_log(write_graphs())
    write_trained_models()
    write_partitioned()
