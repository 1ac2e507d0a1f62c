import collections
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import dfgraph as tf


def test_results_are_nested_like_the_fetches():
    pair = collections.namedtuple("pair", "left right")
    one, idle = tf.constant(1, name="one"), tf.no_op()
    result = tf.Session().run({"p": pair([one], idle), "by name": ("one:0", "one")})
    assert result == {"p": pair([1], None), "by name": (1, None)}
    assert type(result["p"]) is pair


def test_any_tensor_can_be_fed_and_its_inputs_are_then_pruned():
    middle = tf.placeholder(tf.int32) + 1
    assert tf.Session().run(middle * 2, {middle: 4}) == 8


def test_feeds_are_checked_against_the_static_shape():
    x = tf.placeholder(tf.float32, [None, 2])
    with pytest.raises(ValueError, match=r"shape \(3,\)"):
        tf.Session().run(-x, {x: [1, 2, 3]})


def test_sparse_tensors_and_tuples_can_be_fed():
    sparse, a, b = tf.sparse_placeholder(tf.float32), *(tf.placeholder(tf.int32) for _ in "ab")
    value, total = tf.Session().run([sparse, a + b], {sparse: ([[1]], [2.0], [3]), (a, b): (1, 2)})
    assert (value.indices.tolist(), value.dense_shape.tolist(), total) == ([[1]], [3], 3)


def test_results_share_no_memory_with_feeds_constants_variables_or_each_other():
    x, variable, constant = tf.placeholder(tf.float32), tf.Variable([1.0, 2.0]), tf.ones([2])
    doubled, fed = x * 2, np.ones(2, np.float32)
    fetches = [tf.identity(x), variable, constant, doubled, doubled, tf.reshape(doubled, [2, 1])]
    with tf.Session() as session:
        session.run(variable.initializer)
        for result in session.run(fetches, {x: fed}):
            result += 1
            assert result.ravel()[0] in (2, 3)
        assert [each.ravel()[0] for each in session.run(fetches, {x: fed})] == [1, 1, 1, 2, 2, 2]


def test_reusing_buffers_leaves_values_that_are_still_needed():
    x = tf.placeholder(tf.float32, [10_000])
    shared = x + 1
    view = tf.reshape(shared * 1, [100, 100])
    results = tf.Session().run([(shared * 2 + 1) * shared, view + 1, view], {x: np.ones(10_000)})
    assert [np.unique(each).tolist() for each in results] == [[10], [3], [2]]


def test_an_error_names_the_node_its_type_the_shapes_and_the_line():
    a, b = tf.placeholder(tf.float32), tf.placeholder(tf.float32)
    total = tf.add(a, b, name="total")
    with pytest.raises(tf.errors.InvalidArgumentError) as caught:
        tf.Session().run(total, {a: [1, 2], b: [1, 2, 3]})
    assert caught.value.op is total.op
    for part in ("'total'", "op: Add", "[2], [3]", __file__, 'total = tf.add(a, b, name="total")'):
        assert part in caught.value.message


def test_what_does_not_wait_for_an_update_sees_the_value_before_it():
    variable = tf.Variable(1)
    update = variable.assign_add(10)
    before = variable * 1
    with tf.control_dependencies([update]):
        after = variable * 1
    with tf.Session() as session:
        session.run(variable.initializer)
        assert session.run([update, before, after]) == [11, 1, 11]


def test_threads_share_a_session():
    counter, x = tf.Variable(0), tf.placeholder(tf.int32, [])
    fetches = [x * 2, counter.assign_add(1).op]
    with tf.Session() as session, ThreadPoolExecutor(4) as pool:
        session.run(counter.initializer)
        doubled = list(pool.map(lambda n: session.run(fetches, {x: n})[0], range(2000)))
        assert (doubled, session.run(counter)) == (list(range(0, 4000, 2)), 2000)


def test_a_closed_session_refuses_even_a_run_that_it_has_planned():
    one = tf.constant(1)
    with tf.Session() as session:
        assert one.eval() == 1
    with pytest.raises(RuntimeError, match="closed Session"):
        session.run(one)


def test_an_interactive_session_is_the_default_until_closed():
    session = tf.InteractiveSession()
    assert tf.constant(2).eval() == 2
    session.close()
    assert tf.get_default_session() is None


def test_a_missing_device_fails_unless_placement_is_soft(capsys):
    with tf.device("/gpu:7"):
        total = tf.add(1, 2, name="total")
    with pytest.raises(tf.errors.InvalidArgumentError, match="allow_soft_placement"):
        tf.Session().run(total)
    soft = tf.ConfigProto(allow_soft_placement=True, log_device_placement=True)
    assert tf.Session(config=soft).run(total) == 3
    assert "total: (Add): /job:localhost/replica:0/task:0/device:CPU:0" in capsys.readouterr().out


def test_names_from_a_file_never_become_code():
    name = "x'); raise SystemExit(\"%s\n"
    graph_def = tf.GraphDef(node=[{"name": name, "op": "NoOp"}])
    tf.import_graph_def(graph_def, name="")
    assert tf.Session().run(tf.get_default_graph().get_operations()) == [None]


def test_a_fetched_handle_is_its_serialized_name_and_a_variant_is_refused():
    handle = tf.Session().run(tf.Variable(1.0, name="w", use_resource=True).handle)
    assert handle.dtype.names == ("resource",)
    assert handle.tobytes().endswith(b"\x12\tlocalhost\x1a\x01w")
    with pytest.raises(tf.errors.InternalError, match="variant"):
        tf.Session().run(tf.data.Dataset.range(1)._variant_tensor)
