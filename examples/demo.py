"""Build a graph, export it, import it, run the imported copy, and show it in TensorBoard."""

from __future__ import annotations

import argparse
import signal
import sys
from pathlib import Path

import numpy as np

import dfgraph as tf
from dfgraph import board


def dense(x: tf.Tensor, units: int, random: np.random.Generator) -> tf.Tensor:
    """Return `x @ weights + bias`. The weights are constants, so a graph file holds them."""
    width = int(x.shape[1])
    with tf.name_scope("dense"):
        values = random.normal(0, width**-0.5, (width, units))
        weights = tf.constant(values, tf.float32, name="weights")
        bias = tf.constant(0.1, shape=[units], name="bias")
        y: tf.Tensor = tf.nn.bias_add(tf.matmul(x, weights), bias)
    return y


def build() -> tf.Graph:
    """Return a small classifier that maps `features` to `probabilities`."""
    random = np.random.default_rng(0)
    with tf.Graph().as_default() as graph:
        x = tf.placeholder(tf.float32, [None, 4], name="features")
        with tf.name_scope("encoder"):
            for name, units in [("wide", 16), ("narrow", 8)]:
                with tf.name_scope(name):
                    x = tf.nn.relu(dense(x, units, random))
        with tf.name_scope("classifier"):
            logits = dense(x, 3, random)
        tf.nn.softmax(logits, name="probabilities")
    return graph


def classify(graph: tf.Graph) -> np.ndarray:
    features = [[5.1, 3.5, 1.4, 0.2], [6.7, 3.0, 5.2, 2.3]]
    with tf.Session(graph=graph) as session:
        return np.asarray(session.run("probabilities:0", {"features:0": features}))


def serve(logdir: Path, port: int) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Stop TensorBoard then, too.
    try:
        with board.serve(logdir, port) as running:
            print(f"TensorBoard is at {running.graphs_url}")
            print("Double-click a scope to open it. Ctrl-C stops the server.", flush=True)
            running.wait()
    except OSError as error:
        sys.exit(f"{error} The option is --port.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=board.DEFAULT_PORT, help="default: %(default)s")
    parser.add_argument("--logdir", type=Path, default="runs/demo", help="default: %(default)s")
    parser.add_argument("--no-serve", action="store_true", help="do not start TensorBoard")
    args = parser.parse_args()

    original = build()
    print(f"Built a graph of {len(original.get_operations())} nodes")

    path = tf.train.write_graph(original, args.logdir, "model.pb", as_text=False)
    print(f"Exported it to {path}")

    imported = tf.load_graph(path)
    probabilities = classify(imported)
    print(f"Imported it and ran the copy:\n{probabilities}")
    if not np.array_equal(probabilities, classify(original)):
        sys.exit("The imported graph gives other values than the original.")
    print("The copy agrees with the original")

    tf.train.SummaryWriter(args.logdir, imported).close()
    print(f"Logged it in {args.logdir}", flush=True)

    if not args.no_serve:
        serve(args.logdir, args.port)


if __name__ == "__main__":
    main()
