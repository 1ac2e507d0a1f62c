"""Which task each node of a plan graph belongs to."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from dfgraph.cluster.tasks import Task, Topology
from dfgraph.core.devices import DeviceSpec
from dfgraph.core.traversal import downstream_of
from dfgraph.ops.basic import Const, Identity, NoOp
from dfgraph.ops.flow.frames import FlowOp
from dfgraph.runtime.ir import PlanNode, Value
from dfgraph.runtime.node_errors import error_at_node

_SMALLER_THAN_THEIR_TABLE = frozenset(
    {"Gather", "GatherV2", "GatherNd", "Shape", "Size", "Rank"}
    | {f"SparseSegment{x}{y}" for x in ("Sum", "Mean", "SqrtN") for y in ("", "WithNumSegments")}
)


def is_handle(value: Value) -> bool:
    """Whether a value is an object of one process, such as a variable, and so cannot travel."""
    return value.dtype.is_ref or value.dtype.is_handle


def holds_state(node: PlanNode) -> bool:
    """Whether a node's output is something that lasts between runs: a variable, queue or table."""
    return hasattr(node.spec, "shared_name") and any(map(is_handle, node.outputs))


class Placement:
    """Nodes follow their devices, except that:

    - whatever takes a handle goes where the object is;
    - so does a lookup in a variable, which saves sending all its rows;
    - the master drives all branches and loops, and computes what a loop can do without state;
    - a constant or a `NoOp` goes with the nodes that it waits for, which saves a call.
    """

    def __init__(
        self,
        nodes: Sequence[PlanNode],
        in_loops: Collection[PlanNode],
        topology: Topology,
        soft: bool,
    ) -> None:
        self._topology = topology
        self._soft = soft
        self._holders: dict[PlanNode, Task] = {}
        groups = list(_sharing_handles(nodes))
        for group in groups:
            self._holders.update(dict.fromkeys(group, self._task_of_group(group, in_loops)))
        self.lookups = _lookups(nodes, groups)
        """The nodes that need little of a variable, each with the node that reads or is it."""
        self._holders.update({node: self._holders[read] for node, read in self.lookups.items()})
        self.tasks: dict[PlanNode, Task] = {}
        for node in nodes:
            task = self._holders[node]
            if isinstance(node.spec, FlowOp):
                task = topology.local
            elif isinstance(node.spec, Const | NoOp):
                awaited = {self.tasks[each] for each in node.control}
                task = awaited.pop() if len(awaited) == 1 else topology.local
            self.tasks[node] = task

    def is_held_by(self, value: Value, task: Task) -> bool:
        """Whether `value` is the handle of an object in `task`."""
        return value.node is not None and is_handle(value) and self._holders[value.node] == task

    def _task_of_group(self, group: Sequence[PlanNode], in_loops: Collection[PlanNode]) -> Task:
        # State must be found in the same place by every run, so only its own device counts.
        holders = {self._asked_for(node): node for node in group if holds_state(node)}
        if len(holders) > 1:
            listed = " and ".join(f"{s.source.name!r} on {task}" for task, s in holders.items())
            problem = f"Cannot colocate {listed}, which one op uses. Give them one device."
            raise error_at_node(ValueError(problem), group[-1].source)
        if holders:
            return next(iter(holders))
        asked = self._asked_for(group[0])
        return self._topology.local if any(node in in_loops for node in group) else asked

    def _asked_for(self, node: PlanNode) -> Task:
        device = DeviceSpec.from_string(node.source.device)
        task = self._topology.find(device)
        if not self._soft and (task is None or device.device_type not in (None, "CPU")):
            known = ", ".join(each.cpu for each in sorted(self._topology.addresses))
            problem = (
                f"Cannot assign a device: {node.source.device} was asked for, but the cluster has "
                f"only {known}. Pass ConfigProto(allow_soft_placement=True) to use one of those."
            )
            raise error_at_node(ValueError(problem), node.source)
        return task or self._topology.local


def _lookups(
    nodes: Sequence[PlanNode], groups: Sequence[Sequence[PlanNode]]
) -> dict[PlanNode, PlanNode]:
    """A lookup reads its variable when it runs, so it must not follow an update that it ignores."""
    users: dict[PlanNode | None, list[PlanNode]] = {}
    for node in nodes:
        if node.type in _SMALLER_THAN_THEIR_TABLE:
            users.setdefault(node.inputs[0].node, []).append(node)
    found: dict[PlanNode, PlanNode] = {}
    for group in groups:
        if reads := [node for node in group if node in users and _is_plain_read(node)]:
            updates = [node for node in group if node.spec.mutates]
            late = downstream_of(updates, nodes, PlanNode.predecessors)
            found |= {user: read for read in reads for user in users[read] if user not in late}
    return found


def _is_plain_read(node: PlanNode) -> bool:
    """Whether a node gives a variable's value, and waits for nothing."""
    is_read = node.type in ("Identity", "ReadVariableOp") and not node.control
    variable = node.inputs[0].node if is_read else node
    return variable is not None and holds_state(variable) and not variable.predecessors()


def _sharing_handles(nodes: Sequence[PlanNode]) -> Iterator[list[PlanNode]]:
    """Yield the groups of nodes that handles connect. Most nodes are a group by themselves."""
    neighbours: dict[PlanNode, list[PlanNode]] = {node: [] for node in nodes}
    for node in nodes:
        is_read = isinstance(node.spec, Identity)
        for value, taken_as in zip(node.inputs, node.spec.input_dtypes, strict=True):
            if (
                value.node
                and is_handle(value)
                and (taken_as.is_ref or taken_as.is_handle or is_read)
            ):
                neighbours[node].append(value.node)
                neighbours[value.node].append(node)
    seen: set[PlanNode] = set()
    for node in nodes:
        if node not in seen:
            seen.add(node)
            group = [node]
            for member in group:
                found = [each for each in dict.fromkeys(neighbours[member]) if each not in seen]
                seen.update(found)
                group += found
            yield group
