"""Histograms of how long a pipeline's elements take, and how large they are."""

from __future__ import annotations

from dfgraph.api.data.experimental.transformations import Transformation
from dfgraph.ops.kit import Tensor, TensorLike, apply


class StatsAggregator:
    """Collects the measures of datasets that have it as `experimental_stats.aggregator`."""

    def __init__(self) -> None:
        self._resource = apply("StatsAggregatorHandle")

    def get_summary(self) -> Tensor:
        """Return a summary with a histogram for each tag."""
        return apply("StatsAggregatorSummary", self._resource)


def latency_stats(tag: TensorLike) -> Transformation:
    """Measure the microseconds that each element takes to come."""
    return lambda dataset: dataset.derive("LatencyStatsDataset", tag)


def bytes_produced_stats(tag: TensorLike) -> Transformation:
    """Measure the bytes of each element."""
    return lambda dataset: dataset.derive("BytesProducedStatsDataset", tag)
