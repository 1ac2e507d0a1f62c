"""Train a small CNN to tell circles, squares and triangles apart; log, save and freeze it."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

import dfgraph as tf

SHAPES = ("circle", "square", "triangle")
SIDE = 24


def picture(shape: str, random: np.random.Generator) -> Image.Image:
    """Draw a shape of random size and brightness somewhere on a dark square."""
    radius = int(random.integers(5, 10))
    x, y = random.integers(radius, SIDE - radius, 2).tolist()
    image = Image.new("L", (SIDE, SIDE))
    draw, grey = ImageDraw.Draw(image), int(random.integers(128, 256))
    if shape == "circle":
        draw.circle((x, y), radius, grey)
    else:
        draw.regular_polygon((x, y, radius), 4 if shape == "square" else 3, fill=grey)
    return image


def examples(count: int, random: np.random.Generator) -> tuple[Any, Any]:
    labels = random.integers(len(SHAPES), size=count)
    return np.array([picture(SHAPES[label], random) for label in labels])[..., None], labels


def network(images: tf.Tensor) -> Any:
    """Return the logits. Pixels are scaled in here, so the frozen graph takes plain image files."""
    x = images / 255
    for filters in (8, 16):
        with tf.variable_scope(None, "block"):
            x = tf.layers.conv2d(x, filters, 3, padding="same", activation=tf.nn.relu)
            x = tf.layers.max_pooling2d(x, 2, 2)
    return tf.layers.dense(tf.reduce_max(x, [1, 2]), len(SHAPES), name="logits")


def train(folder: Path, steps: int) -> None:
    tf.set_random_seed(1)
    images = tf.placeholder(tf.float32, [None, SIDE, SIDE, 1], name="images")
    labels = tf.placeholder(tf.int64, [None], name="labels")
    logits = network(images)
    guesses = tf.argmax(logits, 1)
    tf.gather(SHAPES, guesses, name="shape")
    with tf.name_scope("quality"):
        loss = tf.losses.sparse_softmax_cross_entropy(labels, logits)
        accuracy = tf.reduce_mean(tf.cast(tf.equal(guesses, labels), tf.float32))
        curves = tf.summary.merge(
            [tf.summary.scalar("loss", loss), tf.summary.scalar("accuracy", accuracy)]
        )
    global_step = tf.train.get_or_create_global_step()
    update = tf.train.AdamOptimizer(0.01).minimize(loss, global_step)

    random, saver = np.random.default_rng(0), tf.train.Saver()
    with tf.Session() as session, tf.summary.FileWriter(folder / "log", session.graph) as writer:
        session.run(tf.global_variables_initializer())
        for step in range(steps):
            _, summary = session.run([update, curves], {(images, labels): examples(32, random)})
            writer.add_summary(summary, step)
        score = session.run(accuracy, {(images, labels): examples(300, random)})
        print(f"Accuracy on new pictures: {score:.0%}")
        saver.save(session, str(folder / "model"), global_step)
        frozen = tf.graph_util.convert_variables_to_constants(session, session.graph_def, ["shape"])
    tf.train.write_graph(frozen, str(folder), "frozen.pb", as_text=False)
    picture("triangle", random).save(folder / "triangle.png")
    print(f"Try: dfg run {folder / 'frozen.pb'} --feed images={folder / 'triangle.png'}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default="runs/shapes", help="default: %(default)s")
    parser.add_argument("--steps", type=int, default=200, help="default: %(default)s")
    train(**vars(parser.parse_args()))
