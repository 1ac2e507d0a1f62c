"""Reductions, scans and searches along axes."""

from __future__ import annotations

from typing import Any

import numpy as np

from dfgraph.backends.onnx.rows.kit import (
    Node,
    Term,
    Wire,
    dtypes,
    formula,
    formulas,
)
from dfgraph.backends.onnx.rows.slicing import flipped

_REDUCERS = {"Sum": "ReduceSum", "Prod": "ReduceProd", "Max": "ReduceMax", "Min": "ReduceMin"}


def _reduced(node: Node, op_type: str, x: Term, axes: Term) -> Term:
    if axes.value is None:
        return x.add(
            op_type, x, x.vector(axes), keepdims=node.spec.keep_dims, noop_with_empty_axes=1
        )
    chosen = sorted({axis % x.rank if x.dims else axis for axis in axes.value.ravel().tolist()})
    return x.add(op_type, x, chosen, keepdims=node.spec.keep_dims) if chosen else x


@formula(*_REDUCERS)
def reduction(node: Node, x: Term, axes: Term) -> Term:
    if node.type in ("Sum", "Prod") and x.dtype.is_integer:
        x = x.int64()  # ONNX Runtime would saturate where TensorFlow wraps around.
    return _reduced(node, _REDUCERS[node.type], x, axes)


@formula("Mean")
def mean(node: Node, x: Term, axes: Term) -> Term:
    if x.dtype.is_floating and 0 not in (x.dims or ()):
        return _reduced(node, "ReduceMean", x, axes)
    total = _reduced(node, "ReduceSum", x if x.dtype.is_floating else x.int64(), axes)
    count = x.count() / total.count().Max(1)
    return total / (count.to(x.dtype) if x.dtype.is_floating else count.Max(1))


@formula("All", "Any")
def logical(node: Node, x: Term, axes: Term) -> Term:
    if node.type == "Any":
        return _reduced(node, "ReduceSum", x.to(dtypes.float32), axes) > 0
    return _reduced(node, "ReduceSum", (~x).to(dtypes.float32), axes).Equal(0)


@formula("EuclideanNorm")
def euclidean_norm(node: Node, x: Term, axes: Term) -> Term:
    return _reduced(node, "ReduceSum", x * x, axes).Sqrt()


@formula("Cumsum")
def cumsum(node: Node, x: Term, axis: Term) -> Term:
    return x.CumSum(axis, exclusive=node.spec.exclusive, reverse=node.spec.reverse)


def _log_add_exp(x: Term, y: Term) -> Term:
    top = x.Max(y)
    return top.IsInf().Where(top, top + (1 + (-(x - y).Abs()).Exp()).Log())


@formula("Cumprod", "CumulativeLogsumexp")
def scan(node: Node, x: Term, axis: Term) -> Term:
    """Each pass combines elements twice as far apart as the last one did."""
    along, is_product = axis.axis(), node.type == "Cumprod"
    size = x.length(along)

    def shifted(x: Term, by: Any) -> Term:
        return x.Pad(x.vector(by, 0), 1 if is_product else -np.inf, [along]).cut(along, 0, size)

    def double(index: Wire, *wires: Wire) -> list[Wire]:
        y, gap = Term(x.out, wires[0]), Term(x.out, wires[1])
        y = y * shifted(y, gap) if is_product else _log_add_exp(y, shifted(y, gap))
        return [(gap * 2 < size).wire, y.wire, (gap * 2).wire]

    back = x.vector(*[along] * node.spec.reverse)
    first = shifted(flipped(x, back), 1) if node.spec.exclusive else flipped(x, back)
    last, _ = x.out.loop(None, (size > 1).wire, [first.wire, size.constant(1).wire], double)
    return flipped(Term(x.out, last), back)


@formula("ArgMax", "ArgMin")
def arg_extreme(node: Node, x: Term, axis: Term) -> Term:
    along = axis.axis()
    return x.add(node.type, x, axis=along % x.rank if x.dims else along, keepdims=0)


def top(x: Term, count: Any, axis: int = -1, largest: bool = True) -> list[Term]:
    """Return the largest values in order and their indices. Of equal values the first wins."""
    return x.many("TopK", [None, dtypes.int64], x.vector(count), axis=axis, largest=largest)


@formula("TopK", "TopKV2")
def top_k(node: Node, x: Term, count: Term | None = None) -> list[Term]:
    return top(x, count or node.spec.k)


@formula("ApproxTopK")
def approximate_top_k(node: Node, x: Term) -> list[Term]:
    return top(x, node.spec.k, node.spec.reduction_dimension, node.spec.is_max_k)


@formula("NthElement")
def nth_element(node: Node, x: Term, n: Term) -> Term:
    return top(x, n + 1, largest=node.spec.reverse)[0].at(-1, -1)


@formula("InTopK", "InTopKV2")
def in_top_k(node: Node, scores: Term, targets: Term, count: Term | None = None) -> Term:
    targets, classes = targets.int64(), scores.length(1)
    own = scores.GatherElements(targets.Clip(0, classes - 1).unsqueeze(1), axis=1)
    is_valid = (targets >= 0) & (targets < classes) & (scores * 0).sum(1).Equal(0)
    return is_valid & ((scores > own).int64().sum(1) < (count.int64() if count else node.spec.k))


@formula("Bucketize")
def bucketize(node: Node, x: Term) -> Term:
    x = x if x.dtype.is_floating else x.to(dtypes.float32)
    return len(node.spec.boundaries) - (
        x.unsqueeze(-1) < x.constant(node.spec.boundaries)
    ).int64().sum(-1)


@formula("BoostedTreesBucketize")
def bucketize_each(node: Node, *inputs: Term) -> list[Term]:
    features, boundaries = inputs[: len(inputs) // 2], inputs[len(inputs) // 2 :]
    return [
        (~(x.reshape(-1, 1) <= ends.cut(0, 0, -1))).int64().sum(1)
        for x, ends in zip(features, boundaries, strict=True)
    ]


formulas(
    LowerBound=lambda rows, x: (rows.unsqueeze(1) < x.unsqueeze(2)).int64().sum(2),
    UpperBound=lambda rows, x: (~(x.unsqueeze(2) < rows.unsqueeze(1))).int64().sum(2),
)
