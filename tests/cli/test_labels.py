"""`--labels` and `--top`, and the table that `--each` makes of results."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

import dfgraph as tf
from dfgraph.inference.labels import read_labels
from tests.cluster.helpers import needs_dask


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "cat\r\nsea lion \r\ncafé\r\n\r\n"),
        ("a.txt", "0 cat\n1 sea lion\n2 café"),
        ("a.txt", "0:cat\r2:café\r1:sea lion\r"),
        ("a.txt", "{0: 'cat',\n 1: 'sea lion',\n 2: 'café'}"),
        ("a.csv", "cat,sea lion,café\r\n"),
        ("a.csv", 'index;mid;name\r\n0;a;cat\r\n1;b;"sea lion"\r\n2;c;café\r\n'),
        ("a.json", '["cat", "sea lion", "café"]'),
        ("a.json", '{"café": 2, "cat": 0, "sea lion": 1}'),
        ("a.json", '{"0": ["n1", "cat"], "1": ["n2", "sea lion"], "2": ["n3", "café"]}'),
        ("a.json", '{"modelName": "m", "labels": ["cat", "sea lion", "café"]}'),
    ],
)
def test_labels_as_people_save_them(name, text, encoding):
    Path(name).write_bytes(text.encode(encoding))
    assert read_labels(Path(name)) == {0: "cat", 1: "sea lion", 2: "café"}


@pytest.mark.parametrize("lines", [["1 star", "2 stars"], ["0", "1"], ["[PAD]", "", "a, b"]])
def test_lines_that_only_look_structured_stay_whole(lines):
    Path("a.txt").write_text("\n".join(lines))
    assert list(read_labels(Path("a.txt")).values()) == lines


def test_the_best_classes(dfg, echo):
    echo(tf.uint8)
    Path("l.txt").write_text("a\nb\nc\n")
    line = "run echo.pb --feed x=[[0,200,7]] --labels l.txt --top 2"
    assert dfg(line).stdout.split() == ["y", "200", "1", "b", "7", "2", "c"]
    best = [{"class": 1, "label": "b", "score": 200}, {"class": 2, "label": "c", "score": 7}]
    assert json.loads(dfg(f"{line} --json").stdout) == {"y": [best]}
    dfg(f"{line} -o y.npz")
    with np.load("y.npz") as saved:
        assert saved["y/labels"].tolist() == [[b"b", b"c"]]
    assert dfg("run echo.pb --feed x=[3,9] --top 1").stdout.split() == ["y", "9", "1"]


def test_one_probability_scores_two_labels(dfg, echo):
    echo(tf.float32)
    Path("l.txt").write_text("cat\ndog\n")
    said = dfg("run echo.pb --feed x=[[0.25]] --labels l.txt").stdout
    assert said.split() == ["y", "0.75", "0", "cat", "0.25", "1", "dog"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"a\nb\n", "may lack a first one"),
        (b"\n", "holds no labels"),
        (b"caf\xe9\nb\nc", "not UTF-8"),
        (b'["a", "b"', "Cannot read labels"),
        (b'{"a": 0, "b": 0}', "two names"),
    ],
)
def test_labels_that_do_not_fit(dfg, echo, data, cause):
    echo(tf.float32)
    Path("l.txt").write_bytes(data)
    assert cause in dfg("run echo.pb --feed x=[1,2,3] --labels l.txt", 1).stderr


@pytest.fixture
def in_process(monkeypatch):
    def run_all(function, inputs, client, progress):
        yield from reversed(list(enumerate(map(function, inputs))))

    monkeypatch.setattr("dfgraph.inference.each.run_all", run_all)


@needs_dask
def test_a_table_keeps_text_as_text_and_failures_in_their_rows(dfg, model):
    np.save("=a.npy", [[-1, 2]])
    np.save("b.npy", [1, 2, 3])
    Path("l.txt").write_text("+1\ncafé, au lait\n", "utf-8")
    assert dfg("run model.pb --each x=*.npy --labels l.txt -o t.csv", None).exit_code == 1
    header, first, second = csv.reader(Path("t.csv").read_text("utf-8").splitlines())
    assert header == ["\ufefffile", "y label[0]", "y score[0]", "y label[1]", "y score[1]", "error"]
    assert first == ["'=a.npy", "café, au lait", "5", "'+1", "-1", ""]
    assert second[:2] == ["b.npy", ""]
    assert "Cannot feed" in second[-1]


def test_tables_of_plain_results(dfg, model, in_process):
    np.save("a.npy", [[1, 2]])
    np.save("b.npy", [[0.05, 0]])
    dfg("run model.pb --each x=*.npy -o t.csv")
    assert Path("t.csv").read_text() == "file,y[0],y[1]\na.npy,3,5\nb.npy,1.1,1\n"
    dfg("run model.pb --each x=a.npy -o t.json")
    assert json.loads(Path("t.json").read_text()) == [{"file": "a.npy", "y": [[3, 5]]}]
    assert dfg("run model.pb --each x=a.npy --json").stdout == Path("t.json").read_text()
    assert "also an input" in dfg("run model.pb --each x=*.json -o t.json", 1).stderr


def test_a_rerun_with_other_labels_replaces_results(dfg, model, in_process):
    np.save("a.npy", [[1, 2]])
    for text, said in [("a\nb", "Saved 1"), ("a\nb", "Saved 0"), ("a\nc", "Saved 1")]:
        Path("l.txt").write_text(text)
        assert said in dfg("run model.pb --each x=*.npy --labels l.txt -o out").stderr
