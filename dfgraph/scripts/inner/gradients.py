"""`nn_grad` and its kin, whose `_ReluGrad(op, grad)` is an op's own gradient, and the registry."""

from __future__ import annotations

from types import MappingProxyType, SimpleNamespace
from typing import Any

from dfgraph.autodiff import overrides
from dfgraph.core import registry
from dfgraph.core.tensor import Operation, Tensor

# Programs look here so as not to register a gradient twice.
_gradient_registry = SimpleNamespace(_registry=MappingProxyType(overrides._REGISTERED))


def __getattr__(name: str) -> overrides.GradientFunction:
    op_type = name.removeprefix("_").removesuffix("Grad")
    if name != f"_{op_type}Grad" or (cls := registry.find(op_type)) is None:
        raise AttributeError(name)

    def gradient(op: Operation, *grads: Tensor) -> Any:
        attrs = op.spec.attrs
        spec = cls.of(**{key: attrs[key] for key in cls.signature.attributes if key in attrs})
        given = (list(grads), op.outputs) if cls.signature.returns_list else (*grads, *op.outputs)
        found = [*spec.grad(*given, *op.inputs), *[None] * len(op.inputs)][: len(op.inputs)]
        return found[0] if len(found) == 1 else found

    return gradient
