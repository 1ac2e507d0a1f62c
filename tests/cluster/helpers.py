import importlib.util
import socket
import threading
import time
from concurrent.futures import Future
from contextlib import ExitStack

import pytest

import dfgraph as tf

PATIENCE = 300
"""Seconds. Only a test that is going to fail waits this long."""

needs_dask = pytest.mark.skipif(
    importlib.util.find_spec("distributed") is None,
    reason='needs Dask: pip install ".[cluster]"',
)


def free_addresses(count):
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [f"127.0.0.1:{each.getsockname()[1]}" for each in held]


def open_session(target, **options):
    """Return a session whose runs fail rather than hang."""
    config = tf.ConfigProto(operation_timeout_in_ms=PATIENCE * 1000, **options)
    return tf.Session(target, config=config)


def wait_until(condition):
    give_up = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.02)


def in_background(function, *args):
    """Return the future of a call in a thread that cannot keep the tests from ending."""
    future = Future()

    def run():
        try:
            future.set_result(function(*args))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
