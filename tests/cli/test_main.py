"""What all commands have in common."""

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
