"""Joining device nodes that PyTorch has one kernel for: a small node costs only its launch."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dfgraph.backends.torch.devices import Device, host_constant
from dfgraph.backends.torch.precision import precise
from dfgraph.backends.torch.table import explained
from dfgraph.core.registry import Kernel
from dfgraph.runtime.ir import PlanGraph, PlanNode, Value
from dfgraph.runtime.passes.fusing import Fuser

Pattern = str | float | tuple[Any, ...]
"""A name for any value, a scalar constant, or an op type and the patterns of its inputs."""
Fusion = tuple[list[Value], Kernel] | None
"""The inputs and the kernel of the joined node, or None if the match does not qualify."""

_ALIASES = {"AddV2": "Add", "BiasAdd": "Add"}


class _Match(NamedTuple):
    values: dict[str, Value]
    nodes: tuple[PlanNode, ...]


def _scalar(value: Value) -> float | None:
    array = host_constant(value.constant)
    return None if array is None or array.ndim else float(array)


def _kind(node: PlanNode) -> str:
    is_channels_last = getattr(node.source.spec, "data_format", "NHWC") == "NHWC"
    kind = _ALIASES.get(node.source.type, node.source.type)
    return kind if is_channels_last and not node.is_constant else ""


def _matches(
    pattern: Pattern, value: Value, found: _Match, nodes: Mapping[PlanNode, Device]
) -> Iterator[_Match]:
    """Yield each way to extend `found` so that `pattern` describes how `nodes` make `value`."""
    if isinstance(pattern, str):
        if found.values.get(pattern, value) is value:
            yield found._replace(values={**found.values, pattern: value})
    elif isinstance(pattern, float):
        if (number := _scalar(value)) is not None and abs(number - pattern) < 1e-7 * pattern:
            yield found
    elif (node := value.node) and node in nodes and _kind(node) == pattern[0]:
        commutes = pattern[0] in ("Add", "Mul")
        for inputs in [node.inputs, node.inputs[::-1]][: 1 + commutes]:
            partial = [found._replace(nodes=(*found.nodes, node))]
            for part, each in zip(pattern[1:], inputs, strict=True):
                partial = [more for so in partial for more in _matches(part, each, so, nodes)]
            yield from partial


def _linear(match: _Match) -> Fusion:
    x, w, bias = (match.values[name] for name in ("x", "w", "bias"))
    spec: Any = match.nodes[1].source.spec
    if spec.transpose_a or spec.transpose_b or not w.dims or None in w.dims[1:]:
        return None
    if bias.dims != w.dims[1:]:
        return None
    match.nodes[0].source = match.nodes[1].source  # The product is the one that can fail.
    return [bias, x, w], torch.addmm


def _layer_norm(match: _Match) -> Fusion:
    x, scale, offset = (match.values[name] for name in ("x", "scale", "offset"))
    epsilon = _scalar(match.values["epsilon"])
    if epsilon is None or not x.dims or not x.dims[-1]:
        return None
    for node in match.nodes:
        if node.source.type == "Mean":
            axes = node.inputs[1].constant
            is_last = axes is not None and np.ravel(axes).tolist() in ([-1], [len(x.dims) - 1])
            if not (is_last and node.source.get_attr("keep_dims")):
                return None

    def normalize(x: Tensor, scale: Tensor, offset: Tensor) -> Tensor:
        return functional.layer_norm(x, x.shape[-1:], scale, offset, epsilon)

    return ([x, scale, offset], normalize) if scale.dims == offset.dims == x.dims[-1:] else None


def _gelu(match: _Match) -> Fusion:
    return [match.values["x"]], lambda x: functional.gelu(x, approximate="tanh")


_MEAN = ("Mean", "x", "axes")
_VARIANCE = ("Mean", ("SquaredDifference", "x", _MEAN), "variance_axes")
_FACTOR = ("Mul", ("Rsqrt", ("Add", _VARIANCE, "epsilon")), "scale")
_CUBIC = ("Add", "x", ("Mul", 0.044715, ("Pow", "x", 3.0)))
_TANH = ("Tanh", ("Mul", 0.7978845608, _CUBIC))
_GATE = ("Add", 1.0, _TANH)
_RULES: list[tuple[Pattern, Callable[[_Match], Fusion]]] = [
    (("Add", ("Mul", "x", _FACTOR), ("Sub", "offset", ("Mul", _MEAN, _FACTOR))), _layer_norm),
    (("Mul", ("Mul", 0.5, "x"), _GATE), _gelu),
    (("Mul", "x", ("Mul", 0.5, _GATE)), _gelu),
    (("Mul", "x", ("Add", 0.5, ("Mul", 0.5, _TANH))), _gelu),
    (("Add", ("MatMul", "x", "w"), "bias"), _linear),
]


def fuse(ir: PlanGraph, placed: Mapping[PlanNode, Device]) -> None:
    """Make the last node of each match do the work of all, if nothing else needs the others."""
    fuser, unjoined = Fuser(ir), dict(placed)
    for last in reversed(ir.nodes):
        if last not in unjoined or _kind(last) not in ("Add", "Mul"):
            continue
        for match, build in (
            (match, build)
            for pattern, build in _RULES
            for match in _matches(pattern, last.outputs[0], _Match({}, ()), unjoined)
        ):
            earlier = set(match.nodes[1:])
            is_closed = all(
                fuser.can_defer(node, last) and set(fuser.users[node.outputs[0]]) <= {*match.nodes}
                for node in earlier
            )
            if is_closed and (fusion := build(match)):
                last.inputs, kernel = fusion
                last.kernel = explained(precise("matmul", placed[last], kernel))
                fuser.absorbed |= earlier
                for node in match.nodes:
                    unjoined.pop(node, None)
                break
    fuser.finish()
