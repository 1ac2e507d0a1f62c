"""Sparse and ragged tensors, as far as decoders, embeddings and graph networks need them."""

from __future__ import annotations

from functools import partial

import numpy as np

from dfgraph.backends.onnx.rows.checks import unwrapped
from dfgraph.backends.onnx.rows.kit import (
    Node,
    Term,
    formula,
    join,
    require,
    stack,
)
from dfgraph.backends.onnx.rows.scattering import scatter_rows, sorted_segments

_PARTITIONS = (["ROW_SPLITS"], ["FIRST_DIM_SIZE", "VALUE_ROWIDS"])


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
    indices = unwrapped(indices).int64().reshape(-1, shape.length(0))
    return default.expand(shape).ScatterND(indices, values.Expand(indices.shape(0, 1)))


@formula("SparseSegmentSum", "SparseSegmentMean", "SparseSegmentSqrtN")
def sparse_segments(node: Node, data: Term, indices: Term, ids: Term) -> Term:
    rows = data.Gather(unwrapped(indices))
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
    rows = unwrapped(indices.at(0, 1))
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
    indices = unwrapped(indices)
    terms = x.Gather(indices.at(1 - row, 1)) * values.unsqueeze(1)
    zeros = x.constant(0).expand(shape.at(row), x.length(1))
    return scatter_rows(zeros, indices.at(row, 1), terms, "add")


@formula("RaggedTensorToTensor")
def ragged_to_dense(node: Node, shape: Term, values: Term, default: Term, *parts: Term) -> Term:
    kinds = list(node.spec.row_partition_types)
    require(kinds in _PARTITIONS, "it has several ragged axes")
    splits = parts[0].int64()
    if parts[1:]:
        ids = parts[1].int64()
        counts = scatter_rows(ids.constant(0).expand(splits), ids, ids * 0 + 1, "add")
        splits = counts.CumSum(np.int64(0)).Pad([1, 0])
    sizes = splits.vector(
        splits.length(0) - 1, splits.vector(splits.cut(0, 1) - splits.cut(0, 0, -1), 0).ReduceMax()
    )
    if shape.dims != ():
        inner = np.ravel(shape.known("the shape"))[2:] if shape.dims != (2,) else ()
        fits = all(x in (-1, y) for x, y in zip(inner, (values.dims or ())[1:], strict=False))
        require(fits, "it resizes its values")
        wanted = shape.int64().cut(0, 0, 2)
        sizes = (wanted < 0).Where(sizes, wanted)
    # Rows past the last are empty, and a place past the end of its row takes the default.
    rows, last = sizes.at(0).counting(), splits.length(0) - 1
    starts, ends = (splits.Gather((rows + each).Min(last)).unsqueeze(1) for each in (0, 1))
    places = starts + sizes.at(1).counting()
    table = join([values, default.expand(1, values.shape(1))], 0).shaped(
        values.dims and (None, *values.dims[1:])
    )
    return table.Gather((places < ends).Where(places, values.length(0)))
