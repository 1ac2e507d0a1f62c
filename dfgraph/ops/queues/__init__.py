"""Queues, which hold tensors between runs and threads."""

from dfgraph.ops.queues import staging  # noqa: F401
from dfgraph.ops.queues.accumulators import (
    ConditionalAccumulator,
    ConditionalAccumulatorBase,
    SparseConditionalAccumulator,
)
from dfgraph.ops.queues.classes import (
    FIFOQueue,
    PaddingFIFOQueue,
    PriorityQueue,
    QueueBase,
    RandomShuffleQueue,
)
from dfgraph.ops.queues.mutexes import CriticalSection

__all__ = [
    "ConditionalAccumulator",
    "ConditionalAccumulatorBase",
    "CriticalSection",
    "FIFOQueue",
    "PaddingFIFOQueue",
    "PriorityQueue",
    "QueueBase",
    "RandomShuffleQueue",
    "SparseConditionalAccumulator",
]
