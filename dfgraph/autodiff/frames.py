"""Where in its loops and branches each tensor lives.

This is read from the edges alone, so imported graphs are differentiated like built ones.
"""

from __future__ import annotations

from typing import NamedTuple

from dfgraph.core.traversal import is_back_edge
from dfgraph.ops.flow.frames import Enter, Exit, LoopCond, Merge, Switch
from dfgraph.ops.kit import Operation, Tensor


class Place(NamedTuple):
    """The loops around a tensor and, within the innermost, the predicates that let it exist."""

    frames: tuple[str, ...] = ()
    branches: tuple[tuple[Tensor, int], ...] = ()

    def depth(self) -> tuple[int, int]:
        return len(self.frames), len(self.branches)


def is_loop_switch(operation: Operation) -> bool:
    return isinstance(operation.spec, Switch) and isinstance(operation.inputs[1].op.spec, LoopCond)


def entry_of(switch: Operation) -> Operation:
    """Return the `Enter` of the loop variable that passes through `switch`."""
    for tensor in switch.inputs[0].op.inputs:
        if isinstance(tensor.op.spec, Enter):
            return tensor.op
    raise ValueError(f"{switch.name!r} is not part of a well-formed while loop.")


class Places:
    """Finds places, and remembers them."""

    def __init__(self) -> None:
        self._known: dict[Operation, Place] = {}

    def of(self, tensor: Tensor) -> Place:
        stack = [tensor.op]
        while stack:
            if stack[-1] in self._known:
                stack.pop()
            elif missing := [each for each in _sources(stack[-1]) if each not in self._known]:
                stack += missing
            else:
                operation = stack.pop()
                self._known[operation] = self._derive(operation)
        return self._of_known(tensor)

    def _of_known(self, tensor: Tensor) -> Place:
        operation = tensor.op
        place = self._known[operation]
        if isinstance(operation.spec, Switch) and not is_loop_switch(operation):
            side = (operation.inputs[1], tensor.value_index)
            return Place(place.frames, (*place.branches, side))
        return place

    def _derive(self, operation: Operation) -> Place:
        spec = operation.spec
        if isinstance(spec, Exit):
            return self._of_inputs(entry_of(operation.inputs[0].op))
        place = self._of_inputs(operation)
        if isinstance(spec, Enter):
            return Place((*place.frames, spec.frame_name))
        return Place(place.frames, place.branches[:-1]) if isinstance(spec, Merge) else place

    def _of_inputs(self, operation: Operation) -> Place:
        places = [self._of_known(x) for x in operation.inputs if not is_back_edge(x.op.type)]
        places += [self._known[each] for each in operation.control_inputs]
        return max(places, key=Place.depth, default=Place())


def _sources(operation: Operation) -> list[Operation]:
    producers = [each.op for each in operation.inputs if not is_back_edge(each.op.type)]
    return [*producers, *operation.control_inputs]
