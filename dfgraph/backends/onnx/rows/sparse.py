"""Between sparse and dense tensors."""

from __future__ import annotations

import numpy as np

from dfgraph.backends.onnx.rows.kit import (
    Node,
    Term,
    formula,
    stack,
)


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
