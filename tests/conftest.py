import gc
import signal

import pytest

import dfgraph as tf

pytest_plugins = ["tests.ops.tally"]


@pytest.fixture(autouse=True)
def fresh_default_graph():
    tf.reset_default_graph()


def pytest_configure():
    # A shell has its background jobs ignore Ctrl-C, which some tests send to their own process.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    gc.freeze()  # Or each full collection would walk all that the test modules have imported.
