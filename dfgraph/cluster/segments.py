"""A segment: the nodes that one call runs on another task."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from dfgraph.core import dtypes
from dfgraph.core.dtypes import DType
from dfgraph.core.graph import Graph
from dfgraph.core.registry import Kernel, Op, OpSignature
from dfgraph.core.tensor import Operation
from dfgraph.ops.basic import Const
from dfgraph.runtime.ir import PlanGraph, PlanNode, Value


class Segment(NamedTuple):
    """All by name, for the task has its own copy of the graph."""

    nodes: list[str]
    inputs: dict[str, bool]
    """The tensors that the call brings, and whether each comes as a handle."""
    outputs: list[str]
    targets: list[str]


class _Crossing(Op):
    """The spec of a node that is in no graph, and carries values between tasks."""

    stateful = True

    def __init__(
        self, op_type: str, kernel: Kernel, input_dtypes: Sequence[DType], mutates: bool
    ) -> None:
        self.shared_kernel = kernel
        self.signature = OpSignature(op_type, "", "", {})  # type: ignore[misc]
        self.mutates = mutates  # type: ignore[misc]
        self.input_dtypes = tuple(input_dtypes)
        self.output_dtypes = ()


def crossing(
    op_type: str,
    near: Operation,
    kernel: Kernel,
    inputs: Sequence[tuple[Value, DType]],
    outputs: Sequence[Value],
    mutates: bool = False,
) -> PlanNode:
    """Return a node that makes `outputs`. Each input comes with the type that it is taken as."""
    spec = _Crossing(op_type, kernel, [dtype for _, dtype in inputs], mutates)
    node = PlanNode(Operation(near.graph, f"{near.name}/{op_type}", spec, (), (), near.origin))
    node.inputs, node.outputs = [value for value, _ in inputs], list(outputs)
    for value in outputs:
        value.node, value.constant = node, None
    return node


def ir_of(segment: Segment, graph: Graph) -> PlanGraph:
    """Return the plan graph of a segment. Unlike a run's, its feeds and fetches may be refs."""
    nodes = {name: PlanNode(graph.operations[name]) for name in segment.nodes}
    values = {
        tensor.name: value
        for node in nodes.values()
        for tensor, value in zip(node.source.outputs, node.outputs, strict=True)
    }
    ir = PlanGraph([], [], [], [nodes[name] for name in segment.targets])
    for name, as_handle in segment.inputs.items():
        tensor = graph.get_tensor_by_name(name)
        values[name] = fed = Value(None, tensor.dtype.base_dtype, tensor.dims)
        ir.feeds.append(fed)
        if as_handle and tensor.dtype.is_ref:
            values[name] = Value(None, tensor.dtype, tensor.dims)
            ir.nodes.append(_retyping(tensor.op, fed, values[name]))
    for node in nodes.values():
        if isinstance(node.spec, Const):
            node.outputs[0].constant = node.spec.value.array
        node.inputs = [values[tensor.name] for tensor in node.source.inputs]
        node.control = [nodes[op.name] for op in node.source.control_inputs if op.name in nodes]
        ir.nodes.append(node)
    for name in segment.outputs:
        ir.fetches.append(value := values[name])
        if value.dtype.is_ref:  # Fetching it would read it.
            ir.fetches[-1] = handle = Value(None, dtypes.resource, ())
            ir.nodes.append(_retyping(graph.get_tensor_by_name(name).op, value, handle))
    return ir


def _retyping(near: Operation, given: Value, result: Value) -> PlanNode:
    return crossing("_Handle", near, lambda handle: [handle], [(given, given.dtype)], [result])
