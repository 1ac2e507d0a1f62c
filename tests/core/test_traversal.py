"""The walks that every form of a graph shares."""

import pytest

import dfgraph as tf
from dfgraph.core.traversal import downstream_of, in_order, reachable, upstream_of

SOURCES = {"a": "", "b": "a", "c": "", "d": "bc"}


def test_a_walk_ends_in_a_cycle_of_any_length():
    assert len(reachable([0], lambda n: [(n + 1) % 50_000])) == 50_000


def test_of_the_nodes_that_are_ready_the_earliest_comes_first():
    assert "".join(in_order("dcba", SOURCES.get)) == "cabd"
    with pytest.raises(tf.errors.InvalidArgumentError, match="cycle"):
        list(in_order("abcd", (SOURCES | {"a": "d"}).get))


def test_downstream_holds_the_starts_and_no_bystander():
    assert downstream_of("a", "abcd", SOURCES.get) == {"a", "b", "d"}


def test_upstream_follows_control_edges_and_stops_at_feeds():
    fed, first = -tf.constant(1.0), tf.no_op()
    with tf.control_dependencies([first]):
        last = tf.exp(fed).op
    assert upstream_of([last], {fed}) == [first, last]
