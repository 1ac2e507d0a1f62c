"""The `gen_*_ops` modules: a function for each op type, as `max_pool_grad` for `MaxPoolGrad`."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from dfgraph.api import raw_ops
from dfgraph.core import registry
from dfgraph.core.attributes import REQUIRED

_WINDOW = ("ksize", "ksizes", "strides", "rates", "padding")


def __dir__() -> list[str]:
    words = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z\d])(?=[A-Z][a-z])")
    return sorted(words.sub("_", op_type).lower() for op_type in registry.op_types())


def __getattr__(name: str) -> Callable[..., Any]:
    # Up to release 1.6, many of these names began with an underscore.
    plain = name.replace("_", "")
    found = [cls for op_type, cls in registry.op_types().items() if op_type.lower() == plain]
    if not found or name.startswith("__"):
        raise AttributeError(name)
    signature = found[0].signature
    order = _positional(signature)

    def build(*args: Any, **kwargs: Any) -> Any:
        if len(args) > len(order):
            raise TypeError(f"{name} takes {', '.join(order)}, and other arguments by name.")
        return getattr(raw_ops, signature.type)(**dict(zip(order, args, strict=False)), **kwargs)

    return build


def _positional(signature: registry.OpSignature) -> list[str]:
    """Return the inputs, and the attributes whose place is certain: ours are in another order."""
    order = [arg.name for arg in signature.inputs]
    inferred = {attr for arg in signature.inputs for attr in (arg.type_attr, arg.count_attr)}
    given = [each for each in signature.attributes.values() if each.name not in inferred]
    required = [each.name for each in given if each.default is REQUIRED]
    optional = [
        each.name for each in given if each.default is not REQUIRED and not each.is_addition
    ]
    if len(required) > 1:
        if not set(required) <= set(_WINDOW):
            return order
        required.sort(key=_WINDOW.index)
    return order + required + ([*optional, "name"] if len(optional) < 2 else [])
