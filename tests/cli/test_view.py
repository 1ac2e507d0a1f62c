"""`dfg view` and the demo, as real processes."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import Mock
from urllib.parse import quote, urlsplit

import numpy as np
import pytest

import dfgraph as tf
from dfgraph import board
from dfgraph.board.logdirs import dashboard_with_data, gathered
from dfgraph_cli.signals import ending_as_ctrl_c
from dfgraph_writer import SummaryWriter
from dfgraph_writer.reader import event_files
from tests.board import PATIENCE_SECONDS, await_json, get

DEMO = Path(__file__).parents[2] / "examples" / "demo.py"


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send Ctrl-C to one process")
@pytest.mark.parametrize("ending", ["SIGINT", "SIGHUP", "SIGQUIT"])
def test_serves_the_graph_until_told_to_end(model, ending, tmp_path):
    inherited = signal.SIG_IGN if ending == "SIGINT" else signal.SIG_DFL
    ending = getattr(signal, ending)
    with subprocess.Popen(
        [sys.executable, "-m", "dfgraph_cli", "view", "model.pb", "--port", "0"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        # A shell starts background jobs with Ctrl-C ignored, which children inherit.
        preexec_fn=lambda: signal.signal(ending, inherited),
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

    def serve(logdirs, port, **_):
        served.append(tf.load_graph(*logdirs))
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


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid(), reason="needs to act as another user")
@pytest.mark.parametrize(("host", "status"), [("localhost", b"403"), ("127.0.0.1", b"200")])
def test_another_user_is_refused_unless_an_address_is_named(model, host, status):
    with board.view("model.pb", 0, host=host) as running:
        os.seteuid(65534)
        try:
            theirs = socket.socket()
        finally:
            os.seteuid(0)
        with theirs:
            theirs.connect(("127.0.0.1", urlsplit(running.url).port))
            theirs.sendall(b"GET /data/runs HTTP/1.0\r\n\r\n")
            assert theirs.recv(1024).split()[1] == status
        assert await_json(running.url, "data/runs") == ["."]


@pytest.mark.parametrize("is_another_user", [False, True])
def test_outside_linux_a_client_is_known_by_its_process(is_another_user):
    from dfgraph.board.program import is_own_process

    if is_another_user and (sys.platform == "win32" or os.geteuid()):
        pytest.skip("needs to act as another user")
    code = f"""import os, socket, sys
client = socket.socket()
if {is_another_user}: os.setuid(65534)
client.connect(("127.0.0.1", int(sys.argv[1])))
sys.stdin.read()"""
    with socket.create_server(("127.0.0.1", 0)) as server:
        here = server.getsockname()
        with subprocess.Popen([sys.executable, "-c", code, str(here[1])], stdin=subprocess.PIPE):
            connection, client = server.accept()
            with connection:
                assert is_own_process(client, here) != is_another_user
                assert not is_own_process(("127.0.0.2", client[1]), here)


def test_no_loader_opens_a_second_port_by_default(model):
    with board.view("model.pb", 0) as running:
        provider = json.loads(get(running.url, "data/environment"))["debug"]["data_provider"]
    assert provider.startswith("MultiplexerDataProvider")


def log_scalars(logdir, count=1):
    with SummaryWriter(logdir) as writer:
        for step in range(count):
            writer.add_scalar("loss", 0.5, step)


def await_steps(url, run, count):
    deadline = time.monotonic() + PATIENCE_SECONDS
    route = f"data/plugin/scalars/scalars?run={quote(run)}&tag=loss"
    while (
        "loss" not in json.loads(get(url, "data/plugin/scalars/tags")).get(run, ())
        or len(points := json.loads(get(url, route))) < count
    ):
        assert time.monotonic() < deadline, f"{run} never had {count} points"
        time.sleep(0.2)
    return [point[1] for point in points]


@pytest.mark.parametrize("is_fast", ["auto", "false"])
def test_several_sources_are_shown_side_by_side_with_every_point(model, is_fast):
    log_scalars("a/logs", 1500)
    log_scalars("b,c/logs/seed")
    sources = ["a/logs", "b,c/logs", "b,c/logs/seed", "model.pb"]
    with board.view(sources, 0, flags=[f"--load_fast={is_fast}"]) as running:
        assert running.start_url.endswith("/#timeseries")
        assert await_steps(running.url, "a/logs", 1500) == list(range(1500))
        assert await_steps(running.url, "b,c/logs/seed", 1) == [0]
        assert list(await_json(running.url, "data/plugin/graphs/info")) == ["model.pb"]
    assert running.process.poll() is not None
    assert event_files(Path("a/logs"))


def test_no_link_is_made_in_a_users_folder():
    logdirs = [Path("x/a"), Path("y/a/logs"), Path("z/logs")]
    for logdir in logdirs:
        logdir.mkdir(parents=True)
    with gathered(logdirs) as (flag, _):
        top = Path(flag.removeprefix("--logdir="))
        assert all((top / logdir).samefile(logdir) for logdir in logdirs)
    assert not [path for logdir in logdirs for path in logdir.iterdir()]


def test_without_links_the_directories_are_listed(monkeypatch):
    monkeypatch.setattr(Path, "symlink_to", Mock(side_effect=PermissionError))
    log_scalars("a/seed")
    log_scalars("b/seed")
    with board.serve(["a", "b"], 0) as running:
        assert await_steps(running.url, "b/seed", 1) == [0]


def test_the_python_loader_follows_an_older_file_of_an_empty_start():
    os.mkdir("run")
    flags = ["--load_fast=false", "--reload_interval=1", "--path_prefix=/inner"]
    with board.view("run", 0, host="127.0.0.1", flags=flags) as running:
        assert running.start_url == f"http://127.0.0.1:{urlsplit(running.url).port}/inner/"
        with (
            SummaryWriter("run", filename_suffix=".a") as older,
            SummaryWriter("run", filename_suffix=".b") as newer,
        ):
            for step, writer in enumerate([older, newer, older]):
                writer.add_scalar("loss", 0.5, step, walltime=1)
                writer.flush()
                assert sorted(await_steps(running.url, ".", step + 1)) == list(range(step + 1))


def test_a_remote_log_is_followed(tmp_path):
    pytest.importorskip("fsspec")
    url = f"memory://{tmp_path.name}/runs"
    log_scalars(f"{url}/first", 3)
    with board.view(url, 0) as running:
        assert await_steps(running.url, "first", 3) == [0, 1, 2]
        log_scalars(f"{url}/second")
        assert await_steps(running.url, "second", 1) == [0]


def test_the_python_loader_shows_a_chosen_graph_of_an_event_file(model):
    with SummaryWriter("run") as writer:
        writer.add_graph(model, name="encoder")
    (file,) = event_files(Path("run"))
    with board.view(file, 0, "encoder", flags=["--load_fast=false"]) as running:
        await_json(running.url, "data/plugin/graphs/info")
        assert b'"layer/doubled"' in get(running.url, "data/plugin/graphs/graph?run=.")


def test_the_dashboard_to_open_has_data(model):
    found = []
    for index, log in enumerate(
        [
            lambda writer: writer.add_embedding(np.eye(2)),
            lambda writer: writer.add_text("note", "hello"),
            lambda writer: writer.add_graph(model, name="encoder"),
            lambda writer: writer.add_scalar("loss", 1),
        ]
    ):
        with SummaryWriter(f"runs/{index}") as writer:
            log(writer)
        found.append(dashboard_with_data([Path("runs")]))
    assert found == ["projector", "text", "graphs", "timeseries"]


def test_a_notebook_shows_a_frame(monkeypatch):
    running = board.Board("http://localhost:7/", Mock(), dashboard="text")
    assert '<iframe src="http://localhost:7/#text"' in running._repr_html_()
    monkeypatch.setenv("TENSORBOARD_PROXY_URL", '/user/"/proxy/%PORT%/')
    assert 'src="/user/&quot;/proxy/7/#text"' in running._repr_html_()


def test_tensorboard_ends_with_its_input():
    """That is what happens when this process is killed."""
    with board.serve(".", 0) as running:
        running.process.stdin.close()
        assert running.process.wait(PATIENCE_SECONDS) == 0


def test_other_options_go_to_tensorboard(dfg, monkeypatch):
    serve = Mock(return_value=board.Board("http://localhost:1/", Mock(returncode=0)))
    monkeypatch.setattr(board, "serve", serve)
    log_scalars("a")
    log_scalars("b")
    (file,) = event_files(Path("b"))
    said = dfg(f"view --window_title a a --logdir {file} --bind_all --reload_interval=9").stderr
    assert serve.call_args.args == ([Path("a"), Path("b")], 6006)
    assert serve.call_args.kwargs["flags"] == [
        "--window_title=a",
        "--bind_all",
        "--reload_interval=9",
    ]
    assert "Anyone who can reach" in said
    assert "Anyone" not in dfg("view a").stderr
    assert "--no-grup is no option" in dfg("view a --no-grup", 2).stderr


def test_mistakes_are_named(dfg):
    assert "absent: No such file" in dfg("view . absent", 1).stderr
    assert "unrecognized arguments: --colour=red" in dfg("view . --colour red", 1).stderr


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
