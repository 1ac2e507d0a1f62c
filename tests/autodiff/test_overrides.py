import pytest

import dfgraph as tf
from dfgraph.autodiff import overrides


@pytest.fixture(autouse=True)
def _no_registrations(monkeypatch):
    monkeypatch.setattr(overrides, "_REGISTERED", {})


def run(fetches):
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        return session.run(fetches)


@pytest.mark.parametrize("op_type", ["Square", "Round", "StopGradient"])
def test_an_op_keeps_its_own_gradient(op_type):
    with pytest.raises(KeyError, match=op_type):
        tf.RegisterGradient(op_type)(lambda op, g: g)
    with pytest.raises(KeyError, match=op_type):
        tf.NotDifferentiable(op_type)
    x = tf.constant(4.0)
    assert run(tf.gradients(tf.square(x) + tf.round(x) + tf.stop_gradient(x), x)) == [8]


def test_a_program_may_bring_a_gradient_that_tensorflow_lacks():
    tf.RegisterGradient("GuaranteeConst")(lambda op, g: 6 * g)
    tf.NotDifferentiable("DecodeJpeg")
    x = tf.constant(1.0)
    assert run(tf.gradients(tf.guarantee_const(x), x)) == [6]


def test_a_custom_gradient_makes_no_reference_variable():
    function = tf.custom_gradient(lambda x: (x + tf.Variable(1.0, name="bias"), lambda g: g))
    with pytest.raises(TypeError, match="'bias' is not"):
        function(2.0)


@pytest.mark.parametrize("use_resource", [False, True])
def test_a_custom_gradient_answers_for_the_variables_that_it_uses(use_resource):
    weight = tf.Variable(2.0, use_resource=use_resource)
    doubled, x = 2 * weight, tf.constant(1.0)

    def gradient(g, variables):
        assert variables == [weight]
        return 3 * g, [11 * g]

    y = tf.custom_gradient(lambda x: (x * doubled, gradient))(x)
    assert run(tf.gradients(y, [x, weight])) == [3, 11]
    with pytest.raises(TypeError, match="keyword argument 'variables'"):
        tf.custom_gradient(lambda x: (x * weight, lambda g: g))(x)


@pytest.mark.parametrize("use_resource", [False, True])
def test_a_variable_behind_an_argument_is_not_the_custom_gradients_concern(use_resource):
    weight = tf.Variable(2.0, use_resource=use_resource)
    reverse = tf.custom_gradient(lambda x: (tf.identity(x), lambda g: -g))
    assert run(tf.gradients(reverse(5 * weight), weight)) == [-5]
