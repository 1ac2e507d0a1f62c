"""What the recorded cases in ops/cases/state_optimizers.py leave out: names, hooks and errors."""

import numpy as np
import pytest

import dfgraph as tf
from dfgraph.api.train.averages import assign_moving_average


def after(step, fetches, times=1):
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for _ in range(times):
            session.run(step)
        return session.run(fetches)


def test_slots_have_the_names_that_checkpoints_use():
    with tf.variable_scope("net"):
        w = tf.get_variable("w", [2])
    adam = tf.train.AdamOptimizer()
    step = adam.minimize(tf.reduce_sum(w))
    tf.train.AdamOptimizer().minimize(tf.reduce_sum(w))
    assert step.name == "Adam"
    assert adam.get_slot_names() == ["m", "v"]
    assert adam.get_slot(w, "v").op.name == "net/w/Adam_1"
    assert [v.op.name for v in tf.global_variables()[1:] if v not in adam.variables()] == [
        "beta1_power_1",
        "beta2_power_1",
        "net/w/Adam_2",
        "net/w/Adam_3",
    ]


def test_slots_are_created_in_a_scope_that_reuses_and_are_not_regularized():
    with tf.variable_scope("net", regularizer=tf.nn.l2_loss) as scope:
        w = tf.get_variable("w", initializer=1.0)
        scope.reuse_variables()
        step = tf.train.MomentumOptimizer(0.25, 0.5).minimize(w)
    assert after(step, w, times=2) == 0.375
    assert len(tf.get_collection(tf.GraphKeys.REGULARIZATION_LOSSES)) == 1


class SignDescent(tf.train.Optimizer):
    def _create_slots(self, var_list):
        for var in var_list:
            self._zeros_slot(var, "total", self._name)

    def _apply_dense(self, grad, var):
        return tf.group(var.assign_sub(tf.sign(grad)), self.get_slot(var, "total").assign_add(grad))


@pytest.mark.parametrize("use_resource", [False, True])
def test_a_subclass_needs_only_the_dense_step(use_resource):
    w = tf.Variable([5.0, -5.0], use_resource=use_resource)
    optimizer = SignDescent(False, "Sign")
    step = optimizer.minimize(tf.nn.l2_loss(w), gate_gradients=optimizer.GATE_GRAPH)
    values = after(step, [w, optimizer.get_slot(w, "total")], times=2)
    np.testing.assert_array_equal(values, [[3, -3], [9, -9]])
    with pytest.raises(NotImplementedError, match="_apply_sparse"):
        optimizer.minimize(tf.gather(w, 0))


def test_a_constraint_follows_each_step():
    w = tf.Variable([1.0, 3.0], constraint=tf.nn.relu)
    step = tf.train.GradientDescentOptimizer(lambda: 2).minimize(tf.reduce_sum(w))
    np.testing.assert_array_equal(after(step, w), [0, 1])


def test_a_variable_without_a_static_shape_gets_slots():
    w = tf.Variable(tf.placeholder_with_default([1.0, 2.0], None), validate_shape=False)
    step = tf.train.MomentumOptimizer(1.0, 0.0).minimize(tf.reduce_sum(w))
    np.testing.assert_array_equal(after(step, w), [0, 1])


def test_nothing_to_train_is_an_error():
    optimizer = tf.train.AdamOptimizer()
    with pytest.raises(ValueError, match="No variables"):
        optimizer.minimize(tf.constant(1.0))
    tf.Variable(1.0, name="idle")
    with pytest.raises(ValueError, match=r"No gradients .*idle"):
        optimizer.minimize(tf.constant(1.0))


def test_the_global_step_is_found_by_its_name_and_made_once():
    assert tf.train.get_global_step() is None
    step = tf.Variable(7, trainable=False, name="global_step")
    assert tf.train.get_or_create_global_step() is step
    with pytest.raises(ValueError, match="already exists"):
        tf.train.create_global_step()
    with tf.Session() as session:
        session.run(step.initializer)
        assert tf.train.global_step(session, step) == 7


def test_averages_are_restored_in_place_of_their_variables():
    w, count = tf.Variable(1.0, name="w"), tf.Variable(0, trainable=False, name="count")
    ema = tf.train.ExponentialMovingAverage(0.9)
    expected = {"w/ExponentialMovingAverage": w, "count": count}
    assert ema.variables_to_restore() == expected
    ema.apply()
    assert ema.variables_to_restore() == expected
    with pytest.raises(TypeError, match="floating-point"):
        ema.apply([count])


def test_piecewise_constant_needs_a_value_for_each_piece():
    with pytest.raises(ValueError, match="need 3 values"):
        tf.train.piecewise_constant(0, [1, 2], [0.1, 0.2])


def test_an_average_can_be_made_and_updated_in_a_branch():
    x, training = tf.placeholder(tf.float32, [None]), tf.placeholder(tf.bool)
    mean, ema = tf.reduce_mean(x), tf.train.ExponentialMovingAverage(0.5)

    def updated():
        with tf.control_dependencies([ema.apply([mean])]):
            return tf.identity(mean)

    chosen = tf.cond(training, updated, lambda: ema.average(mean))
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        seen = [session.run(chosen, {x: [8], training: on}) for on in (True, False, True, False)]
    assert seen == [8, 4, 8, 6]


def test_steps_can_be_taken_in_a_loop():
    w = tf.Variable(8.0, use_resource=True)

    def body(count):
        with tf.control_dependencies([count]):
            step = tf.train.MomentumOptimizer(0.5, 0.0).apply_gradients([(w.read_value(), w)])
        with tf.control_dependencies([step]):
            return count + 1

    assert after(tf.while_loop(lambda count: count < 3, body, [0]), w) == 1


def test_a_second_debiased_average_of_a_variable_has_its_own_state():
    average = tf.Variable(0.0, name="v")
    assign_moving_average(average, 1.0, 0.5)
    assign_moving_average(average, 1.0, 0.5)
    names = ["v", "v/biased", "v/local_step", "v/biased_1", "v/local_step_1"]
    assert [each.op.name for each in tf.global_variables()] == names
