"""Which task each step of a draft belongs to."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from dfgraph.cluster.tasks import Layout, Task
from dfgraph.core.devices import DeviceSpec
from dfgraph.ops.basic import Const, Identity, NoOp
from dfgraph.ops.flow.frames import FlowOp
from dfgraph.runtime.ir import Step, Value
from dfgraph.runtime.node_errors import error_at_node


def is_handle(value: Value) -> bool:
    """Whether a value is an object of one process, such as a variable, and so cannot travel."""
    return value.dtype.is_ref or value.dtype.is_handle


def holds_state(step: Step) -> bool:
    """Whether a step's output is something that lasts between runs: a variable, queue or table."""
    return hasattr(step.spec, "shared_name") and any(map(is_handle, step.outputs))


class Placement:
    """Steps follow their devices, except that:

    - whatever takes a handle goes where the object is;
    - home drives all branches and loops, and computes what a loop can do without state;
    - a constant or a `NoOp` goes with the steps that it waits for, which saves a call.
    """

    def __init__(
        self, steps: Sequence[Step], in_loops: Collection[Step], layout: Layout, soft: bool
    ) -> None:
        self._layout = layout
        self._soft = soft
        self._holders: dict[Step, Task] = {}
        for group in _sharing_handles(steps):
            self._holders.update(dict.fromkeys(group, self._task_of_group(group, in_loops)))
        self.tasks: dict[Step, Task] = {}
        for step in steps:
            task = self._holders[step]
            if isinstance(step.spec, FlowOp):
                task = layout.home
            elif isinstance(step.spec, Const | NoOp):
                awaited = {self.tasks[each] for each in step.control}
                task = awaited.pop() if len(awaited) == 1 else layout.home
            self.tasks[step] = task

    def is_held_by(self, value: Value, task: Task) -> bool:
        """Whether `value` is the handle of an object in `task`."""
        return value.step is not None and is_handle(value) and self._holders[value.step] == task

    def _task_of_group(self, group: Sequence[Step], in_loops: Collection[Step]) -> Task:
        # State must be found in the same place by every run, so only its own device counts.
        holders = {self._asked_for(step): step for step in group if holds_state(step)}
        if len(holders) > 1:
            listed = " and ".join(f"{s.source.name!r} on {task}" for task, s in holders.items())
            problem = f"Cannot colocate {listed}, which one op uses. Give them one device."
            raise error_at_node(ValueError(problem), group[-1].source)
        if holders:
            return next(iter(holders))
        asked = self._asked_for(group[0])
        return self._layout.home if any(step in in_loops for step in group) else asked

    def _asked_for(self, step: Step) -> Task:
        device = DeviceSpec.from_string(step.source.device)
        task = self._layout.find(device)
        if not self._soft and (task is None or device.device_type not in (None, "CPU")):
            known = ", ".join(each.cpu for each in sorted(self._layout.addresses))
            problem = (
                f"Cannot assign a device: {step.source.device} was asked for, but the cluster has "
                f"only {known}. Pass ConfigProto(allow_soft_placement=True) to use one of those."
            )
            raise error_at_node(ValueError(problem), step.source)
        return task or self._layout.home


def _sharing_handles(steps: Sequence[Step]) -> Iterator[list[Step]]:
    """Yield the groups of steps that handles connect. Most steps are a group by themselves."""
    neighbours: dict[Step, list[Step]] = {step: [] for step in steps}
    for step in steps:
        is_read = isinstance(step.spec, Identity)
        for value, taken_as in zip(step.inputs, step.spec.input_dtypes, strict=True):
            if (
                value.step
                and is_handle(value)
                and (taken_as.is_ref or taken_as.is_handle or is_read)
            ):
                neighbours[step].append(value.step)
                neighbours[value.step].append(step)
    seen: set[Step] = set()
    for step in steps:
        if step not in seen:
            seen.add(step)
            group = [step]
            for member in group:
                found = [each for each in dict.fromkeys(neighbours[member]) if each not in seen]
                seen.update(found)
                group += found
            yield group
