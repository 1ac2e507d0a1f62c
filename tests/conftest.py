import pytest

import dfgraph as tf

pytest_plugins = ["tests.ops.tally"]


@pytest.fixture(autouse=True)
def fresh_default_graph():
    tf.reset_default_graph()
