"""Queues, which hold tensors between runs and threads."""

from dfgraph.ops.queues.accumulators import ConditionalAccumulator, SparseConditionalAccumulator
from dfgraph.ops.queues.classes import (
    FIFOQueue,
    PaddingFIFOQueue,
    PriorityQueue,
    QueueBase,
    RandomShuffleQueue,
)

__all__ = [
    "ConditionalAccumulator",
    "FIFOQueue",
    "PaddingFIFOQueue",
    "PriorityQueue",
    "QueueBase",
    "RandomShuffleQueue",
    "SparseConditionalAccumulator",
]
