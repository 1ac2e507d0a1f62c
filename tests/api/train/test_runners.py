"""Coordinators, queue runners, input producers and batching."""

import threading

import numpy as np
import pytest

import dfgraph as tf
from tests.api.reading import from_runners


def numbers(count):
    return tf.train.range_input_producer(count, num_epochs=1, shuffle=False).dequeue()


def test_join_raises_the_first_error_and_not_the_end_of_input():
    coord = tf.train.Coordinator()
    with coord.stop_on_exception():
        raise tf.errors.OutOfRangeError(None, None, "the end")
    coord.join()
    coord.clear_stop()
    assert not coord.should_stop()
    coord.request_stop(KeyError("first"))
    coord.request_stop(ValueError("second"))
    with pytest.raises(KeyError):
        coord.join()


def test_join_names_threads_that_do_not_stop():
    coord, release = tf.train.Coordinator(), threading.Event()
    thread = threading.Thread(target=release.wait, name="stubborn")
    thread.start()
    coord.request_stop()
    with pytest.raises(RuntimeError, match="stubborn"):
        coord.join([thread], stop_grace_period_secs=0)
    release.set()


def test_a_looper_runs_until_the_stop():
    coord, turns = tf.train.Coordinator(), [1, 2]
    tf.train.LooperThread.loop(coord, None, turns.pop)
    with pytest.raises(IndexError):
        coord.join()
    assert turns == []


def test_a_failing_runner_wakes_the_consumer_and_tells_the_coordinator():
    item = numbers(3)
    with tf.Session() as session:  # The count of epochs is not initialized.
        coord = tf.train.Coordinator()
        tf.train.start_queue_runners(coord=coord)
        with pytest.raises(tf.errors.OutOfRangeError):
            session.run(item)
        with pytest.raises(tf.errors.FailedPreconditionError, match="epochs"):
            coord.join()


def test_runners_end_quietly_with_their_session():
    tf.train.string_input_producer(["a"])
    with tf.Session():
        threads = tf.train.start_queue_runners()
        assert tf.train.start_queue_runners() == []
    for thread in threads:
        thread.join()
    assert tf.get_collection(tf.GraphKeys.QUEUE_RUNNERS)[0].exceptions_raised == []


def test_runners_survive_a_meta_graph():
    name = tf.train.batch([numbers(4)], 2).name
    stored = tf.train.export_meta_graph()
    with tf.Graph().as_default():
        tf.train.import_meta_graph(stored, import_scope="again")
        assert from_runners(f"again/{name}") == [[0, 1], [2, 3]]


def test_slices_stay_together_in_every_epoch():
    pair = tf.train.slice_input_producer([np.arange(9), np.arange(9) * 2], num_epochs=2, seed=1)
    found = from_runners(pair)
    assert sorted(found[:9]) == sorted(found[9:]) == [[n, 2 * n] for n in range(9)]
    assert found[:9] != found[9:]


def test_batch_keeps_keys_and_pads():
    n = numbers(3)
    example = {"n": n, "row": tf.range(n)}
    batch = tf.train.batch(example, 2, dynamic_pad=True, allow_smaller_final_batch=True)
    assert from_runners(batch) == [{"n": [0, 1], "row": [[0], [0]]}, {"n": [2], "row": [[0, 1]]}]


def test_batch_takes_sparse_tensors():
    n = tf.cast(numbers(2), tf.int64)
    batch = tf.train.batch([tf.SparseTensor([[n]], ["x"], [n + 1])], 2)
    assert from_runners([batch.indices, batch.dense_shape]) == [[[[0, 0], [1, 1]], [2, 2]]]


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda n: tf.train.shuffle_batch([n], 2, 8, 4, num_threads=3), range(8)),
        (lambda n: tf.train.batch_join([[n], [n]], 2), range(8)),
        (lambda n: tf.train.shuffle_batch_join([[n], [n]], 2, 8, 4), range(8)),
        (lambda n: tf.train.batch([[n, n + 8]], 2, enqueue_many=True), range(16)),
        (lambda n: tf.train.maybe_batch([n], n < 4, 2), range(4)),
        (lambda n: tf.train.maybe_batch_join([[n]], n < 4, 2), range(4)),
        (lambda n: tf.train.maybe_shuffle_batch_join([[n]], 2, 8, 4, n < 4), range(4)),
        (
            lambda n: tf.train.maybe_shuffle_batch(
                [[n, -n]], 2, 8, 4, [True, False], enqueue_many=True
            ),
            range(8),
        ),
    ],
)
def test_batches_hold_each_example_once(make, expected):
    batch = make(numbers(8))
    assert batch.shape.as_list() == [2]
    assert sorted(np.ravel(from_runners(batch))) == list(expected)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: tf.train.batch([tf.placeholder(tf.int32, [None])], 2), "fully defined"),
        (lambda: tf.train.batch([], 2), "at least one"),
        (lambda: tf.train.batch_join([{"a": 1, "b": 2}, {"b": 2, "c": 3}], 2), "same keys"),
        (lambda: tf.train.shuffle_batch([1], 2, 4, 4), "bigger than"),
        (lambda: tf.train.string_input_producer([]), "non-null"),
        (lambda: tf.train.limit_epochs(1, 0), "num_epochs"),
    ],
)
def test_bad_pipelines_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_a_padded_batch_joins_sources_of_different_lengths():
    batch = tf.train.batch_join([[tf.ones([1])], [tf.ones([3])]], 2, dynamic_pad=True)
    assert batch.shape.as_list() == [2, None]
