"""Queues, and readers as far as they need no file."""

import numpy as np

from tests.ops.harness import Steps, case, ints, strings


def fifo(tf, x, s):
    queue = tf.FIFOQueue(9, [tf.int32, tf.string], [[2], []], names=["x", "s"])
    return Steps(
        [
            queue.enqueue_many({"x": x, "s": s}),
            queue.enqueue({"x": [7, 8], "s": "z"}),
            queue.size(),
            queue.dequeue(),
            queue.dequeue_many(0),
            queue.dequeue_many(2),
            queue.is_closed(),
            queue.close(),
            queue.is_closed(),
            queue.dequeue_up_to(5),
        ]
    )


def padding(tf):
    queue = tf.PaddingFIFOQueue(9, [tf.int32, tf.string, tf.string], [[None, 2], [None], []])
    return Steps(
        [
            queue.enqueue([[[1, 2]], ["a", "b"], "c"]),
            queue.enqueue([[[3, 4], [5, 6]], ["d"], "e"]),
            queue.dequeue_many(2),
            queue.dequeue_many(0),
        ]
    )


def shuffling(tf, x):
    queue = tf.RandomShuffleQueue(20, 3, tf.int32, [[]], seed=5)
    fill = queue.enqueue_many([x])
    return Steps(
        [fill, queue.dequeue_many(4), fill, queue.dequeue(), queue.close(), queue.dequeue_up_to(20)]
    )


def priority(tf):
    queue = tf.PriorityQueue(9, [tf.string], [[]])
    fill = queue.enqueue_many([[5, -1, 3, 9], ["a", "b", "c", "d"]])
    return Steps([fill, queue.dequeue(), queue.dequeue_many(2)])


def shared(tf):
    first, second = (tf.FIFOQueue(2, tf.int32, shared_name="both") for _ in range(2))
    return Steps([first.enqueue(4), second.size(), second.dequeue()])


def shared_but_unlike(tf):
    first, second = (tf.FIFOQueue(size, tf.int32, shared_name="both") for size in (2, 3))
    return Steps([first.size(), second.size()])


def both_in_one_run(tf):
    queue = tf.FIFOQueue(1, tf.int32)
    return [queue.dequeue(), queue.enqueue(3)]


def old_handles(op_type, **attrs):
    def build(tf):
        ref = getattr(tf.raw_ops, op_type)(component_types=[tf.int64], shapes=[[]], **attrs)
        width = 2 if op_type == "PriorityQueue" else 1
        raw, taken = tf.raw_ops, {"handle": ref, "component_types": [tf.int64] * width}
        return Steps(
            [
                raw.QueueEnqueueMany(handle=ref, components=[np.int64([4, 2, 6, 1])] * width),
                raw.QueueEnqueue(handle=ref, components=[np.int64(3)] * width),
                raw.QueueSize(handle=ref),
                raw.QueueDequeue(**taken),
                raw.QueueDequeueMany(n=2, **taken),
                raw.QueueClose(handle=ref),
                raw.QueueIsClosed(handle=ref),
                raw.QueueDequeueUpTo(n=1, **taken),
            ]
        )

    return build


def after(*actions, shapes=((),)):
    def build(tf, x):
        queue = tf.FIFOQueue(9, tf.int32, shapes)
        return Steps([action(queue, x) for action in actions])

    return build


def close(queue, x):
    return queue.close()


def fill(queue, x):
    return queue.enqueue_many([x])


def identity_reader(tf):
    queue, reader = tf.FIFOQueue(9, tf.string), tf.IdentityReader()
    counts = [reader.num_records_produced(), reader.num_work_units_completed()]
    return Steps(
        [
            queue.enqueue_many([["a", "b", "c"]]),
            reader.read(queue),
            counts,
            reader.read_up_to(queue, 5),
            counts,
            reader.reset(),
            counts,
        ]
    )


CASES = [
    case("fifo", fifo, ints(3, 2), strings("a", "", "c\0")),
    case("padding", padding),
    case("shuffling", shuffling, ints(8, high=99)),
    case("priority", priority),
    case("shared", shared),
    case("shared_but_unlike", shared_but_unlike, raises="InvalidArgumentError"),
    case("both_in_one_run", both_in_one_run),
    case("old_fifo", old_handles("FIFOQueue")),
    case("old_padding", old_handles("PaddingFIFOQueue")),
    case("old_priority", old_handles("PriorityQueue")),
    case("old_shuffling", old_handles("RandomShuffleQueue", seed=1, seed2=2)),
    case("enqueue_when_closed", after(close, fill), ints(2), raises="CancelledError"),
    case(
        "too_few",
        after(fill, close, lambda q, x: q.dequeue_many(3)),
        ints(2),
        raises="OutOfRangeError",
    ),
    case(
        "none_left",
        after(close, lambda q, x: q.dequeue_up_to(3)),
        ints(2),
        raises="OutOfRangeError",
    ),
    case("wrong_shape", after(lambda q, x: q.enqueue([x])), ints(2), raises="ValueError"),
    case(
        "batch_without_shapes",
        after(fill, lambda q, x: q.dequeue_many(1), shapes=None),
        ints(2),
        raises="InvalidArgumentError",
    ),
    case("reader", identity_reader),
]

TESTED_IN = dict.fromkeys(
    [
        *("ReadFile", "WriteFile", "MatchingFiles"),
        *("WholeFileReader", "TextLineReader", "TFRecordReader", "FixedLengthRecordReader"),
        *("WholeFileReaderV2", "TextLineReaderV2", "TFRecordReaderV2", "FixedLengthRecordReaderV2"),
        *("IdentityReader", "ReaderRead", "ReaderReadUpTo", "ReaderReset"),
        *("ReaderSerializeState", "ReaderRestoreState"),
        *("ReaderSerializeStateV2", "ReaderRestoreStateV2"),
        *("ReaderNumRecordsProduced", "ReaderNumWorkUnitsCompleted"),
        *("TextLineDataset", "TFRecordDataset", "LMDBReader", "LMDBDataset", "FakeQueue"),
        *("FixedLengthRecordDataset", "FixedLengthRecordDatasetV2"),
    ],
    "ops/test_files.py",
) | dict.fromkeys(
    ["MutexV2", "MutexLock", "ConsumeMutexLock", "SdcaFprint", "SdcaShrinkL1"],
    "api/answers/test_answers.py",
)
