"""Graph models, and the files of weights that both kinds of model have."""

import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import dfgraph as tf
from dfgraph_cli.main import main
from tests.fuzz import tfjs
from tests.fuzz.tfjs import FLOAT, constant, fused, node, placeholder


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m").mkdir()


def load(document, data, encoding="utf-8"):
    Path("m/model.json").write_text(json.dumps(document), encoding)
    Path("m/w.bin").write_bytes(data)
    return tf.load("m")


def frozen():
    result = CliRunner().invoke(main, ["export", "m/model.json", "--freeze", "-o", "frozen.pb"])
    assert result.exit_code == 0, result.output
    return tf.load("frozen.pb")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_fused_ops_and_constants_in_a_function(encoding):
    assert load(*tfjs.dense(), encoding)(x=[[1, 2]])["y"].tolist() == [[6, -2]]


@pytest.mark.parametrize("by_resource_id", [False, True])
def test_an_initializer_fills_tables(by_resource_id):
    model = load(*tfjs.lookup(by_resource_id))
    assert list(model.inputs) == ["x"]
    assert model(["b", "c", "a"])["y"].tolist() == [2, 0, 1]
    assert [each.tolist() for each in frozen()(["b"]).values()] == [[2]]


def test_ops_that_only_tensorflow_js_has():
    window = {"strides": {"list": {"i": [1] * 4}}, "padding": {"s": list(b"SAME")}}
    stages = ["NoOp", "LeakyRelu"]
    nodes = [
        *[placeholder("x"), constant("w", [1, 1, 2, 1]), constant("a", [1, 2])],
        fused(
            "d",
            "FusedDepthwiseConv2dNative",
            stages,
            "x",
            "w",
            leakyrelu_alpha={"f": 0.5},
            **window,
        ),
        node("p", "Prelu", "d", "a"),
        node("y", "BiasAdd", "p", "a", **FLOAT),
    ]
    weights = {"w": np.float32([[[[2], [4]]]]), "a": np.float32([[7, 3]])}
    assert load(*tfjs.model(nodes, weights))([[[[1, -1]]]])["y"].tolist() == [[[[9, -3]]]]


@pytest.mark.parametrize(
    ("dtype", "quantization", "stored", "expected"),
    [
        ("float32", {"dtype": "float16"}, np.float16([1.5, -2]), [1.5, -2]),
        ("float32", {"dtype": "uint16", "min": -1, "scale": 0.25}, np.uint16([0, 400]), [-1, 99]),
        ("int32", {"dtype": "uint8", "min": -3, "scale": 0.99}, np.uint8([0, 10]), [-3, 7]),
    ],
)
def test_quantized_weights_across_shards(dtype, quantization, stored, expected):
    entry = {"shape": [2], "dtype": dtype, "quantization": quantization}
    nodes = [constant("w", [2], "DT_FLOAT" if dtype == "float32" else "DT_INT32")]
    document, data = tfjs.model(nodes, {"w": (entry, stored.tobytes())})
    document["weightsManifest"][0]["paths"].append("rest")
    Path("m/rest").write_bytes(data[1:])
    assert load(document, data[:1]).run(["w"])["w"].tolist() == expected


@pytest.mark.parametrize("name", ["../secret", "{}/secret", "link", "file://{}/secret"])
def test_weights_outside_the_folder_are_refused(name):
    document, data = tfjs.dense()
    Path("secret").write_bytes(data)
    Path("m/link").symlink_to("../secret")
    document["weightsManifest"][0]["paths"] = [name.format(Path.cwd())]
    with pytest.raises(ValueError, match="outside its folder"):
        load(document, data)


@pytest.mark.parametrize(
    ("paths", "data", "cause"),
    [
        (["w.bin"], b"12", "needs more weights than 'w.bin'"),
        (["w.bin"], b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (["gone.bin"], b"", "lacks its weights 'gone.bin'"),
        (["w.bin", "./w.bin"], b"", "twice"),
    ],
)
def test_damaged_weights(paths, data, cause):
    document, _ = tfjs.dense()
    document["weightsManifest"][0]["paths"] = paths
    with pytest.raises(ValueError, match=cause):
        load(document, data)


def test_sizes_obey_limits():
    document, data = tfjs.dense()
    document["weightsManifest"][0]["weights"][0]["shape"] = [1 << 20, 1 << 20]
    with pytest.raises(ValueError, match="tensor_bytes"):
        load(document, data)
