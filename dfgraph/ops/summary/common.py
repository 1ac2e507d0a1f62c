"""What all summaries share: the form of their output, and how they are named and collected."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager

import numpy as np

from dfgraph.core.building import operands_in
from dfgraph.core.collections import GraphKeys
from dfgraph.ops.kit import Array, Dims, Op, Tensor, TensorLike, name_scope, no_gradient
from dfgraph_proto import Summary

CollectionKeys = Iterable[Hashable] | None


class SummaryOp(Op):
    """An op whose output is one serialized `Summary`."""

    allocates_outputs = True
    grad = no_gradient

    def infer_shape(self, *inputs: Tensor) -> Dims:
        return ()


def serialized(summary: Summary) -> Array:
    """Return a summary as a scalar string tensor."""
    return np.array(summary.SerializeToString(), object)


def clean_name(name: str) -> str:
    """Return `name` with an underscore for each character that a tag cannot hold."""
    return re.sub(r"[^-/\w.]", "_", name).lstrip("/")


@contextmanager
def summary_scope(
    name: str | None, family: str | None, default_name: str, value: TensorLike
) -> Iterator[tuple[str, str]]:
    """Open the name scope of one summary, and yield its tag and the scope."""
    name = default_name if name is None else clean_name(name)
    # A family comes both before and after the outer scopes: TensorBoard groups by the first part.
    prefix = "" if family is None else f"{clean_name(family)}/"
    with name_scope(prefix + name, values=operands_in(value)) as scope:
        yield prefix + scope.rstrip("/"), scope


def collect(summary: Tensor, collections: CollectionKeys) -> Tensor:
    """Add `summary` to `collections`, by default the one that `merge_all` reads, and return it."""
    keys = [GraphKeys.SUMMARIES] if collections is None else collections
    summary.graph.add_to_collections(keys, summary)
    return summary
