"""The features of Examples, typed as JSON and listed by `dfg info`."""

import json
from pathlib import Path

import pytest

import dfgraph as tf

FEATURES = {
    "weight": tf.FixedLenFeature([], tf.float32),
    "counts": tf.FixedLenFeature([2], tf.int64, [7, 7]),
    "words": tf.VarLenFeature(tf.string),
}


@pytest.fixture(autouse=True)
def parser():
    with tf.Graph().as_default() as graph:
        parsed = tf.parse_example(tf.identity(tf.placeholder(tf.string, [None], "x")), FEATURES)
        tf.identity(parsed["weight"], "weight")
        tf.identity(parsed["counts"], "counts")
        tf.identity(parsed["words"].values, "words")
    tf.save_graph(graph, "parser.pb")


FIRST = '{"weight": 2, "counts": [1, 2.0], "words": ["é", {"b64": "YQ=="}]}'
SECOND = '{"weight": [0.5], "counts": null, "words": "b", "id": 3}'


@pytest.mark.parametrize("value", [f"[{FIRST}, {SECOND}]", "@in.json", "@in.jsonl"])
def test_the_model_gives_values_their_types(dfg, value):
    Path("in.json").write_text(f"[{FIRST},\r\n{SECOND}]", "utf-16")
    Path("in.jsonl").write_text(f"{FIRST}\r\n{SECOND}\r\n", "utf-8-sig")
    result = dfg(f"run parser.pb --feed 'x={value}' --fetch weight,counts,words --json")
    expected = {"weight": [2, 0.5], "counts": [[1, 2], [7, 7]], "words": ["é", "a", "b"]}
    assert json.loads(result.stdout) == expected
    assert "does not read 'id'" in result.stderr


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("{}", "lacks 'weight'"),
        ('{"weight": 1, "count": [1, 2]}', "Did you mean 'counts'"),
        ('{"weight": "1"}', "takes float32"),
        ('{"weight": 1e39}', "takes float32"),
        ('{"weight": 1, "counts": [1, 2.5]}', "takes int64"),
        ('{"weight": 1, "words": 3}', "takes string"),
        ("{weight: 1}", "are no JSON"),
    ],
)
def test_bad_examples(dfg, value, cause):
    assert cause in dfg(f"run parser.pb --feed 'x={value}' --fetch weight", 1).stderr


def test_json_stays_text_where_nothing_parses_it(dfg, echo):
    echo(tf.string, [])
    assert json.loads(dfg("run echo.pb --feed x={} --json").stdout) == {"y": "{}"}


def test_info_lists_features(dfg):
    assert "weight  float32  []   required" in dfg("info parser.pb").stdout
    features = json.loads(dfg("info parser.pb --json").stdout)["features"]["x"]
    assert features["counts"] == {"dtype": "int64", "shape": [2], "required": False}
    assert features["words"] == {"dtype": "string", "shape": [None], "required": False}


def test_features_are_found_inside_a_loop(dfg):
    with tf.Graph().as_default() as graph:
        x = tf.placeholder(tf.string, [None], "x")
        y = tf.map_fn(lambda each: tf.parse_single_example(each, FEATURES)["weight"], x, tf.float32)
        tf.identity(y, "y")
    tf.save_graph(graph, "loop.pb")
    assert json.loads(dfg(f"run loop.pb --feed 'x={FIRST}' --fetch y --json").stdout) == {"y": [2]}
