"""Passes that take needless work out of a draft."""

from __future__ import annotations

import numpy as np

from dfgraph.core import dims, dtypes
from dfgraph.core.errors import OpError
from dfgraph.core.registry import Kernel
from dfgraph.ops.flow.frames import FlowOp
from dfgraph.ops.math.exponential import POW
from dfgraph.runtime.ir import Draft, Step, Value

_FOLDED_ELEMENTS = 1 << 18  # A plan keeps no result larger than this and than its own inputs.
_WIDE_FLOATS = (dtypes.float32, dtypes.float64)
_POWERS: dict[float, Kernel] = {
    2: lambda x, _: x * x,
    3: lambda x, _: x * x * x,
    4: lambda x, _: np.square(x * x),
}


def bypass_identities(draft: Draft) -> None:
    """Connect the consumers of an identity to its input."""
    origin: dict[Value, Value] = {}
    for step in draft.steps:
        if origin:
            step.inputs = [origin.get(value, value) for value in step.inputs]
        # Control edges, reads of a variable and the edges of a loop all depend on their place.
        if step.spec.is_identity and not step.control and not isinstance(step.spec, FlowOp):
            (source,) = step.inputs
            if not source.dtype.is_ref and not _reads_variable(source):
                origin[step.outputs[0]] = source
    draft.fetches = [origin.get(value, value) for value in draft.fetches]


def _reads_variable(value: Value) -> bool:
    step = value.step
    return step is not None and step.spec.is_identity and any(x.dtype.is_ref for x in step.inputs)


def fold_constants(draft: Draft) -> None:
    """Compute now the steps whose inputs are all constant."""
    for step in draft.steps:
        for value in step.inputs:
            if value.constant is None:
                break
        else:
            if step.inputs and step.outputs and not step.spec.stateful:
                _fold(step)


def _fold(step: Step) -> None:
    arrays = [value.constant for value in step.inputs if value.constant is not None]
    allowed = max(_FOLDED_ELEMENTS, sum(array.size for array in arrays))
    if any(
        each.dtype.is_handle or (dims.product(each.dims) or 0) > allowed for each in step.outputs
    ):
        return
    try:
        result = (step.kernel or step.spec.shared_kernel)(*arrays)
    except (ArithmeticError, IndexError, MemoryError, OpError, RuntimeError, TypeError, ValueError):
        return  # The run reports it, unless the step is in a branch that is not taken.
    results = result if step.spec.signature.returns_list else [result]
    folded = [
        np.asarray(array, value.dtype.numpy).view()
        for value, array in zip(step.outputs, results, strict=True)
    ]
    if any(array.size > allowed for array in folded):
        return
    for value, array in zip(step.outputs, folded, strict=True):
        array.setflags(write=False)
        value.constant = array
    # The result still belongs to the branch or loop that its inputs were in.
    step.control += [each.step for each in step.inputs if each.step and each.step.control]
    step.inputs = []


def drop_unused(draft: Draft) -> None:
    """Remove the steps that earlier passes left without a purpose."""
    needed: set[Step | None] = {None}
    stack = [*draft.targets, *(value.step for value in draft.fetches)]
    while stack:
        step = stack.pop()
        if step is not None and step not in needed:
            needed.add(step)
            for value in step.inputs:
                stack.append(value.step)
            stack += step.control
    draft.steps = [step for step in draft.steps if step in needed]


def expand_powers(draft: Draft) -> None:
    """Multiply in place of raising to a small whole power, which is many times slower."""
    for step in draft.steps:
        if type(step.spec) is POW and step.inputs and step.outputs[0].dtype in _WIDE_FLOATS:
            exponent = step.inputs[1].constant
            if exponent is not None and not exponent.ndim:
                step.kernel = _POWERS.get(exponent.item())
