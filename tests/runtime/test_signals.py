"""Signals and forks that arrive in the middle of a run."""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl

import dfgraph as tf
from dfgraph.core import signals, workers
from dfgraph.ops.lists import variants
from dfgraph.ops.random import samplers, seeds
from tests.api.reading import drain

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs POSIX signals and fork")


class Rang(Exception):
    pass


def ring(number, frame):
    raise Rang


@pytest.fixture(autouse=True)
def handler():
    before = signal.signal(signal.SIGUSR1, ring)
    yield
    signal.signal(signal.SIGUSR1, before)


@pytest.fixture
def short_grace(monkeypatch):
    monkeypatch.setattr(signals, "GRACE_SECONDS", 0.05)


def send():
    signal.raise_signal(signal.SIGUSR1)


def send_soon():
    threading.Timer(0.2, signal.pthread_kill, [threading.get_ident(), signal.SIGUSR1]).start()


def two_updates(between):
    """Return a session, two variables, and a step that counts both up around `between()`."""
    first, second = tf.Variable(0), tf.Variable(0)
    with tf.control_dependencies([first.assign_add(1)]), tf.control_dependencies([between()]):
        step = second.assign_add(1)
    session = tf.Session()
    session.run(tf.global_variables_initializer())
    return session, [first, second], step


def signal_then_loop():
    with tf.control_dependencies([tf.py_func(send, [], [])]):
        return tf.while_loop(lambda i: i < 100, lambda i: i + 1, [tf.constant(0)])


def test_a_handler_raises_its_own_error_after_the_last_update():
    session, variables, step = two_updates(signal_then_loop)
    with pytest.raises(Rang):
        session.run(step)
    assert session.run(variables) == [1, 1]
    assert signal.getsignal(signal.SIGUSR1) is ring


def test_a_handler_that_runs_the_graph_sees_whole_steps():
    session, variables, step = two_updates(signal_then_loop)
    seen = []
    for _ in range(2):
        signal.signal(signal.SIGUSR1, lambda *_: seen.append(session.run(variables)))
        session.run(step)
    assert seen == [[1, 1], [2, 2]]


def endless_loop():
    return tf.while_loop(lambda i: i >= 0, lambda i: i * 1, [tf.constant(0)])


def empty_queue():
    return tf.FIFOQueue(1, tf.int32).dequeue()


def endless_skip():
    with tf.control_dependencies(None):
        iterator = tf.data.Dataset.range(3).repeat().skip(10**12).make_one_shot_iterator()
    return iterator.get_next()


@pytest.mark.parametrize("never_ends", [endless_loop, empty_queue, endless_skip])
def test_a_run_that_never_ends_can_be_interrupted(never_ends, short_grace):
    session, _, step = two_updates(never_ends)
    for fetch in (step, never_ends()):
        send_soon()
        with pytest.raises(Rang):
            session.run(fetch)


def test_a_signal_within_a_generator_costs_no_element():
    def letters():
        yield from "ab"
        send()
        yield from "cd"

    batch = tf.data.Dataset.from_generator(letters, tf.string).batch(3)
    element, session = batch.make_one_shot_iterator().get_next(), tf.Session()
    with pytest.raises(Rang):
        session.run(element)
    assert drain(session, element) == [[b"a", b"b", b"c"], [b"d"]]


def test_a_blocked_generator_is_interrupted_and_does_not_end_in_silence(short_grace):
    def blocked():
        yield threading.Event().wait()

    signal.signal(signal.SIGUSR1, signal.default_int_handler)
    element = tf.data.Dataset.from_generator(blocked, tf.bool).make_one_shot_iterator().get_next()
    session = tf.Session()
    send_soon()
    with pytest.raises(KeyboardInterrupt):
        session.run(element)
    with pytest.raises(tf.errors.DataLossError, match="interrupted"):
        session.run(element)


def test_any_thread_holds_blas_to_one_thread_whose_pool_a_fork_would_wait_for():
    def within_scope():
        with workers.thread_scope():
            return {each.num_threads for each in workers._blas_libraries()}

    before = threadpoolctl.threadpool_info()
    with ThreadPoolExecutor() as pool:
        assert within_scope() | pool.submit(within_scope).result() <= {1}
    assert threadpoolctl.threadpool_info() == before


def succeeds_in_child(action):
    if not (child := os.fork()):
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(30)
        try:
            os._exit(0 if action() else 1)
        finally:
            os._exit(2)
    return os.waitpid(child, 0)[1] == 0


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_beside_a_training_thread_can_train():
    weights = tf.Variable(tf.ones([300, 300], tf.float64))
    train = tf.train.AdamOptimizer().minimize(tf.reduce_sum(weights @ weights))
    session, done = tf.Session(), threading.Event()
    session.run(tf.global_variables_initializer())
    session.run(train)

    def keep_training():
        while not done.is_set():
            session.run(train)

    with ThreadPoolExecutor() as pool:
        pool.submit(keep_training)
        try:
            assert all(succeeds_in_child(lambda: session.run(train) is None) for _ in range(10))
        finally:
            done.set()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_does_not_queue_behind_threads_that_it_lacks():
    queue = tf.FIFOQueue(1, tf.int32, [[]])
    fill, take = queue.enqueue_many([[4, 5]]), queue.dequeue_many(2)
    with ThreadPoolExecutor() as pool, tf.Session() as session:
        pool.submit(session.run, fill)
        while not session.run(queue.size()):
            time.sleep(0.01)
        assert succeeds_in_child(
            lambda: session.run([queue.enqueue(6), take])[1].tolist() == [4, 6]
        )


def stream_lock():
    stream = seeds.Stream(1, 2)
    return stream._lock, lambda: stream.reserve(1)


def entropy_lock():
    sampler = samplers.EntropySampler()
    return sampler._generator.bit_generator.lock, lambda: sampler.words(2)


def naming_lock():
    return tf.get_default_graph()._naming, lambda: tf.constant(1)


def list_lock():
    items = tf.raw_ops.EmptyTensorList(
        element_shape=-1, max_num_elements=-1, element_dtype=tf.int32
    )
    pushed = tf.raw_ops.TensorListPushBack(input_handle=items, tensor=tf.constant(1))
    length = tf.raw_ops.TensorListLength(input_handle=pushed)
    return variants._lock, lambda: tf.Session().run(length)


def table_lock():
    table, session = tf.contrib.lookup.MutableHashTable(tf.int64, tf.int64, 0), tf.Session()
    session.run(insert := table.insert(np.int64([1]), np.int64([2])))
    (held,) = [x for x in session._state._objects.values() if hasattr(x, "lock")]
    return held.lock, lambda: session.run(insert)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("case", [stream_lock, entropy_lock, naming_lock, list_lock, table_lock])
def test_a_child_does_not_wait_for_a_lock_that_another_thread_held(case):
    lock, use = case()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(lock.acquire).result()
        try:
            assert succeeds_in_child(lambda: [use()])
        finally:
            pool.submit(lock.release).result()


def test_a_child_does_not_repeat_the_unseeded_values_of_its_parent():
    noise, session = tf.random_uniform([8]), tf.Session()
    session.run(noise)
    reading, writing = os.pipe()
    assert succeeds_in_child(lambda: os.write(writing, session.run(noise).tobytes()))
    assert os.read(reading, 32) != session.run(noise).tobytes()
    os.close(reading)
    os.close(writing)


def test_the_exception_of_a_handler_leaves_a_py_func_as_it_is():
    with pytest.raises(Rang):
        tf.Session().run(tf.py_func(send, [], []))
