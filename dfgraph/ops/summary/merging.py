"""Merging summaries, so that one fetch gives them all."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

from google.protobuf.message import DecodeError

from dfgraph.core.building import operands_in
from dfgraph.core.collections import GraphKeys
from dfgraph.core.default_graph import get_collection
from dfgraph.ops.kit import Array, Kernel, Tensor, TensorLike, apply, name_scope, op
from dfgraph.ops.summary.common import CollectionKeys, SummaryOp, clean_name, collect, serialized
from dfgraph_proto import Summary


@op("MergeSummary", inputs="inputs:N*string", outputs="summary:string")
class MergeSummary(SummaryOp):
    def infer_shape(self, *inputs: Tensor) -> tuple[()]:
        if not inputs:
            raise ValueError("expected at least one summary to merge, got none")
        return ()

    def kernel(self) -> Kernel:
        def merge_all_inputs(*inputs: Array) -> Array:
            merged = Summary()
            try:
                for summaries in inputs:
                    for encoded in summaries.flat:
                        merged.MergeFromString(encoded)
            except DecodeError:
                raise ValueError("an input is not a serialized Summary") from None
            tags = set()
            for value in merged.value:
                if value.tag and value.tag in tags:
                    raise ValueError(f"Duplicate tag {value.tag} found in summary inputs")
                tags.add(value.tag)
            return serialized(merged)

        return merge_all_inputs


def merge(
    inputs: Iterable[TensorLike], collections: CollectionKeys = None, name: str | None = None
) -> Tensor:
    """Return one summary with the values of all `inputs`, whose tags must differ."""
    summaries = list(inputs)
    name = None if name is None else clean_name(name)
    with name_scope(name, "Merge", operands_in(summaries)):
        return collect(apply(MergeSummary, summaries, name=name), collections or ())


def merge_all(
    key: Hashable = GraphKeys.SUMMARIES, scope: str | None = None, name: str | None = None
) -> Tensor | None:
    """Merge the summaries in a collection of the default graph. Return None if it has none."""
    summaries = get_collection(key, scope)
    return merge(summaries, name=name) if summaries else None


def merge_summary(
    inputs: Iterable[TensorLike], collections: CollectionKeys = None, name: str | None = None
) -> Tensor:
    """The 0.x form of `summary.merge`."""
    summaries = list(inputs)
    with name_scope(name, "MergeSummary", operands_in(summaries)):
        return collect(apply(MergeSummary, summaries, name=name), collections or ())


def merge_all_summaries(key: Hashable = GraphKeys.SUMMARIES) -> Tensor | None:
    """The 0.x form of `summary.merge_all`."""
    summaries = get_collection(key)
    return merge_summary(summaries) if summaries else None
