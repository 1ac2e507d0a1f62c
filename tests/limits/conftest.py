import pytest
from click.testing import CliRunner

from dfgraph_cli.main import main


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def dfg():
    """A function that runs `dfg` as on a terminal, checks its exit code, and returns its text."""

    def invoke(*arguments, code=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), color=True)
        assert result.exit_code == code, result.output
        return result.output

    return invoke
