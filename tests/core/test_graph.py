import pickle
import threading

import numpy as np
import pytest

import dfgraph as tf


def test_names_are_made_unique_without_regard_to_case():
    names = [tf.constant(0, name=name).op.name for name in ("a", "a_1", "a", "A")]
    assert names == ["a", "a_1", "a_2", "A_3"]


def test_name_scopes_nest_repeat_and_reenter():
    with tf.name_scope("outer") as first, tf.name_scope("inner"):
        assert tf.constant(1).name == "outer/inner/Const:0"
    with tf.name_scope("outer"):
        assert tf.add(1, 2, name="sum").op.inputs[1].name == "outer_1/sum/y:0"
        with tf.name_scope(first):
            assert tf.no_op().name == "outer/NoOp"
        with tf.name_scope(None):
            assert tf.no_op().name == "NoOp"


def test_an_invalid_name_is_refused():
    with pytest.raises(ValueError, match="not a valid"):
        tf.constant(1, name="two words")


def test_scopes_and_the_default_graph_belong_to_one_thread():
    seen = []
    shared = tf.get_default_graph()
    with shared.name_scope("mine"), tf.Graph().as_default():
        thread = threading.Thread(target=lambda: seen.append(tf.constant(1)))
        thread.start()
        thread.join()
    assert (seen[0].graph, seen[0].name) == (shared, "Const:0")


def test_control_dependencies_nest_and_clear():
    a, b = tf.no_op(name="a"), tf.constant(1, name="b")
    with tf.control_dependencies([a]), tf.control_dependencies([b]):
        assert tf.no_op().node_def.input == ["^a", "^b"]
        assert tf.identity(b).op.node_def.input == ["b", "^a"]
        with tf.control_dependencies(None):
            assert tf.no_op().control_inputs == []


def test_device_scopes_merge_and_take_functions():
    with tf.device("/job:ps/gpu:1"), tf.device("/cpu:0"):
        assert tf.no_op().device == "/job:ps/device:CPU:0"
    with tf.device(lambda op: "/gpu:0" if op.type == "Const" else ""):
        assert [tf.constant(1).device, tf.no_op().device] == ["/device:GPU:0", ""]
    with pytest.raises(ValueError, match="Unknown attribute"):
        tf.device("/abacus")


def test_collections_copy_unless_asked_for_the_list():
    with tf.name_scope("net"):
        inner = tf.constant(1)
    tf.add_to_collections(["k", "k"], inner)
    tf.get_collection("k").append("lost")
    tf.get_collection_ref("k").append("kept")
    assert tf.get_collection("k") == [inner, "kept"]
    assert tf.get_collection("k", scope="net") == [inner]


def test_a_finalized_graph_refuses_changes():
    tf.get_default_graph().finalize()
    with pytest.raises(RuntimeError, match="finalized"):
        tf.no_op()


def test_mismatches_fail_on_the_line_that_made_them():
    with pytest.raises(ValueError, match=r"'add'.*\[2\], \[3\]"):
        tf.ones([2]) + tf.ones([3])
    with pytest.raises(TypeError, match="float32 that does not match int32"):
        tf.constant(1) * tf.constant(1.0)
    with tf.Graph().as_default():
        foreign = tf.constant(1)
    with pytest.raises(ValueError, match="same graph"):
        tf.constant(1) + foreign


def test_a_wrong_name_gets_near_matches():
    tf.constant(1, name="logits")
    with pytest.raises(KeyError, match="Did you mean 'logits'"):
        tf.get_default_graph().get_tensor_by_name("logit:0")


def test_consumers_follow_a_growing_graph():
    x = tf.constant(1.0)
    first = -x
    assert x.consumers() == [first.op]
    second = x * first
    assert x.consumers() == [first.op, second.op]


def test_static_shapes_pass_through_shape_arithmetic():
    x = tf.placeholder(tf.float32, [None, 4, 6])
    shape = tf.shape(x)
    assert tf.reshape(x, [shape[0], shape[1] * 2, 3]).shape.as_list()[::2] == [None, 3]
    assert tf.zeros(tf.concat([shape[1:], [5]], 0)).shape == [4, 6, 5]


def test_tensor_shape():
    shape = tf.TensorShape([None, 3])
    assert (str(shape), shape[0].value, int(shape[1] * 2)) == ("(?, 3)", None, 6)
    assert shape.merge_with([2, None]).concatenate([1]).as_list() == [2, 3, 1]
    assert np.zeros(tf.TensorShape([2, 3])).shape == (2, 3)
    with pytest.raises(ValueError, match="unknown TensorShape"):
        tf.TensorShape(None).as_list()


def test_dtypes_compare_with_their_other_spellings():
    assert tf.float32 == np.float32
    assert tf.as_dtype("double") is tf.float64
    assert pickle.loads(pickle.dumps(tf.qint8)) is tf.qint8
    assert tf.int32 != "no such type"
