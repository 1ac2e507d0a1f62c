"""Which arrays a run owns outright, and so may overwrite or hand to the caller uncopied."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from dfgraph.core import dims
from dfgraph.runtime.ir import Draft, Step, Value
from dfgraph.runtime.schedule import Frame

_WORTH_REUSING = 1 << 12  # Elements. For fewer, allocation costs less than the attempt.


def private_values(draft: Draft) -> set[Value]:
    """Return the values that are new arrays of which no step keeps a view."""
    made = {
        value
        for step in draft.steps
        if step.spec.allocates_outputs and not step.is_constant
        for value in step.outputs
    }
    return made.difference(
        value for step in draft.steps if not step.spec.allocates_outputs for value in step.inputs
    )


def owned_fetches(draft: Draft, private: set[Value]) -> list[bool]:
    """Say for each fetch whether the caller may have the array itself."""
    counts = Counter(draft.fetches)
    return [value in private and counts[value] == 1 for value in draft.fetches]


def reuse_dead_inputs(draft: Draft, top: Frame, private: set[Value]) -> None:
    """Let each step that is the last to read a private array write its result there."""
    read_later = {*draft.fetches, *_read_in_any_order(top)}
    for step, _ in reversed(list(top.walk())):
        for position, value in enumerate(step.inputs):
            if value in private and value not in read_later and _can_hold(value, step):
                step.kernel = step.spec.kernel_in_place(position)
                break
        read_later.update(step.inputs)


def _read_in_any_order(frame: Frame) -> Iterator[Value]:
    """Yield the values that several tasks read."""
    reader: dict[Value, int] = {}
    for index, (_, units) in enumerate(frame.tasks):
        for value in (x for unit in units if isinstance(unit, Step) for x in unit.inputs):
            if reader.setdefault(value, index) != index:
                yield value
    for loop in frame.loops.values():
        yield from _read_in_any_order(loop)


def _can_hold(value: Value, step: Step) -> bool:
    if step.kernel is not None or len(step.outputs) != 1:
        return False
    size, result = dims.product(value.dims), step.outputs[0]
    large = size is None or size >= _WORTH_REUSING
    return large and value.dtype is result.dtype and value.dims == result.dims
