"""Reductions, scans and searches along axes."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from dfgraph.backends.onnx.rows.checks import keeping_nan
from dfgraph.backends.onnx.rows.integers import exact_product, exact_sum
from dfgraph.backends.onnx.rows.kit import (
    Node,
    Term,
    Wire,
    dtypes,
    formula,
    formulas,
)
from dfgraph.backends.onnx.rows.origins import is_never_empty, shares_nan
from dfgraph.backends.onnx.rows.slicing import flipped


def _reducer(node: Node, axes: Term) -> Callable[..., Term]:
    def reduced(op_type: str, x: Term, keep: bool = node.spec.keep_dims) -> Term:
        if axes.value is None:
            return x.add(op_type, x, x.vector(axes), keepdims=keep, noop_with_empty_axes=1)
        chosen = sorted({axis % x.rank if x.dims else axis for axis in axes.value.ravel().tolist()})
        return x.add(op_type, x, chosen, keepdims=keep) if chosen else x

    return reduced


@formula("Sum", "Prod")
def sum_or_product(node: Node, x: Term, axes: Term) -> Term:
    if x.dtype.is_integer:
        return (exact_sum if node.type == "Sum" else exact_product)(x, _reducer(node, axes))
    return _reducer(node, axes)(f"Reduce{node.type}", x)


@formula("Max", "Min")
def extreme(node: Node, x: Term, axes: Term) -> Term:
    reduced = _reducer(node, axes)
    result = reduced(f"Reduce{node.type}", x)
    return keeping_nan(node.type, result, x, partial(reduced, "ReduceSum"))


@formula("Mean")
def mean(node: Node, x: Term, axes: Term) -> Term:
    reduced = _reducer(node, axes)
    if x.dtype.is_floating and x.dims is not None and 0 not in x.dims and axes.value is not None:
        result = reduced("ReduceMean", x)
        if not (unsure := [i % x.rank for i in axes.value.flat if not is_never_empty(x, i)]):
            return result
        return x.count(min(unsure), max(unsure) + 1).to(dtypes.bool).Where(result, np.nan)
    total = reduced("ReduceSum", x) if x.dtype.is_floating else exact_sum(x, reduced)
    count = x.count() / total.count().Max(1)
    return total / (count.to(x.dtype) if x.dtype.is_floating else count.Max(1))


@formula("All", "Any")
def logical(node: Node, x: Term, axes: Term) -> Term:
    if node.type == "Any":
        return _reducer(node, axes)("ReduceSum", x.to(dtypes.float32)) > 0
    return _reducer(node, axes)("ReduceSum", (~x).to(dtypes.float32)).Equal(0)


@formula("EuclideanNorm")
def euclidean_norm(node: Node, x: Term, axes: Term) -> Term:
    return _reducer(node, axes)("ReduceSum", x * x).Sqrt()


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
    if x.dtype.is_floating and not shares_nan(x, along):  # TensorFlow passes over NaN.
        x = x.IsNaN().Where(-np.inf if node.type == "ArgMax" else np.inf, x)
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
