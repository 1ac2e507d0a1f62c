"""Summaries that hold a whole tensor, text among them."""

from __future__ import annotations

from typing import Any

from google.protobuf.message import DecodeError

from dfgraph.ops.kit import (
    Array,
    Context,
    DType,
    Kernel,
    Tensor,
    TensorLike,
    apply,
    convert_to_tensor,
    dtypes,
    op,
)
from dfgraph.ops.parsing.serialized import packed_message
from dfgraph.ops.strings.elementwise import scalar_item
from dfgraph.ops.summary.common import CollectionKeys, SummaryOp, collect, serialized, summary_scope
from dfgraph_proto import Summary, SummaryMetadata
from dfgraph_writer.values import as_message


@op("TensorSummary", inputs="tensor:T", outputs="summary:string")
class TensorSummary(SummaryOp):
    """Its attributes are for readers of the graph. The summary names only the node."""

    T: DType
    description: str = ""
    labels: tuple[str, ...] = ()
    display_name: str = ""

    stateful = True  # The node's name is part of the result.

    def bind(self, context: Context) -> Kernel:
        name = context.node.name
        return lambda x: serialized(
            Summary(value=[Summary.Value(node_name=name, tensor=packed_message(x, self.T))])
        )


@op(
    "TensorSummaryV2",
    inputs="tag:string tensor:T serialized_summary_metadata:string",
    outputs="summary:string",
)
class TensorSummaryV2(SummaryOp):
    T: DType

    def kernel(self) -> Kernel:
        def summarize(tag: Array, tensor: Array, encoded: Array) -> Array:
            try:
                metadata = SummaryMetadata.FromString(scalar_item(encoded, "metadata"))
            except DecodeError:
                raise ValueError("the metadata is not a serialized SummaryMetadata") from None
            value = Summary.Value(
                tag=scalar_item(tag, "tag"),
                tensor=packed_message(tensor, self.T),
                metadata=metadata,
            )
            return serialized(Summary(value=[value]))

        return summarize


def tensor_summary(
    name: str,
    tensor: TensorLike,
    summary_description: str | None = None,
    collections: CollectionKeys = None,
    summary_metadata: Any = None,
    family: str | None = None,
    display_name: str | None = None,
) -> Tensor:
    """Return a summary of a whole tensor. `summary_metadata` names the plugin that shows it."""
    metadata = as_message(SummaryMetadata, b"" if summary_metadata is None else summary_metadata)
    if summary_description is not None:
        metadata.summary_description = summary_description
    if display_name is not None:
        metadata.display_name = display_name
    with summary_scope(name, family, "TensorSummary", tensor) as (tag, scope):
        summary = apply(TensorSummaryV2, tag, tensor, metadata.SerializeToString(), name=scope)
        return collect(summary, collections)


def text(name: str, tensor: TensorLike, collections: CollectionKeys = None) -> Tensor:
    """Return a summary of Markdown strings. A vector or a matrix is shown as a table."""
    strings = convert_to_tensor(tensor)
    if strings.dtype.base_dtype is not dtypes.string:
        raise ValueError(f"Expected {strings.name} to hold strings, got {strings.dtype.name}.")
    metadata = SummaryMetadata(plugin_data={"plugin_name": "text"})
    return tensor_summary(name, strings, collections=collections, summary_metadata=metadata)
