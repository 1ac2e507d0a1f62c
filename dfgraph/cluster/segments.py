"""A segment: the nodes that one call runs on another task."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from dfgraph.core import dtypes
from dfgraph.core.dtypes import DType
from dfgraph.core.graph import Graph
from dfgraph.core.registry import Kernel, Op, Signature
from dfgraph.core.tensor import Operation
from dfgraph.ops.basic import Const
from dfgraph.runtime.ir import Draft, Step, Value


class Segment(NamedTuple):
    """All by name, for the task has its own copy of the graph."""

    nodes: list[str]
    inputs: dict[str, bool]
    """The tensors that the call brings, and whether each comes as a handle."""
    outputs: list[str]
    targets: list[str]


class _Crossing(Op):
    """The spec of a step that is in no graph, and carries values between tasks."""

    stateful = True

    def __init__(
        self, op_type: str, kernel: Kernel, input_dtypes: Sequence[DType], mutates: bool
    ) -> None:
        self.shared_kernel = kernel
        self.signature = Signature(op_type, "", "", {})  # type: ignore[misc]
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
) -> Step:
    """Return a step that makes `outputs`. Each input comes with the type that it is taken as."""
    spec = _Crossing(op_type, kernel, [dtype for _, dtype in inputs], mutates)
    step = Step(Operation(near.graph, f"{near.name}/{op_type}", spec, (), (), near.origin))
    step.inputs, step.outputs = [value for value, _ in inputs], list(outputs)
    for value in outputs:
        value.step, value.constant = step, None
    return step


def draft_of(segment: Segment, graph: Graph) -> Draft:
    """Return the draft of a segment. Unlike a run's, its feeds and fetches may be refs."""
    steps = {name: Step(graph.operations[name]) for name in segment.nodes}
    values = {
        tensor.name: value
        for step in steps.values()
        for tensor, value in zip(step.source.outputs, step.outputs, strict=True)
    }
    draft = Draft([], [], [], [steps[name] for name in segment.targets])
    for name, as_handle in segment.inputs.items():
        tensor = graph.get_tensor_by_name(name)
        values[name] = fed = Value(None, tensor.dtype.base_dtype, tensor.dims)
        draft.feeds.append(fed)
        if as_handle and tensor.dtype.is_ref:
            values[name] = Value(None, tensor.dtype, tensor.dims)
            draft.steps.append(_retyping(tensor.op, fed, values[name]))
    for step in steps.values():
        if isinstance(step.spec, Const):
            step.outputs[0].constant = step.spec.value.array
        step.inputs = [values[tensor.name] for tensor in step.source.inputs]
        step.control = [steps[op.name] for op in step.source.control_inputs if op.name in steps]
        draft.steps.append(step)
    for name in segment.outputs:
        draft.fetches.append(value := values[name])
        if value.dtype.is_ref:  # Fetching it would read it.
            draft.fetches[-1] = handle = Value(None, dtypes.resource, ())
            draft.steps.append(_retyping(graph.get_tensor_by_name(name).op, value, handle))
    return draft


def _retyping(near: Operation, given: Value, result: Value) -> Step:
    return crossing("_Handle", near, lambda handle: [handle], [(given, given.dtype)], [result])
