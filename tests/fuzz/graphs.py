"""Graphs to mutate: those of the op cases, which have every op type, loops and functions."""

from contextlib import suppress
from random import Random

import dfgraph as tf
from tests.ops import harness

_LARGEST_SEED = 8192


def dense():
    with tf.Graph().as_default() as graph:
        x = tf.placeholder(tf.float32, [None, 2], name="x")
        tf.matmul(x, [[1.0], [2.0]], name="y")
    return graph.as_graph_def()


def seeds(folder):
    """Yield the graph of each case that has an op type or a function which none before it has."""
    cases = [case for family in harness.families() for case in harness.cases_of(family)]
    Random(0).shuffle(cases)  # So that the first few are a fair sample.
    seen = set()
    for case in cases:
        with suppress(Exception):  # Whether a case should build is for its own test to say.
            graph_def = harness.build(tf, case)[0].as_graph_def()
            kinds = {node.op for node in graph_def.node}
            kinds.update(each.signature.name for each in graph_def.library.function)
            if kinds - seen and graph_def.ByteSize() <= _LARGEST_SEED:
                seen |= kinds
                yield graph_def.SerializeToString(deterministic=True)
