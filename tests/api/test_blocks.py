"""Critical sections among threads, and where tapes and `tf.function` differ from TensorFlow's."""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

import dfgraph as tf
from dfgraph.core.function_builder import trace


@pytest.fixture
def session():
    with tf.Graph().as_default(), tf.Session() as session:
        yield session


@contextmanager
def held(session, section):
    """Keep another thread within a section."""
    entered, leave = threading.Event(), threading.Event()
    stay = section.execute(lambda: tf.py_func(lambda: entered.set() or leave.wait(), [], tf.bool))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(session.run, stay)
        entered.wait()
        try:
            yield
        finally:
            leave.set()


def test_threads_take_turns_in_a_section(session):
    count = tf.Variable(0, use_resource=True)

    def slow(old):
        time.sleep(0.001)
        return old

    add = tf.CriticalSection().execute(
        lambda: count.assign(tf.py_func(slow, [count], tf.int32) + 1)
    )
    session.run(count.initializer)
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(session.run, [add] * 40)) == list(range(1, 41))


def test_a_wait_for_a_section_times_out(session):
    section = tf.CriticalSection()
    one = section.execute(lambda: 1)
    with held(session, section), pytest.raises(tf.errors.DeadlineExceededError):
        session.run(one, options=tf.RunOptions(timeout_in_ms=20))
    assert session.run(one) == 1


def test_a_signal_ends_a_wait_for_a_section(session, monkeypatch):
    monkeypatch.setattr("dfgraph.core.signals.GRACE_SECONDS", 0.01)
    section = tf.CriticalSection()
    with tf.control_dependencies([tf.py_func(signal.raise_signal, [signal.SIGINT.value], [])]):
        one = section.execute(lambda: 1)
    with held(session, section), pytest.raises(KeyboardInterrupt):
        session.run(one)
    assert session.run(section.execute(lambda: 2)) == 2


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_a_failed_run_leaves_the_section(session, error):
    def fail():
        raise error

    section = tf.CriticalSection()
    failing = [section.execute(lambda: tf.py_func(fail, [], tf.int32)) for _ in range(2)]
    with pytest.raises((tf.errors.InvalidArgumentError, KeyboardInterrupt)) as kept:
        session.run(failing)
    assert session.run(section.execute(lambda: 1), options=tf.RunOptions(timeout_in_ms=9000)) == 1
    assert kept.tb  # Its frames still refer to the lock.


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_finds_the_section_free(session):
    section = tf.CriticalSection()
    seven = section.execute(lambda: 7)
    with held(session, section):
        if not (child := os.fork()):
            try:
                os._exit(session.run(seven, options=tf.RunOptions(timeout_in_ms=9000)))
            finally:
                os._exit(1)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7


def test_a_tape_takes_reference_variables_branches_and_loops(session):
    x, w = tf.constant(3.0), tf.Variable(2.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        power = tf.while_loop(lambda a: a < 50, lambda a: a * x, [1.0])
        y = tf.cond(x > 0, lambda: power * w, lambda: x)
    session.run(w.initializer)
    assert session.run(tape.gradient(y, [x, w])) == [2 * 4 * 3**3, 3**4]


def test_a_tape_goes_through_a_call_more_than_once(session):
    x, square = tf.constant(3.0), trace(tf.square, [(tf.float32, ())], "square").function
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        y = 2 * tf.raw_ops.PartitionedCall(args=[x], Tout=[tf.float32], f=square)[0]
    assert session.run([tape.gradient(y, x), tape.gradient(y, x)]) == [12, 12]


def test_a_function_trains_as_a_method(session):
    class Model:
        weight = None

        @tf.function(input_signature=[tf.TensorSpec([None])])
        def step(self, x):
            if self.weight is None:
                self.weight = tf.get_variable("weight", initializer=1.0)
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(self.weight * x)
            pairs = [(tape.gradient(loss, self.weight), self.weight)]
            tf.train.MomentumOptimizer(0.5, 0.0).apply_gradients(pairs)
            return loss

    loss = Model().step([1, 3])
    session.run(tf.global_variables_initializer())
    assert [session.run(loss) for _ in range(3)] == [4, -4, -12]


def test_a_function_refuses_what_it_cannot_do(session):
    plain, resource, x = tf.Variable(1), tf.Variable(1, use_resource=True), tf.constant(1)
    with pytest.raises(TypeError, match=r"tf\.cond"):
        tf.function(lambda: 1 if x > 0 else 2)()
    for update in (
        lambda: plain.assign(2),
        lambda: tf.cond(x > 0, lambda: resource.assign(2), lambda: x),
    ):
        with pytest.raises(NotImplementedError, match="cannot put"):
            tf.function(update)()
