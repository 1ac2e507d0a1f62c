"""The op types that measure the elements of a dataset, and report histograms of them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from time import monotonic
from typing import Any

import numpy as np

from dfgraph.core import forks
from dfgraph.core.traversal import reachable
from dfgraph.ops.data.base import INPUT, Dataset, Typed, dataset_op
from dfgraph.ops.data.deferring import replay
from dfgraph.ops.data.streams import Items
from dfgraph.ops.kit import Array, Context, Dims, Kernel, Tensor, op
from dfgraph.ops.lists.variants import Variant
from dfgraph.ops.queues.handles import MakesResource, Resource, UsesResource, expect
from dfgraph.ops.queues.rows import Element
from dfgraph.ops.strings.elementwise import scalar_item
from dfgraph.ops.summary.common import serialized
from dfgraph_proto import Summary
from dfgraph_writer.histograms import histogram

_TAGGED = f"{INPUT} tag:string"


class Aggregator(Resource):
    """How often each number was measured under each tag."""

    def __init__(self) -> None:
        self._counts: dict[bytes, Counter[int]] = {}
        self._lock = forks.lock()

    def add(self, tag: bytes, number: int) -> None:
        with self._lock:
            self._counts.setdefault(tag, Counter())[number] += 1

    def summary(self) -> Summary:
        summary = Summary()
        with self._lock:
            for tag, counts in self._counts.items():
                summary.value.add(tag=tag, histo=histogram(np.fromiter(counts.elements(), float)))
        return summary


@op("StatsAggregatorHandle", outputs="handle:resource")
class StatsAggregatorHandle(MakesResource):
    def create(self, context: Context) -> Aggregator:
        return Aggregator()


@op("StatsAggregatorSummary", inputs="iterator:resource", outputs="summary:string")
class StatsAggregatorSummary(UsesResource):
    def infer_shape(self, handle: Tensor) -> Dims:
        return ()

    def kernel(self) -> Kernel:
        return lambda handle: serialized(expect(Aggregator, handle).summary())


class _Measured(Dataset):
    """The elements of another dataset. A later one in the pipeline says where the numbers go."""

    def __init__(self, source: Dataset, tag: bytes, measure: Callable[[Element, float], int]):
        def start() -> Items:
            items = source.elements()

            def step() -> Element:
                began, element = monotonic(), next(items)
                if not replay.defers:
                    for aggregator, prefix in reports:
                        aggregator.add(prefix + tag, measure(element, monotonic() - began))
                return element

            return iter(step, None)

        super().__init__(start)
        self.reports = reports = list[tuple[Aggregator, bytes]]()


@dataset_op(LatencyStatsDataset=_TAGGED)
class _Latency(Typed):
    def make(self, context: Context, source: Dataset, tag: Array) -> Dataset:
        return _Measured(source, scalar_item(tag, "tag"), self.measure)

    def measure(self, element: Element, seconds: float) -> int:
        return round(seconds * 1e6)


@dataset_op(BytesProducedStatsDataset=_TAGGED)
class _BytesProduced(_Latency):
    def measure(self, element: Element, seconds: float) -> int:
        """As in TensorFlow, a string counts as a pointer and its characters."""
        arrays = [each for each in element if not isinstance(each, Variant)]
        strings = [x for each in arrays if each.dtype.hasobject for x in each.flat]
        return sum([*(each.nbytes for each in arrays), *map(len, strings)])


@dataset_op(
    SetStatsAggregatorDataset=f"{INPUT} stats_aggregator:resource tag:string counter_prefix:string"
)
class _SetAggregator(Typed):
    def make(self, context: Context, source: Dataset, handle: Any, *prefixes: Array) -> Dataset:
        prefix = scalar_item(prefixes[0], "tag")
        for each in reachable([source], Dataset.sources):
            if isinstance(each, _Measured):
                each.reports.append((expect(Aggregator, handle), prefix and prefix + b"::"))
        return Dataset(source.start, source.columns)
