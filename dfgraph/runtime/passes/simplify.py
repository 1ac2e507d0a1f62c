"""Passes that take needless work out of a plan graph."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from dfgraph.core import dtypes
from dfgraph.core.evaluation import try_evaluate
from dfgraph.core.registry import Kernel
from dfgraph.ops.flow.frames import FlowOp
from dfgraph.ops.math.exponential import POW
from dfgraph.runtime.ir import PlanGraph, PlanNode, Value

_FOLDED_ELEMENTS = 1 << 18  # A plan keeps no result larger than this and than its own inputs.
_WIDE_FLOATS = (dtypes.float32, dtypes.float64)
_POWERS: dict[float, Kernel] = {
    2: lambda x, _: x * x,
    3: lambda x, _: x * x * x,
    4: lambda x, _: np.square(x * x),
}


def bypass_identities(ir: PlanGraph) -> None:
    """Connect the consumers of an identity to its input."""
    origin: dict[Value, Value] = {}
    for node in ir.nodes:
        if origin:
            node.inputs = [origin.get(value, value) for value in node.inputs]
        # Control edges, reads of a variable and the edges of a loop all depend on their place.
        if node.spec.is_identity and not node.control and not isinstance(node.spec, FlowOp):
            (source,) = node.inputs
            if not source.dtype.is_ref and not _reads_variable(source):
                origin[node.outputs[0]] = source
    ir.fetches = [origin.get(value, value) for value in ir.fetches]


def _reads_variable(value: Value) -> bool:
    node = value.node
    return node is not None and node.spec.is_identity and any(x.dtype.is_ref for x in node.inputs)


def fold_constants(ir: PlanGraph) -> None:
    """Compute now the nodes whose inputs are all constant."""
    for node in ir.nodes:
        for value in node.inputs:
            if value.constant is None:
                break
        else:
            if node.inputs and not node.backend:
                fold(node)


def evaluated(node: PlanNode) -> Sequence[Any] | None:
    """Return the outputs of a pure node whose inputs are constant, if a plan may keep them."""
    inputs = [value.constant for value in node.inputs if value.constant is not None]
    if node.spec.stateful or not (node.outputs and 0 < len(inputs) == len(node.inputs)):
        return None
    budget = max(_FOLDED_ELEMENTS, sum(math.prod(each.shape) for each in inputs))
    return try_evaluate(node.spec, inputs, node.outputs, budget, kernel=node.kernel)


def fold(node: PlanNode) -> None:
    """Make a node a constant, if it can be computed now."""
    if (results := evaluated(node)) is None:
        return
    for value, result in zip(node.outputs, results, strict=True):
        value.constant = np.asarray(result, value.dtype.numpy).view()
        value.constant.setflags(write=False)
    # The result still belongs to the branch or loop that its inputs were in.
    node.control += [each.node for each in node.inputs if each.node and each.node.control]
    node.inputs = []


def drop_unused(ir: PlanGraph) -> None:
    """Remove the nodes that earlier passes left without a purpose."""
    needed: set[PlanNode | None] = {None}
    stack = [*ir.targets, *(value.node for value in ir.fetches)]
    while stack:
        node = stack.pop()
        if node is not None and node not in needed:
            needed.add(node)
            for value in node.inputs:
                stack.append(value.node)
            stack += node.control
    ir.nodes = [node for node in ir.nodes if node in needed]


def expand_powers(ir: PlanGraph) -> None:
    """Multiply in place of raising to a small whole power, which is many times slower."""
    for node in ir.nodes:
        if type(node.spec) is POW and node.inputs and not node.backend:
            exponent = node.inputs[1].constant
            if exponent is not None and not exponent.ndim and node.outputs[0].dtype in _WIDE_FLOATS:
                node.kernel = _POWERS.get(exponent.item())
