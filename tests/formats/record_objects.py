"""Have TensorFlow 2 and Keras 3 write recorded/objects.zip, which test_objects.py reads.

Run it with their Python: `python tests/formats/record_objects.py`.
"""

import contextlib
import shutil
import tempfile
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

WORDS = tf.TensorSpec([None], tf.string, "words")


def write_keras():
    """y = relu(x @ [[1, 2], [3, 4]]) @ [[1], [2]] + 0.5"""
    model = keras.Sequential(
        [
            keras.Input((2,), name="x"),
            keras.layers.Dense(2, "relu", use_bias=False, name="hidden"),
            keras.layers.Dense(1, name="out"),
        ],
        name="net",
    )
    model.set_weights([np.float32(x) for x in ([[1, 2], [3, 4]], [[1], [2]], [0.5])])
    tf.saved_model.save(model, "keras_saved")
    model.export("keras_exported", verbose=False)
    tf.train.Checkpoint(model=model).write("bare/before")
    model.layers[1].bias.assign([1.5])
    tf.train.Checkpoint(model=model).write("bare/after")


class Module(tf.Module):
    def __init__(self):
        self.w, self.b = tf.Variable([[1.0], [2.0]]), tf.Variable([3.0])
        self.scale = tf.constant([10.0, 20.0])
        self.file = tf.saved_model.Asset("words.txt")
        lines = tf.lookup.TextFileInitializer("words.txt", tf.string, -2, tf.int64, -1)
        self.lines = tf.lookup.StaticHashTable(lines, -1)
        self.counts = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
        self.counts.insert(["z"], np.int64([9]))

    @tf.function
    def __call__(self, x, training=False):
        return (x * self.scale) @ self.w + (0.0 if training else self.b)

    @tf.function(input_signature=[WORDS])
    def look(self, words):
        return {"line": self.lines.lookup(words), "count": self.counts.lookup(words)}

    @tf.function(input_signature=[])
    def text(self):
        return tf.io.read_file(self.file)

    @tf.function(input_signature=[tf.TensorSpec([1])])
    def set(self, b):
        self.b.assign(b)

    @tf.function(input_signature=[WORDS])
    def split(self, words):
        return {"parts": tf.strings.split(words)}


def write_modules():
    Path("words.txt").write_text("a\nb\n")
    module = Module()
    for training in (True, False):
        module.__call__.get_concrete_function(tf.TensorSpec([None, 2]), training)
    tf.saved_model.save(module, "functions")
    tf.saved_model.save(module, "mixed", signatures={"ragged": module.split})
    tf.saved_model.save(tf.train.Checkpoint(part=module), "nested")


def write_inner_table():
    """As in TensorFlow Transform's models, the table's node is within a nested function."""

    def table():
        return tf.raw_ops.HashTableV2(key_dtype=tf.string, value_dtype=tf.int32, shared_name="t")

    class Filler(tf.saved_model.experimental.TrackableResource):
        def _create_resource(self):
            return table()

        def _initialize(self):
            tf.raw_ops.LookupTableImportV2(table_handle=table(), keys=["a", "b"], values=[1, 2])

    @tf.function
    def look(words):
        return tf.raw_ops.LookupTableFindV2(table_handle=table(), keys=words, default_value=0)

    serve = tf.function(lambda words: {"id": look(words)}, input_signature=[WORDS])
    tf.saved_model.save(tf.train.Checkpoint(filler=Filler()), "inner_table", signatures=serve)


if __name__ == "__main__":
    archive = Path(__file__).resolve().with_name("recorded") / "objects"
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_keras()
        write_modules()
        write_inner_table()
        shutil.make_archive(archive, "zip", folder)
