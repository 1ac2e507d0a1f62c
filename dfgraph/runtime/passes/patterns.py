"""Finding the nodes that fit a pattern, such as `("Add", ("MatMul", "x", "w"), "bias")`."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator
from typing import Any, NamedTuple

from dfgraph.runtime.ir import PlanNode, Value

Pattern = str | float | tuple[Any, ...]
"""A name for any value, a scalar constant, or an op type and the patterns of its inputs."""

_ALIASES = {"AddV2": "Add", "BiasAdd": "Add"}
_COMMUTATIVE = ("Add", "Mul")


class Match(NamedTuple):
    """The value of each name in a pattern, and the node of each op type, outermost first."""

    values: dict[str, Value]
    nodes: tuple[PlanNode, ...]


def is_channels_last(node: PlanNode) -> bool:
    return getattr(node.spec, "data_format", "NHWC") == "NHWC"


def kind_of(node: PlanNode) -> str:
    """Return the op type by which patterns know a node, or "" if none can match it."""
    can_match = is_channels_last(node) and not node.is_constant
    return _ALIASES.get(node.type, node.type) if can_match else ""


def scalar_of(value: Value) -> float | None:
    return None if value.constant is None or value.constant.ndim else float(value.constant)


def matches(
    pattern: Pattern,
    value: Value,
    among: Container[PlanNode],
    scalar: Callable[[Value], float | None] = scalar_of,
) -> Iterator[Match]:
    """Yield each way in which `pattern` describes how nodes from `among` make `value`."""

    def extend(found: Match, pattern: Pattern, value: Value) -> Iterator[Match]:
        if isinstance(pattern, str):
            if found.values.get(pattern, value) is value:
                yield found._replace(values={**found.values, pattern: value})
        elif isinstance(pattern, float):
            number = scalar(value)
            if number is not None and abs(number - pattern) <= 1e-7 * abs(pattern):
                yield found
        elif (node := value.node) and node in among and kind_of(node) == pattern[0]:
            for inputs in [node.inputs, node.inputs[::-1]][: 1 + (pattern[0] in _COMMUTATIVE)]:
                partial = [found._replace(nodes=(*found.nodes, node))]
                for part, each in zip(pattern[1:], inputs, strict=True):
                    partial = [more for so_far in partial for more in extend(so_far, part, each)]
                yield from partial

    return extend(Match({}, ()), pattern, value)
