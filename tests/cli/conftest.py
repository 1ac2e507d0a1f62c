import shlex

import pytest
from click.testing import CliRunner

import dfgraph as tf
from dfgraph.formats import save_graph
from dfgraph_cli.main import main


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def dfg():
    """A function that runs a command line, checks the exit code, and returns the result."""

    def invoke(line, code=0):
        result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
        assert code in (None, result.exit_code), result.output
        if code == 1:
            assert len(result.stderr.splitlines()) == 1, result.stderr
        return result

    return invoke


@pytest.fixture
def model():
    """model.pb, in which y = 2 * x + 1, on a device that does not exist."""
    with tf.Graph().as_default() as graph, tf.device("/gpu:7"):
        x = tf.placeholder(tf.float32, [None, 2], name="x")
        with tf.name_scope("layer"):
            doubled = tf.multiply(x, 2, name="doubled")
        tf.add(doubled, 1, name="y")
    save_graph(graph, "model.pb")
    return graph


@pytest.fixture
def echo():
    """A function that writes echo.pb, in which y = x."""

    def write(dtype, shape=None):
        with tf.Graph().as_default() as graph:
            tf.identity(tf.placeholder(dtype, shape, name="x"), name="y")
        save_graph(graph, "echo.pb")

    return write
