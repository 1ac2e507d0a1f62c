"""Have real Keras save and answer the lines of models.txt that it has not answered yet.

    python record.py keras      # With Keras 3, 2.2.4, and 1.2.2 on TensorFlow 1.15.
    python record.py tf_keras
    python record.py tensorflow.keras 'tf\\.|^model'  # With TensorFlow 1.15; only these lines.
    KERAS_BACKEND=theano python record.py keras border_mode  # With Keras 1.2.2.

It has to run on Python 3.7 too.
"""

import importlib
import io
import json
import re
import sys
import tarfile
import tempfile
import zlib
from pathlib import Path

import numpy as np
import tensorflow as tf

TEXTS = ["a", "b", "", "é", "The cat, a CAT!", "a cat  sat"]

package = sys.argv[1]
keras = importlib.import_module(package)
backend = keras.backend.backend()
is_keras_3 = keras.__version__.startswith("3")


def drawn(random, shape):
    """Eighths keep the archive small."""
    return random.choice([*range(-12, 0), *range(1, 13)], shape).astype("float32") / 8


def shape_of(weight):
    return weight.get_value().shape if backend == "theano" else tuple(weight.shape)


def flat(value):
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value)]
    return (
        [x for each in value for x in flat(each)] if isinstance(value, (list, tuple)) else [value]
    )


class Words:
    """What a line may call besides the layers. It keeps the inputs, and their values."""

    def __init__(self):
        self.inputs, self.values, self.random = [], [], np.random.RandomState(0)
        self.is_adapted = False

    def _input(self, value, shape, dtype, batch=None):
        self.values.append(value)
        self.inputs.append(keras.layers.Input(batch_shape=(batch, *shape), dtype=dtype))
        return self.inputs[-1]

    def x(self, *shape, batch=None):
        value = drawn(self.random, [2, *(size or 4 for size in shape)])
        return self._input(value, shape, "float32", batch)

    def steps(self, *shape):
        tensor = self.x(*shape)
        self.values[-1][0, 1 + len(self.values) % 2 :] = self.values[-1][1, ::2] = 0
        return tensor

    def ids(self, *shape):
        value = self.random.randint(0, 6, [2, *shape]).astype("int32")
        value.flat[-1] = 0
        return self._input(value, shape, "int32")

    def text(self, size):
        return self._input(np.array(TEXTS[-2 * size :], object).reshape(2, -1), [size], "string")

    def m(self, y):
        return keras.layers.Masking()(y)

    def each(self, y, functions):
        return [function(y) for function in functions]

    def twice(self, function, y):
        return function(function(y))

    def adapted(self, layer, data):
        self.is_adapted = True
        layer.adapt(np.array(data))
        return layer

    def frozen(self, layer):
        layer.trainable = False
        return layer

    def nested(self, function, *shape):
        y = keras.layers.Input(shape=shape)
        return keras.models.Model(y, function(y))

    def sequence(self, shape, *layers):
        if shape is None:
            return keras.models.Sequential(list(layers))
        size = {"shape" if is_keras_3 else "input_shape": shape}
        return keras.models.Sequential([keras.layers.InputLayer(**size), *layers])

    def model(self, outputs, keys=None):
        inputs = self.inputs if self.inputs[1:] else self.inputs[0]
        if keys:
            inputs = {key: inputs[index] for index, key in enumerate(keys)}
            self.values = {key: self.values[index] for index, key in enumerate(keys)}
        return keras.models.Model(inputs, outputs)


def answered(line):
    """Return a line's model with its inputs and its outputs in two calls, as it may have state."""
    if backend == "tensorflow":
        keras.backend.clear_session()
    words = Words()
    names = {"np": np, "tf": tf, "ops": getattr(keras, "ops", None), **vars(keras.layers)}
    if tf.executing_eagerly():
        for module in ("applications.convnext", "applications.inception_resnet_v2"):
            names = {**vars(importlib.import_module(f"{package}.src.{module}")), **names}
    if package == "tf_keras":
        names = {**vars(importlib.import_module("tf_keras.src.layers")), **names}
    model = eval(line, {**names, **{name: getattr(words, name) for name in dir(words)}})
    if not isinstance(model, keras.models.Model):
        model = words.model(flat(model))
    values = words.values or [drawn(words.random, [2, *tuple(x.shape)[1:]]) for x in model.inputs]
    given = values if len(values) > 1 else values[0]
    if tf.executing_eagerly():
        given = tf.nest.map_structure(tf.constant, given)
    if "activation=PReLU" in line:  # It gets its weights in its first call.
        model.predict(given)
    if not words.is_adapted and "vocabulary" not in line and "STFT" not in line:
        pairs = [(each, drawn(words.random, shape_of(each))) for each in model.weights]
        for weight, value in pairs:
            is_spread = any(word in weight.name for word in ("variance", "std"))
            value = np.abs(value) if is_spread else value
            if tf.executing_eagerly():
                weight.assign(tf.cast(value, weight.dtype))
            else:
                keras.backend.set_value(weight, value)
        for layer in (each for each in model.layers if type(each).__name__ == "Normalization"):
            layer.finalize_state()
    if tf.executing_eagerly():
        return model, values, lambda: model(given, training=False)
    return model, values, lambda: model.predict(given)


def saved(model, line, folder):
    """Save a model in its version's own kind of file or, if it is about whole models, in each."""
    kinds = ["keras", "h5"] if is_keras_3 else ["h5", "keras"][: 1 + (package == "tf_keras")]
    is_whole = line.startswith(("model", "sequence"))
    files = {}
    for kind in kinds:
        try:
            model.save(str(folder / f"model.{kind}"))
        except Exception as error:
            print(f"Not saved as .{kind}: {line}: {error!r:.200}")
        else:
            files[f"model.{kind}"] = (folder / f"model.{kind}").read_bytes()
        if files and not is_whole:
            return files
    if is_whole:
        model.save_weights(str(folder / "apart.weights.h5"))
        files["apart.weights.h5"] = (folder / "apart.weights.h5").read_bytes()
        files["apart.json"] = model.to_json().encode()
    return files


def listed(value):
    value = np.asarray(value)
    if value.dtype.hasobject:
        return "object", np.vectorize(tf.compat.as_text, otypes=[object])(value).tolist()
    if value.dtype.kind == "f":
        return value.dtype.name, np.char.mod("%.6g", value).astype(float).tolist()
    return value.dtype.name, value.tolist()


def members_for(line):
    model, values, predict = answered(line)
    with tempfile.TemporaryDirectory() as folder:
        files = saved(model, line, Path(folder))
        if "CuDNN" in line:  # It needs a GPU, but Keras can load its weights into plain layers.
            plain = re.sub(r"CuDNN(\w+\(\d)", r'\1, recurrent_activation="sigmoid"', line)
            model, _, predict = answered(plain.replace("GRU(3", "GRU(3, reset_after=True"))
            model.load_weights(str(Path(folder) / "model.h5"))
    calls = [list(map(listed, flat(predict()))) for _ in range(1 + ("stateful" in line))]
    answer = {"line": line, "inputs": list(map(listed, flat(values))), "calls": calls}
    return files and {**files, "answer.json": json.dumps(answer).encode()}


def main():
    name = f"{package if backend == 'tensorflow' else backend}-{keras.__version__}"
    path, known = Path(__file__).parent / "recorded" / f"{name}.tar.xz", {}
    if path.exists():
        with tarfile.open(path) as archive:
            for entry in archive:
                folder, name = entry.name.split("/")
                known.setdefault(folder, {})[name] = archive.extractfile(entry).read()
    members = {}
    for line in Path(__file__).with_name("models.txt").read_text(encoding="utf-8").splitlines():
        if line and not line.startswith("#") and re.search("".join(sys.argv[2:]), line):
            folder = f"{zlib.crc32(line.encode()):08x}"
            try:
                members[folder] = known.get(folder) or members_for(line)
            except Exception as error:
                print(f"Not built: {line}: {error!r:.200}")
    with tarfile.open(path, "w:xz") as archive:
        for folder, files in members.items():
            for name, data in files.items():
                entry = tarfile.TarInfo(f"{folder}/{name}")
                entry.size = len(data)
                archive.addfile(entry, io.BytesIO(data))


if __name__ == "__main__":
    main()
