"""`prefetch` and `num_parallel_calls` work on threads, and give what one thread would."""

import gc
import itertools
import os
import signal
import threading
import time

import numpy as np
import pytest

import dfgraph as tf
from dfgraph.core import signals
from dfgraph.ops.data import ahead
from tests.cluster.helpers import PATIENCE, wait_until

Dataset = tf.data.Dataset


def calling(function):
    return lambda x: tf.py_func(lambda x: np.int64(function(int(x))), [x], tf.int64)


def first_of(dataset):
    return dataset.make_one_shot_iterator().get_next()


def outcomes(dataset):
    item, found = first_of(dataset), []
    with tf.Session() as session:
        while True:
            try:
                found.append(session.run(item).tolist())
            except tf.errors.OutOfRangeError:
                return found
            except tf.errors.OpError as error:
                found.append(type(error))


def data_threads():
    return [each for each in threading.enumerate() if each.name == "dfgraph-data"]


def test_prefetch_makes_its_elements_while_nobody_asks():
    made = []
    item = first_of(Dataset.range(99).map(calling(lambda x: made.append(x) or x)).prefetch(3))
    with tf.Session() as session:
        assert session.run(item) == 0
        wait_until(lambda: not data_threads())
        assert made == [0, 1, 2, 3]
        assert [session.run(item) for _ in range(9)] == list(range(1, 10))


@pytest.mark.parametrize("with_batch", [False, True])
def test_parallel_calls_overlap_and_keep_their_order(with_batch):
    done = [threading.Event() for _ in range(9)]

    def last_first(x):
        assert x % 3 == 2 or done[x + 1].wait(PATIENCE)
        done[x].set()
        return x

    numbers = Dataset.range(9)
    if with_batch:
        numbers = numbers.apply(
            tf.data.experimental.map_and_batch(calling(last_first), 3, None, False, 3)
        )
    else:
        numbers = numbers.map(calling(last_first), 3).batch(3)
    assert outcomes(numbers) == [[0, 1, 2], [3, 4, 5], [6, 7, 8]]


def test_parallel_interleave_reads_its_parts_together():
    meeting = threading.Barrier(2, timeout=PATIENCE)

    def meet(x):
        if x % 10:
            meeting.wait()
        return x

    def part(start):
        return Dataset.range(start, start + 3).map(calling(meet))

    parts = Dataset.range(0, 20, 10).interleave(part, 2, num_parallel_calls=2)
    assert outcomes(parts) == [0, 10, 1, 11, 2, 12]


def test_errors_keep_their_places_whichever_thread_makes_the_elements():
    def pipeline(calls):
        return Dataset.range(700).map(lambda x: 700 // (x % 50), calls)

    expected = outcomes(pipeline(None))
    assert expected[50] is tf.errors.InvalidArgumentError
    assert outcomes(pipeline(4).prefetch(5)) == expected


def test_quick_elements_are_left_to_the_reader_until_they_slow_down(monkeypatch):
    clock, makers = [0.0], []
    monkeypatch.setattr(ahead, "monotonic", lambda: clock[0])

    def note(x):
        makers.append(threading.current_thread())
        clock[0] += 0.005 * (x >= 400)
        return x

    assert outcomes(Dataset.range(450).map(calling(note)).prefetch(1)) == list(range(450))
    assert set(makers[300:400]) == {threading.current_thread()}
    assert threading.current_thread() not in makers[410:]


def test_seeded_numbers_do_not_depend_on_the_threads():
    def drawn(calls, ahead):
        numbers = Dataset.range(50).map(lambda x: tf.random_uniform([], seed=1), calls)
        iterator = numbers.batch(2).prefetch(ahead).make_initializable_iterator()
        item = iterator.get_next()
        with tf.Session() as session:
            return [session.run(each) for each in [iterator.initializer, item, item] * 3]

    np.testing.assert_equal(drawn(4, 5), drawn(None, 0))


def test_an_element_sees_the_variable_of_its_own_run():
    shift = tf.Variable(0, dtype=tf.int64, use_resource=True)
    iterator = Dataset.range(9).map(lambda x: x + shift).prefetch(4).make_initializable_iterator()
    item = iterator.get_next()
    with tf.Session() as session:
        session.run([shift.initializer, iterator.initializer])
        assert session.run(item) == 0
        wait_until(lambda: not data_threads())
        session.run(shift.assign(10))
        assert session.run(item) == 11


@pytest.mark.parametrize("ending", ["close", "forget", "restart"])
def test_threads_end_with_their_pass(ending):
    numbers = Dataset.range(2**62).map(tf.negative, 3)
    if ending != "forget":
        numbers = numbers.filter(lambda x: x > -1)  # Its thread looks for a second forever.
    iterator = numbers.prefetch(2).make_initializable_iterator()
    session = tf.Session()
    session.run(iterator.initializer)
    assert session.run(iterator.get_next()) == 0
    if ending == "close":
        session.close()
    elif ending == "restart":
        session.run(iterator.initializer)
    else:
        del session
        gc.collect()
    wait_until(lambda: not data_threads())


def held_back(release):
    return Dataset.range(3).map(calling(lambda x: release.wait(PATIENCE) and x), 2).prefetch(1)


def test_a_timeout_loses_no_element():
    item = first_of(held_back(release := threading.Event()))
    with tf.Session() as session:
        with pytest.raises(tf.errors.DeadlineExceededError):
            session.run(item, options=tf.RunOptions(timeout_in_ms=20))
        release.set()
        assert [session.run(item) for _ in range(3)] == [0, 1, 2]


def test_an_interrupt_loses_no_element(monkeypatch):
    monkeypatch.setattr(signals, "GRACE_SECONDS", 0.05)
    release = threading.Event()

    def interrupt(x):
        if not x:
            signal.raise_signal(signal.SIGINT)
        return release.wait(PATIENCE) and x

    item = first_of(Dataset.range(3).map(calling(interrupt)).prefetch(1))
    with tf.Session() as session:
        with pytest.raises(KeyboardInterrupt):
            session.run(item)
        release.set()
        assert [session.run(item) for _ in range(3)] == [0, 1, 2]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_reads_on(monkeypatch):
    monkeypatch.setattr(ahead, "_PATIENCE_SECONDS", PATIENCE)
    numbers = Dataset.from_generator(itertools.count, tf.int64)
    item = first_of(numbers.map(calling(lambda x: time.sleep(0.02) or x), 2).prefetch(8))
    with tf.Session() as session:
        assert session.run(item) == 0
        child, is_right = os.fork(), False
        try:
            is_right = [session.run(item) for _ in range(12)] == list(range(1, 13))
        finally:
            if not child:
                os._exit(not is_right)
        assert is_right
        assert os.waitpid(child, 0)[1] == 0
