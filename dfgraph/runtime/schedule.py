"""The order of a run: steps grouped into their loops, with updates of state put off."""

from __future__ import annotations

from collections.abc import Iterator

from dfgraph.core.errors import OpError
from dfgraph.core.tasks import Task
from dfgraph.ops.flow.frames import Enter, Exit
from dfgraph.runtime import waiting
from dfgraph.runtime.ir import Draft, Step, in_order
from dfgraph.runtime.node_errors import error_at_node
from dfgraph_proto.limits import LimitError, limits


class Frame:
    """The top level of a run, or one loop. Its `Enter` steps belong to the frame around it."""

    def __init__(self, parent: Frame | None) -> None:
        self.parent = parent
        self.depth: int = 0 if parent is None else parent.depth + 1
        self.units: list[Unit] = []
        self.enters: list[Step] = []
        self.loops: dict[str, Frame] = {}
        self.mutates = False
        self.tasks: list[tuple[Task, list[Unit]]] = []
        """The units again, if they must be able to pass one that waits."""

    def walk(self) -> Iterator[tuple[Step, Frame]]:
        """Yield every step in order, those of inner loops too, with the frame that it is in."""
        for unit in self.units:
            if isinstance(unit, Frame):
                yield from unit.walk()
            else:
                yield unit, self


Unit = Step | Frame


def schedule(draft: Draft) -> Frame:
    """Return the top frame, with the units of every frame in the order to run them.

    A step that changes state runs only when nothing else can. So whatever does not wait for an
    update sees the value from before it, as programs expect of `run([loss, train])`.
    """
    top = Frame(None)
    may_wait: set[Unit] = {step for step in draft.steps if waiting.waits(step)}
    if not may_wait and not any(
        step.spec.mutates or isinstance(step.spec, Enter | Exit) for step in draft.steps
    ):
        top.units += draft.steps
        return top
    frames = [top]
    home: dict[Step, Frame] = {}
    seen_from: dict[Step, Frame] = {}  # The frame that a step's outputs are in.
    for step in draft.steps:
        try:
            frame = home[step] = _frame_of(step, seen_from, top)
            seen_from[step] = _cross(step, frame, frames)
        except (LimitError, OpError, ValueError) as error:
            raise error_at_node(error, step.source) from None
        frame.units.append(step)
        outer: Frame | None = frame
        while step.spec.mutates and outer is not None:
            outer.mutates, outer = True, outer.parent
    for end in (*draft.targets, *(value.step for value in draft.fetches)):
        if end is not None and seen_from[end] is not top:
            raise error_at_node(
                ValueError("What is inside a while loop cannot be fetched."), end.source
            )

    def predecessors(unit: Unit) -> list[Unit]:
        if isinstance(unit, Frame):
            return list(unit.enters)
        return [
            home[before] if isinstance(before.spec, Exit) else before
            for before in unit.predecessors()
            if not isinstance(before.spec, Enter)
        ]

    for frame in reversed(frames):
        by_urgency = sorted(frame.units, key=_mutates)
        frame.units = list(in_order(by_urgency, predecessors))
        if not may_wait.isdisjoint(frame.units):
            may_wait.add(frame)
            frame.tasks = waiting.cut(frame.units, may_wait, predecessors)
    return top


def _mutates(unit: Unit) -> bool:
    return unit.mutates if isinstance(unit, Frame) else unit.spec.mutates


def _frame_of(step: Step, seen_from: dict[Step, Frame], top: Frame) -> Frame:
    frames = {seen_from[before] for before in step.predecessors()}
    if len(frames) > 1:
        raise ValueError("The inputs come from different while loops, or from in and outside one.")
    frame = frames.pop() if frames else top
    if frame is not top and any(x.step is None and x.constant is None for x in step.inputs):
        raise ValueError("What is inside a while loop cannot be fed.")
    return frame


def _cross(step: Step, frame: Frame, frames: list[Frame]) -> Frame:
    """Return the frame that the outputs of `step` are in, making it if it is a new loop."""
    if isinstance(step.spec, Exit):
        if frame.parent is None:
            raise ValueError("Exit is not inside a while loop.")
        return frame.parent
    if not isinstance(step.spec, Enter):
        return frame
    if step.spec.frame_name not in frame.loops:
        limits.check("loop_nesting", frame.depth + 1, "the nesting of while loops")
        frames.append(frame.loops.setdefault(step.spec.frame_name, Frame(frame)))
        frame.units.append(frames[-1])
    loop = frame.loops[step.spec.frame_name]
    loop.enters.append(step)
    return loop
