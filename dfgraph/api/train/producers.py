"""Queues that a runner fills with the rows of a tensor, epoch after epoch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from dfgraph.api.train.queue_runner import QueueRunner, add_queue_runner
from dfgraph.core.collections import GraphKeys
from dfgraph.core.default_graph import control_dependencies
from dfgraph.ops import array, basic, math
from dfgraph.ops.debugging import Assert
from dfgraph.ops.files import matching_files
from dfgraph.ops.kit import ShapeLike, Tensor, TensorLike, convert_to_tensor, dtypes, name_scope
from dfgraph.ops.queues import FIFOQueue, QueueBase
from dfgraph.ops.random import random_shuffle
from dfgraph.ops.summary.numbers import scalar
from dfgraph.variables.variable import Variable


def _local_variable(value: Tensor, name: str, validate_shape: bool = True) -> Variable:
    return Variable(value, False, [GraphKeys.LOCAL_VARIABLES], validate_shape, name=name)


def match_filenames_once(pattern: TensorLike, name: str | None = None) -> Variable:
    """Return a local variable that is initialized to the names of the files that match."""
    with name_scope(name, "matching_filenames", [pattern]) as scope:
        return _local_variable(matching_files(pattern), scope, validate_shape=False)


def limit_epochs(tensor: TensorLike, num_epochs: int | None = None, name: str | None = None) -> Any:
    """Return `tensor` in `num_epochs` runs, which a local variable counts, then end the input."""
    if num_epochs is None:
        return tensor
    if num_epochs <= 0:
        raise ValueError(f"num_epochs must be > 0 not {num_epochs}.")
    with name_scope(name, "limit_epochs", [tensor]) as scope:
        epochs = _local_variable(convert_to_tensor(0, dtypes.int64, "Const"), "epochs")
        with control_dependencies([epochs.count_up_to(num_epochs)]):
            return basic.identity(tensor, scope)


def summarize_fullness(queue: QueueBase, name: str, capacity: int, reserve: int = 0) -> None:
    """Log how full a queue is, not counting the elements that it keeps in reserve."""
    size = math.maximum(0, queue.size() - reserve) if reserve else queue.size()
    scalar(name, math.cast(size, dtypes.float32) * (1 / (capacity - reserve)))


def input_producer(
    input_tensor: TensorLike,
    element_shape: ShapeLike = None,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    summary_name: str | None = None,
    name: str | None = None,
    cancel_op: Any = None,
) -> FIFOQueue:
    """Return a queue of the rows of `input_tensor`, which are shuffled anew in each epoch."""
    with name_scope(name, "input_producer", [input_tensor]) as scope:
        rows = convert_to_tensor(input_tensor, name="input_tensor")
        shape = rows.shape[1:].merge_with(element_shape)
        if not shape.is_fully_defined():
            raise ValueError(
                "The shape of a row must be fully defined, or given as `element_shape`."
            )
        rows = limit_epochs(random_shuffle(rows, seed) if shuffle else rows, num_epochs)
        queue = FIFOQueue(capacity, [rows.dtype.base_dtype], [shape], None, shared_name, scope)
        add_queue_runner(QueueRunner(queue, [queue.enqueue_many([rows])], cancel_op=cancel_op))
        if summary_name is not None:
            summarize_fullness(queue, summary_name, capacity)
        return queue


def string_input_producer(
    string_tensor: TensorLike,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    name: str | None = None,
    cancel_op: Any = None,
) -> FIFOQueue:
    """Return a queue of strings, which are usually file names for a reader."""
    complaint = "string_input_producer requires a non-null input tensor"
    if isinstance(string_tensor, list | tuple) and not string_tensor:
        raise ValueError(complaint)
    with name_scope(name, "input_producer", [string_tensor]) as scope:
        strings = convert_to_tensor(string_tensor, dtypes.string)
        with control_dependencies([Assert(array.size(strings) > 0, [complaint])]):
            strings = basic.identity(strings)
        summary = f"fraction_of_{capacity}_full"
        return input_producer(
            strings, [], num_epochs, shuffle, seed, capacity, shared_name, summary, scope, cancel_op
        )


def range_input_producer(
    limit: TensorLike,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    name: str | None = None,
) -> FIFOQueue:
    """Return a queue of the integers from 0 to `limit - 1`."""
    with name_scope(name, "input_producer", [limit]) as scope:
        summary = f"fraction_of_{capacity}_full"
        return input_producer(
            array.range(limit), [], num_epochs, shuffle, seed, capacity, shared_name, summary, scope
        )


def slice_input_producer(
    tensor_list: Sequence[TensorLike],
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    name: str | None = None,
) -> list[Tensor]:
    """Return the same row of each tensor, and another row in each run."""
    if not len(tensor_list):
        raise ValueError("Expected at least one tensor in slice_input_producer().")
    with name_scope(name, "input_producer", tensor_list):
        tensors = list(map(convert_to_tensor, tensor_list))
        count = array.shape(tensors[0])[0]
        row = range_input_producer(
            count, num_epochs, shuffle, seed, capacity, shared_name
        ).dequeue()
        return [array.gather(each, row) for each in tensors]
