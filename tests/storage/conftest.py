"""Stores to test with: fsspec's in memory, and moto's S3 server on loopback."""

import os
import socket
import subprocess
import sys
import uuid

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem

from tests.writer.test_dashboards import wait_until


class Metered(MemoryFileSystem):
    """A store in memory that lists the requests that it gets, and can be down."""

    protocol = "metered"
    uploaded = 0
    asked = None
    outage = None  # Called in place of each request.

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("metered://"))

    def invalidate_cache(self, path=None):  # Each request begins with this.
        Metered.asked += 1
        if Metered.outage:
            Metered.outage()

    def pipe_file(self, path, value, **options):
        Metered.uploaded += len(value)
        super().pipe_file(path, value, **options)


@pytest.fixture
def metered():
    fsspec.register_implementation("metered", Metered, clobber=True)
    Metered.uploaded = Metered.asked = 0
    Metered.url = f"metered://{uuid.uuid4().hex}"
    yield Metered
    Metered.outage = None


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="session")
def moto_port():
    for package in ("s3fs", "moto", "flask_cors"):
        pytest.importorskip(package)
    port = free_port()
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: is_listening(port))
            yield port
        finally:
            server.terminate()


@pytest.fixture
def s3(moto_port, monkeypatch):
    """The URL of a new bucket. No request of this process or its children can leave loopback."""
    endpoint = f"http://127.0.0.1:{moto_port}"
    for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
        monkeypatch.delenv(name)
    settings = dict.fromkeys(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"], "dummy")
    settings |= dict.fromkeys(["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"], os.devnull)
    settings |= dict.fromkeys(
        ["AWS_ENDPOINT_URL", "FSSPEC_S3_ENDPOINT_URL", "S3_ENDPOINT"], endpoint
    )
    settings |= {"AWS_EC2_METADATA_DISABLED": "true", "AWS_DEFAULT_REGION": "us-east-1"}
    for name, value in (settings | {"no_proxy": "*"}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setitem(fsspec.config.conf, "s3", {"endpoint_url": endpoint})
    fsspec.filesystem("s3").mkdir(bucket := uuid.uuid4().hex)
    return f"s3://{bucket}"


@pytest.fixture(params=["memory", "s3"])
def store(request, tmp_path, monkeypatch):
    """The URL of an empty store. Nothing may appear in the working directory."""
    (here := tmp_path / "here").mkdir()
    monkeypatch.chdir(here)
    yield request.getfixturevalue("s3") if request.param == "s3" else f"memory://{uuid.uuid4().hex}"
    assert os.listdir(here) == []
