"""`dfg run`."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image, PngImagePlugin

import dfgraph as tf
from dfgraph.formats import save_graph
from dfgraph_proto.limits import limits


def test_json_is_keyed_by_the_fetch_as_typed(dfg, model):
    result = dfg("run model.pb --feed x=[[1,2]] --fetch y --fetch layer/doubled:0 --json")
    assert json.loads(result.stdout) == {"y": [[3, 5]], "layer/doubled:0": [[2, 4]]}


def test_fetches_default_to_the_likely_outputs(dfg, model):
    assert dfg("run model.pb --feed x:0=[[1,2]]").stdout == "y  float32  [1, 2]\n[[3. 5.]]\n"


def test_a_batch_norms_statistics_are_no_likely_outputs(dfg):
    x = tf.placeholder(tf.float32, [1, 1, 1, 1], "x")
    tf.nn.fused_batch_norm(x, [1.0], [0.0], [0.0], [1.0], is_training=False, name="norm")
    save_graph(tf.get_default_graph().as_graph_def(), "norm.pb")
    assert list(json.loads(dfg("run norm.pb --feed x=[[[[1]]]] --json").stdout)) == ["norm"]


def test_numpy_files_in_and_out(dfg, model):
    np.save("x.npy", [[1.0, 2.0]])
    assert not dfg("run model.pb --feed x=@x.npy --fetch y,layer/doubled -o out/all.npz").stdout
    with np.load("out/all.npz") as saved:
        assert {name: saved[name].tolist() for name in saved} == {
            "y": [[3, 5]],
            "layer/doubled": [[2, 4]],
        }
    dfg("run model.pb --feed x=x.npy -o y.npy")
    assert np.load("y.npy").tolist() == [[3, 5]]
    assert "also an input" in dfg("run model.pb --feed x=@x.npy -o ./x.npy", 1).stderr
    assert np.load("x.npy").tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("dtype", "text", "expected"),
    [
        ("bool", "False", False),
        ("int64", "9007199254740993", 9007199254740993),
        ("float32", "[NaN,-Infinity,1]", ["NaN", "-Infinity", 1]),
        ("float32", "Infinity", "Infinity"),
        ("bfloat16", "[1.5]", [1.5]),
        ("complex64", "[2]", [[2, 0]]),
        ("string", "a=b", "a=b"),
        ("string", "12", "12"),
        ("string", '["caf\xe9"]', ["caf\xe9"]),
    ],
)
def test_literals(dfg, echo, dtype, text, expected):
    echo(dtype)
    assert json.loads(dfg(f"run echo.pb --feed 'x={text}' --json").stdout) == {"y": expected}


@pytest.mark.parametrize(
    ("shape", "fed_shape", "first"),
    [
        (None, (1, 5, 6, 3), [10, 20, 30]),
        ([None, None, 3], (5, 6, 3), [10, 20, 30]),
        ([1, 3, 5, 6], (1, 3, 5, 6), [10, 10, 10]),
        ([None, 8, 9, 1], (1, 8, 9, 1), [18, 18, 18]),
    ],
)
def test_image_takes_the_layout_of_its_tensor(dfg, echo, shape, fed_shape, first):
    echo(tf.float32, shape)
    Image.new("RGB", (6, 5), (10, 20, 30)).save("in.png")
    result = dfg("run echo.pb --feed x=in.png -o y.npy")
    assert np.load("y.npy").shape == fed_shape
    assert np.load("y.npy").ravel()[:3].tolist() == first
    assert ("resized from 6x5 to 9x8" in result.stderr) == (8 in fed_shape)


@pytest.mark.parametrize("is_damaged", [False, True])
def test_a_png_is_read_upright_whatever_its_text(dfg, echo, is_damaged):
    echo(tf.uint8, [None, None, 3])
    info, exif = PngImagePlugin.PngInfo(), Image.Exif()
    info.add_text("notes", "x" * (1 << 22), zip=True)
    exif[ExifTags.Base.Orientation] = 6
    Image.new("RGB", (3, 1), (10, 20, 30)).save("in.png", pnginfo=info, exif=exif)
    if is_damaged:
        Path("in.png").write_bytes(Path("in.png").read_bytes().replace(b"notes", b"motes"))
    dfg("run echo.pb --feed x=in.png -o y.npy")
    assert np.load("y.npy").tolist() == [[[10, 20, 30]]] * 3


def test_an_image_past_the_limit_is_refused(dfg, echo, monkeypatch):
    echo(tf.uint8, [2, 2, 3])
    Image.new("1", (2000, 2000)).save("in.png")
    monkeypatch.setattr(limits, "expanded_bytes", 1 << 20)
    assert "the image" in dfg("run echo.pb --feed x=in.png", 1).stderr


def test_string_tensor_takes_the_bytes_of_a_file(dfg, echo):
    echo(tf.string, [None])
    Path("in.txt").write_bytes(b"a\x1b\xff")
    assert dfg("run echo.pb --feed x=@in.txt").stdout == "y  string  [1]\n[b'a\\x1b\\xff']\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1.5", "cannot hold 1.5"),
        ("[1,300]", "cannot hold 300"),
        ("[[1],[1,2]]", "differ in length"),
        ("null", "expected numbers"),
        ("[1,", "no JSON"),
        ("@missing.npy", "missing.npy: No such file"),
        ("@echo.pb", "neither a .npy file nor an image"),
        ("@objects.npy", "Cannot read an array"),
    ],
)
def test_bad_values(dfg, echo, text, cause):
    echo(tf.uint8)
    np.save("objects.npy", np.array([{}]))
    assert cause in dfg(f"run echo.pb --feed x={text}", 1).stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "Pass --feed x=VALUE"),
        ("--feed x=[1,2,3]", "shape (3,)"),
        ("--fetch layer/dubled", "Did you mean 'layer/doubled'"),
        ("--feed DOUBLED=1", "'layer/doubled'"),
        ("--fetch nonsense", "include 'x:0', 'y:0'"),
        ("--feed x=[[1,2]] --feed x:0=[[1,2]]", "fed twice"),
        ("--feed x=[[1,2]] -o out.csv", ".npz"),
    ],
)
def test_failures_are_one_line(dfg, model, arguments, cause):
    result = dfg(f"run model.pb --json {arguments}", 1)
    assert cause in result.stderr
    assert not result.stdout


def test_variables_need_their_initializer(dfg):
    tf.add(tf.Variable(2.0), 1, name="y")
    tf.global_variables_initializer()
    save_graph(tf.get_default_graph(), "model.pb")
    assert "--init" in dfg("run model.pb", 1).stderr
    assert json.loads(dfg("run model.pb --init init --json").stdout) == {"y": 3}


def test_profile(dfg, model):
    shown = dfg("run model.pb --feed 'x=[[1, 2]]' --profile --check-numerics").stdout
    assert "[[3. 5.]]" in shown
    assert "2 nodes took" in shown
    assert {"Mul", "layer", "layer/doubled"} <= set(shown.split())


def test_profile_is_logged_and_stays_out_of_the_json(dfg, model):
    result = dfg("run model.pb --feed 'x=[[1, 2]]' --profile --json --logdir log")
    assert json.loads(result.stdout) == {"y": [[3, 5]]}
    assert "Slowest by scope" in result.stderr
    *_, event = tf.train.summary_iterator(next(Path("log").iterdir()))
    logged = tf.RunMetadata.FromString(event.tagged_run_metadata.run_metadata)
    assert [x.node_name for x in logged.step_stats.dev_stats[0].node_stats] == [
        "layer/doubled",
        "y",
    ]
    assert "y" in tf.load_graph("log").operations


def test_logdir_without_a_profile(dfg, model):
    dfg("run model.pb --feed 'x=[[1, 2]]' --logdir log")
    assert list(tf.load_graph("log").operations) == list(model.operations)


def test_check_numerics(dfg, model):
    said = dfg("run model.pb --feed 'x=[[1, 3e38]]' --check-numerics", 1).stderr
    assert "'layer/doubled:0' has 1 infinite of 2 values" in said


def test_errors_stay_short(dfg):
    nodes = [{"name": f"n{each}", "op": f"Custom{each}"} for each in range(300)]
    last = {"name": "y", "op": "NoOp", "input": [f"^{each['name']}" for each in nodes]}
    Path("many.json").write_text(json.dumps({"node": [*nodes, last]}))
    assert "and 294 more. Feed their outputs" in dfg("run many.json --fetch y", 1).stderr
    assert len(dfg(f"run many.json --fetch {'z' * 5000}", 1).stderr) < 600
    assert len(dfg(f"run many.json --feed {'z' * 5000}", 2).stderr) < 700
