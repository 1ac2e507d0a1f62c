"""Keras's containers as people pass them on, and as an attacker might write them."""

import base64
import io
import json
import marshal
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest

import dfgraph as tf
from dfgraph.exporting import export_graph
from dfgraph_proto.limits import LimitError
from tests.converters.keras.recordings import recorded

PLAIN = recorded("keras-3", "sequence((3,), Dense(4)")
KERNEL = "model_weights/dense/sequential/dense/kernel"


@pytest.fixture(autouse=True)
def files(here):
    PLAIN.written(here)


def members():
    with zipfile.ZipFile("model.keras") as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(contents, path="new.keras"):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in contents.items():
            archive.writestr(name, data)
    return path


def with_layers(change):
    with h5py.File("model.h5", "r+") as file:
        architecture = json.loads(file.attrs["model_config"])
        change(architecture["config"]["layers"])
        file.attrs["model_config"] = json.dumps(architecture)
    return "model.h5"


def with_kernel(add):
    with h5py.File("model.h5", "r+") as file:
        del file[KERNEL]
        add(file)
    return "model.h5"


@pytest.mark.parametrize("name", ["model.h5", "model.keras"])
@pytest.mark.parametrize("other", ["model.hdf5", "model.keras", "model.h5", "mödel 1"])
def test_a_file_is_known_by_its_content(name, other):
    PLAIN.check(tf.load(Path(name).replace(other)))


def test_an_archive_from_windows():
    contents, buffer = members(), io.BytesIO()
    with h5py.File(io.BytesIO(contents["model.weights.h5"])) as old, h5py.File(buffer, "w") as new:
        for name, group in old["layers"].items():
            old.copy(group, new, f"layers\\{name}")
    PLAIN.check(tf.load(zipped(contents | {"model.weights.h5": buffer.getvalue()})))


@pytest.mark.parametrize("path", ["folder", "folder/config.json", "folder/model.weights.h5"])
def test_an_unpacked_archive(path):
    zipfile.ZipFile("model.keras").extractall("folder")
    PLAIN.check(tf.load(path))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("path", ["apart.json", "apart.weights.h5"])
def test_an_architecture_that_an_editor_saved(path, encoding):
    text = json.dumps(json.loads(Path("apart.json").read_text()), indent=2)
    Path("apart.json").write_text(text, encoding, newline="\r\n")
    PLAIN.check(tf.load(path))


def test_the_other_half_is_named_where_it_is_in_doubt():
    Path("apart.json").rename("net.json")
    with pytest.raises(ValueError, match=r"could be any of apart\.weights\.h5, model\.h5"):
        tf.load("net.json")
    PLAIN.check(tf.load("net.json", weights="apart.weights.h5"))
    Path("net.json").rename("net.txt")
    with pytest.raises(ValueError, match="holds only weights, with no architecture beside it"):
        tf.load("apart.weights.h5")
    PLAIN.check(tf.load("apart.weights.h5", architecture="net.txt"))


def test_the_weights_of_another_model():
    Path("other.h5").write_bytes(recorded("keras-2", "sequence((3, 2)").files["model.h5"])
    with pytest.raises(ValueError, match="weights for"):
        tf.load("apart.json", weights="other.h5")


@pytest.mark.parametrize("name", ["model.h5", "model.keras"])
def test_a_truncated_file(name):
    Path(name).write_bytes(PLAIN.files[name][:-200])
    with pytest.raises(ValueError, match=f"{name} is .* truncated"):
        tf.load(name)


def test_a_heap_that_would_hang_hdf5():
    data = bytearray(PLAIN.files["model.h5"])
    start = data.index(b"GCOL") + 16
    data[start : start + 16] = bytes(16)
    Path("model.h5").write_bytes(data)
    with pytest.raises(ValueError, match="damaged"):
        tf.load("model.h5")


def test_other_data_in_hdf5():
    with h5py.File("data.h5", "w") as file:
        file["images"] = np.zeros(3)
    with pytest.raises(ValueError, match="no Keras model in it"):
        tf.load("data.h5")


def test_a_subclassed_model():
    config = json.dumps({"class_name": "Mine", "config": {}})
    with pytest.raises(ValueError, match="'Mine', which only its own code describes"):
        tf.load(zipped(members() | {"config.json": config}))


def test_a_weight_of_the_wrong_shape_names_its_layer():
    with pytest.raises(ValueError, match="in the layer 'dense'"):
        tf.load(with_kernel(lambda file: file.create_dataset(KERNEL, (5, 4), "f4")))


def linked(file):
    file[KERNEL] = h5py.ExternalLink("secret.h5", "x")


def stored_outside(file):
    file.create_dataset(KERNEL, (3, 4), "f4", external=[("secret.h5", 0, 48)])


def virtual(file):
    layout = h5py.VirtualLayout((3, 4), "f4")
    layout[:] = h5py.VirtualSource("secret.h5", "x", (3, 4))
    file.create_virtual_dataset(KERNEL, layout)


def linked_in_two_steps(file):
    file["optimizer"] = h5py.ExternalLink("secret.h5", "/")
    file[KERNEL] = h5py.SoftLink("/optimizer/x")


def filtered(file):
    file.create_dataset(KERNEL, (3, 4), "f4", compression=32001, allow_unknown_filter=True)


@pytest.mark.parametrize("add", [linked, stored_outside, virtual, linked_in_two_steps, filtered])
def test_nothing_is_read_from_outside(add):
    with h5py.File("secret.h5", "w") as file:
        file["x"] = np.ones((3, 4), "f4")
    with pytest.raises(ValueError, match="outside the file"):
        tf.load(with_kernel(add))


def test_a_vocabulary_is_not_read_from_a_path():
    Path("secret.txt").write_text("a\nb\n")
    config = {"name": "look", "trainable": True, "vocabulary": "secret.txt", "invert": True}
    path = with_layers(
        lambda layers: layers.append({"class_name": "StringLookup", "config": config})
    )
    with pytest.raises(tf.errors.UnimplementedError, match="StringLookup"):
        tf.load(path)(*PLAIN.inputs)


def test_an_unpacked_archive_does_not_link_elsewhere():
    name = "assets/layers/x/vocabulary.txt"
    zipfile.ZipFile("model.keras").extractall("folder")
    Path("folder", name).parent.mkdir(parents=True)
    Path("folder", name).symlink_to(Path("apart.json").absolute())
    with pytest.raises(ValueError, match="outside its folder"):
        tf.load("folder")


def test_a_few_bytes_cannot_ask_for_much_memory(monkeypatch):
    with pytest.raises(LimitError, match="expanded_bytes"):
        tf.load(with_kernel(lambda file: file.create_dataset(KERNEL, (2**15, 2**15), "f4")))
    monkeypatch.setattr(tf.limits, "expanded_bytes", 1 << 16)
    with pytest.raises(LimitError, match="expanded_bytes"):
        tf.load(zipped(members() | {"metadata.json": b" " * (1 << 20)}))


def test_a_group_that_holds_itself():
    with h5py.File("model.h5", "r+") as file:
        file["model_weights/loop"] = file["model_weights"]
    PLAIN.check(tf.load("model.h5"))


def test_the_code_of_a_lambda_is_never_read(monkeypatch):
    code = base64.b64encode(marshal.dumps((lambda x: open("ran", "w")).__code__)).decode()  # noqa: SIM115
    config = {"name": "mine", "trainable": True, "function": [code, None, None]}
    path = with_layers(lambda layers: layers.insert(2, {"class_name": "Lambda", "config": config}))
    model = tf.load(path)
    assert model.run(["dense/BiasAdd"], {"input_layer": PLAIN.inputs[0]})["dense/BiasAdd"].any()
    with pytest.raises(tf.errors.UnimplementedError, match=r"Lambda \(node 'mine/Lambda'\)"):
        model(*PLAIN.inputs)
    assert not Path("ran").exists()
    PLAIN.check(tf.load(path, custom_layers={"mine": lambda x: x}))


def test_a_lambda_is_exported_with_the_function_that_is_given():
    layer = {"class_name": "Lambda", "config": {"name": "mine", "function": ["", None, None]}}
    path = with_layers(lambda layers: layers.insert(2, layer))
    with pytest.raises(ValueError, match="export_graph as custom_layers"):
        export_graph(path, "model.onnx")
    exported = export_graph(path, "model.onnx", custom_layers={"mine": lambda x: x / 2})
    assert exported.comparison.differences


@pytest.mark.parametrize(
    ("kind", "config"),
    [
        ("TFOpLambda", {"function": "io.read_file"}),
        ("TFOpLambda", {"function": "math.__class__"}),
        ("TFOpLambda", {"function": "py_func"}),
        ("TensorFlowOpLayer", {"node_def": {"op": "ReadFile"}}),
        ("ReadFile", {}),
    ],
)
def test_a_layer_cannot_name_what_touches_files(kind, config):
    layer = {"class_name": kind, "config": config | {"name": "mine", "trainable": True}}
    with pytest.raises(tf.errors.UnimplementedError, match=kind):
        tf.load(with_layers(lambda layers: layers.append(layer)))(*PLAIN.inputs)


def test_a_frozen_layer_is_not_trained():
    before = tf.load("model.h5").graph
    after = tf.load(with_layers(lambda layers: layers[1]["config"].update(trainable=False))).graph
    names = [{x.op.name for x in y.get_collection("trainable_variables")} for y in (before, after)]
    assert names[0] - names[1] == {"dense/kernel", "dense/bias"}


def renamed(layers):
    layers[1]["class_name"] = "Mine"


def test_a_custom_layer_gets_its_config_and_weights():
    def mine(x, config, weights):
        kernel, bias = weights
        return tf.reshape(x @ kernel + bias, [-1, config["units"]])

    PLAIN.check(tf.load(with_layers(renamed), custom_layers={"Mine": mine}))
    contents = members()
    architecture = json.loads(contents["config.json"])
    architecture["config"]["layers"][1]["module"] = "my_package"
    path = zipped(contents | {"config.json": json.dumps(architecture)})
    with pytest.raises(tf.errors.UnimplementedError, match="Dense"):
        tf.load(path)(*PLAIN.inputs)
    PLAIN.check(tf.load(path, custom_layers={"dense": mine}))


def test_a_custom_activation():
    path = with_layers(lambda layers: layers[1]["config"].update(activation="mine"))
    with pytest.raises(tf.errors.UnimplementedError, match="mine"):
        tf.load(path)(*PLAIN.inputs)
    PLAIN.check(tf.load(path, custom_layers={"mine": lambda x: x}))
