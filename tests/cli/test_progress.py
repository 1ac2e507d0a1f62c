"""Progress shows on a terminal, and nowhere else."""

import io
import sys

from dfgraph_cli.progress import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_stages_show_as_plain_text_on_a_terminal(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    with progress("Reading [bold]a") as stage:
        stage("Writing \x1b[2J")
    assert "Reading [bold]a" in terminal.getvalue()
    assert "Writing \\x1b[2J" in terminal.getvalue()


def test_nothing_shows_in_a_pipe(capsys):
    with progress("Reading") as stage:
        stage("Writing")
    assert capsys.readouterr() == ("", "")
