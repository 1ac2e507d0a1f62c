"""Regions are acyclic and maximal, stay within a loop and a branch, and keep a run's meaning."""

import itertools
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dfgraph as tf
from dfgraph.core.traversal import reachable
from dfgraph.runtime.ir import prune
from dfgraph.runtime.regions import partition
from tests.runtime.rewriting import run
from tests.runtime.toy_backends import Arithmetic, Trigonometry, install

X = np.float32([0.5, -0.25])
properties = settings(max_examples=150, derandomize=True, deadline=None, database=None)


def groups_of(fetches, feeds):
    groups = partition(prune(feeds, fetches, []), Arithmetic().supports)
    return sorted("".join(node.source.name.split("/")[-1] for node in group) for group in groups)


def random_program(draw, values, depth=0, variable=None):
    """Return `values` and more made from them, in branches and loops nested `depth` deep."""
    values = list(values)
    kinds = ["add", "add", "mul", "neg", "sin", "cos", "after"]
    kinds += ["cond", "loop"] * bool(depth) + ["read", "update"] * (variable is not None)

    def body(*given):
        made = random_program(draw, [*values, *given], depth - 1)
        return [made[-1], draw(st.sampled_from(made))]

    for kind in draw(
        st.lists(st.sampled_from(kinds), min_size=2, max_size=14 if depth != 1 else 5)
    ):
        a, b = (draw(st.sampled_from(values[::-1])) for _ in range(2))
        if kind == "cond":
            values += tf.cond(a[0] < b[1], body, body)
        elif kind == "loop":
            values += tf.while_loop(lambda *_: True, body, [a, b], maximum_iterations=2)
        elif kind == "after":
            with tf.control_dependencies([b]):
                values.append(-a)
        elif kind == "update":
            values.append(tf.identity(tf.assign_add(variable, a)))
            variable = tf.Variable(X)  # Two updates of one would race.
        elif kind == "read":
            values.append(a * variable)
        else:
            made = {"add": a + b, "mul": a * b, "neg": -a, "sin": tf.sin(a), "cos": tf.cos(a)}
            values.append(made[kind])
    return values


@properties
@given(st.data())
def test_groups_hold_every_supported_node_form_no_cycle_and_cannot_be_joined(data):
    with tf.Graph().as_default():
        x = tf.placeholder(tf.float32, [2])
        ir = prune([x], random_program(data.draw, [x]), [])
    supported = [node for node in ir.nodes if data.draw(st.booleans())]
    groups = partition(ir, supported.__contains__)
    assert sorted(itertools.chain(*groups), key=ir.nodes.index) == supported
    group_of = {node: group for group in groups for node in group}

    def is_reentered(nodes):
        outside = [x for node in nodes for x in node.predecessors() if x not in nodes]
        behind = reachable(outside, lambda x: [*x.predecessors(), *group_of.get(x, ())])
        return any(node in behind for node in nodes)

    assert not any(map(is_reentered, groups))
    assert all(is_reentered(one + other) for one, other in itertools.combinations(groups, 2))


@properties
@given(st.data())
def test_regions_keep_the_results_of_branches_loops_and_updates(data):
    with tf.Graph().as_default(), pytest.MonkeyPatch.context() as patch:
        x = tf.placeholder(tf.float32, [2])
        values = random_program(data.draw, [x], 2, tf.Variable(X))
        fetches = [values[-1], *data.draw(st.lists(st.sampled_from(values), max_size=3))]
        expected = run(fetches, {x: X}, rewrites=False)
        install(patch, Arithmetic, Trigonometry)
        with warnings.catch_warnings(action="error"):
            np.testing.assert_array_equal(run(fetches, {x: X}), expected)


def test_a_path_through_an_unsupported_node_splits_a_group():
    x = tf.placeholder(tf.float32, [2])
    a, b = tf.negative(x, "a"), tf.negative(x, "b")
    c = tf.multiply(a, tf.cos(b), "c")
    assert groups_of([c], [x]) == ["ab", "c"]


def test_each_branch_and_loop_body_is_a_group():
    x, flag = tf.placeholder(tf.float32, [2]), tf.placeholder(tf.bool, [])
    a = tf.negative(x, "a")
    p, q = tf.cond(
        flag, lambda: [tf.negative(a, "b"), tf.negative(x, "c")], lambda: [x, tf.negative(a, "d")]
    )
    p, q = tf.while_loop(
        lambda p, q: p[0] < 0,
        lambda p, q: [tf.negative(p, "g"), tf.negative(q, "h")],
        [tf.negative(p, "e"), q],
    )
    assert groups_of([p, q], [x, flag]) == ["a", "bc", "d", "e", "gh"]


def test_a_read_is_not_put_off_past_an_update_that_it_does_not_wait_for(monkeypatch):
    install(monkeypatch, Arithmetic)
    v = tf.Variable(X)
    before = -v
    with tf.control_dependencies([tf.assign(v, 2 * X)]):
        after = -v
    np.testing.assert_array_equal(run([before, after], {}), [-X, -2 * X])


def test_what_feeds_a_queue_does_not_join_what_waits_for_it(monkeypatch):
    install(monkeypatch, Arithmetic)
    x, queue = tf.placeholder(tf.float32, [2]), tf.FIFOQueue(1, tf.float32, [[2]])
    fetches = [-queue.dequeue(), queue.enqueue(x * x)]
    result, _ = tf.Session().run(fetches, {x: X}, tf.RunOptions(timeout_in_ms=20_000))
    np.testing.assert_array_equal(result, -X * X)


def test_a_deep_graph_needs_no_recursion():
    y = x = tf.placeholder(tf.float32, [2])
    for _ in range(2000):
        y = tf.cos(-y) * x
    assert len(groups_of([y], [x])) == 2001


def test_a_random_op_joins_no_region_even_if_a_back_end_would_take_it():
    x = tf.placeholder(tf.float32)
    groups = partition(prune([x], [-tf.random_uniform(tf.shape(x))], []), lambda node: True)
    types = {node.type for group in groups for node in group}
    assert "Neg" in types
    assert "RandomUniform" not in types
