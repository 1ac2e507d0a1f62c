"""Sparse tensors, as far as decoders and embeddings need them."""

from __future__ import annotations

from functools import partial

import numpy as np

from dfgraph.backends.onnx.rows.kit import (
    Node,
    Term,
    formula,
    stack,
)
from dfgraph.backends.onnx.rows.scattering import sorted_segments


def to_sparse(values: Term, kept: Term) -> list[Term]:
    """Return the indices, values and shape of a matrix whose kept values have moved to the left."""
    places, counts = kept.NonZero().transpose(1, 0), kept.int64()
    columns = counts.CumSum(np.int64(1), exclusive=1).GatherND(places)
    width = counts.vector(counts.sum(1).shaped((None,)), 0).ReduceMax()
    return [
        stack([places.at(0, 1), columns], 1),
        values.GatherND(places),
        values.vector(values.length(0), width),
    ]


@formula("SparseToDense")
def to_dense(node: Node, indices: Term, shape: Term, values: Term, default: Term) -> Term:
    indices = indices.int64().reshape(-1, shape.length(0))
    return default.expand(shape).ScatterND(indices, values.Expand(indices.shape(0, 1)))


@formula("SparseSegmentSum", "SparseSegmentMean", "SparseSegmentSqrtN")
def sparse_segments(node: Node, data: Term, indices: Term, ids: Term) -> Term:
    rows = data.Gather(indices)
    total = partial(sorted_segments, node._replace(type="SegmentSum"), ids=ids)
    if node.type.endswith("Sum"):
        return total(rows)
    counts = total(rows.constant(1).Expand(rows.shape())).Max(1)
    return total(rows) / (counts if node.type.endswith("Mean") else counts.Sqrt())
