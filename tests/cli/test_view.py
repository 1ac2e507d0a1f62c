"""`dfg view` and the demo, as real processes."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import Mock
from urllib.parse import urlsplit

import pytest

import dfgraph as tf
from dfgraph import board
from dfgraph_cli.signals import ending_as_ctrl_c
from tests.board import PATIENCE_SECONDS, await_json, get

DEMO = Path(__file__).parents[2] / "examples" / "demo.py"


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send Ctrl-C to one process")
@pytest.mark.parametrize("ending", ["SIGINT", "SIGHUP", "SIGQUIT"])
def test_serves_the_graph_until_told_to_end(model, ending, tmp_path):
    ending = getattr(signal, ending)
    with subprocess.Popen(
        [sys.executable, "-m", "dfgraph_cli", "view", "model.pb", "--port", "0"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        # A shell starts background jobs with Ctrl-C ignored, which children inherit.
        preexec_fn=lambda: signal.signal(ending, signal.SIG_DFL),
    ) as process:
        try:
            url = process.stdout.readline().strip()
            assert url.endswith("/#graphs")
            await_json(url, "data/plugin/graphs/info")
            assert b'"layer/doubled"' in get(url, "data/plugin/graphs/graph?run=.")
        finally:
            process.send_signal(ending)
        assert process.wait(PATIENCE_SECONDS) == 0
        assert "Traceback" not in process.stderr.read()
    assert not list(tmp_path.glob("dfgraph-*"))
    with socket.create_server(("127.0.0.1", urlsplit(url).port)) as freed:
        assert freed.getsockname()[1] == urlsplit(url).port


@pytest.mark.parametrize("command", ["view wide.pb", "import wide.pb --view"])
def test_a_wide_graph_is_grouped_unless_that_is_turned_off(dfg, command, monkeypatch):
    served = []

    def serve(logdir, port):
        served.append(tf.load_graph(logdir))
        return nullcontext(board.Board("http://localhost:1/", Mock(returncode=0)))

    monkeypatch.setattr(board, "serve", serve)
    tf.save_graph(tf.group([tf.no_op() for _ in range(300)]).graph, "wide.pb")
    assert "301 nodes are grouped" in dfg(command).stderr
    assert "grouped" not in dfg(f"{command} --no-group").stderr
    assert [next(iter(graph.operations)) for graph in served] == ["part_1/NoOp", "NoOp"]
    assert "may not draw it" in dfg("import wide.pb --logdir log").stderr


def test_port_in_use(dfg, model):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is in use" in dfg(f"view model.pb --port {port}", 1).stderr


def test_folder_without_logs(dfg):
    assert "or logged graph" in dfg("view .", 1).stderr


def test_demo():
    shown = subprocess.check_output([sys.executable, DEMO, "--no-serve"], text=True)
    assert "The copy agrees with the original" in shown
    assert "encoder/wide/dense/MatMul" in tf.load_graph("runs").operations


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGHUP")
def test_an_ignored_signal_stays_ignored_and_a_second_one_spares_the_cleanup():
    previous = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        with ending_as_ctrl_c():
            signal.raise_signal(signal.SIGHUP)
            with pytest.raises(KeyboardInterrupt):
                signal.raise_signal(signal.SIGTERM)
            signal.raise_signal(signal.SIGTERM)
        assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    finally:
        signal.signal(signal.SIGHUP, previous)
