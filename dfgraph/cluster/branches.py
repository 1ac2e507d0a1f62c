"""Which nodes of a plan graph are sure to run together, whichever way its branches go."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from dfgraph.ops.flow.frames import ControlTrigger, Enter, Exit, Merge, Switch
from dfgraph.runtime.ir import PlanNode, Value
from dfgraph.runtime.regions import predicate_of
from dfgraph.runtime.schedule import Frame


class Gate(NamedTuple):
    """One of the ways that a predicate can go."""

    predicate: PlanNode | Value
    side: int
    sides: int = 2


Gates = frozenset[Gate]
"""All of them must be taken for a node to run."""

_OPEN: Gates = frozenset()


def gates_of(frames: Mapping[PlanNode, Frame]) -> dict[PlanNode, Gates]:
    """Return the gates of each node within its loop, given the nodes in order."""
    found: dict[PlanNode, Gates] = {}
    passed_on: dict[PlanNode | Value, Gates] = {}

    def behind(edges: Iterable[PlanNode | Value]) -> Gates:
        return _OPEN.union(*(passed_on.get(edge, _OPEN) for edge in edges))

    for node, frame in frames.items():
        spec = node.spec
        gates = found[node] = behind([*node.inputs, *node.control])
        if isinstance(spec, Enter | ControlTrigger):
            gates = _OPEN
        elif isinstance(spec, Exit):
            gates = _OPEN.union(*(found[each] for each in frame.starts()))
        elif isinstance(spec, Merge):
            gates = _either(node, [behind([value]) for value in node.inputs])
        passed_on[node] = gates
        for side, value in enumerate(node.outputs):
            passed_on[value] = (
                gates | {Gate(predicate_of(node), side, len(node.outputs))}
                if isinstance(spec, Switch)
                else gates
            )
    return found


def _either(merge: PlanNode, choices: list[Gates]) -> Gates:
    shared = frozenset.intersection(*choices)
    if shared in choices:
        return shared
    rest = [gate for gates in choices for gate in gates - shared]
    every_side = {rest[0]._replace(side=side) for side in range(rest[0].sides)}
    is_exhaustive = len(rest) == len(choices) and set(rest) == every_side
    return shared if is_exhaustive else shared | {Gate(merge, 0)}
