"""The tables of `dfg events`, and thinning."""

import codecs
import csv
import io
import json
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from dfgraph_proto import Summary
from dfgraph_writer import SummaryWriter
from dfgraph_writer.plugins import tensor_value
from dfgraph_writer.points import read_points

parquet = pytest.importorskip("pyarrow.parquet")


@pytest.fixture
def resumed():
    with SummaryWriter("log") as writer:
        writer.add_hparams({"units": 8, "=name": "-é"})
        for step, loss in enumerate([0.1, math.nan, 0.01, 9]):
            writer.add_scalar("loss", loss, step, walltime=60.5 + step)
    with SummaryWriter("log", purge_step=2) as writer:
        writer.add_scalar("loss", 0.3, 2, walltime=70)
        writer.add_scalar("seen", 1 << 30, 2, walltime=71)


def test_wide(dfg, resumed):
    result = dfg("events export log --wide")
    assert result.stdout_bytes.decode().split("\n") == [
        "run,step,wall_time,time_utc,loss,seen",
        ".,0,60.5,1970-01-01 00:01:00,0.1,",
        ".,1,61.5,1970-01-01 00:01:01,nan,",
        ".,2,70,1970-01-01 00:01:10,0.3,1073741824",
        "",
    ]
    row = json.loads(dfg("events export log --wide --json").stdout)[1]
    assert row == {"run": ".", "step": 1, "wall_time": 61.5, "loss": "NaN", "seen": None}


@pytest.mark.parametrize(("command", "rows"), [("export", 4), ("export --wide", 3), ("runs", 1)])
def test_purged_points_are_counted(dfg, resumed, command, rows):
    result = dfg(f"events {command} log --json")
    assert len(json.loads(result.stdout)) == rows
    assert "Left out 2 points" in result.stderr
    whole = dfg(f"events {command} log --json --keep-purged")
    assert ": 9.0" in whole.stdout
    assert ": 9.0" not in result.stdout
    assert not whole.stderr


def test_runs_need_no_pandas(dfg, resumed, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    assert dfg("events runs log --tag loss").stdout.splitlines() == [
        "run,'=name,units,loss/last,loss/min,loss/max",
        ".,'-é,8,0.3,0.1,0.3",
    ]
    [row] = json.loads(dfg("events runs log --minimize loss --maximize 's*' --json").stdout)
    assert (row["=name"], row["loss/best_step"], row["seen/best"]) == ("-é", 0, 1 << 30)


def test_numbers_have_the_digits_that_were_logged(dfg):
    numbers = [np.float32(1e15), np.float32(-2.5e-7), np.float64(1 / 3), np.int64(-(1 << 62) - 1)]
    with SummaryWriter("log") as writer:
        for step, number in enumerate(numbers):
            writer.add_summary(Summary(value=[tensor_value("x", number, "scalars")]), step)
    expected = ["1000000000000000", "-2.5e-07", "0.3333333333333333", "-4611686018427387905"]
    for option in ("", "--wide"):
        rows = list(csv.reader(dfg(f"events export log {option}").stdout.splitlines()))
        assert [row[4] for row in rows[1:]] == expected
    dfg("events export log -o out.parquet")
    assert parquet.read_table("out.parquet")["value"].to_pylist() == expected


def test_only_files_with_accents_get_a_byte_order_mark(dfg, resumed):
    dfg("events export log -o plain.csv")
    dfg("events runs log -o named.csv")
    command = [sys.executable, "-m", "dfgraph_cli", "events", "runs", "log"]
    with open("redirected.csv", "wb") as file:
        subprocess.run(command, stdout=file, check=True)
    piped = subprocess.check_output(command)
    assert piped.startswith(b"run,")
    assert Path("plain.csv").read_bytes().startswith(b"run,")
    for name in ("named.csv", "redirected.csv"):
        assert Path(name).read_bytes() == codecs.BOM_UTF8 + piped


def test_line_ends_in_a_cell_stay_there(dfg):
    with SummaryWriter("log") as writer:
        writer.add_text("note", "a\r=b")
    printed = dfg("events export log --plugin text").stdout_bytes.decode()
    assert list(csv.reader(io.StringIO(printed, newline="")))[1][4] == "a\r=b"


def test_parquet(dfg, resumed, monkeypatch):
    for command in ("export -o long", "export --wide -o wide", "runs -o runs"):
        dfg(f"events {command}.parquet log")
    long, wide, runs = (parquet.read_table(f"{x}.parquet") for x in ("long", "wide", "runs"))
    types = "string, string, int64, double, double, timestamp[us, tz=UTC]"
    assert ", ".join(map(str, long.schema.types)) == types
    assert long["time_utc"][0].as_py().timestamp() == 60.5
    assert wide["seen"].to_pylist() == [None, None, 1 << 30]
    assert math.isnan(wide["loss"][1].as_py())
    assert runs.select(["=name", "units"]).to_pylist() == [{"=name": "-é", "units": 8}]
    assert "only scalars" in dfg("events export log --plugin text -o a.parquet", 2).stderr
    assert "Drop --json" in dfg("events runs log --json -o a.parquet", 2).stderr
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert "pip install pyarrow" in dfg("events export log -o a.parquet", 1).stderr


def steps(log, tag):
    return [point.step for point in read_points(log, tag, on_purged=lambda point: None)]


def test_thinning(dfg):
    for purge_step, logged in [(None, range(30)), (10, range(10, 21))]:
        with SummaryWriter("log", purge_step=purge_step) as writer:
            for step in logged:
                writer.add_scalar("loss", 1, step)
                writer.add_image("picture", np.ones((1, 1, 1)), step)
    with SummaryWriter("log") as writer:
        writer.add_scalar("rare", 1, 3)
        writer.add_scalar("rare", 1, 4)
    dfg("events merge log -o both --max-points 5 --max-images 2")
    assert steps("both", "loss") == [0, 5, 10, 15, 20]
    assert steps("both", "picture") == [0, 20]
    assert steps("both", "rare") == [3, 4]
    dfg("events merge log -o images --max-images 1")
    assert (steps("images", "loss"), steps("images", "picture")) == (list(range(21)), [20])
    assert "at least 1" in dfg("events merge log -o none --max-points 0", 1).stderr


def test_thinning_keeps_the_metadata_that_only_a_first_value_has(dfg):
    value = tensor_value("x", np.float32(1), "scalars")
    with SummaryWriter("log") as writer:
        for step in range(3):
            writer.add_summary(Summary(value=[value]), step)
            value.ClearField("metadata")
    dfg("events merge log -o out --max-points 1")
    assert [(point.plugin, point.step) for point in read_points("out")] == [("scalars", 2)]


def test_a_remote_store(dfg, resumed, tmp_path):
    top = f"memory://{tmp_path.name}"
    with SummaryWriter("log") as writer:
        writer.add_image("picture", np.ones((1, 1, 1)))
    dfg(f"events merge log -o {top}/a")
    dfg(f"events merge {top}/a -o {top}/b --separate")
    assert dfg(f"events runs {top}/b/a").stdout == dfg("events runs log").stdout
    assert "loss" in dfg(f"events list {top}/b").stdout
    assert "3 rows" in dfg(f"events export {top}/a --wide -o {top}/wide.parquet").stderr
    saved = dfg(f"events export {top}/a --plugin images --files {top}/files").stdout
    assert f"{top}/files/picture/0.png" in saved
    dfg(f"events repair {min(Path('log').iterdir())} -o {top}/repaired")
    assert len(steps(f"{top}/repaired", "loss")) == 4
