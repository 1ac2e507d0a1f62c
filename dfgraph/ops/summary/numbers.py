"""Summaries of numbers: scalars and histograms."""

from __future__ import annotations

import numpy as np

from dfgraph.core.building import operands_in
from dfgraph.ops.kit import (
    Array,
    DType,
    Kernel,
    Tensor,
    TensorLike,
    apply,
    dims,
    dtypes,
    name_scope,
    one_of,
    op,
)
from dfgraph.ops.strings.elementwise import scalar_item
from dfgraph.ops.summary.common import CollectionKeys, SummaryOp, collect, serialized, summary_scope
from dfgraph_proto import Summary
from dfgraph_writer.histograms import histogram as count_into_buckets


@op("ScalarSummary", inputs="tags:string values:T", outputs="summary:string")
class ScalarSummary(SummaryOp):
    T: DType = one_of(dtypes.REAL)

    def kernel(self) -> Kernel:
        def summarize(tags: Array, values: Array) -> Array:
            if tags.shape != values.shape:
                raise ValueError(
                    "tags and values must have the same shape, "
                    f"got {dims.show(tags.shape)} and {dims.show(values.shape)}"
                )
            summary = Summary()
            for tag, number in zip(tags.flat, values.astype(np.float32).flat, strict=True):
                summary.value.add(tag=tag, simple_value=float(number))
            return serialized(summary)

        return summarize


def scalar(
    name: str, tensor: TensorLike, collections: CollectionKeys = None, family: str | None = None
) -> Tensor:
    """Return a summary of one number, tagged with the name of its node."""
    with summary_scope(name, family, "ScalarSummary", tensor) as (tag, scope):
        return collect(apply(ScalarSummary, tag, tensor, name=scope), collections)


def scalar_summary(
    tags: TensorLike,
    values: TensorLike,
    collections: CollectionKeys = None,
    name: str | None = None,
) -> Tensor:
    """Return a summary of `values` under `tags`, which are used as they are. The 0.x form."""
    with name_scope(name, "ScalarSummary", operands_in([tags, values])) as scope:
        return collect(apply(ScalarSummary, tags, values, name=scope), collections)


@op("HistogramSummary", inputs="tag:string values:T", outputs="summary:string")
class HistogramSummary(SummaryOp):
    T: DType = one_of(dtypes.REAL, dtypes.float32)

    def kernel(self) -> Kernel:
        def summarize(tag: Array, values: Array) -> Array:
            value = Summary.Value(tag=scalar_item(tag, "tag"), histo=count_into_buckets(values))
            if value.histo.num != values.size:  # Only finite values are counted.
                found = "Nan" if np.isnan(values).any() else "Infinity"
                raise ValueError(f"{found} in summary histogram for: {value.tag}")
            return serialized(Summary(value=[value]))

        return summarize


def histogram(
    name: str, values: TensorLike, collections: CollectionKeys = None, family: str | None = None
) -> Tensor:
    """Return a summary of the distribution of `values`, which must be finite."""
    with summary_scope(name, family, "HistogramSummary", values) as (tag, scope):
        return collect(apply(HistogramSummary, tag, values, name=scope), collections)


def histogram_summary(
    tag: TensorLike, values: TensorLike, collections: CollectionKeys = None, name: str | None = None
) -> Tensor:
    """Return a histogram of `values` under `tag`, which is used as it is. The 0.x form."""
    with name_scope(name, "HistogramSummary", operands_in([tag, values])) as scope:
        return collect(apply(HistogramSummary, tag, values, name=scope), collections)
