"""Batches of examples, gathered by threads in a queue."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

from dfgraph.api.train.producers import summarize_fullness
from dfgraph.api.train.queue_runner import QueueRunner, add_queue_runner
from dfgraph.core.composites import SparseTensor
from dfgraph.core.shapes import as_dims
from dfgraph.ops import array, basic, parsing
from dfgraph.ops.flow import cond
from dfgraph.ops.kit import (
    Dims,
    ShapeLike,
    Tensor,
    TensorLike,
    convert_to_tensor,
    dims,
    dtypes,
    name_scope,
)
from dfgraph.ops.lists.elements import without_leading
from dfgraph.ops.queues import FIFOQueue, PaddingFIFOQueue, QueueBase, RandomShuffleQueue

Example = Iterable[Any]
"""A list or a dict of tensors, which may be sparse."""

Shapes = Sequence[ShapeLike] | None


def _listed(example: Example) -> list[Any]:
    if isinstance(example, Mapping):
        return [example[key] for key in sorted(example, key=str)]
    return list(example)


@dataclass
class _Batcher:
    """The settings that all ways of batching share."""

    batch_size: TensorLike
    capacity: int
    enqueue_many: bool
    shapes: Shapes
    allow_smaller_final_batch: bool
    shared_name: str | None
    keep_input: TensorLike = None
    num_threads: int = 1

    def build(self, examples: Sequence[Example], name: str | None, default_name: str) -> Any:
        """Return a batch in the form of an example. Each of `examples` gets its own threads."""
        lists = list(map(_listed, examples))
        if not lists or not lists[0]:
            raise ValueError(f"Expected at least one tensor in {default_name}().")
        if len({frozenset(each) for each in examples if isinstance(each, Mapping)}) > 1:
            raise ValueError("All dictionaries in tensors_list must have the same keys.")
        with name_scope(name, default_name, lists[0]) as scope:
            sources = [list(map(self._queueable, each)) for each in lists]
            types = [each.dtype.base_dtype for each in sources[0]]
            if any([each.dtype.base_dtype for each in other] != types for other in sources):
                raise TypeError(f"The tensors of every example must have the types {types}.")
            queue = self.queue(types, self._element_shapes(sources))
            enqueue_ops = [self._enqueue(queue, each) for each in sources] * self.num_threads
            add_queue_runner(QueueRunner(queue, enqueue_ops))
            self.summarize(queue)
            take = queue.dequeue_up_to if self.allow_smaller_final_batch else queue.dequeue_many
            taken = take(self.batch_size, name=scope)
            results = [
                self._sparse_batch(tensor, like) if isinstance(like, SparseTensor) else tensor
                for like, tensor in zip(lists[0], taken if len(types) > 1 else [taken], strict=True)
            ]
        if isinstance(examples[0], Mapping):
            return dict(zip(sorted(examples[0], key=str), results, strict=True))
        return results if len(results) > 1 else results[0]

    def queue(self, types: list[dtypes.DType], shapes: list[Dims]) -> QueueBase:
        return FIFOQueue(self.capacity, types, shapes, shared_name=self.shared_name)

    def join(self, a: Dims, b: Dims) -> Dims:
        """Return the shape that the queue has for a tensor of two sources."""
        return dims.merge(a, b)

    def summarize(self, queue: QueueBase) -> None:
        summarize_fullness(queue, f"fraction_of_{self.capacity}_full", self.capacity)

    def _queueable(self, value: Any) -> Tensor:
        if not isinstance(value, SparseTensor):
            return convert_to_tensor(value)
        pack = parsing.serialize_many_sparse if self.enqueue_many else parsing.serialize_sparse
        return pack(value)

    def _sparse_batch(self, serialized: Tensor, like: SparseTensor) -> SparseTensor:
        rank = like.shape.rank
        batched = None if rank is None else rank + (not self.enqueue_many)
        return parsing.deserialize_many_sparse(serialized, like.dtype, batched)

    def _element_shapes(self, sources: Sequence[Sequence[Tensor]]) -> list[Dims]:
        if self.shapes is not None:
            return list(map(as_dims, self.shapes))
        merged = [reduce(self.join, [x.dims for x in each]) for each in zip(*sources, strict=True)]
        return list(map(without_leading, merged)) if self.enqueue_many else merged

    def _enqueue(self, queue: QueueBase, tensors: list[Tensor]) -> Any:
        enqueue = queue.enqueue_many if self.enqueue_many else queue.enqueue
        if self.keep_input is None:
            return enqueue(tensors)
        keep = convert_to_tensor(self.keep_input, dtypes.bool, "keep_input")
        if keep.rank is None and self.enqueue_many:
            raise ValueError("With enqueue_many, the rank of keep_input must be known.")
        if keep.rank == 1 and self.enqueue_many:
            return enqueue([array.boolean_mask(each, keep) for each in tensors])
        dims.with_rank(keep.dims, 0, "keep_input")
        return cond(keep, lambda: enqueue(tensors), basic.no_op)


class _Padding(_Batcher):
    def queue(self, types: list[dtypes.DType], shapes: list[Dims]) -> QueueBase:
        return PaddingFIFOQueue(self.capacity, types, shapes, shared_name=self.shared_name)

    def join(self, a: Dims, b: Dims) -> Dims:
        return dims.merge(a, b) if a is None or b is None or len(a) != len(b) else dims.relax(a, b)


@dataclass
class _Shuffling(_Batcher):
    min_after_dequeue: int = 0
    seed: int | None = None

    def queue(self, types: list[dtypes.DType], shapes: list[Dims]) -> QueueBase:
        capacity, kept = self.capacity, self.min_after_dequeue
        if capacity <= kept:
            raise ValueError(f"capacity {capacity} must be bigger than min_after_dequeue {kept}.")
        return RandomShuffleQueue(capacity, kept, types, shapes, None, self.seed, self.shared_name)

    def summarize(self, queue: QueueBase) -> None:
        kept = self.min_after_dequeue
        name = f"fraction_over_{kept}_of_{self.capacity - kept}_full"
        summarize_fullness(queue, name, self.capacity, kept)


def batch(
    tensors: Example,
    batch_size: TensorLike,
    num_threads: int = 1,
    capacity: int = 32,
    enqueue_many: bool = False,
    shapes: Shapes = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """Return `batch_size` values of each tensor, stacked. With `enqueue_many`, rows are values."""
    common = batch_size, capacity, enqueue_many, shapes, allow_smaller_final_batch, shared_name
    batcher = (_Padding if dynamic_pad else _Batcher)(*common, num_threads=num_threads)
    return batcher.build([tensors], name, "batch")


def maybe_batch(
    tensors: Example,
    keep_input: TensorLike,
    batch_size: TensorLike,
    num_threads: int = 1,
    capacity: int = 32,
    enqueue_many: bool = False,
    shapes: Shapes = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """Like `batch`, but only of the examples for which `keep_input` is true."""
    common = batch_size, capacity, enqueue_many, shapes, allow_smaller_final_batch, shared_name
    batcher = (_Padding if dynamic_pad else _Batcher)(
        *common, keep_input=keep_input, num_threads=num_threads
    )
    return batcher.build([tensors], name, "batch")


def batch_join(
    tensors_list: Sequence[Example],
    batch_size: TensorLike,
    capacity: int = 32,
    enqueue_many: bool = False,
    shapes: Shapes = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """Like `batch`, with a thread for each of several sources of examples."""
    common = batch_size, capacity, enqueue_many, shapes, allow_smaller_final_batch, shared_name
    batcher = (_Padding if dynamic_pad else _Batcher)(*common)
    return batcher.build(tensors_list, name, "batch_join")


def maybe_batch_join(
    tensors_list: Sequence[Example],
    keep_input: TensorLike,
    batch_size: TensorLike,
    capacity: int = 32,
    enqueue_many: bool = False,
    shapes: Shapes = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """Like `batch_join`, but only of the examples for which `keep_input` is true."""
    common = batch_size, capacity, enqueue_many, shapes, allow_smaller_final_batch, shared_name
    batcher = (_Padding if dynamic_pad else _Batcher)(*common, keep_input=keep_input)
    return batcher.build(tensors_list, name, "batch_join")


def shuffle_batch(
    tensors: Example,
    batch_size: TensorLike,
    capacity: int,
    min_after_dequeue: int,
    num_threads: int = 1,
    seed: int | None = None,
    enqueue_many: bool = False,
    shapes: Shapes = None,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """Return a batch drawn at random from a pool of more than `min_after_dequeue` examples."""
    common = batch_size, capacity, enqueue_many, shapes, allow_smaller_final_batch, shared_name
    batcher = _Shuffling(
        *common, num_threads=num_threads, min_after_dequeue=min_after_dequeue, seed=seed
    )
    return batcher.build([tensors], name, "shuffle_batch")


def maybe_shuffle_batch(
    tensors: Example,
    batch_size: TensorLike,
    capacity: int,
    min_after_dequeue: int,
    keep_input: TensorLike,
    num_threads: int = 1,
    seed: int | None = None,
    enqueue_many: bool = False,
    shapes: Shapes = None,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """Like `shuffle_batch`, but only of the examples for which `keep_input` is true."""
    common = batch_size, capacity, enqueue_many, shapes, allow_smaller_final_batch, shared_name
    batcher = _Shuffling(
        *common,
        keep_input=keep_input,
        num_threads=num_threads,
        min_after_dequeue=min_after_dequeue,
        seed=seed,
    )
    return batcher.build([tensors], name, "shuffle_batch")


def shuffle_batch_join(
    tensors_list: Sequence[Example],
    batch_size: TensorLike,
    capacity: int,
    min_after_dequeue: int,
    seed: int | None = None,
    enqueue_many: bool = False,
    shapes: Shapes = None,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """Like `shuffle_batch`, with a thread for each of several sources of examples."""
    common = batch_size, capacity, enqueue_many, shapes, allow_smaller_final_batch, shared_name
    batcher = _Shuffling(*common, min_after_dequeue=min_after_dequeue, seed=seed)
    return batcher.build(tensors_list, name, "shuffle_batch_join")


def maybe_shuffle_batch_join(
    tensors_list: Sequence[Example],
    batch_size: TensorLike,
    capacity: int,
    min_after_dequeue: int,
    keep_input: TensorLike,
    seed: int | None = None,
    enqueue_many: bool = False,
    shapes: Shapes = None,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """Like `shuffle_batch_join`, but only of the examples for which `keep_input` is true."""
    common = batch_size, capacity, enqueue_many, shapes, allow_smaller_final_batch, shared_name
    batcher = _Shuffling(
        *common, keep_input=keep_input, min_after_dequeue=min_after_dequeue, seed=seed
    )
    return batcher.build(tensors_list, name, "shuffle_batch_join")
