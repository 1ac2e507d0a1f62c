"""Who may connect to the servers and the local workers that a test starts."""

import os
import stat
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

import dfgraph as tf
from tests.cluster.helpers import free_addresses, needs_dask, open_session

pytestmark = needs_dask
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs file modes")


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("DFGRAPH_CREDENTIALS", str(tmp_path / "keys" / "cluster.pem"))
    return tmp_path / "keys" / "cluster.pem"


def ports_of(*processes):
    found = [each for process in processes for each in process.net_connections()]
    return {each.laddr for each in found if each.status == "LISTEN"}


def assert_demands_a_certificate(port, certificate):
    """Trust the listener, but show it nothing. Dask greets those whom it admits."""
    import socket
    import ssl

    context = ssl.create_default_context(cafile=certificate)
    context.check_hostname = False
    with (
        closing(socket.create_connection(port, timeout=60)) as plain,
        pytest.raises(ssl.SSLError, match=r"CERTIFICATE_REQUIRED|EOF"),
        context.wrap_socket(plain, suppress_ragged_eofs=False) as connection,
    ):
        connection.recv(1)


@posix_only
def test_tasks_that_start_together_share_one_private_file(file):
    from dfgraph.cluster import credentials

    def first_use(_):
        return Path(credentials.for_tasks().tls_ca_file).read_bytes()

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(first_use, range(8))) == {file.read_bytes()}
    assert os.listdir(file.parent) == [file.name]
    assert [stat.S_IMODE(each.stat().st_mode) for each in (file, file.parent)] == [0o600, 0o700]


@posix_only
@pytest.mark.parametrize(("mode", "problem"), [(0o644, "chmod 600"), (0o600, "holds no key")])
def test_an_unfit_file_is_refused_and_kept(file, mode, problem):
    file.parent.mkdir()
    file.write_text("half a copy")
    file.chmod(mode)
    with pytest.raises(tf.errors.FailedPreconditionError, match=problem):
        tf.train.Server.create_local_server()
    assert file.read_text() == "half a copy"


def test_every_port_of_a_server_demands_a_certificate(file):
    import psutil

    before = ports_of(psutil.Process())
    server = tf.train.Server.create_local_server()
    try:
        assert server.target.startswith("grpc://")
        ports = ports_of(psutil.Process()) - before
        assert len(ports) == 2
        for port in ports:
            assert_demands_a_certificate(port, file)
    finally:
        server.stop()


def test_every_port_of_a_local_job_demands_a_throwaway_certificate(file):
    import psutil

    from dfgraph.cluster.jobs import client_for

    before, import_path = ports_of(psutil.Process()), list(sys.path)
    with client_for(None, 1) as client:
        (worker,) = client.run(os.getpid).values()
        ports = ports_of(psutil.Process(), psutil.Process(worker)) - before
        assert len(ports) == 3  # The scheduler, the nanny and the worker.
        throwaway = Path(client.security.tls_ca_file)
        for port in ports:
            assert_demands_a_certificate(port, throwaway)
    assert not throwaway.parent.exists()
    assert not file.exists()
    assert sys.path == import_path


def test_tasks_with_different_credentials_say_what_to_copy(file, monkeypatch):
    jobs = {"worker": free_addresses(2)}
    servers = [tf.train.Server(jobs, task_index=0)]
    monkeypatch.setenv("DFGRAPH_CREDENTIALS", str(file.with_name("other.pem")))
    servers.append(tf.train.Server(jobs, task_index=1))
    try:
        with tf.device("/job:worker/task:0"):
            count = tf.Variable(0)
        with pytest.raises(tf.errors.UnauthenticatedError, match=r"different cred.*other\.pem"):
            open_session(servers[1].target).run(count.initializer)
    finally:
        for server in servers:
            server.stop()


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_a_local_job_starts_a_worker_per_usable_core():
    from dfgraph.cluster.jobs import client_for

    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        with client_for(None, 5) as client:
            assert len(client.cluster.workers) == 1
    finally:
        os.sched_setaffinity(0, allowed)


def test_no_failed_client_is_collected_while_another_starts():
    import gc

    from dfgraph.cluster.links import LoopRunner

    with LoopRunner._lock:
        assert not gc.isenabled()
    assert gc.isenabled()
