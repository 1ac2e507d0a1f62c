"""Walks that serve every form of a graph. None recurses, so a graph may be of any depth."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from operator import attrgetter
from typing import TypeVar

from dfgraph.core import errors
from dfgraph.core.tensor import Operation, Tensor

_Node = TypeVar("_Node")


def reachable(
    starts: Iterable[_Node], neighbours: Callable[[_Node], Iterable[_Node]]
) -> dict[_Node, None]:
    """Return `starts` and all that `neighbours` leads to, as a set with a repeatable order."""
    found: dict[_Node, None] = {}
    stack = list(starts)
    while stack:
        if (node := stack.pop()) not in found:
            found[node] = None
            stack += neighbours(node)
    return found


def sources_of(operation: Operation) -> list[Operation]:
    """Return the operations that this one takes a tensor from or waits for."""
    return [*[each.op for each in operation.inputs], *operation.control_inputs]


def consumers_of(operation: Operation) -> list[Operation]:
    """Return the operations that take a tensor from this one."""
    return [user for tensor in operation.outputs for user in tensor.consumers()]


def upstream_of(operations: Iterable[Operation], fed: Container[Tensor] = ()) -> list[Operation]:
    """Return `operations` and all that they need, given `fed`, in the order of their creation."""

    def needs(operation: Operation) -> list[Operation]:
        return [*[x.op for x in operation.inputs if x not in fed], *operation.control_inputs]

    return sorted(reachable(operations, needs), key=attrgetter("serial"))


def downstream_of(
    starts: Iterable[_Node],
    ordered: Iterable[_Node],
    predecessors: Callable[[_Node], Iterable[_Node]],
) -> set[_Node]:
    """Return `starts` and all that come after one. `ordered` has each after its predecessors."""
    if found := set(starts):
        for node in ordered:
            if not found.isdisjoint(predecessors(node)):
                found.add(node)
    return found


def in_order(
    nodes: Sequence[_Node], predecessors: Callable[[_Node], Iterable[_Node]]
) -> Iterator[_Node]:
    """Yield each node after its predecessors; of those that are ready, the earliest in `nodes`."""
    position = {node: index for index, node in enumerate(nodes)}
    waiting = [0] * len(nodes)
    followers: list[list[int]] = [[] for _ in nodes]
    for index, node in enumerate(nodes):
        for before in predecessors(node):
            waiting[index] += 1
            followers[position[before]].append(index)
    ready = [index for index, count in enumerate(waiting) if not count]
    while ready:
        index = heapq.heappop(ready)
        yield nodes[index]
        for follower in followers[index]:
            waiting[follower] -= 1
            if not waiting[follower]:
                heapq.heappush(ready, follower)
    if any(waiting):
        raise errors.InvalidArgumentError.of("The graph has a cycle that is not a valid loop.")


def is_back_edge(source_type: str, consumer_type: str = "Merge") -> bool:
    """Whether an edge between nodes of these op types comes from a loop's previous iteration."""
    is_next = source_type in ("NextIteration", "RefNextIteration")
    return is_next and consumer_type in ("Merge", "RefMerge")
