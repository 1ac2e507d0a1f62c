"""Queues between threads: waiting, closing, and being interrupted."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import dfgraph as tf
from tests.api.reading import drain

BRIEFLY = tf.RunOptions(timeout_in_ms=20)


@pytest.fixture
def session():
    with tf.Session() as made:
        yield made


@pytest.fixture
def in_thread(session):
    with ThreadPoolExecutor() as pool:
        yield lambda fetch: pool.submit(session.run, fetch)
        session.close()


def wait_until_holding(session, queue, count):
    size = queue.size()
    while session.run(size) != count:
        pass


def test_batches_may_be_larger_than_the_queue(session, in_thread):
    queue = tf.FIFOQueue(2, tf.int32, [])
    in_thread(queue.enqueue_many([tf.range(9)]))
    assert session.run(queue.dequeue_many(9)).tolist() == list(range(9))


def test_closing_lets_waiting_enqueues_finish(session, in_thread):
    queue = tf.FIFOQueue(2, tf.int32, [])
    in_thread(queue.enqueue_many([tf.range(5)]))
    wait_until_holding(session, queue, 2)
    session.run(queue.close())
    assert drain(session, queue.dequeue()) == [0, 1, 2, 3, 4]


def test_closing_can_cancel_waiting_enqueues(session, in_thread):
    queue = tf.FIFOQueue(2, tf.int32, [])
    filling = in_thread(queue.enqueue_many([tf.range(5)]))
    wait_until_holding(session, queue, 2)
    session.run(queue.close(cancel_pending_enqueues=True))
    assert isinstance(filling.exception(), tf.errors.CancelledError)
    assert drain(session, queue.dequeue()) == [0, 1]


def test_closing_the_session_cancels_a_waiting_run(session, in_thread):
    queue = tf.FIFOQueue(2, tf.int32, [])
    session.run(queue.enqueue(1))
    taking = in_thread(queue.dequeue_many(2))
    wait_until_holding(session, queue, 0)
    session.close()
    assert isinstance(taking.exception(), tf.errors.CancelledError)


def test_a_timeout_loses_no_element(session):
    queue = tf.FIFOQueue(5, tf.int32, [])
    session.run(queue.enqueue_many([[1, 2]]))
    with pytest.raises(tf.errors.DeadlineExceededError):
        session.run(queue.dequeue_many(3), options=BRIEFLY)
    assert session.run(queue.dequeue_many(2)).tolist() == [1, 2]


def test_a_session_may_set_the_timeout_of_all_its_runs():
    session = tf.Session(config=tf.ConfigProto(operation_timeout_in_ms=20))
    with session, pytest.raises(tf.errors.DeadlineExceededError):
        session.run(tf.FIFOQueue(1, tf.int32).dequeue())


def test_a_shuffling_queue_keeps_some_back_until_it_is_closed(session):
    queue = tf.RandomShuffleQueue(9, 2, tf.int32, [])
    session.run(queue.enqueue_many([[1, 2]]))
    with pytest.raises(tf.errors.DeadlineExceededError):
        session.run(queue.dequeue(), options=BRIEFLY)
    session.run(queue.close())
    assert sorted(drain(session, queue.dequeue())) == [1, 2]


def test_changing_a_feed_does_not_change_the_queue(session):
    queue, x, value = tf.FIFOQueue(1, tf.float64), tf.placeholder(tf.float64), np.ones(2)
    session.run(queue.enqueue(x), {x: value})
    value[:] = 0
    assert session.run(queue.dequeue()).tolist() == [1, 1]


def test_a_run_can_pick_a_queue(session):
    queues, index = [tf.FIFOQueue(1, tf.int32, []) for _ in range(2)], tf.placeholder(tf.int32, [])
    session.run([queue.enqueue(10 + i) for i, queue in enumerate(queues)])
    item = tf.QueueBase.from_list(index, queues).dequeue()
    assert [session.run(item, {index: i}) for i in (1, 0)] == [11, 10]


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot send one process a Ctrl-C")
def test_ctrl_c_interrupts_a_waiting_run():
    script = """
import signal, threading, dfgraph as tf
signal.signal(signal.SIGINT, signal.default_int_handler)
queue, session = tf.FIFOQueue(2, tf.int32, []), tf.Session()
size, batch = queue.size(), queue.dequeue_many(2)
session.run(queue.enqueue(1))
def announce():
    while session.run(size):
        pass
    print("waiting", flush=True)
threading.Thread(target=announce).start()
try:
    session.run(batch)
except KeyboardInterrupt:
    print("left", session.run(size))
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"waiting\n"
        process.send_signal(signal.SIGINT)
        assert process.stdout.read() == b"left 1\n"
