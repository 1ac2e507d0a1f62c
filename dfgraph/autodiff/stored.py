"""Gradients that the author of an imported graph chose in place of the derivative."""

from __future__ import annotations

from typing import Any

from dfgraph.core.library import LibraryCall, library_of
from dfgraph.ops.functional.calls import StatefulPartitionedCall
from dfgraph.ops.kit import Function, Operation, Tensor, apply_op


def gradient_function_of(operation: Operation) -> Function | None:
    """Return the function that the library lists as the gradient of a call: a `grad_func`."""
    if isinstance(operation.spec, LibraryCall):
        for holder in library_of(operation.graph).holders:
            for each in holder.library.gradient:
                if each.function_name == operation.type:
                    return Function(each.gradient_func, operation.spec.function.encoded_attrs)
    return None


def call_gradient_function(operation: Operation, *grads: Tensor) -> list[Tensor]:
    attrs: dict[str, Any] = {
        "f": gradient_function_of(operation),
        "Tout": operation.spec.input_dtypes,
    }
    return apply_op(StatefulPartitionedCall, [*operation.inputs, *grads], **attrs).outputs


def is_swish(operation: Operation) -> bool:
    """Whether a node marks the `custom_gradient` of `tf.nn.silu`, which only saves memory."""
    if operation.type != "IdentityN" or (product := operation.inputs[0].op).type != "Mul":
        return False
    x, gate = product.inputs
    return gate.op.type == "Sigmoid" and x in operation.inputs[1:]


def pass_through(operation: Operation, g: Tensor, *others: Tensor) -> list[Tensor | None]:
    return [g, *[None] * len(others)]
