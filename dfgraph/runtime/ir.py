"""A plan graph: the part of a graph that one run needs, in a form that passes may edit."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Protocol

from dfgraph.core import dims, errors
from dfgraph.core.callees import with_callees
from dfgraph.core.dims import Dims
from dfgraph.core.dtypes import DType
from dfgraph.core.registry import Kernel, Op, UnknownOp, Unsupported
from dfgraph.core.spelling import listed
from dfgraph.core.tensor import Operation, Tensor
from dfgraph.core.traversal import downstream_of, in_order
from dfgraph.ops.basic import Const
from dfgraph.ops.flow.frames import Enter, Merge, NextIteration
from dfgraph.runtime.node_errors import error_at_node
from dfgraph_proto.tensors import Array


class Device(Protocol):
    """A GPU of some back end. It is hashable."""

    @property
    def index(self) -> int: ...

    def describe(self) -> str: ...

    def has_capability(self, least: tuple[int, int]) -> bool:
        """Whether this is a CUDA card of at least some compute capability."""


class Value:
    """A tensor in a plan graph: a feed, a constant, or an output of a node.

    `dims` is a hint for choosing kernels. A feed or `set_shape` can make it wrong.
    """

    __slots__ = ("node", "dtype", "dims", "constant")

    def __init__(self, node: PlanNode | None, dtype: DType, dims: Dims) -> None:
        self.node = node
        self.dtype = dtype
        self.dims = dims
        self.constant: Array | None = None


class PlanNode:
    """One op to run. `source` is the operation that errors name."""

    __slots__ = (
        "spec",
        "source",
        "inputs",
        "control",
        "outputs",
        "kernel",
        "backend",
        "device",
        "runs_last",
    )

    def __init__(self, source: Operation) -> None:
        self.spec: Op = source.spec
        self.source = source
        self.inputs: list[Value] = []
        self.control: list[PlanNode] = []
        self.outputs = [Value(self, tensor.dtype, tensor.dims) for tensor in source.outputs]
        self.kernel: Kernel | None = None
        """Set by a pass to run in place of the spec's own kernel."""
        self.backend = ""
        """The name of the back end that has claimed the node, if one has."""
        self.device: Device | None = None
        """The GPU that the node, or the functions that it calls, run on."""
        self.runs_last = False
        """Whether to put the node off for as long as an update of state."""

    @property
    def type(self) -> str:
        """The op type that the node computes now. That of its `source` may be another."""
        return self.spec.signature.type

    @property
    def is_constant(self) -> bool:
        """Whether all outputs are known, so that the node matters only for its control edges."""
        return bool(self.outputs) and self.outputs[0].constant is not None

    def predecessors(self) -> list[PlanNode]:
        """Return the nodes that come before this one within one iteration of a loop."""
        nodes = [value.node for value in self.inputs if value.node is not None]
        if isinstance(self.spec, Merge):
            nodes = [node for node in nodes if not isinstance(node.spec, NextIteration)]
        return nodes + self.control


@dataclass
class PlanGraph:
    """Nodes, each after its predecessors, and how a run begins and ends."""

    nodes: list[PlanNode]
    feeds: list[Value]
    fetches: list[Value]
    targets: list[PlanNode]

    def __str__(self) -> str:
        made = [value for node in self.nodes for value in node.outputs]
        labels = {value: f"%{index}" for index, value in enumerate([*self.feeds, *made])}

        def declared(values: Iterable[Value]) -> str:
            return ", ".join(f"{labels[x]}: {x.dtype.name}{dims.show(x.dims)}" for x in values)

        def used(values: Iterable[Value], awaited: Iterable[PlanNode]) -> str:
            return ", ".join(
                [*map(labels.__getitem__, values), *(f"^{x.source.name}" for x in awaited)]
            )

        lines = [f"feed {declared(self.feeds)}"] if self.feeds else []
        for node in self.nodes:
            results = f"{declared(node.outputs)} = " if node.outputs else ""
            call = (
                f"{'Const' if node.is_constant else node.type}({used(node.inputs, node.control)})"
            )
            claim = f", by {node.backend}" if node.backend else ""
            lines.append(f"{results}{call}  # {node.source.name}{claim}")
        return "\n".join([*lines, f"fetch {used(self.fetches, self.targets)}"])

    def users(self) -> dict[Value, list[PlanNode]]:
        """Return the nodes that take each value, once per edge."""
        users: dict[Value, list[PlanNode]] = {}
        for node in self.nodes:
            for value in node.inputs:
                users.setdefault(value, []).append(node)
        return users

    def after_updates(self) -> set[PlanNode]:
        """Return the nodes that change state, and all that wait for one."""
        updates = [node for node in self.nodes if node.spec.mutates]
        return downstream_of(updates, self.nodes, PlanNode.predecessors)

    def awaited(self) -> set[PlanNode]:
        """Return the nodes that a control edge or the caller waits for."""
        return {source for node in self.nodes for source in node.control}.union(self.targets)


def prune(
    feeds: Sequence[Tensor],
    fetches: Sequence[Tensor],
    targets: Sequence[Operation],
    keeps_unknown: bool = False,
) -> PlanGraph:
    """Return a plan graph of what must run to get `fetches` and `targets`, given `feeds`."""
    fed = {tensor: Value(None, tensor.dtype.base_dtype, tensor.dims) for tensor in feeds}
    # Waiting for a placeholder that is fed is waiting for nothing.
    settled = {tensor.op for tensor in feeds if tensor.op.type.startswith("Placeholder")}
    roots = [tensor.op for tensor in fetches if tensor not in fed]
    needed = _ancestors(roots + [each for each in targets if each not in settled], fed, settled)
    if not keeps_unknown:
        _refuse_unknown(with_callees(needed))
    nodes = {operation: PlanNode(operation) for operation in needed}

    def value_of(tensor: Tensor) -> Value:
        return fed.get(tensor) or nodes[tensor.op].outputs[tensor.value_index]

    for operation, node in nodes.items():
        if isinstance(node.spec, Const):
            try:
                node.outputs[0].constant = node.spec.value.array
            except (MemoryError, ValueError) as error:
                raise error_at_node(error, operation) from None
        node.inputs = list(map(value_of, operation.inputs))
        if operation.control_inputs:
            node.control = [nodes[each] for each in operation.control_inputs if each not in settled]
    ordered = list(nodes.values())
    if needed and needed[0].graph.edits:  # Only rewiring makes an edge against the serial order.
        ordered = list(in_order(ordered, PlanNode.predecessors))
    waited_for = [nodes[each] for each in targets if each not in settled]
    ir = PlanGraph(ordered, [fed[each] for each in feeds], list(map(value_of, fetches)), waited_for)
    _enter_variables_themselves(ir)
    return ir


def _enter_variables_themselves(ir: PlanGraph) -> None:
    """Give a loop `v/read` in place of an identity of it, so that it sees its own updates of `v`.

    In TensorFlow all of those share the variable's memory, and samplers such as GPflow's need that.
    """
    enters = [node for node in ir.nodes if isinstance(node.spec, Enter) and node.spec.is_constant]
    awaited = ir.awaited() if enters else set()
    for enter in enters:
        value = enter.inputs[0]
        while (node := value.node) and node.type == "Identity":
            if node.control or node in awaited:
                break
            if node.inputs[0].dtype.is_ref:
                enter.inputs[0] = value
            value = node.inputs[0]


def _ancestors(
    roots: Iterable[Operation], fed: dict[Tensor, Value], settled: set[Operation]
) -> list[Operation]:
    seen: set[Operation] = set()
    stack = list(roots)
    while stack:
        operation = stack.pop()
        if operation not in seen:
            seen.add(operation)
            for tensor in operation.inputs:
                if tensor not in fed:
                    stack.append(tensor.op)
            if operation.control_inputs:
                stack += [each for each in operation.control_inputs if each not in settled]
    return sorted(seen, key=attrgetter("serial"))


def _refuse_unknown(operations: Sequence[Operation]) -> None:
    unknown = [each for each in operations if isinstance(each.spec, UnknownOp)]
    for each in unknown:
        if isinstance(each.spec, Unsupported):
            message = (
                f"This run needs node {each.name!r} (op: {each.type}), which dfgraph cannot run"
            )
            raise errors.UnimplementedError(each.node_def, each, f"{message}: {each.spec.reason}")
    if unknown:
        examples = {each.type: each.name for each in reversed(unknown)}
        kinds = listed(f"{kind} (node {name!r})" for kind, name in sorted(examples.items()))
        raise errors.UnimplementedError(
            unknown[0].node_def,
            unknown[0],
            f"This run needs op types that dfgraph does not support: {kinds}. "
            "Feed their outputs, or fetch something that does not depend on them.",
        )
