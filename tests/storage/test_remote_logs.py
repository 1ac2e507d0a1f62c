"""The writer in a remote store, which cannot append and may be down."""

import os
import pickle
import re
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from dfgraph_proto import GraphDef
from dfgraph_proto.copies import following, local_copy
from dfgraph_proto.errors import SchemeError
from dfgraph_proto.paths import as_path
from dfgraph_writer import GlobalSummaryWriter, SummaryWriter, outbox
from dfgraph_writer.points import read_points
from dfgraph_writer.reader import event_files, find_runs
from tests.storage.conftest import free_port
from tests.writer.test_dashboards import Routes, wait_until
from tests.writer.test_purges import shown
from tests.writer.test_trials import curve_then_results, only_results, rows


def steps(log):
    return [point.step for point in read_points(log, "cost")]


def log_and_flush(writer, numbers):
    for step in numbers:
        writer.add_scalar("cost", 1, step)
        writer.flush()


def refuse():
    raise ConnectionError("no route")


def test_lines_embeddings_and_purges(store):
    with SummaryWriter(f"{store}/run", GraphDef(node=[{"name": "a"}])) as writer:
        for step in range(4):
            writer.add_scalar("cost", 1, step)
            writer.add_scalars("both", {"a[1]": 1}, step)
        writer.add_embedding(np.eye(2), ["x", "y"])
        writer.add_embedding(np.eye(3))
    with SummaryWriter(f"{store}/run/", purge_step=2) as writer:
        writer.add_scalar("cost", 2, 3)
    assert list(find_runs(store)) == ["run", "run/both/a[1]"]
    copy = local_copy(f"{store}/run")
    assert (shown(copy, "cost"), shown(copy / "both/a[1]", "both")) == ([0, 1, 3], [0, 1])
    listed = re.findall('tensor_path: "(.*)"', (copy / "projector_config.pbtxt").read_text())
    assert [np.loadtxt(copy / path).shape for path in listed] == [(2, 2), (3, 3)]


def test_a_pickled_writer_logs_to_the_same_store(store):
    with SummaryWriter(f"{store}/run") as writer:
        sent = pickle.dumps(writer)
    del writer
    with pickle.loads(sent) as copy:
        log_and_flush(copy, [7])
    assert steps(f"{store}/run") == [7]


def test_trials_in_turn_and_in_parallel(store):
    def trial(depth, log=only_results):
        with SummaryWriter(store) as writer:
            log(writer, depth)

    for depth in (1, 2):
        trial(depth, curve_then_results)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(trial, range(3, 6)))
    assert sorted(rows(store).values()) == [(depth, 10 * depth) for depth in range(1, 6)]


@pytest.mark.parametrize("count", [200, 2000])
def test_bytes_and_objects_with_a_flush_at_every_step(metered, count):
    with SummaryWriter(metered.url) as writer:
        log_and_flush(writer, range(count))
    files = event_files(as_path(metered.url))
    assert steps(metered.url) == list(range(count))
    assert metered.uploaded < 10 * sum(file.stat().st_size for file in files)
    assert len(files) < count / 12


def test_events_arrive_without_a_flush_and_are_followed(store):
    with SummaryWriter(f"{store}/run") as writer, following(store, 0.1) as copy:
        for step in range(2):
            writer.add_scalar("cost", 1, step)
            wait_until(lambda step=step: steps(copy) == list(range(step + 1)))


def test_an_outage_loses_nothing(metered, caplog):
    with SummaryWriter(metered.url) as writer:
        log_and_flush(writer, range(3))
        metered.outage = refuse
        log_and_flush(writer, range(3, 6))
        writer.add_graph(GraphDef(node=[{"name": "a"}]))
        writer.add_embedding(np.eye(2))
        writer.add_hparams({"depth": 1}, {"score": 10})
        (said,) = caplog.messages
        kept = Path(re.search("wait in (.*), and", said)[1])
        assert "no route" in said
        assert steps(kept) == list(range(6))
        assert (kept / "projector_config.pbtxt").exists()
        metered.outage = None
    assert steps(metered.url) == list(range(6))
    assert list(rows(metered.url).values()) == [(1, 10)]
    assert (as_path(metered.url) / "00000/default/tensors.tsv").exists()


def test_a_store_that_hangs_holds_up_no_call(metered, monkeypatch):
    monkeypatch.setattr(outbox, "PATIENCE_SECS", 0.2)
    is_back = threading.Event()
    metered.outage = is_back.wait
    with SummaryWriter(metered.url) as writer:
        log_and_flush(writer, range(1000))
    is_back.set()
    wait_until(lambda: event_files(as_path(metered.url)) and len(steps(metered.url)) == 1000)


def test_a_missing_bucket_raises_and_is_not_created(s3):
    with pytest.raises(FileNotFoundError, match=f"{s3}x/run"):
        SummaryWriter(f"{s3}x/run")
    assert not as_path(f"{s3}x").exists()


def test_the_global_writer_refuses_a_url():
    with pytest.raises(SchemeError, match="not a local"):
        GlobalSummaryWriter("memory://bucket/run")


def start(code, *arguments, tmp_path, **settings):
    command = [sys.executable, "-c", f"import os, sys, dfgraph_writer as w\n{code}", *arguments]
    environment = os.environ | {"TMPDIR": str(tmp_path)} | settings
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen(command, env=environment, text=True, **pipes)


LOGS = "x = w.SummaryWriter(sys.argv[1])\nfor n in range(50): x.add_scalar('cost', 1, n)\n"


@pytest.mark.parametrize("end", ["x.flush(); os._exit(1)", "", "1 / 0"])
def test_a_kill_after_a_flush_and_an_exit_without_one(s3, tmp_path, end):
    said = start(LOGS + end, s3, tmp_path=tmp_path).communicate()[1]
    assert steps(s3) == list(range(50))
    assert "Cannot write" not in said
    assert "os._exit" in end or os.listdir(tmp_path) == []


@pytest.mark.skipif(sys.platform == "win32", reason="a pool there kills its workers outright")
def test_a_pool_that_ends_its_worker_loses_nothing(s3, tmp_path):
    code = f"""import multiprocessing, threading
logged = multiprocessing.get_context("fork").Event()
def task():
    exec({LOGS!r}, globals())
    logged.set()
    threading.Event().wait()
with multiprocessing.get_context("fork").Pool(1) as pool:
    pool.apply_async(task)
    logged.wait()"""
    start(code, s3, tmp_path=tmp_path).communicate()
    assert steps(s3) == list(range(50))


class Relay:
    """Passes connections on to the server. While it is down, it cuts them."""

    def __init__(self, server_port):
        self.is_down = False
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self._accept, args=[server_port], daemon=True).start()

    def _accept(self, server_port):
        with suppress(OSError):
            while True:
                client = self.listener.accept()[0]
                server = socket.create_connection(("127.0.0.1", server_port))
                for pair in [(client, server), (server, client)]:
                    threading.Thread(target=self._pass, args=pair, daemon=True).start()

    def _pass(self, source, target):
        with source, suppress(OSError):
            while (data := source.recv(1 << 16)) and not self.is_down:
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)


def test_an_outage_of_s3(s3, moto_port, tmp_path):
    relay = Relay(moto_port)
    code = f"""{LOGS}x.flush(); input("up\\n")
for n in range(50, 500): x.add_scalar('cost', 1, n); x.flush()
input("trained on\\n")"""
    with (
        relay.listener,
        start(code, s3, tmp_path=tmp_path, FSSPEC_S3_ENDPOINT_URL=relay.url) as job,
    ):
        assert job.stdout.readline() == "up\n"
        relay.is_down = True
        print(file=job.stdin, flush=True)
        assert job.stdout.readline() == "trained on\n"
        assert steps(s3) == list(range(50))
        relay.is_down = False
        assert job.communicate("\n")[1].count("Cannot write") == 1
    assert steps(s3) == list(range(500))


def test_a_store_that_never_comes_back_leaves_the_log_on_disk(tmp_path):
    code = f"""import fsspec
{LOGS}type(fsspec.filesystem("memory")).pipe_file = None"""
    said = start(code, "memory://bucket/run", tmp_path=tmp_path).communicate()[1]
    assert steps(Path(re.search("wait in (.*), and this process", said)[1], "run")) == [*range(50)]


def test_stock_tensorboard_follows_a_bucket(s3):
    command = [sys.executable, "-m", "tensorboard.main", "--host=127.0.0.1", "--reload_interval=1"]
    command += [f"--port={(port := free_port())}", f"--logdir={s3}/logs"]
    routes = Routes(f"http://127.0.0.1:{port}/")

    def shows(count):
        with suppress(OSError, AssertionError):  # It is not up, or has not found the run yet.
            return [step for step, _ in routes.scalars("run", "cost")] == list(range(count))

    with SummaryWriter(f"{s3}/logs/run") as writer:
        log_and_flush(writer, range(25))
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
            try:
                wait_until(lambda: shows(25))
                log_and_flush(writer, range(25, 60))
                wait_until(lambda: shows(60))
            finally:
                server.terminate()
    assert len(event_files(as_path(s3))) > 2


def test_a_local_log_imports_no_fsspec(tmp_path):
    code = LOGS + "x.close(); print('fsspec' in sys.modules)"
    assert start(code, tmp_path / "run", tmp_path=tmp_path).communicate()[0] == "False\n"
