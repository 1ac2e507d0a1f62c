"""Initial values that depend on other variables, made safe to run in any order."""

from __future__ import annotations

from collections.abc import Callable

from dfgraph.core.building import apply, apply_op
from dfgraph.core.tensor import Operation, Tensor
from dfgraph.core.traversal import upstream_of
from dfgraph.ops.basic import identity
from dfgraph.ops.flow.frames import Merge, NextIteration, RefSwitch, Switch
from dfgraph.ops.state.storage import ReadVariableOp, is_variable_initialized, read_variable

StandIn = Callable[[Tensor], Tensor | None]
"""Gives the initialized value of the variable that a ref or handle is, or None if it is none."""


def current_or(storage: Tensor, fallback: Tensor) -> Tensor:
    """Return the value of a variable if it has one, and else `fallback`."""
    graph = storage.graph
    with graph.control_dependencies(None):
        ready = is_variable_initialized(storage)
        # These are all the nodes of a `cond`, since default random seeds count nodes.
        with graph.name_scope("cond"):
            if_false, if_true = apply_op(Switch, ready, ready).outputs
            identity(if_true, "switch_t")
            identity(if_false, "switch_f")
            ready = identity(ready, "pred_id")
            switch = RefSwitch if storage.dtype.is_ref else Switch
            current = read_variable(apply_op(switch, storage, ready, name="read/Switch").outputs[1])
            return apply(Merge, [apply(Switch, fallback, ready), current])


def on_initialized_values(value: Tensor, stand_in: StandIn, suffix: str) -> Tensor:
    """Return `value` rebuilt so that it reads the `stand_in` of each variable.

    Only the nodes downstream of a read are copied, under their names plus `suffix`. A value that
    comes out of a loop is returned as it is.
    """
    if not (value.op.inputs or value.dtype.is_ref):
        return value
    upstream = upstream_of([value.op])
    if any(isinstance(each.spec, NextIteration) for each in upstream):
        return value
    graph = value.graph
    copies: dict[Operation, Operation] = {}
    stand_ins: dict[Tensor, Tensor | None] = {}

    def initialized(storage: Tensor) -> Tensor | None:
        if storage not in stand_ins:
            stand_ins[storage] = stand_in(storage)
        return stand_ins[storage]

    def replacement(tensor: Tensor, is_read: bool) -> Tensor:
        if is_read and tensor.dtype.is_ref and (found := initialized(tensor)) is not None:
            return found
        return copies.get(tensor.op, tensor.op).outputs[tensor.value_index]

    for operation in upstream:
        spec = operation.spec
        is_plain_read = isinstance(spec, ReadVariableOp) and not operation.control_inputs
        if is_plain_read and (found := initialized(operation.inputs[0])) is not None:
            copies[operation] = found.op
            continue
        pairs = zip(operation.inputs, spec.input_dtypes, strict=True)
        inputs = [replacement(tensor, not dtype.is_ref) for tensor, dtype in pairs]
        waits = [copies.get(each, each) for each in operation.control_inputs]
        if inputs != list(operation.inputs) or waits != list(operation.control_inputs):
            with graph.name_scope(None):
                name = graph.unique_name(f"{operation.name}_{suffix}")
            copy = copies[operation] = graph.add_operation(name, spec, inputs, waits)
            copy.device = operation.device
            for new, old in zip(copy.outputs, operation.outputs, strict=True):
                new.set_shape(old.dims)
    return replacement(value, is_read=True)
