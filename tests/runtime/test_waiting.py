"""An op that waits does not hold up the rest of its own run."""

import numpy as np
import pytest

import dfgraph as tf


@pytest.fixture
def session():
    with tf.Session(config=tf.ConfigProto(operation_timeout_in_ms=20_000)) as session:
        yield session


def small_queue():
    return tf.FIFOQueue(1, tf.int32, [[]])


def repeat(count, body):
    """Return the sum of `body(i)` over a loop."""
    return tf.while_loop(lambda i, _: i < count, lambda i, n: (i + 1, n + body(i)), [0, 0])[1]


def after(operation, value=0):
    with tf.control_dependencies([operation]):
        return tf.identity(value)


def test_full_queues_serve_as_delay_lines(session):
    value = fed = tf.placeholder(tf.int32, [])
    pushes = []
    for _ in range(3):
        queue = small_queue()
        session.run(queue.enqueue(0))
        pushes.append(queue.enqueue(value))
        value = queue.dequeue() + 1
    assert [session.run([value, pushes], {fed: n})[0] for n in (10, 20, 30, 40)] == [1, 2, 3, 13]


def test_batches_pass_through_queues_smaller_than_themselves(session):
    first, second = small_queue(), small_queue()
    last = second.dequeue_many(6)
    moves = [second.enqueue_many(first.dequeue_many(6) * 2), first.enqueue_many([tf.range(6)])]
    assert session.run([last, moves])[0].tolist() == [0, 2, 4, 6, 8, 10]


def test_two_loops_feed_each_other(session):
    there, back = small_queue(), small_queue()
    echo = repeat(20, lambda i: after(back.enqueue(there.dequeue() * 2)))
    total = repeat(20, lambda i: after(there.enqueue(i)) + back.dequeue())
    assert session.run([echo, total]) == [0, 380]


@pytest.mark.parametrize("taken", [True, False])
def test_both_ends_within_a_branch_within_a_loop(session, taken):
    queue, flag = small_queue(), tf.placeholder(tf.bool, [])

    def through(i):
        return after(queue.enqueue_many([[i, i, i]])) + tf.reduce_sum(queue.dequeue_many(3))

    total = repeat(4, lambda i: tf.cond(flag, lambda: through(i), lambda: -i))
    assert session.run(total, {flag: taken}) == (18 if taken else -6)


def test_both_ends_within_a_function(session):
    queue = small_queue()

    def through(n):
        return after(queue.enqueue_many([tf.range(n)])) + tf.reduce_sum(queue.dequeue_many(n))

    dataset = tf.data.Dataset.from_tensors(5).map(through)
    assert session.run(tf.data.experimental.get_single_element(dataset)) == 10


def test_an_accumulator_waits_for_a_gradient_that_waits_for_an_update(session):
    accumulator, variable = tf.ConditionalAccumulator(tf.float32, ()), tf.Variable(0.0)
    mean = accumulator.take_grad(1)
    assert session.run([mean, accumulator.apply_grad(variable.assign(3.0))])[0] == 3


def test_a_failure_names_its_node_and_ends_the_wait(session):
    never = small_queue().dequeue()
    bad = tf.check_numerics(tf.Variable(0.0).assign(np.nan), "bad", name="culprit")
    with pytest.raises(tf.errors.InvalidArgumentError, match="culprit"):
        session.run([never, bad])


def test_waits_that_nothing_ends_time_out(session):
    with pytest.raises(tf.errors.DeadlineExceededError):
        fetches = [small_queue().dequeue(), small_queue().dequeue()]
        session.run(fetches, options=tf.RunOptions(timeout_in_ms=50))


def test_a_step_that_passes_another_leaves_their_shared_input_alone(session):
    queue, fed = small_queue(), tf.placeholder(tf.int32, [10_000])
    shared = fed + 1
    late = shared + queue.dequeue()
    early = shared * tf.Variable(0).assign(3)
    results = session.run([late, queue.enqueue(early[0])], {fed: np.ones(10_000)})
    assert set(results[0]) == {8}
