"""The op types that make queues, and put elements in and take them out."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from dfgraph.ops.kit import (
    Array,
    Contents,
    Context,
    Dims,
    DType,
    Kernel,
    Tensor,
    constant_int,
    dims,
    dtypes,
)
from dfgraph.ops.lists.elements import scalar_index, with_leading
from dfgraph.ops.queues import buffers, rows
from dfgraph.ops.queues.buffers import Queue
from dfgraph.ops.queues.handles import MakesResource, UsesResource, both_handles, expect
from dfgraph.ops.queues.shuffle_rng import random_words

_HANDLE = "handle:resource"
_GIVEN = "components:Tcomponents..."
_TAKEN = "components:component_types..."


class _MakesQueue(MakesResource):
    component_types: tuple[DType, ...]
    shapes: tuple[Dims, ...] = ()
    capacity: int = -1

    def layout(self) -> tuple[Sequence[DType], Sequence[Dims]]:
        """Return the types of the components, and their shapes or else none."""
        return self.component_types, self.shapes

    def infer_contents(self) -> list[Contents]:
        return [tuple(zip(*self.layout(), strict=False)) or None]


@both_handles("FIFOQueue", outputs=_HANDLE)
class FIFOQueueV2(_MakesQueue):
    def create(self, context: Context) -> Queue:
        return Queue(*self.layout(), self.capacity)


@both_handles("PaddingFIFOQueue", outputs=_HANDLE)
class PaddingFIFOQueueV2(_MakesQueue):
    def create(self, context: Context) -> Queue:
        if not self.shapes or None in self.shapes:
            raise ValueError("a padding queue needs a shape of known rank for each component")
        return buffers.Padding(*self.layout(), self.capacity)


@both_handles("RandomShuffleQueue", outputs=_HANDLE)
class RandomShuffleQueueV2(_MakesQueue):
    min_after_dequeue: int = 0
    seed: int = 0
    seed2: int = 0

    def create(self, context: Context) -> Queue:
        words = random_words(self.seed, self.seed2)
        return buffers.Shuffling(*self.layout(), self.capacity, self.min_after_dequeue, words)


@both_handles("PriorityQueue", outputs=_HANDLE)
class PriorityQueueV2(_MakesQueue):
    component_types: tuple[DType, ...] = ()

    def layout(self) -> tuple[Sequence[DType], Sequence[Dims]]:
        return (dtypes.int64, *self.component_types), self.shapes and ((), *self.shapes)

    def create(self, context: Context) -> Queue:
        return buffers.Prioritized(*self.layout(), self.capacity)


class _Transfer(UsesResource):
    timeout_ms: int = -1

    waits = True

    def queue(self, handle: Any, types: Sequence[DType]) -> Queue:
        if self.timeout_ms != -1:
            raise NotImplementedError("timeout_ms is not supported: use RunOptions.timeout_in_ms")
        queue = expect(Queue, handle)
        if queue.types != types:
            raise ValueError(f"the queue holds the types {queue.types}, not {types}")
        return queue


@both_handles("QueueEnqueue", inputs=f"{_HANDLE} {_GIVEN}")
class QueueEnqueueV2(_Transfer):
    takes_batch: ClassVar[bool] = False

    def bind(self, context: Context) -> Kernel:
        types, skipped = self.input_dtypes[1:], int(self.takes_batch)

        def enqueue(handle: Any, *components: Array) -> None:
            queue = self.queue(handle, types)
            copies = [each.copy() for each in components]  # The caller may change a feed later.
            elements = rows.unbatched(copies) if self.takes_batch else [copies]
            queue.check_shapes([each.shape[skipped:] for each in copies])
            queue.put(elements, context.check_running)

        return enqueue


@both_handles("QueueEnqueueMany", inputs=f"{_HANDLE} {_GIVEN}")
class QueueEnqueueManyV2(QueueEnqueueV2):
    takes_batch = True


@both_handles("QueueDequeue", inputs=_HANDLE, outputs=_TAKEN)
class QueueDequeueV2(_Transfer):
    mutates = True  # So the enqueues of the same run come first.

    def infer_shape(self, handle: Tensor, *_: Tensor) -> list[Dims]:
        shapes = [shape for _, shape in handle.contents or ()]
        return (
            shapes if len(shapes) == len(self.output_dtypes) else [None] * len(self.output_dtypes)
        )

    def bind(self, context: Context) -> Kernel:
        types, poll = self.output_dtypes, context.check_running
        return lambda handle: self.queue(handle, types).get(1, poll)[0]


@both_handles("QueueDequeueMany", inputs=f"{_HANDLE} n:int32", outputs=_TAKEN)
class QueueDequeueManyV2(QueueDequeueV2):
    or_fewer: ClassVar[bool] = False

    def infer_shape(self, handle: Tensor, *counts: Tensor) -> list[Dims]:
        dims.with_rank(counts[0].dims, 0, "n")
        count = constant_int(counts[0])
        if count is not None and count < 0:
            raise ValueError(f"n must not be negative, got {count}")
        size = None if self.or_fewer else count
        return [with_leading(size, shape) for shape in super().infer_shape(handle)]

    def bind(self, context: Context) -> Kernel:
        def dequeue(handle: Any, n: Array) -> list[Array]:
            queue, count = self.queue(handle, self.output_dtypes), scalar_index(n, "n")
            if count < 0:
                raise ValueError(f"n must not be negative, got {count}")
            if not queue.shapes:
                raise ValueError("a queue gives batches only if it was made with `shapes`")
            return queue.batch(queue.get(count, context.check_running, self.or_fewer))

        return dequeue


@both_handles("QueueDequeueUpTo", inputs=f"{_HANDLE} n:int32", outputs=_TAKEN)
class QueueDequeueUpToV2(QueueDequeueManyV2):
    or_fewer = True


@both_handles("QueueClose", inputs=_HANDLE)
class QueueCloseV2(UsesResource):
    cancel_pending_enqueues: bool = False

    mutates = True

    def kernel(self) -> Kernel:
        return lambda handle: expect(Queue, handle).close(self.cancel_pending_enqueues)


@both_handles("QueueSize", inputs=_HANDLE, outputs="size:int32")
class QueueSizeV2(UsesResource):
    def infer_shape(self, handle: Tensor) -> Dims:
        return ()

    def kernel(self) -> Kernel:
        return lambda handle: np.int32(expect(Queue, handle).size())


@both_handles("QueueIsClosed", inputs=_HANDLE, outputs="is_closed:bool")
class QueueIsClosedV2(QueueSizeV2):
    def kernel(self) -> Kernel:
        return lambda handle: np.bool_(expect(Queue, handle).closed)
