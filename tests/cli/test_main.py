"""What all commands have in common."""

import os
import sys
from pathlib import Path
from types import SimpleNamespace

import click
import pytest

from dfgraph_cli.main import main


@pytest.mark.parametrize(
    "command", [*main.commands, *(f"events {name}" for name in main.commands["events"].commands)]
)
def test_help_has_an_example(dfg, command):
    assert f"Example:\n    dfg {command} " in dfg(f"{command} --help").stdout


@pytest.mark.parametrize(
    "line", ["import gone", "info gone", "run gone", "view gone", "export gone -o a.pb"]
)
def test_missing_file_has_a_traceback_only_with_debug(dfg, line):
    assert "gone: No such file" in dfg(line, 1).stderr
    for debugging in (f"--debug {line}", f"{line} --debug"):
        with pytest.raises(FileNotFoundError):
            dfg(debugging)


@pytest.mark.parametrize("line", ["run", "run a --feed x", "export a", "view a --port 99999"])
def test_usage_errors_exit_with_2(dfg, line):
    assert "Usage:" in dfg(line, 2).stderr


def test_on_windows_only_paths_are_expanded(echo, monkeypatch, capsys):
    echo("string")
    Path("x=unrelated").touch()
    monkeypatch.setattr(click.core, "os", SimpleNamespace(**{**vars(os), "name": "nt"}))
    monkeypatch.setenv("WORD", "changed")
    feeds = ["--feed", "x=*"], ["--feed", "x=$WORD"]
    for feed in feeds:
        monkeypatch.setattr(sys, "argv", ["dfg", "run", "e*.pb", *feed, "--json"])
        main(standalone_mode=False)
        assert f'"{feed[1][2:]}"' in capsys.readouterr().out


def test_a_wildcard_may_give_several_paths_but_no_output(dfg, model, monkeypatch, tmp_path):
    Path("model [2].pb").write_bytes(Path("model.pb").read_bytes())
    dfg("diff *.pb")
    dfg("info 'm* [2].pb'")
    assert "extra argument" in dfg("info *.pb", 2).stderr
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    Path("kept.npy").write_text("mine")
    dfg("run ~/model.pb --feed x=[[1,2]] -o ~/y.npy")
    dfg("run model.pb --feed x=[[1,2]] -o k*.npy", None)
    assert Path("y.npy").exists()
    assert Path("kept.npy").read_text() == "mine"


def test_a_script_gets_its_arguments_as_typed(dfg):
    Path("show.py").write_text("import sys; print(sys.argv[1:])")
    assert dfg("exec s*.py s*.py ~").stdout == "['s*.py', '~']\n"
