"""Cutting the work of other tasks out of a plan graph, and leaving calls in its place.

Nodes get stages, which grow along every edge between tasks. A task's nodes of one stage and one
branch are a segment. All calls of a stage start before the master's own nodes, so tasks overlap.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from dfgraph.cluster.branches import Gates, gates_of
from dfgraph.cluster.placement import Placement, holds_state, is_handle
from dfgraph.cluster.segments import Segment, crossing
from dfgraph.cluster.tasks import Task, Topology
from dfgraph.core import dtypes
from dfgraph.ops.basic import Const, Identity
from dfgraph.ops.flow.frames import Exit
from dfgraph.runtime.ir import PlanGraph, PlanNode, Value
from dfgraph.runtime.schedule import Frame, schedule

Starter = Callable[..., Callable[[], Sequence[Any]]]
"""Starts a segment on its inputs, and returns a function that waits for its outputs."""

_START, _ON_MASTER, _FINISH = range(3)


class _Site(NamedTuple):
    task: Task
    frame: Frame
    gates: Gates


def partition(
    ir: PlanGraph, topology: Topology, soft: bool, starter_for: Callable[[Task, Segment], Starter]
) -> dict[PlanNode, Task]:
    """Leave in `ir` what the master does, and return where each of its former nodes runs."""
    frames = dict(schedule(ir).walk())
    in_loops = {node for node, frame in frames.items() if frame.depth}
    placement = Placement(list(frames), in_loops, topology, soft)
    if all(task == topology.local for task in placement.tasks.values()):
        return placement.tasks
    sites = {
        node: _Site(placement.tasks[node], frames[node], gates)
        for node, gates in gates_of(frames).items()
        if placement.tasks[node] != topology.local
    }
    ranked: list[tuple[tuple[int, int], PlanNode]] = []
    members: dict[tuple[int, _Site], list[PlanNode]] = {}
    for node, stage in _stages(list(frames), sites).items():
        if node in sites:
            members.setdefault((stage, sites[node]), []).append(node)
        else:
            ranked.append(((stage, _ON_MASTER), node))
    cuts = [_Cut(stage, site.task, nodes, placement) for (stage, site), nodes in members.items()]
    on_master = [node for _, node in ranked]

    wanted = {*ir.fetches, *(value for node in on_master for value in node.inputs)}
    wanted.update(value for cut in cuts for value in cut.inputs.values())
    awaited = {*ir.targets, *(source for node in on_master for source in node.control)}
    awaited.update(source for cut in cuts for source in cut.control)
    finishes: dict[PlanNode, PlanNode] = {}
    for cut in cuts:
        start, finish = cut.as_call(wanted, awaited, starter_for)
        ranked += [((cut.stage, _START), start), ((cut.stage, _FINISH), finish)]
        finishes.update(dict.fromkeys(cut.nodes, finish))
    ir.nodes = [node for _, node in sorted(ranked, key=itemgetter(0))]
    for node in ir.nodes:
        node.control = list(dict.fromkeys(finishes.get(each, each) for each in node.control))
    ir.targets = [finishes.get(each, each) for each in ir.targets]
    return placement.tasks


def _stages(nodes: Sequence[PlanNode], sites: Mapping[PlanNode, _Site]) -> dict[PlanNode, int]:
    stages: dict[PlanNode, int] = {}
    latest = 0
    for node in nodes:
        site = sites.get(node)
        # An update stays behind what was scheduled before it, and a loop behind all its inputs.
        earliest = latest if node.spec.mutates or isinstance(node.spec, Exit) else 0
        after = [stages[each] + (sites.get(each) != site) for each in node.predecessors()]
        stages[node] = -1 if _is_plain_constant(node) else max([earliest, *after])
        latest = max(latest, stages[node])
    return stages


def _is_plain_constant(node: PlanNode) -> bool:
    return isinstance(node.spec, Const) and not node.control


class _Cut:
    """The nodes of one segment, and the edges that lead into it."""

    def __init__(self, stage: int, task: Task, nodes: list[PlanNode], placement: Placement) -> None:
        self.stage = stage
        self.task = task
        self.nodes = nodes
        self.placement = placement
        self.inputs: dict[str, Value] = {}
        self.copied: dict[PlanNode, None] = {}
        inside = set(nodes)
        self.control = [each for node in nodes for each in node.control if each not in inside]
        for node in nodes:
            for tensor, value in zip(node.source.inputs, node.inputs, strict=True):
                if value.node in inside:
                    continue
                is_table = value.node is not None and placement.lookups.get(node) is value.node
                if copies := list(self._copies_for(value, is_table)):
                    self.copied.update(dict.fromkeys(copies))
                else:
                    self.inputs[tensor.name] = value
        self.held = {name: placement.is_held_by(value, task) for name, value in self.inputs.items()}

    def _copies_for(self, value: Value, is_table: bool) -> Iterator[PlanNode]:
        """Yield the nodes that give the task `value` without sending it, if it has it at hand."""
        node = value.node
        if node is None or node.control:
            return
        if _is_plain_constant(node) or self._is_own_state(node):
            yield node
        elif is_table or (isinstance(node.spec, Identity) and is_handle(node.inputs[0])):
            variable = node.inputs[0].node
            if variable is not None and self._is_own_state(variable):
                yield from (variable, node)

    def _is_own_state(self, node: PlanNode) -> bool:
        is_source = not node.inputs and not node.control
        return is_source and holds_state(node) and self.placement.tasks[node] == self.task

    def as_call(
        self,
        wanted: set[Value],
        awaited: set[PlanNode],
        starter_for: Callable[[Task, Segment], Starter],
    ) -> tuple[PlanNode, PlanNode]:
        """Return a node that starts the segment, and one that waits for it and has its outputs."""
        outputs = {
            tensor.name: value
            for node in self.nodes
            for tensor, value in zip(node.source.outputs, node.outputs, strict=True)
            if value in wanted
        }
        members = dict.fromkeys([*self.copied, *self.nodes])
        targets = [node.source.name for node in self.nodes if node in awaited]
        segment = Segment([node.source.name for node in members], self.held, list(outputs), targets)
        starter = starter_for(self.task, segment)

        near, call = self.nodes[-1].source, Value(None, dtypes.variant, ())
        mutates = any(node.spec.mutates for node in self.nodes)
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
