"""Which arrays a run owns outright, and so may overwrite or hand to the caller uncopied."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from dfgraph.core import dims
from dfgraph.runtime.ir import PlanGraph, PlanNode, Value
from dfgraph.runtime.schedule import Frame

_WORTH_REUSING = 1 << 12  # Elements. For fewer, allocation costs less than the attempt.


def private_values(ir: PlanGraph) -> set[Value]:
    """Return the values that are new arrays of which no node keeps a view."""
    made = {
        value
        for node in ir.nodes
        if node.spec.allocates_outputs and not node.is_constant
        for value in node.outputs
    }
    return made.difference(
        value for node in ir.nodes if not node.spec.allocates_outputs for value in node.inputs
    )


def owned_fetches(ir: PlanGraph, private: set[Value]) -> list[bool]:
    """Say for each fetch whether the caller may have the array itself."""
    counts = Counter(ir.fetches)
    return [value in private and counts[value] == 1 for value in ir.fetches]


def reuse_dead_inputs(ir: PlanGraph, top: Frame, private: set[Value]) -> None:
    """Let each node that is the last to read a private array write its result there."""
    read_later = {*ir.fetches, *_read_in_any_order(top)}
    for node, _ in reversed(list(top.walk())):
        for position, value in enumerate(node.inputs):
            if value in private and value not in read_later and _can_hold(value, node):
                node.kernel = node.spec.kernel_in_place(position)
                break
        read_later.update(node.inputs)


def _read_in_any_order(frame: Frame) -> Iterator[Value]:
    """Yield the values that several tasks read."""
    reader: dict[Value, int] = {}
    for index, (_, units) in enumerate(frame.tasks):
        for value in (x for unit in units if isinstance(unit, PlanNode) for x in unit.inputs):
            if reader.setdefault(value, index) != index:
                yield value
    for loop in frame.loops.values():
        yield from _read_in_any_order(loop)


def _can_hold(value: Value, node: PlanNode) -> bool:
    if node.kernel is not None or len(node.outputs) != 1:
        return False
    size, result = dims.product(value.dims), node.outputs[0]
    large = size is None or size >= _WORTH_REUSING
    return large and value.dtype is result.dtype and value.dims == result.dims
