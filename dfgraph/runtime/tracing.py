"""Profiles: the time and memory that each node takes in a run."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np

from dfgraph.core.graph import Graph
from dfgraph.core.registry import Kernel
from dfgraph.core.tensor import Operation
from dfgraph.ops.state.variable_storage import VariableStorage
from dfgraph.runtime.ir import PlanNode
from dfgraph.runtime.placement import CPU
from dfgraph_proto import RunMetadata
from dfgraph_proto.tensors import encode_shape


@dataclass
class Cost:
    """What some nodes took together."""

    nodes: int = 0
    seconds: float = 0.0
    bytes: int = 0


@dataclass(slots=True)
class _Calls:
    """All calls of one node: the time that they took together, and the most that one allocated."""

    first_at: int
    nanos: int = 0
    bytes: int = 0
    shapes: Sequence[tuple[int, ...] | None] = ()
    """Of the last call's outputs, or None for one that is no array."""


_calls: ContextVar[dict[Operation, _Calls]] = ContextVar("calls")


def measured(node: PlanNode, kernel: Kernel) -> Kernel:
    """The `Observer` of a plan that runs inside `recording`."""
    operation, returns_list = node.source, node.spec.signature.returns_list

    def measure(*inputs: Any) -> Any:
        start = time.perf_counter_ns()
        result = kernel(*inputs)
        nanos = time.perf_counter_ns() - start
        calls = _calls.get().setdefault(operation, _Calls(start))
        calls.nanos += nanos
        outputs = (result if returns_list else [result]) if node.outputs else ()
        calls.bytes = max(calls.bytes, sum(_new_bytes(output, inputs) for output in outputs))
        calls.shapes = [getattr(output, "shape", None) for output in outputs]
        return result

    return measure


def _new_bytes(output: Any, inputs: Sequence[Any]) -> int:
    """Return the size of an output, unless it is a view of an input. A variable counts once."""
    if isinstance(output, VariableStorage):
        output = None if inputs else output.value
    if not isinstance(output, np.ndarray | np.generic):
        return len(output) if isinstance(output, bytes) else 0
    arrays = (each.value if isinstance(each, VariableStorage) else each for each in inputs)
    if any(isinstance(each, np.ndarray) and np.may_share_memory(output, each) for each in arrays):
        return 0
    if output.dtype.hasobject:
        return sum(len(item) for item in output.flat if isinstance(item, bytes))
    return output.nbytes


@contextmanager
def recording(run_metadata: RunMetadata) -> Iterator[None]:
    """Make `run_metadata` the profile of the `measured` plans that this thread runs in a block."""
    found: dict[Operation, _Calls] = {}
    epoch = time.time_ns() - time.perf_counter_ns()
    token = _calls.set(found)
    try:
        yield
    finally:
        _calls.reset(token)
    run_metadata.Clear()
    device = run_metadata.step_stats.dev_stats.add(device=CPU)
    for node, calls in found.items():
        start = epoch + calls.first_at
        micros = max(1, round(calls.nanos / 1000))  # TensorBoard skips a node that took no time.
        inputs = ", ".join(each.name.removesuffix(":0") for each in node.inputs)
        stats = device.node_stats.add(
            node_name=node.name,
            timeline_label=f"{node.name} = {node.type}({inputs})",
            all_start_micros=start // 1000,
            all_start_nanos=start,
            all_end_rel_micros=micros,
            all_end_rel_nanos=calls.nanos,
            op_end_rel_micros=micros,
            op_end_rel_nanos=calls.nanos,
            memory=[{"allocator_name": "cpu", "total_bytes": calls.bytes}],
        )
        for slot, (tensor, shape) in enumerate(zip(node.outputs, calls.shapes, strict=False)):
            if shape is not None:
                described = stats.output.add(slot=slot).tensor_description
                described.dtype = tensor.dtype.base_dtype.as_datatype_enum
                described.shape.CopyFrom(encode_shape(shape))


def costs_by(
    key: Callable[[Operation], str], run_metadata: RunMetadata, graph: Graph
) -> dict[str, Cost]:
    """Sum a profile over the nodes that share a key, such as their type. Slowest first."""
    costs: dict[str, Cost] = {}
    for device in run_metadata.step_stats.dev_stats:
        for stats in device.node_stats:
            cost = costs.setdefault(key(graph.get_operation_by_name(stats.node_name)), Cost())
            cost.nodes += 1
            cost.seconds += stats.all_end_rel_nanos / 1e9
            cost.bytes += sum(use.total_bytes for use in stats.memory)
    return dict(sorted(costs.items(), key=lambda item: -item[1].seconds))
