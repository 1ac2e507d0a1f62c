import pytest

import dfgraph as tf


def repeat(body, start, times=2):
    return tf.while_loop(lambda n, v: n < times, lambda n, v: (n + 1, body(v)), [0, start])[1]


def leaked(x):
    inside = []
    repeat(lambda v: inside.append(v * x) or inside[0], x)
    return inside[0]


def waiting_for(tensor, value):
    with tf.control_dependencies([tensor]):
        return value + 1


@pytest.mark.parametrize(
    ("misuse", "cause"),
    [
        (lambda x: leaked(x) + 1, "is in a while loop"),
        (lambda x: repeat(tf.square, leaked(x)), "is in a while loop"),
        (lambda x: tf.gradients(leaked(x), x), "is in a while loop"),
        (lambda x: repeat(lambda v, y=leaked(x): v + y, x), "is in a while loop"),  # noqa: B008
        (lambda x: repeat(lambda v, y=leaked(x): waiting_for(y, v), x), "another"),  # noqa: B008
        (lambda x: repeat(lambda v: tf.gradients(3 * v, x)[0], x), "initial value"),
        (lambda x: tf.while_loop(lambda v: tf.gradients(v, x)[0] < 1, abs, [x]), "initial value"),
    ],
)
def test_crossing_the_boundary_of_a_loop_is_refused_when_built(misuse, cause):
    with pytest.raises(ValueError, match=cause):
        misuse(tf.constant(3.0))


def test_a_body_cannot_differentiate_a_loop_outside_it():
    x = tf.constant(3.0)
    y = repeat(tf.square, x)
    with pytest.raises(ValueError, match="a loop outside it"):
        repeat(lambda v: v + tf.gradients(y, x)[0], 0.0)


def test_a_body_can_differentiate_by_what_it_reads_and_through_its_own_loops():
    x = tf.constant(3.0)
    by_invariant = repeat(lambda v: tf.gradients(v * x * x, x)[0], 1.0)
    through_inner = repeat(lambda v: tf.gradients(repeat(tf.square, v), v)[0], 1.0)
    assert tf.Session().run([by_invariant, through_inner]) == [36, 256]


def test_a_branch_can_differentiate_a_loop_outside_it():
    x, wanted = tf.constant(3.0), tf.placeholder(tf.bool, [])
    y = repeat(tf.square, x)
    result = tf.cond(wanted, lambda: tf.gradients(y, x)[0], lambda: x)
    assert [tf.Session().run(result, {wanted: each}) for each in (True, False)] == [108, 3]
