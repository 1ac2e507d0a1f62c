"""Ops that decide, such as `ArgMax`. At a near tie, rounding can change their results wholly."""

from __future__ import annotations

from collections.abc import Container, Sequence
from contextlib import suppress

from dfgraph.autodiff.frames import Place, Places
from dfgraph.core.callees import with_callees
from dfgraph.core.graph import Graph
from dfgraph.core.tensor import Operation, Tensor
from dfgraph.core.traversal import consumers_of, reachable, upstream_of
from dfgraph.formats.endpoints.inner import open_calls

_DECISIONS = (
    *("ArgMax", "ArgMin", "TopK", "NonMaxSuppression", "CombinedNonMaxSuppression", "CTC"),
    *("Greater", "Less", "Round", "Rint", "Floor", "Ceil", "Sign", "Bucketize", "FakeQuant"),
    *("QuantizeV2", "QuantizeAndDequantize"),
)


def scores_behind(
    outputs: Sequence[Tensor], original: Graph, fed: Container[str]
) -> list[list[str]]:
    """Return the names of the floats that are decided on, in stages that need only earlier ones.

    They are tensors that `original` has too, outside of loops and branches.
    """
    places = Places()

    def is_score(x: Tensor) -> bool:
        is_array = x.dtype.is_floating and x.dims != () and "TensorArray" not in x.op.type
        return is_array and places.of(x) == Place() and has_node(original, x.op.name)

    nodes = upstream_of([each.op for each in outputs])
    taken = [x for node in nodes if any(map(_decides, with_callees([node]))) for x in node.inputs]
    floats = [x for x in taken if x.dtype.is_floating or x.dtype.is_handle]
    found = reachable(floats, lambda x: () if is_score(x) else x.op.inputs)
    left, stages = [x for x in found if x.op.inputs and x.name not in fed and is_score(x)], []
    while left:
        later = reachable([y for x in left for y in x.consumers()], consumers_of)
        stages.append([x.name for x in left if x.op not in later])
        left = [x for x in left if x.op in later]
    return stages


def has_node(graph: Graph, name: str) -> bool:
    """Whether a user can name this node, which may lie within a call."""
    with suppress(ValueError):
        open_calls(graph, name)
    return name in graph.operations


def _decides(node: Operation) -> bool:
    if node.type == "Cast":
        return node.inputs[0].dtype.is_floating and not node.outputs[0].dtype.is_floating
    return node.type.startswith(_DECISIONS)
