"""TFLite's operators. Each module adds its family to the table."""

from __future__ import annotations

from functools import partial

from dfgraph.converters.tflite.operators import arrays, custom, elementwise, flow, layers, recurrent
from dfgraph.converters.tflite.rules import BUILTIN, CUSTOM, Rule

__all__ = ["arrays", "custom", "elementwise", "find_rule", "flow", "layers", "recurrent"]


def find_rule(kind: str, is_custom: bool) -> Rule:
    """Return an operator's rule, or raise `NotImplementedError`."""
    if is_custom and kind.startswith("Flex"):
        return Rule(partial(custom.flex, kind.removeprefix("Flex")))
    if rule := (CUSTOM if is_custom else BUILTIN).get(kind):
        return rule
    raise NotImplementedError
