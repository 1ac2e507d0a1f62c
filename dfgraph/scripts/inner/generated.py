"""The `gen_*_ops` modules: a function for each op type, as `max_pool_grad` for `MaxPoolGrad`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from dfgraph.api import raw_ops
from dfgraph.core import registry
from dfgraph.core.attributes import REQUIRED


def __getattr__(name: str) -> Callable[..., Any]:
    # Up to release 1.6, many of these names began with an underscore.
    plain = name.replace("_", "")
    found = [cls for op_type, cls in registry.op_types().items() if op_type.lower() == plain]
    if not found:
        raise AttributeError(name)
    signature = found[0].signature
    inferred = {attr for arg in signature.inputs for attr in (arg.type_attr, arg.count_attr)}
    attributes = [each for each in signature.attributes.values() if each.name not in inferred]
    attributes.sort(key=lambda each: each.default is not REQUIRED)
    order = [*(arg.name for arg in signature.inputs), *(each.name for each in attributes), "name"]

    def build(*args: Any, **kwargs: Any) -> Any:
        if len(args) > len(order):
            raise TypeError(f"{name} takes {', '.join(order)}; got {len(args)} arguments.")
        return getattr(raw_ops, signature.type)(**dict(zip(order, args, strict=False)), **kwargs)

    return build
