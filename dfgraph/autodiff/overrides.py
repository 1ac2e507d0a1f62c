"""Gradients that programs supply in place of an op's own."""

from __future__ import annotations

import functools
import uuid
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from dfgraph.core import nest
from dfgraph.core.graph import get_default_graph
from dfgraph.ops.basic import identity_n
from dfgraph.ops.kit import Operation, Tensor, convert_to_tensor

GradientFunction = Callable[..., Any]
"""Takes the operation and the gradient of each output; returns that of each input."""

_Function = TypeVar("_Function", bound=GradientFunction)
_REGISTERED: dict[str, GradientFunction] = {}


class RegisterGradient:
    """A decorator that names a gradient function, for an op type or `gradient_override_map`."""

    def __init__(self, op_type: str) -> None:
        if not isinstance(op_type, str):
            raise TypeError("op_type must be a string")
        self._op_type = op_type

    def __call__(self, function: _Function) -> _Function:
        if self._op_type in _REGISTERED:
            raise KeyError(f"A gradient named {self._op_type!r} is registered already.")
        _REGISTERED[self._op_type] = function
        return function


def NotDifferentiable(op_type: str) -> None:
    """Say that no gradient flows through an op type."""
    RegisterGradient(op_type)(lambda operation, *grads: [None] * len(operation.inputs))


def override_name(operation: Operation) -> str | None:
    """Return the name that `gradient_override_map` gave an operation's gradient."""
    stored = operation.stored
    if stored is None or "_gradient_op_type" not in stored.attr:
        return None
    name: str = stored.attr["_gradient_op_type"].s.decode()
    return name


def registered_gradient(operation: Operation) -> GradientFunction | None:
    name = override_name(operation) or operation.type
    return _REGISTERED.get(name) or vars(operation).get("custom_gradient")


def custom_gradient(f: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate a function that returns its result and a function for the result's gradient."""

    @functools.wraps(f)
    def decorated(*args: Any, **kwargs: Any) -> Any:
        graph = get_default_graph()
        inputs = [convert_to_tensor(each) for each in args]
        first_new = graph.version
        result, gradient = f(*inputs, **kwargs)
        outputs = [convert_to_tensor(each) for each in nest.flatten(result)]
        variables = _variables_read(graph.get_operations()[first_new:], inputs)
        handles = [variable.op.outputs[0] for variable in variables]

        def backward(operation: Operation, *grads: Tensor) -> list[Any]:
            upstream = grads[: len(outputs)]
            if variables:
                of_inputs, of_variables = gradient(*upstream, variables=variables)
            else:
                of_inputs, of_variables = gradient(*upstream), []
            return [*[None] * len(outputs), *nest.flatten(of_inputs), *of_variables]

        with graph.gradient_override_map({"IdentityN": f"CustomGradient-{uuid.uuid4().hex}"}):
            passed = identity_n([*outputs, *inputs, *handles])
        # On the operation, so that it goes when the graph does.
        vars(passed[0].op)["custom_gradient"] = backward
        return nest.pack_sequence_as(result, passed[: len(outputs)])

    return decorated


def _variables_read(operations: Sequence[Operation], inputs: Sequence[Tensor]) -> list[Any]:
    """Return the trainable resource variables that `operations` read, other than as `inputs`."""
    read = {each.op for operation in operations for each in operation.inputs if each not in inputs}
    read.update([each.op for operation in read for each in operation.inputs if _is_read(operation)])
    trainable = get_default_graph().get_collection("trainable_variables")
    return [each for each in trainable if each.op.type == "VarHandleOp" and each.op in read]


def _is_read(operation: Operation) -> bool:
    return operation.type == "ReadVariableOp"
