"""Running a chain of nodes on large arrays one cache-sized tile at a time, on all the workers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from dfgraph.core import dtypes, workers
from dfgraph.core.errors import OpError
from dfgraph.runtime.interpreter import interpreter
from dfgraph.runtime.ir import PlanGraph, PlanNode, Value
from dfgraph.runtime.passes.fusing import Fuser
from dfgraph_proto.tensors import Array

_TILE_ELEMENTS = 1 << 17
_GUESSED_SIZE = 16  # Of a dimension that is unknown until the run.
_LEAST_PASSES = 4  # Tiles are copied into the result, which a cheaper chain does not repay.


def fuse_chains(ir: PlanGraph) -> None:
    """Join nodes that work on large arrays slice by slice and whose results stay among them."""
    members = [node for node in ir.nodes if node.spec.cost_per_element and _is_large(node)]
    if not members:
        return
    fuser = Fuser(ir)
    for nodes in _chains_among(members, fuser):
        if sum(node.spec.cost_per_element for node in nodes) >= _LEAST_PASSES:
            chain = Chain(nodes)
            fuser.join(nodes, chain.inputs, chain.kernel)
    fuser.finish()


def _chains_among(members: Sequence[PlanNode], fuser: Fuser) -> list[list[PlanNode]]:
    """Divide nodes into groups in which only the last result is used outside."""
    last_of: dict[PlanNode, PlanNode] = {}
    chains: dict[PlanNode, list[PlanNode]] = {}
    for node in reversed(members):
        ends = {last_of.get(user) for user in fuser.users.get(node.outputs[0], ())}
        end = ends.pop() if len(ends) == 1 else None
        last_of[node] = end if end and fuser.can_defer(node, end) else node
        chains.setdefault(last_of[node], []).append(node)
    return [nodes[::-1] for nodes in chains.values()]


def _is_large(node: PlanNode) -> bool:
    is_free = not (node.is_constant or node.backend)
    return is_free and node.outputs[0].dtype in dtypes.FLOAT and _has_large_input(node)


def _has_large_input(node: PlanNode) -> bool:
    for value in node.inputs:
        if math.prod(size or _GUESSED_SIZE for size in value.dims or ()) >= _TILE_ELEMENTS:
            return True
    return False


class Chain:
    """Nodes of which only the last gives a result, with a kernel that runs them tile by tile."""

    def __init__(self, nodes: Sequence[PlanNode]) -> None:
        made = {node.outputs[0] for node in nodes}
        taken = dict.fromkeys(value for node in nodes for value in node.inputs)
        self.inputs: list[Value] = [value for value in taken if value not in made]
        self._specs = [node.spec for node in nodes]
        self._dtype = nodes[-1].outputs[0].dtype.numpy
        self._run = interpreter(nodes, self.inputs, nodes[-1].outputs[:1])

    def _whole(self, inputs: Sequence[Any]) -> Array:
        result: Array = self._run(*inputs)[0]
        return result

    def kernel(self, *inputs: Array) -> Array:
        largest = max(inputs, key=_extent)
        rank = largest.ndim
        axis = next((axis for axis, size in enumerate(largest.shape) if size > 1), rank)
        if largest.size < _TILE_ELEMENTS or any(
            axis >= spec.independent_axes(rank) for spec in self._specs
        ):
            return self._whole(inputs)
        count, back = largest.shape[axis], axis - rank
        sizes = [each.shape[back] if each.ndim >= -back else 1 for each in inputs]
        if not {1, count}.issuperset(sizes):
            return self._whole(inputs)  # The op that cannot broadcast them raises.
        rest = (slice(None),) * (rank - axis - 1)
        outs: dict[None, Array] = {}

        def compute(some: slice) -> None:
            part: Any = (..., some, *rest)
            pieces = [x if size == 1 else x[part] for x, size in zip(inputs, sizes, strict=True)]
            tile = self._whole(pieces)
            if not outs:  # The first tile shows the result's shape.
                shape = (*tile.shape[:axis], count, *tile.shape[axis + 1 :])
                outs.setdefault(None, np.empty(shape, self._dtype))
            outs[None][part] = tile

        threads = workers.threads_for(largest.size)
        rounds = math.ceil(largest.size / _TILE_ELEMENTS / threads)
        try:
            workers.parallel_for(compute, workers.cut(count, threads * rounds))
        except (OpError, ValueError):
            return self._whole(inputs)  # Fails too, and names the real shapes.
        return outs[None]


def _extent(array: Array) -> tuple[int, int]:
    return array.ndim, array.size
