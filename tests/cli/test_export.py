"""`dfg export`."""

import json
from pathlib import Path

import numpy as np
import pytest

import dfgraph as tf
from dfgraph.formats import read_model, save_graph

SCRIPT = """
import sys
import dfgraph as tf

def build():
    return tf.constant(1, name="built")

with tf.Graph().as_default() as other:
    tf.constant(2, name="in_other")

if __name__ == "__main__":
    print("building with", sys.argv[1:])
    tf.reset_default_graph()
    tf.constant(3, name="in_default")
    sys.exit(0)
"""


@pytest.mark.parametrize(
    ("pick", "node"), [("", "in_default"), (":other", "in_other"), (":build", "built")]
)
def test_script(dfg, pick, node):
    Path("net.py").write_text(SCRIPT)
    result = dfg(f"export net.py{pick} -o net.pb --json")
    assert json.loads(result.stdout)["nodes"] == 1
    assert result.stderr == ("" if pick else "building with []\n")
    assert list(tf.load_graph("net.pb").operations) == [node]


@pytest.mark.parametrize(
    ("text", "pick", "cause"),
    [
        ("\n1 / 0", "", "net.py failed at line 2: ZeroDivisionError"),
        ("(", "", "SyntaxError"),
        ("raise SystemExit(3)", "", "exited with 3"),
        ("", "", "left its graph empty"),
        ("", ":build", "no Graph or function named 'build'"),
    ],
)
def test_script_that_gives_no_graph(dfg, text, pick, cause):
    Path("net.py").write_text(text)
    assert cause in dfg(f"export net.py{pick} -o net.pb", 1).stderr
    assert not Path("net.pb").exists()


@pytest.mark.parametrize(
    ("name", "form"), [("a.pbtxt", "text"), ("a.JSON", "JSON"), ("a.pb.gz", "gzipped binary")]
)
def test_ending_picks_the_format(dfg, model, name, form):
    assert dfg(f"export model.pb -o {name}").stdout.startswith(f"Wrote {name}: 5 nodes")
    assert read_model(name).form == f"{form} GraphDef"
    assert read_model(name).graph_def == model.as_graph_def()


def test_outputs_prune_the_file_and_the_log(dfg, model):
    dfg("export model.pb -o cut.pb --outputs layer/doubled --logdir log")
    for path in ("cut.pb", "log"):
        assert list(tf.load_graph(path).operations) == ["x", "layer/doubled/y", "layer/doubled"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("-o ./model.pb", "also an input"),
        ("-o out.docx", ".pb, .pbtxt or .json"),
        ("-o out.pb --outputs layer/double", "Did you mean 'layer/doubled'"),
    ],
)
def test_refusals_write_nothing(dfg, model, arguments, cause):
    assert cause in dfg(f"export model.pb {arguments}", 1).stderr
    assert [each.name for each in Path().iterdir()] == ["model.pb"]


def test_stripping(dfg, model):
    tf.matmul(tf.eye(2), tf.eye(2), transpose_a=True, name="y")
    save_graph(tf.get_default_graph(), "product.pb")
    dfg("export product.pb -o old.pb --strip-default-attrs")
    assert set(tf.load_graph_def("old.pb").node[-1].attr) == {"T", "transpose_a"}
    dfg("export model.pb -o anywhere.pb --strip-devices")
    assert not any(node.device for node in tf.load_graph_def("anywhere.pb").node)


def test_freezing_says_which_outputs_it_chose(dfg, model):
    assert dfg("export model.pb -o frozen.pb --freeze").stdout.endswith("Outputs\n  y:0\n")


def test_a_variable_without_a_value_cannot_be_frozen(dfg):
    tf.negative(tf.Variable(1.0), name="y")
    save_graph(tf.get_default_graph(), "bare.pb")
    assert "Give a checkpoint" in dfg("export bare.pb -o frozen.pb --freeze", 1).stderr


def test_a_script_has_numpys_old_names_while_it_runs(dfg):
    imports = "import numpy as np, tensorflow as tf\n"
    Path("net.py").write_text(imports + "tf.constant(np.ones(2, np.float), name='c')")
    dfg("export net.py -o net.pb")
    assert tf.load_graph("net.pb").get_tensor_by_name("c:0").dtype == tf.float64
    assert "float" not in vars(np)
