"""The order of a run: nodes grouped into their loops, with updates of state put off."""

from __future__ import annotations

from collections.abc import Iterator

from dfgraph.core.errors import OpError
from dfgraph.core.tasks import Task
from dfgraph.core.traversal import in_order
from dfgraph.ops.flow.frames import Enter, Exit
from dfgraph.runtime import waiting
from dfgraph.runtime.ir import PlanGraph, PlanNode
from dfgraph.runtime.node_errors import error_at_node
from dfgraph_proto.limits import LimitError, limits


class Frame:
    """The top level of a run, or one loop. Its `Enter` nodes belong to the frame around it."""

    def __init__(self, parent: Frame | None) -> None:
        self.parent = parent
        self.depth: int = 0 if parent is None else parent.depth + 1
        self.units: list[Unit] = []
        self.enters: list[PlanNode] = []
        self.loops: dict[str, Frame] = {}
        self.mutates = False
        self.tasks: list[tuple[Task, list[Unit]]] = []
        """The units again, if they must be able to pass one that waits."""

    def starts(self) -> list[PlanNode]:
        """Return the `Enter` nodes without whose values the loop does not run."""
        carried = [node for node in self.enters if not getattr(node.spec, "is_constant", False)]
        return carried or self.enters

    def walk(self) -> Iterator[tuple[PlanNode, Frame]]:
        """Yield every node in order, those of inner loops too, with the frame that it is in."""
        for unit in self.units:
            if isinstance(unit, Frame):
                yield from unit.walk()
            else:
                yield unit, self


Unit = PlanNode | Frame


def schedule(ir: PlanGraph) -> Frame:
    """Return the top frame, with the units of every frame in the order to run them.

    A node that changes state runs only when nothing else can. So whatever does not wait for an
    update sees the value from before it, as programs expect of `run([loss, train])`.
    """
    top = Frame(None)
    may_wait: set[Unit] = {node for node in ir.nodes if waiting.waits(node)}
    if not may_wait and not any(
        node.spec.mutates or isinstance(node.spec, Enter | Exit) for node in ir.nodes
    ):
        top.units += ir.nodes
        return top
    frames = [top]
    frame_of: dict[PlanNode, Frame] = {}
    seen_from: dict[PlanNode, Frame] = {}  # The frame that a node's outputs are in.
    for node in ir.nodes:
        try:
            frame = frame_of[node] = _frame_of_inputs(node, seen_from, top)
            seen_from[node] = _cross(node, frame, frames)
        except (LimitError, OpError, ValueError) as error:
            raise error_at_node(error, node.source) from None
        frame.units.append(node)
        outer: Frame | None = frame
        while node.spec.mutates and outer is not None:
            outer.mutates, outer = True, outer.parent
    for end in (*ir.targets, *(value.node for value in ir.fetches)):
        if end is not None and seen_from[end] is not top:
            raise error_at_node(
                ValueError("What is inside a while loop cannot be fetched."), end.source
            )

    def predecessors(unit: Unit) -> list[Unit]:
        if isinstance(unit, Frame):
            return list(unit.enters)
        return [
            frame_of[before] if isinstance(before.spec, Exit) else before
            for before in unit.predecessors()
            if not isinstance(before.spec, Enter)
        ]

    for frame in reversed(frames):
        by_urgency = sorted(frame.units, key=_is_put_off)
        frame.units = list(in_order(by_urgency, predecessors))
        if not may_wait.isdisjoint(frame.units):
            may_wait.add(frame)
            frame.tasks = waiting.cut(frame.units, may_wait, predecessors)
    return top


def _is_put_off(unit: Unit) -> bool:
    return unit.mutates if isinstance(unit, Frame) else unit.spec.mutates or unit.runs_last


def _frame_of_inputs(node: PlanNode, seen_from: dict[PlanNode, Frame], top: Frame) -> Frame:
    frames = {seen_from[before] for before in node.predecessors()}
    if len(frames) > 1:
        raise ValueError("The inputs come from different while loops, or from in and outside one.")
    frame = frames.pop() if frames else top
    if frame is not top and any(x.node is None and x.constant is None for x in node.inputs):
        raise ValueError("What is inside a while loop cannot be fed.")
    return frame


def _cross(node: PlanNode, frame: Frame, frames: list[Frame]) -> Frame:
    """Return the frame that the outputs of `node` are in, making it if it is a new loop."""
    if isinstance(node.spec, Exit):
        if frame.parent is None:
            raise ValueError("Exit is not inside a while loop.")
        return frame.parent
    if not isinstance(node.spec, Enter):
        return frame
    if node.spec.frame_name not in frame.loops:
        limits.check("loop_nesting", frame.depth + 1, "the nesting of while loops")
        frames.append(frame.loops.setdefault(node.spec.frame_name, Frame(frame)))
        frame.units.append(frames[-1])
    loop = frame.loops[node.spec.frame_name]
    loop.enters.append(node)
    return loop
