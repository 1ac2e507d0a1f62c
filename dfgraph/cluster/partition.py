"""Cutting the work of other tasks out of a draft, and leaving calls in its place.

Steps get stages, which grow along every edge between tasks. A task's steps of one stage and one
branch are a segment. All calls of a stage start before home does its own share, so tasks overlap.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from dfgraph.cluster.branches import Gates, gates_of
from dfgraph.cluster.placement import Placement, holds_state, is_handle
from dfgraph.cluster.segments import Segment, crossing
from dfgraph.cluster.tasks import Layout, Task
from dfgraph.core import dtypes
from dfgraph.ops.basic import Const, Identity
from dfgraph.ops.flow.frames import Exit
from dfgraph.runtime.ir import Draft, Step, Value
from dfgraph.runtime.schedule import Frame, schedule

Starter = Callable[..., Callable[[], Sequence[Any]]]
"""Starts a segment on its inputs, and returns a function that waits for its outputs."""

_START, _AT_HOME, _FINISH = range(3)


class _Site(NamedTuple):
    task: Task
    frame: Frame
    gates: Gates


def partition(
    draft: Draft, layout: Layout, soft: bool, starter_for: Callable[[Task, Segment], Starter]
) -> dict[Step, Task]:
    """Leave in `draft` what home does, and return where each of its former steps runs."""
    frames = dict(schedule(draft).walk())
    in_loops = {step for step, frame in frames.items() if frame.depth}
    placement = Placement(list(frames), in_loops, layout, soft)
    if all(task == layout.home for task in placement.tasks.values()):
        return placement.tasks
    sites = {
        step: _Site(placement.tasks[step], frames[step], gates)
        for step, gates in gates_of(frames).items()
        if placement.tasks[step] != layout.home
    }
    ranked: list[tuple[tuple[int, int], Step]] = []
    members: dict[tuple[int, _Site], list[Step]] = {}
    for step, stage in _stages(list(frames), sites).items():
        if step in sites:
            members.setdefault((stage, sites[step]), []).append(step)
        else:
            ranked.append(((stage, _AT_HOME), step))
    cuts = [_Cut(stage, site.task, steps, placement) for (stage, site), steps in members.items()]
    at_home = [step for _, step in ranked]

    wanted = {*draft.fetches, *(value for step in at_home for value in step.inputs)}
    wanted.update(value for cut in cuts for value in cut.inputs.values())
    awaited = {*draft.targets, *(source for step in at_home for source in step.control)}
    awaited.update(source for cut in cuts for source in cut.control)
    finishes: dict[Step, Step] = {}
    for cut in cuts:
        start, finish = cut.as_call(wanted, awaited, starter_for)
        ranked += [((cut.stage, _START), start), ((cut.stage, _FINISH), finish)]
        finishes.update(dict.fromkeys(cut.steps, finish))
    draft.steps = [step for _, step in sorted(ranked, key=itemgetter(0))]
    for step in draft.steps:
        step.control = list(dict.fromkeys(finishes.get(each, each) for each in step.control))
    draft.targets = [finishes.get(each, each) for each in draft.targets]
    return placement.tasks


def _stages(steps: Sequence[Step], sites: Mapping[Step, _Site]) -> dict[Step, int]:
    stages: dict[Step, int] = {}
    latest = 0
    for step in steps:
        site = sites.get(step)
        # An update stays behind what was scheduled before it, and a loop behind all its inputs.
        earliest = latest if step.spec.mutates or isinstance(step.spec, Exit) else 0
        after = [stages[each] + (sites.get(each) != site) for each in step.predecessors()]
        stages[step] = -1 if _is_plain_constant(step) else max([earliest, *after])
        latest = max(latest, stages[step])
    return stages


def _is_plain_constant(step: Step) -> bool:
    return isinstance(step.spec, Const) and not step.control


class _Cut:
    """The steps of one segment, and the edges that lead into it."""

    def __init__(self, stage: int, task: Task, steps: list[Step], placement: Placement) -> None:
        self.stage = stage
        self.task = task
        self.steps = steps
        self.placement = placement
        self.inputs: dict[str, Value] = {}
        self.copied: dict[Step, None] = {}
        inside = set(steps)
        self.control = [each for step in steps for each in step.control if each not in inside]
        for step in steps:
            for tensor, value in zip(step.source.inputs, step.inputs, strict=True):
                if value.step in inside:
                    continue
                if copies := list(self._copies_for(value)):
                    self.copied.update(dict.fromkeys(copies))
                else:
                    self.inputs[tensor.name] = value
        self.held = {name: placement.is_held_by(value, task) for name, value in self.inputs.items()}

    def _copies_for(self, value: Value) -> Iterator[Step]:
        """Yield the steps that give the task `value` without sending it, if it has it at hand."""
        step = value.step
        if step is None or step.control:
            return
        if _is_plain_constant(step) or self._is_own_state(step):
            yield step
        elif isinstance(step.spec, Identity) and is_handle(step.inputs[0]):
            variable = step.inputs[0].step
            if variable is not None and self._is_own_state(variable):
                yield from (variable, step)

    def _is_own_state(self, step: Step) -> bool:
        is_source = not step.inputs and not step.control
        return is_source and holds_state(step) and self.placement.tasks[step] == self.task

    def as_call(
        self,
        wanted: set[Value],
        awaited: set[Step],
        starter_for: Callable[[Task, Segment], Starter],
    ) -> tuple[Step, Step]:
        """Return a step that starts the segment, and one that waits for it and has its outputs."""
        outputs = {
            tensor.name: value
            for step in self.steps
            for tensor, value in zip(step.source.outputs, step.outputs, strict=True)
            if value in wanted
        }
        nodes = dict.fromkeys([*self.copied, *self.steps])
        targets = [step.source.name for step in self.steps if step in awaited]
        segment = Segment([step.source.name for step in nodes], self.held, list(outputs), targets)
        starter = starter_for(self.task, segment)

        near, call = self.steps[-1].source, Value(None, dtypes.variant, ())
        mutates = any(step.spec.mutates for step in self.steps)
        given = [
            (x, x.dtype if self.held[name] else x.dtype.base_dtype)
            for name, x in self.inputs.items()
        ]
        start = crossing("_Send", near, lambda *inputs: [starter(*inputs)], given, [call], mutates)
        start.control = self.control
        results = list(outputs.values())
        return start, crossing(
            "_Recv", near, lambda wait: wait(), [(call, call.dtype)], results, mutates
        )
