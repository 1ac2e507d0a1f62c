"""Which steps of a draft are sure to run together, whichever way its branches go."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from dfgraph.ops.basic import Identity
from dfgraph.ops.flow.frames import ControlTrigger, Enter, Exit, Merge, Switch
from dfgraph.runtime.ir import Step, Value
from dfgraph.runtime.schedule import Frame


class Gate(NamedTuple):
    """One of the ways that a predicate can go."""

    predicate: Step | Value
    side: int
    sides: int = 2


Gates = frozenset[Gate]
"""All of them must be taken for a step to run."""

_OPEN: Gates = frozenset()


def gates_of(frames: Mapping[Step, Frame]) -> dict[Step, Gates]:
    """Return the gates of each step within its loop, given the steps in order."""
    found: dict[Step, Gates] = {}
    passed_on: dict[Step | Value, Gates] = {}

    def behind(edges: Iterable[Step | Value]) -> Gates:
        return _OPEN.union(*(passed_on.get(edge, _OPEN) for edge in edges))

    for step, frame in frames.items():
        spec = step.spec
        gates = found[step] = behind([*step.inputs, *step.control])
        if isinstance(spec, Enter | ControlTrigger):
            gates = _OPEN
        elif isinstance(spec, Exit):
            gates = _OPEN.union(*(found[each] for each in frame.enters))
        elif isinstance(spec, Merge):
            gates = _either(step, [behind([value]) for value in step.inputs])
        passed_on[step] = gates
        for side, value in enumerate(step.outputs):
            passed_on[value] = (
                gates | {Gate(_predicate(step), side, len(step.outputs))}
                if isinstance(spec, Switch)
                else gates
            )
    return found


def _predicate(switch: Step) -> Step | Value:
    """Return what stands for the truth that a `Switch` tests. A variable's may change meanwhile."""
    value = switch.inputs[1]
    while value.step is not None and isinstance(value.step.spec, Identity):
        value = value.step.inputs[0]
    return switch if value.dtype.is_ref else value


def _either(merge: Step, choices: list[Gates]) -> Gates:
    shared = frozenset.intersection(*choices)
    if shared in choices:
        return shared
    rest = [gate for gates in choices for gate in gates - shared]
    every_side = {rest[0]._replace(side=side) for side in range(rest[0].sides)}
    is_exhaustive = len(rest) == len(choices) and set(rest) == every_side
    return shared if is_exhaustive else shared | {Gate(merge, 0)}
