"""Rows of labels, prepared for the CTC loss."""

from __future__ import annotations

from dfgraph.ops import array, math
from dfgraph.ops.functional import map_fn
from dfgraph.ops.kit import Tensor, TensorLike, convert_to_tensor, dtypes, name_scope
from dfgraph.ops.naming import named


def collapse_repeated(
    labels: TensorLike, seq_length: TensorLike, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """Return rows with each run of one label as a single label, padded, and their new lengths."""
    with name_scope(name, "collapse_repeated_labels", [labels, seq_length]):
        labels, lengths = convert_to_tensor(labels), convert_to_tensor(seq_length)
        before = array.concat([labels[:, :1] + 1, labels[:, :-1]], 1)
        kept = math.not_equal(labels, before) & array.sequence_mask(lengths, array.shape(labels)[1])
        counts = math.reduce_sum(math.cast(kept, lengths.dtype), 1)
        filled = array.sequence_mask(counts)
        shape = array.shape(filled, out_type=dtypes.int64)
        rows = array.scatter_nd(array.where(filled), array.boolean_mask(labels, kept), shape)
        return named(rows, "Reshape_3"), counts


def ctc_unique_labels(labels: TensorLike, name: str | None = None) -> list[Tensor]:
    """Return the distinct labels of each row, padded, and the index of each label among them."""

    def unique(row: Tensor) -> list[Tensor]:
        distinct, index = array.unique(row)
        padded = array.pad(distinct, [[0, array.size(row) - array.size(distinct)]])
        return [math.cast(padded, dtypes.int64), index]

    with name_scope(name, "ctc_unique_labels", [labels]):
        return list(map_fn(unique, convert_to_tensor(labels), [dtypes.int64, dtypes.int32]))
