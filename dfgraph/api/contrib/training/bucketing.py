"""Batches, through queues, of examples that belong together."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import dfgraph as tf
from dfgraph.api import train
from dfgraph.core import nest
from dfgraph.core.tensor import TensorLike


def bucket(
    tensors: Any,
    which_bucket: TensorLike,
    batch_size: Any,
    num_buckets: int,
    num_threads: int = 1,
    capacity: int = 32,
    bucket_capacities: Any = None,
    shapes: Any = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    keep_input: TensorLike = True,
    shared_name: str | None = None,
    name: str | None = None,
) -> tuple[Any, Any]:
    """Return a bucket's number and a batch from it. The sizes may be lists, by bucket."""
    with tf.name_scope(name, "bucket"):
        parts = list(map(tf.convert_to_tensor, nest.flatten(tensors)))
        types = [each.dtype.base_dtype for each in parts]
        shapes = [tf.TensorShape(each) for each in shapes or [x.shape for x in parts]]
        sizes, capacities = (
            each if isinstance(each, list | tuple) else [each] * num_buckets
            for each in (batch_size, bucket_capacities or capacity)
        )
        if not len(sizes) == len(capacities) == num_buckets:
            raise ValueError(f"Give one batch size and capacity, or one for each of {num_buckets}.")
        kind = tf.PaddingFIFOQueue if dynamic_pad else tf.FIFOQueue
        queues = [kind(each, types, shapes) for each in capacities]
        batches = tf.FIFOQueue(capacity, [tf.int32, *types], shared_name=shared_name)
        chosen = tf.QueueBase.from_list(tf.to_int32(which_bucket), queues)
        sort = tf.cond(tf.convert_to_tensor(keep_input), lambda: chosen.enqueue(parts), tf.no_op)
        moves = []
        for number, (queue, size) in enumerate(zip(queues, sizes, strict=True)):
            take = queue.dequeue_up_to if allow_smaller_final_batch else queue.dequeue_many
            moves.append(batches.enqueue([number, *nest.flatten(take(size))]))
        ends = tf.errors.OutOfRangeError, tf.errors.CancelledError
        close, cancel = [
            tf.group([each.close(cancels) for each in queues]) for cancels in (False, True)
        ]
        train.add_queue_runner(
            train.QueueRunner(queues[0], [sort] * num_threads, close, cancel, ends)
        )
        train.add_queue_runner(train.QueueRunner(batches, moves, None, None, ends))
        source, *values = nest.flatten(batches.dequeue())
        source.set_shape([])
        is_fixed = isinstance(batch_size, int) and not allow_smaller_final_batch
        for value, shape in zip(values, shapes, strict=True):
            value.set_shape(tf.TensorShape([batch_size if is_fixed else None]).concatenate(shape))
        return source, nest.pack_sequence_as(tensors, values)


def bucket_by_sequence_length(
    input_length: TensorLike,
    tensors: Any,
    batch_size: Any,
    bucket_boundaries: Sequence[int],
    *args: Any,
    **kwargs: Any,
) -> tuple[Any, Any]:
    """Return the lengths and a batch of sequences of like length. The rest is as for `bucket`."""
    length = tf.to_int32(input_length)
    which = tf.reduce_sum(tf.to_int32(length >= bucket_boundaries))
    if kwargs.get("shapes"):
        kwargs["shapes"] = [[], *kwargs["shapes"]]
    count = len(bucket_boundaries) + 1
    batch: tuple[Any, Any] = bucket((length, tensors), which, batch_size, count, *args, **kwargs)[1]
    return batch
