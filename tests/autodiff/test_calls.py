"""Gradients through the function calls, branches and loops of imported graphs."""

import numpy as np
import pytest

import dfgraph as tf
from dfgraph.core.function_builder import TracingGraph
from dfgraph.ops.kit import apply, apply_op

X = np.array([0.5, -1.5, 2.0])


def function(fn, inputs):
    """Add `fn` to the library, for arguments like `inputs`."""
    graph = TracingGraph(tf.get_default_graph())
    with graph.as_default():
        arguments = [graph.argument(each.dtype, each.dims) for each in inputs]
        for argument, each in zip(arguments, inputs, strict=True):
            argument.contents = each.contents
        results = fn(*arguments)
    return graph.finish("f", results)


def call(fn, *inputs, op_type="StatefulPartitionedCall"):
    traced = function(fn, inputs)
    types = [each.dtype for each in traced.results]
    return apply_op(op_type, inputs, f=traced.function, Tout=types).outputs


def if_(predicate, then, otherwise, *inputs, op_type="If"):
    first, second = function(then, inputs), function(otherwise, inputs)
    branches = {"then_branch": first.function, "else_branch": second.function}
    types = [each.dtype for each in first.results]
    return apply_op(op_type, predicate, inputs, Tout=types, **branches).outputs


def repeat(count, step, *inputs, op_type="While"):
    inputs = (tf.constant(0), *inputs)
    cond = function(lambda i, *_: [i < count], inputs).function
    body = function(lambda i, *rest: [i + 1, *step(i, *rest)], inputs).function
    return apply_op(op_type, inputs, cond=cond, body=body).outputs[1:]


def read(handle):
    return apply("ReadVariableOp", handle, dtype=tf.float64)


def wave(x, w):
    return [tf.sin(x * read(w))]


def square(x, w):
    return [x * x]


def case(index, x, w):
    branches = [function(each, [x, w]).function for each in (square, wave)]
    return apply("Case", index, [x, w], branches=branches, Tout=[x.dtype])


def over_lists(x, w):
    def step(i, items, results, state, w):
        item = apply("TensorListGetItem", items, i, [], element_dtype=tf.float64)
        state = tf.tanh(state + item * read(w)[i])
        (results,) = if_(
            i > 0,
            lambda results, i, state: [apply("TensorListSetItem", results, i, state)],
            lambda results, i, state: [results],
            *(results, i, state),
        )
        return items, results, state, w

    items = apply("TensorListFromTensor", x, -1)
    blank = apply("TensorListReserve", tf.zeros([0], tf.int32), 3, element_dtype=tf.float64)
    results = repeat(3, step, items, blank, x[0], w)[1]
    return apply("TensorListStack", results, -1, element_dtype=tf.float64)


def turn(i, x, w):
    return *wave(x, w), w


PROGRAMS = {
    "call": lambda x, w: call(wave, x, w, op_type="PartitionedCall"),
    "nested calls": lambda x, w: call(lambda x, w: call(wave, *call(wave, x, w), w), x, w),
    "then": lambda x, w: if_(x[0] > 0, wave, square, x, w),
    "else": lambda x, w: if_(x[0] < 0, wave, square, x, w, op_type="StatelessIf"),
    "vector as condition": lambda x, w: if_(x, wave, square, x, w),
    "case": lambda x, w: case(0, x, w) + case(1, x, w),
    "case out of range": lambda x, w: case(-1, x, w),
    "while": lambda x, w: repeat(3, turn, x, w)[0],
    "no turn": lambda x, w: repeat(0, turn, x, w, op_type="StatelessWhile")[0],
    "while in while": lambda x, w: repeat(2, lambda i, *xs: repeat(2, turn, *xs), x, w)[0],
    "while in if in while": lambda x, w: repeat(
        3,
        lambda i, x, w: [*if_(i > 0, lambda *xs: repeat(2, turn, *xs)[:1], square, x, w), w],
        *(x, w),
    )[0],
    "lists": over_lists,
    "call in while_loop": lambda x, w: tf.while_loop(
        lambda i, x: i < 2, lambda i, x: (i + 1, tf.reshape(call(wave, x, w), [3])), (0, x)
    )[1],
    "while in cond": lambda x, w: tf.cond(x[0] > 0, lambda: repeat(2, turn, x, w)[0], lambda: x),
    "while_loop in call": lambda x, w: call(
        lambda x, w: tf.while_loop(lambda i, x: i < 2, lambda i, x: (i + 1, *wave(x, w)), (0, x))[
            1:
        ],
        *(x, w),
    ),
}


def reimported(*tensors):
    graph_def = tf.get_default_graph().as_graph_def()
    with tf.Graph().as_default():
        return tf.import_graph_def(graph_def, return_elements=[each.name for each in tensors])


@pytest.mark.parametrize("is_imported", [False, True])
@pytest.mark.parametrize("name", PROGRAMS)
def test_agrees_with_finite_differences_of_the_untouched_graph(name, is_imported):
    x, start = tf.placeholder(tf.float64, [3]), tf.placeholder(tf.float64, [3])
    w = tf.Variable(start, use_resource=True)
    ends = x, start, w.handle, w.initializer, tf.reduce_sum(tf.cos(PROGRAMS[name](x, w.handle)))
    x, start, handle, assign, y = reimported(*ends) if is_imported else ends
    with tf.Session(graph=y.graph) as session:

        def run(fetches, point):
            session.run(assign, {start: point[3:]})
            return session.run(fetches, {x: point[:3]})

        point = np.concatenate([X, X[::-1] / 2])
        before = run(y, point)
        slopes = [(run(y, point + h) - run(y, point - h)) / 2e-6 for h in np.eye(6) * 1e-6]
        by_x, by_w = tf.gradients(y, [x, handle])
        after, *found = run([y, by_x, by_w], point)
    assert after == before
    np.testing.assert_allclose(np.concatenate(found), slopes, atol=1e-7)


def drop(x, count):
    apply_op("AssignAddVariableOp", count, 1)
    return [tf.nn.dropout(x, rate=0.5)]


@pytest.mark.parametrize(
    ("build", "updates"),
    [
        (lambda *xs: call(drop, *xs), 1),
        (lambda *xs: if_(True, drop, lambda x, count: [x], *xs), 1),
        (lambda *xs: repeat(2, lambda i, x, count: [*call(drop, x, count), count], *xs), 2),
    ],
)
def test_a_body_runs_once_for_its_result_and_its_gradient(build, updates):
    x, count = tf.ones([200]), tf.Variable(0, use_resource=True)
    y = build(x, count.handle)[0]
    with tf.Session() as session:
        session.run(count.initializer)
        value, (slope,) = session.run([y, tf.gradients(y, x)])
        assert session.run(count) == updates
    assert 0 < np.count_nonzero(value) < 200
    np.testing.assert_array_equal(slope, value)


def test_second_order_passes_through_a_call():
    x = tf.constant(X)
    (y,) = call(lambda x: [x * x * x], x)
    np.testing.assert_allclose(tf.Session().run(tf.gradients(tf.gradients(y, x), x)), [6 * X])


def test_an_unused_result_needs_no_gradient():
    x = tf.constant(X)
    y, _ = call(lambda x: [x * 2, apply("PreventGradient", x)], x)
    np.testing.assert_array_equal(tf.Session().run(tf.gradients(y, x)), [[2, 2, 2]])


@pytest.mark.parametrize(("has_grad_func", "expected"), [(False, 2 * X), (True, -X)])
def test_a_call_by_name_uses_the_librarys_gradient_function(has_grad_func, expected):
    x = tf.constant(X, name="x")
    name = function(lambda x: [x * x], [x]).function.name
    reverse = function(lambda x, g: [-g * x], [x, x]).function.name
    graph_def = x.graph.as_graph_def()
    graph_def.node.add(name="y", op=name, input=["x"])
    if has_grad_func:
        graph_def.library.gradient.add(function_name=name, gradient_func=reverse)
    with tf.Graph().as_default():
        y, x = tf.import_graph_def(graph_def, return_elements=["y:0", "x:0"])
        np.testing.assert_allclose(tf.Session().run(tf.gradients(y, x)), [expected])


def test_a_custom_gradient_that_the_file_lacks_is_refused():
    x = tf.constant(X)
    y, x = reimported(tf.custom_gradient(lambda x: (x * 2, lambda g: -g))(x), x)
    with pytest.raises(LookupError, match="custom gradient"):
        tf.gradients(y, x)
