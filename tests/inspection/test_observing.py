"""Checking numerics and profiling."""

import numpy as np
import pytest

import dfgraph as tf
from dfgraph.inspection.numerics import NumericsChecker
from dfgraph.inspection.profiling import Profiler


def failure(fetch, feeds=None, session=None):
    with pytest.raises(tf.errors.InvalidArgumentError) as caught:
        NumericsChecker(session or tf.Session()).run(fetch, feeds)
    return caught.value.message


@pytest.mark.parametrize("dtype", [tf.float32, tf.float16, tf.bfloat16])
def test_names_the_first_node_even_if_the_result_is_finite(dtype):
    x = tf.placeholder(dtype, name="x")
    y = tf.tanh(tf.log(x, name="culprit"))
    message = failure(y, {x: [0, 2]})
    assert "'culprit:0' has 1 infinite of 2 values" in message
    assert "its input 'x:0' is from 0 to 2" in message


def test_a_mask_of_infinities_passes_until_it_makes_a_nan():
    masked = tf.constant([1.0, 2.0]) + tf.constant([0, -np.inf])
    assert NumericsChecker(tf.Session()).run(tf.nn.softmax(masked)).tolist() == [1, 0]
    assert "'spoilt:0' has 1 NaN" in failure(tf.multiply(masked, 0, name="spoilt"))


def test_a_bad_feed_is_named():
    x = tf.placeholder(tf.float32, name="x")
    assert "fed to 'x:0' has 1 infinite" in failure(x + 1, {x: [np.inf]})


@pytest.mark.parametrize("use_resource", [False, True])
def test_a_bad_variable_is_named(use_resource):
    v = tf.Variable([np.inf], name="weights", use_resource=use_resource)
    session = tf.Session()
    session.run(v.initializer)
    assert "'weights" in failure(tf.identity(v) + 1, session=session).splitlines()[0]


def test_numerics_within_a_function(calls):
    tf.import_graph_def(calls, name="")
    assert "'y/log:0' has 2 NaN of 2 values" in failure("y:0", {"x:0": [[0.5, 0.5]]})


def test_a_profile_looks_into_functions_and_counts_their_time_once(calls):
    tf.import_graph_def(calls, name="")
    profiler = Profiler(NumericsChecker(tf.Session()))
    result = profiler.run("y:0", {"x:0": [[9, 9]]})
    np.testing.assert_allclose(result, np.log(np.log([[9, 9]])), rtol=1e-6)
    profile = profiler.profile()
    assert {name: cost.nodes for name, cost in profile.ops.items()} == {"MatMul": 2, "Log": 2}
    assert set(profile.nodes) == {"first/dense/product", "first/log", "y/dense/product", "y/log"}
    assert sum(x.seconds for x in profile.scopes.values()) == pytest.approx(profile.seconds)


def test_a_scope_that_takes_most_of_the_time_is_opened():
    with tf.name_scope("model"), tf.name_scope("layer"):
        y = tf.square(2.0)
    profiler = Profiler(tf.Session())
    profiler.run(y)
    assert list(profiler.profile().scopes) == ["model/layer"]
