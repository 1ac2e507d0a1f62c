"""`variable_scope`, `get_variable` and templates. The names are those of TensorFlow 1.15."""

import pytest

import dfgraph as tf


def layer():
    with tf.variable_scope(None, "layer"):
        return tf.get_variable("w", [2])


def test_a_second_pass_finds_the_same_default_names():
    with tf.variable_scope("net") as net:
        first = [layer(), layer()]
    assert [v.op.name for v in first] == ["net/layer/w", "net/layer_1/w"]
    for again in ("net", net):
        with tf.variable_scope(again, reuse=True):
            assert [layer(), layer()] == first
    assert [layer().op.name, layer().op.name] == ["layer/w", "layer_1/w"]
    assert net.trainable_variables() == net.global_variables() == first


def test_name_scopes_name_ops_but_not_variables():
    with tf.name_scope("ops"), tf.variable_scope("a"), tf.variable_scope("b") as b:
        assert tf.get_variable("v", []).name == "a/b/v:0"
    with tf.variable_scope("c"), tf.variable_scope(b) as again:
        assert (again.name, again.original_name_scope) == ("a/b", "ops/a/b/")
        assert tf.no_op().name == "c/b/NoOp"
    with tf.variable_scope(b, auxiliary_name_scope=False), tf.name_scope(b.original_name_scope):
        assert tf.no_op().name == "ops/a/b/NoOp"
    with tf.variable_op_scope([], None, "d") as d:
        assert d.name == "d"


def test_reuse_is_inherited_and_ends_with_its_block():
    with tf.variable_scope("a") as a:
        v = tf.get_variable("v", [1])
        with pytest.raises(ValueError, match="a/v already exists"):
            tf.get_variable("v", [1])
    with tf.variable_scope(a):
        tf.get_variable_scope().reuse_variables()
        assert tf.get_variable("v") is v
        with pytest.raises(ValueError, match="shape"):
            tf.get_variable("v", [2])
        with pytest.raises(ValueError, match="dtype"):
            tf.get_variable("v", dtype=tf.int32)
        with tf.variable_scope("b", reuse=False), pytest.raises(ValueError, match="not exist"):
            tf.get_variable("v", [1])
    assert not a.reuse
    with tf.variable_scope(a, reuse=tf.AUTO_REUSE):
        assert tf.get_variable("v") is v
        assert tf.get_variable("w", []).name == "a/w:0"


def test_settings_are_inherited():
    settings = {"initializer": tf.constant_initializer(3), "regularizer": tf.identity}
    with (
        tf.variable_scope("a", dtype=tf.float64, use_resource=True, **settings),
        tf.variable_scope("b", constraint=abs),
    ):
        v = tf.get_variable("v", [])
        tf.get_variable("free", [], regularizer=tf.no_regularizer)
        assert tf.Variable(1).op.type == "VarHandleOp"
    assert (v.dtype, v.op.type, v.constraint) == (tf.float64, "VarHandleOp", abs)
    (loss,) = tf.get_collection(tf.GraphKeys.REGULARIZATION_LOSSES)
    assert loss.name == "a/b/v/Regularizer/Identity:0"
    with tf.Session():
        v.initializer.run()
        assert loss.eval() == 3


def test_custom_getters_nest():
    def suffixing(suffix):
        return lambda getter, name, **kwargs: getter(name + suffix, **kwargs)

    with (
        tf.variable_scope("a", custom_getter=suffixing("_outer")),
        tf.variable_scope("b", custom_getter=suffixing("_inner")),
    ):
        assert tf.get_variable("v", []).op.name == "a/b/v_inner_outer"


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"shape": [None]},
        {"shape": [1], "initializer": [1.0]},
        {"dtype": tf.float32, "initializer": 1},
        {"shape": [1], "dtype": tf.complex64},
    ],
)
def test_a_variable_that_is_not_described_is_refused(arguments):
    with pytest.raises(ValueError, match=r"(?i)shape|initializer"):
        tf.get_variable("v", **arguments)
    assert tf.global_variables() == []


def test_a_template_shares_between_its_own_calls_only():
    def weight(size):
        return tf.get_variable("w", [size])

    first, second = (tf.make_template("t", weight, size=2) for _ in range(2))
    early = tf.make_template("early", weight, create_scope_now_=True)
    v = first()
    with tf.variable_scope("elsewhere"):
        assert first() is v
        assert early(1).name == "early/w:0"
    assert (v.name, second().name) == ("t/w:0", "t_1/w:0")
    assert first.variables == first.trainable_variables == [v]


def test_a_template_refuses_variables_that_it_cannot_share():
    template = tf.make_template("t", lambda: tf.Variable(1.0))
    template()
    with pytest.raises(ValueError, match="get_variable"):
        template()
