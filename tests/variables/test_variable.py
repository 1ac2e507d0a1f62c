"""`Variable` in both kinds."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import dfgraph as tf

both_kinds = pytest.mark.parametrize("resource", [False, True])


@both_kinds
def test_updates_never_reach_earlier_results_or_feeds(resource):
    v = tf.Variable([1.0, 2.0], use_resource=resource)
    fed = np.array([5, 6], np.float32)
    with tf.Session() as session:
        v.load(fed)
        before = v.eval()
        session.run(v.assign_add([1, 1], read_value=False))
        assert [fed.tolist(), before.tolist(), v.eval().tolist()] == [[5, 6], [5, 6], [6, 7]]
        assert v.assign_sub([6, 6]).eval().tolist() == [0, 1]


@both_kinds
def test_a_read_can_wait_for_an_update(resource):
    v = tf.Variable(1, use_resource=resource)
    with tf.control_dependencies([v.assign(7)]):
        after = v.read_value()
    with tf.Session():
        v.initializer.run()
        assert after.eval() == 7


@both_kinds
def test_a_chain_of_initial_values_runs_from_its_end(resource):
    chain = [tf.Variable(1.0, use_resource=resource)]
    for _ in range(3):
        chain.append(tf.Variable(chain[-1] * 2, use_resource=resource))
    with tf.Session():
        chain[-1].initializer.run()
        assert chain[-1].eval() == 8
        assert len(tf.report_uninitialized_variables().eval()) == 3


@both_kinds
def test_survives_export_and_import_under_a_scope(resource):
    with tf.name_scope("old"):
        v = tf.Variable([1, 2], trainable=False, name="v", use_resource=resource)
    assert v.to_proto("old").variable_name == "v:0"
    assert v.to_proto("ol") is None
    with tf.Graph().as_default(), tf.Session():
        tf.import_graph_def(v.graph.as_graph_def(), name="new")
        copy = tf.Variable.from_proto(v.to_proto(), "new")
        assert copy.to_proto("new") == v.to_proto()
        assert (copy.name, copy.shape, copy.dtype) == ("new/old/v:0", v.shape, v.dtype)
        copy.initializer.run()
        assert copy.assign_add([1, 1]).eval().tolist() == [2, 3]


def test_resource_assignment_is_exported_as_tensorflow_1_reads_it():
    assert list(tf.Variable(1, use_resource=True).initializer.node_def.attr) == ["dtype"]


def test_is_created_outside_control_dependencies():
    with tf.control_dependencies([tf.placeholder(tf.int32)]):
        v = tf.Variable(lambda: tf.constant(3), name="v")
    assert v.initial_value.name == "v/Initializer/Const:0"
    with tf.Session():
        v.initializer.run()
        assert (v.eval(), tf.count_up_to(v, 5).eval(), v.eval()) == (3, 3, 4)


def test_shape_may_be_left_to_the_run():
    start = tf.placeholder(tf.float32, [None])
    with pytest.raises(ValueError, match="fully known shape"):
        tf.Variable(start)
    v = tf.Variable(start, validate_shape=False)
    assert v.shape.rank is None
    v.set_shape([3])
    assert v.value().shape == [3]
    with tf.Session():
        v.initializer.run({start: [1, 2, 3]})
        assert v.eval().tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    "arguments", [{"initial_value": None}, {"collections": "mine"}, {"constraint": 1}]
)
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        tf.Variable(**{"initial_value": 1.0, **arguments})


def test_only_variables_can_be_assigned():
    with pytest.raises(TypeError, match="Expected a variable"):
        tf.assign(tf.constant(1), 2)


def test_collections_and_their_initializers():
    assert tf.assert_variables_initialized() is None
    keys = tf.GraphKeys
    a = tf.Variable(1, collections=[keys.VARIABLES, keys.MODEL_VARIABLES], name="a")
    b = tf.get_local_variable("b", [])
    assert tf.all_variables() == tf.trainable_variables() == tf.model_variables() == [a]
    assert (tf.local_variables(), tf.moving_average_variables()) == ([b], [])
    with tf.Session():
        tf.initialize_all_variables().run()
        assert tf.report_uninitialized_variables().eval().tolist() == [b"b"]
        with pytest.raises(tf.errors.FailedPreconditionError, match="value b"):
            tf.assert_variables_initialized().run()
        tf.local_variables_initializer().run()
        assert tf.report_uninitialized_variables().eval().size == 0


def test_threads_lose_no_update():
    v = tf.Variable(np.zeros(5000))
    steps = [
        v.assign_add(np.ones(5000)),
        tf.raw_ops.ApplyGradientDescent(var=v, alpha=-1, delta=np.ones(5000)),
    ]
    with tf.Session() as session, ThreadPoolExecutor(4) as pool:
        v.initializer.run()
        list(pool.map(session.run, steps * 100))
        assert set(v.eval()) == {200}


@pytest.mark.parametrize("dtype", [tf.float32, tf.bfloat16])
def test_adam_treats_every_element_of_a_large_variable_alike(dtype):
    def stepped(size):
        var, m, v = (tf.Variable(tf.ones([size], dtype)) for _ in range(3))
        rates = dict.fromkeys(
            ["beta1_power", "beta2_power", "lr", "beta1", "beta2", "epsilon"], 0.5
        )
        return tf.raw_ops.ApplyAdam(var=var, m=m, v=v, grad=var * 3, **rates)

    steps = [stepped(1), stepped(70_001)]
    with tf.Session() as session:
        tf.global_variables_initializer().run()
        small, large = session.run(steps)
    assert large.dtype == dtype.as_numpy_dtype
    assert float(small[0]) == pytest.approx(1 - 0.5**0.5 * 2 / (5**0.5 + 0.5), abs=0.01)
    assert (large == small).all()
