"""`tf.raw_ops`: every op type as a function of its named inputs and attributes."""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Callable
from functools import cache
from typing import Any

from dfgraph.core import registry
from dfgraph.core.building import apply_op


def __getattr__(op_type: str) -> Callable[..., Any]:
    cls = registry.find(op_type)
    if cls is None:
        raise AttributeError(f"op type {op_type} is not supported")
    signature = cls.signature

    def build(name: str | None = None, **arguments: Any) -> Any:
        if missing := [arg.name for arg in signature.inputs if arg.name not in arguments]:
            raise TypeError(f"{op_type} needs the input {missing[0]!r}")
        inputs = [arguments.pop(arg.name) for arg in signature.inputs]
        operation = apply_op(op_type, *inputs, name=name, **arguments)
        outputs, attrs = iter(operation.outputs), operation.spec.attrs
        results = [
            [next(outputs) for _ in arg.dtypes_in(attrs)] if arg.is_list else next(outputs)
            for arg in signature.outputs
        ]
        if len(results) > 1:
            return _outputs_class(op_type, *(arg.name for arg in signature.outputs))(*results)
        return results[0] if results else operation

    return build


@cache
def _outputs_class(op_type: str, *names: str) -> Any:
    return namedtuple(op_type, names, rename=True)


def __dir__() -> list[str]:
    return sorted(registry.op_types())
