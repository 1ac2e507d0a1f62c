"""`dfg events`."""

import base64
import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest

from dfgraph_proto import GraphDef, Summary
from dfgraph_writer import SummaryWriter
from dfgraph_writer.plugins import tensor_value


@pytest.fixture
def log():
    """runs/a, whose event file is returned."""
    with SummaryWriter("runs/a", GraphDef(node=[{"name": "n"}])) as writer:
        for step in range(4):
            writer.add_scalar("train/loss", -step, step, walltime=10 + step)
        writer.add_image("picture", np.ones((1, 2, 2)), 1)
        writer.add_text("note", "=1+1")
        writer.add_histogram("spread", [1, 2], bins=1)
    return next(Path("runs/a").iterdir())


@pytest.fixture
def exported(dfg):
    def export(arguments, *columns):
        points = json.loads(dfg(f"events export {arguments} --json").stdout)
        return [tuple(point[name] for name in columns) for point in points]

    return export


def damage(path):
    content = path.read_bytes()
    path.write_bytes(content.replace(b"train/loss", b"train/lost", 1)[:-3])


def test_list(dfg, log):
    SummaryWriter("runs/empty").close()
    assert "scalars     train/loss         4 points  steps 0 to 3" in dfg("events list runs").stdout
    listed = json.loads(dfg("events list runs --json").stdout)
    assert listed["runs"] == ["a", "empty"]
    assert [x["plugin"] for x in listed["tags"]] == [
        "graphs",
        "histograms",
        "images",
        "scalars",
        "text",
    ]


def test_export_streams_scalars_by_default(dfg, log, exported):
    assert dfg("events export runs").stdout.splitlines()[:3] == [
        "run,tag,step,wall_time,value,time_utc",
        "a,train/loss,0,10,0,1970-01-01 00:00:10",
        "a,train/loss,1,11,-1,1970-01-01 00:00:11",
    ]
    assert exported(f"{log} --tag 'tr*'", "run", "step", "value")[3] == (".", 3, -3)
    assert exported("runs --tag none") == exported("runs --run none") == []


def test_export_other_plugins(log, exported):
    assert exported("runs --plugin text --plugin hist*", "value") == [("=1+1",), ([[1, 2, 2]],)]
    [([encoded],)] = exported("runs --plugin images", "value")
    for name in ("1.png", "1-1.png"):
        [([path],)] = exported("runs --plugin images --files out", "value")
        assert Path(path) == Path("out/a/picture", name)
        assert Path(path).read_bytes() == base64.b64decode(encoded)


def test_formulas_stay_text_and_json_stays_strict(dfg, exported):
    with SummaryWriter("runs/@run") as writer:
        writer.add_scalar('=cmd,"é"\n', np.nan)
        writer.add_text("-t", "+1")
    dfg("events export runs --plugin '*' -o out.csv")
    rows = list(csv.reader(io.StringIO(Path("out.csv").read_bytes().decode("utf-8-sig"))))[1:]
    assert [(row[0], row[1], row[4]) for row in rows] == [
        ("'@run", '\'=cmd,"é"\n', "nan"),
        ("'@run", "'-t/text_summary", "'+1"),
    ]
    assert exported("runs", "tag", "value") == [('=cmd,"é"\n', "NaN")]


def test_export_gives_all_that_is_intact_and_fails_only_for_corruption(dfg, log):
    whole = log.read_bytes()
    log.write_bytes(whole[:-3])
    assert "half-written" in dfg("events export runs").stderr
    log.write_bytes(whole.replace(b"train/loss", b"train/lost", 1))
    result = dfg("events export runs --json", 1)
    assert len(json.loads(result.stdout)) == 3
    assert "offset" in result.stderr
    assert "Warning" in dfg("events export runs --skip-damage").stderr


def test_merge_orders_renames_filters_and_trims(dfg, log, exported):
    with SummaryWriter("earlier") as writer:
        writer.add_scalar("train/loss", 9, 2, walltime=5)
    dfg("events merge runs/a earlier -o out --rename train=fit --min-step 2 --exclude pic*")
    assert exported("out", "tag", "value") == [("fit/loss", 9), ("fit/loss", -2), ("fit/loss", -3)]
    assert set(exported("out --plugin '*'", "tag")) == {("__run_graph__",), ("fit/loss",)}
    dfg("events merge runs earlier -o apart --separate --max-step 2 --plugin scalars")
    assert exported("apart --plugin '*'", "run") == [("earlier",), *[("runs/a",)] * 3]


def test_merge_says_that_embeddings_stay_behind(dfg):
    with SummaryWriter("log") as writer:
        writer.add_embedding(np.eye(2))
    assert "embeddings in log" in dfg("events merge log -o all").stderr
    assert not dfg("events merge log -o some --plugin scalars").stderr


def test_trimming_keeps_the_metadata_that_only_a_first_value_has(dfg, exported):
    value = tensor_value("x", np.float32(1), "scalars")
    with SummaryWriter("log") as writer:
        writer.add_summary(Summary(value=[value]), 0)
        value.ClearField("metadata")
        writer.add_summary(Summary(value=[value]), 1)
    dfg("events merge log log -o out --min-step 1")
    assert exported("out", "step", "value") == [(1, 1)]


def test_a_merge_that_meets_corruption_leaves_no_file(dfg, log, exported):
    SummaryWriter("runs/0").close()
    damage(log)
    assert "--skip-damage" in dfg("events merge runs -o out", 1).stderr
    assert not [path for path in Path("out").rglob("*") if path.is_file()]
    dfg("events merge runs -o out --skip-damage")
    assert len(exported("out")) == 3


def test_repair(dfg, log, exported):
    damage(log)
    before = log.read_bytes()
    report = json.loads(dfg(f"events repair {log} -o out --json").stdout)
    assert [each["is_torn_tail"] for each in report["damage"]] == [False, True]
    assert exported("out", "step") == [(1,), (2,), (3,)]
    assert dfg(f"events repair {log} -o again").stdout.count("Lost in") == 2
    assert log.read_bytes() == before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("list missing", "No such file"),
        ("list notes", "no event files"),
        ("list notes/a.txt", "no intact event"),
        ("repair notes/a.txt -o out", "no intact event"),
        ("repair runs -o out", "folder"),
        ("repair {log} -o runs/a", "new directory"),
        ("export runs -o {log}", "also an input"),
        ("merge runs -o runs", "new directory"),
        ("merge runs -o out --run b", "No run"),
        ("merge runs -o out --min-step 2 --max-step 1", "No step"),
    ],
)
def test_mistakes_get_one_line(dfg, log, line, message):
    Path("notes").mkdir()
    Path("notes/a.txt").write_text("This is not a log.")
    assert message in dfg(f"events {line.format(log=log.as_posix())}", 1).stderr


def test_urls(dfg, log, exported):
    assert exported(Path("runs").absolute().as_uri(), "run") == [("a",)] * 4
    assert "no file system is known" in dfg("events merge runs -o nosuch://bucket", 1).stderr
    assert [path.name for path in Path().iterdir()] == ["runs"]
