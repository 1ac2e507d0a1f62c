"""Sparse tensors, as far as decoders, embeddings and graph networks need them."""

from __future__ import annotations

from functools import partial

import numpy as np

from dfgraph.backends.onnx.rows.kit import (
    Node,
    Term,
    formula,
    join,
    stack,
)
from dfgraph.backends.onnx.rows.scattering import scatter_rows, sorted_segments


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


@formula("SparseReshape")
def reshape(node: Node, indices: Term, shape: Term, wanted: Term) -> list[Term]:
    wanted = (wanted < 0).Where(shape.ReduceProd() / wanted.Abs().ReduceProd().Max(1), wanted)
    places = (indices * _strides(shape)).sum(1, keep=True)
    return [places / _strides(wanted) % wanted.Max(1), wanted]


def _strides(shape: Term) -> Term:
    axes = shape.length(0).counting()
    later = (axes > axes.unsqueeze(1)).Where(shape.Max(1), 1)
    return later.ReduceProd([1], keepdims=0)


@formula("SparseFillEmptyRows")
def fill_rows(node: Node, indices: Term, values: Term, shape: Term, default: Term) -> list[Term]:
    rows = indices.at(0, 1)
    counts = scatter_rows(rows.constant(0).expand(shape.at(0)), rows, rows * 0 + 1, "add")
    empty = counts.Equal(0).NonZero().transpose(1, 0)
    filled = join([indices, empty.Pad(rows.vector(0, 0, 0, shape.length(0) - 1))], 0)
    # Of equal rows, TopK gives the earlier first.
    _, order = filled.at(0, 1).many("TopK", [None, rows.dtype], filled.shape(0, 1), largest=0)
    values = join([values, default.expand(empty.length(0))], 0).shaped((None,))
    places = order.ScatterElements(order, order.length(0).counting()).cut(0, 0, rows.length(0))
    return [filled.Gather(order), values.Gather(order), counts.Equal(0), places]


@formula("SparseTensorDenseMatMul")
def product(node: Node, indices: Term, values: Term, shape: Term, x: Term) -> Term:
    row, x = int(node.spec.adjoint_a), x.transpose(1, 0) if node.spec.adjoint_b else x
    terms = x.Gather(indices.at(1 - row, 1)) * values.unsqueeze(1)
    zeros = x.constant(0).expand(shape.at(row), x.length(1))
    return scatter_rows(zeros, indices.at(row, 1), terms, "add")
