"""Tasks in processes of their own: training, losses, and who may connect."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import dfgraph as tf
from tests.cluster.helpers import (
    PATIENCE,
    free_addresses,
    in_background,
    needs_dask,
    open_session,
    wait_until,
)

pytestmark = needs_dask

EXAMPLE = Path(__file__).parents[2] / "examples" / "cluster.py"

WORKER = """
import sys
import numpy as np
import dfgraph as tf

task, ps, *workers = int(sys.argv[1]), *sys.argv[2:]
cluster = tf.train.ClusterSpec({"ps": [ps], "worker": workers})
server = tf.train.Server(cluster, "worker", task)
with tf.device(tf.train.replica_device_setter(cluster=cluster)):
    w, x = tf.Variable([0.0, 0.0]), np.float32([[1, 0], [1, 1], [1, 2], [1, 3]])
    loss = tf.reduce_mean(tf.square(tf.reduce_sum(x * w, 1) - [1, 2, 2, 4]))
    step = tf.train.GradientDescentOptimizer(0.1).minimize(loss, tf.train.create_global_step())
print("started")
with tf.train.MonitoredTrainingSession(server.target, is_chief=task == 0) as session:
    for _ in range(100):
        session.run(step)
"""

SERVER = """
import sys
import dfgraph as tf
tf.train.Server({"ps": sys.argv[1:2], "worker": sys.argv[2:]}, "ps").join()
"""


def test_two_workers_that_start_first_train_to_the_answer_of_one_process(python):
    addresses = free_addresses(3)
    workers = [python("-c", WORKER, task, *addresses) for task in (1, 0)]
    for worker in workers:
        assert in_background(worker.stdout.readline).result(PATIENCE) == "started\n"
    python("-c", SERVER, *addresses)
    assert [worker.wait(PATIENCE) for worker in workers] == [0, 0]

    with tf.device("/job:ps"):
        w, steps = tf.Variable([0.0, 0.0]), tf.train.create_global_step()
    with open_session(f"grpc://{addresses[0]}") as session:
        trained, taken = session.run([w, steps])
    loss = tf.reduce_mean(tf.square(w[0] + w[1] * [0, 1, 2, 3] - [1, 2, 2, 4]))
    step = tf.train.GradientDescentOptimizer(0.1).minimize(loss)
    with open_session("", allow_soft_placement=True) as session:
        session.run(w.initializer)
        for _ in range(200):
            session.run(step)
        assert trained == pytest.approx(session.run(w), abs=1e-3)
    assert taken == 200


def test_the_example_trains_in_step(python):
    ps, *workers = free_addresses(3)
    shared = (EXAMPLE, "--sync", "--ps", ps, "--workers", ",".join(workers), "--job")
    python(*shared, "ps")
    for task, worker in enumerate([python(*shared, "worker", "--task", task) for task in (0, 1)]):
        assert worker.wait(PATIENCE) == 0
        assert worker.stdout.read() == f"worker {task}: y = 3.000 x -1.000\n"


def test_a_lost_parameter_server_raises_and_its_successor_is_no_substitute(python):
    addresses = free_addresses(2)
    jobs = {"ps": addresses[:1], "worker": addresses[1:]}
    ps, worker = python("-c", SERVER, *addresses), tf.train.Server(jobs, "worker")
    with tf.device("/job:ps"):
        count, queue = tf.Variable(0), tf.FIFOQueue(1, tf.int32)
        with tf.control_dependencies([count.assign_add(1)]):
            blocked = queue.dequeue()
    idle, busy, unaware = (open_session(worker.target) for _ in range(3))
    try:
        unaware.run(count.initializer)
        waiting = in_background(busy.run, blocked)
        wait_until(lambda: idle.run(count) == 1)
        ps.kill()
        ps.wait()
        assert isinstance(waiting.exception(PATIENCE), tf.errors.UnavailableError)
        with pytest.raises(tf.errors.UnavailableError, match=addresses[0]):
            idle.run(count)

        successor = tf.train.Server(jobs, "ps")
        for session in (idle, unaware):
            with pytest.raises(tf.errors.UnavailableError):
                session.run(count)
        with pytest.raises(tf.errors.FailedPreconditionError):
            open_session(worker.target).run(count)
        successor.stop()
    finally:
        worker.stop()


def listening():
    import psutil

    return {each.laddr for each in psutil.Process().net_connections() if each.status == "LISTEN"}


def test_a_killed_client_leaves_no_session_to_take_from_a_queue(python, monkeypatch):
    from dfgraph.cluster.worker_sessions import WorkerSession

    server, closed, close = tf.train.Server.create_local_server(), [], WorkerSession.close
    monkeypatch.setattr(WorkerSession, "close", lambda self: closed.append(close(self)))
    count, queue = tf.Variable(0, name="count"), tf.FIFOQueue(1, tf.int32, shared_name="q")
    code = """import sys, dfgraph as tf
with tf.control_dependencies([tf.Variable(0, name="count").assign_add(1)]):
    taken = tf.FIFOQueue(1, tf.int32, shared_name="q").dequeue()
tf.Session(sys.argv[1]).run(taken)"""
    try:
        with open_session(server.target) as session:
            session.run(count.initializer)
            client = python("-c", code, server.target)
            wait_until(lambda: session.run(count))
            client.kill()
            wait_until(lambda: closed)
            session.run(queue.enqueue(7))
            assert session.run(queue.dequeue()) == 7
    finally:
        server.stop()


def test_a_server_that_is_never_stopped_ends_quietly():
    code = "import dfgraph as tf; tf.train.Server.create_local_server()"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).stderr == b""


def test_a_local_server_listens_on_loopback_until_it_stops():
    before = listening()
    server = tf.train.Server.create_local_server()
    try:
        assert [host for host, _ in listening() - before] == ["127.0.0.1"] * 2
        assert open_session(server.target).run(tf.constant("hello")) == b"hello"
        with pytest.raises(tf.errors.UnknownError, match="Could not start"):
            tf.train.Server({"ps": [server.target]})
    finally:
        server.stop()
    server.join()
    assert listening() <= before


@pytest.mark.parametrize("target", ["http://127.0.0.1:0", "nowhere", "127.0.0.1:99999"])
def test_a_malformed_target_is_refused(target):
    with pytest.raises(ValueError, match=target):
        tf.Session(target)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_tasks_talk_over_tls(tmp_path):
    from distributed import Security

    key, certificate = str(tmp_path / "key.pem"), str(tmp_path / "certificate.pem")
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]
    subprocess.run([*request, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    files = {
        f"tls_{role}_{kind}": path
        for role in ("client", "scheduler", "worker")
        for kind, path in (("key", key), ("cert", certificate))
    }
    security = Security(require_encryption=True, tls_ca_file=certificate, **files)
    jobs = {"worker": free_addresses(2)}
    servers = [tf.train.Server(jobs, task_index=task, security=security) for task in (0, 1)]
    try:
        with tf.device("/job:worker/task:1"):
            two = tf.add(1, 1)
        assert servers[0].target.startswith("tls://")
        with open_session(servers[0].target) as session:
            assert session.run(two) == 2
    finally:
        for server in servers:
            server.stop()
