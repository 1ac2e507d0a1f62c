"""Joining device nodes that PyTorch has one kernel for: a small node costs only its launch."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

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
from dfgraph.runtime.passes.patterns import Match, Pattern, kind_of, matches

Fusion = tuple[list[Value], Kernel] | None
"""The inputs and the kernel of the joined node, or None if the match does not qualify."""


def _scalar(value: Value) -> float | None:
    array = host_constant(value.constant)
    return None if array is None or array.ndim else float(array)


def _linear(match: Match) -> Fusion:
    x, w, bias = (match.values[name] for name in ("x", "w", "bias"))
    spec: Any = match.nodes[1].spec
    if spec.transpose_a or spec.transpose_b or not w.dims or None in w.dims[1:]:
        return None
    if bias.dims != w.dims[1:]:
        return None
    match.nodes[0].source = match.nodes[1].source  # The product is the one that can fail.
    return [bias, x, w], torch.addmm


def _layer_norm(match: Match) -> Fusion:
    x, scale, offset = (match.values[name] for name in ("x", "scale", "offset"))
    epsilon = _scalar(match.values["epsilon"])
    if epsilon is None or not x.dims or not x.dims[-1]:
        return None
    for node in match.nodes:
        if node.type == "Mean":
            axes = node.inputs[1].constant
            is_last = axes is not None and np.ravel(axes).tolist() in ([-1], [len(x.dims) - 1])
            if not (is_last and node.spec.attrs["keep_dims"]):
                return None

    def normalize(x: Tensor, scale: Tensor, offset: Tensor) -> Tensor:
        return functional.layer_norm(x, x.shape[-1:], scale, offset, epsilon)

    return ([x, scale, offset], normalize) if scale.dims == offset.dims == x.dims[-1:] else None


def _gelu(match: Match) -> Fusion:
    return [match.values["x"]], lambda x: functional.gelu(x, approximate="tanh")


_MEAN = ("Mean", "x", "axes")
_VARIANCE = ("Mean", ("SquaredDifference", "x", _MEAN), "variance_axes")
_FACTOR = ("Mul", ("Rsqrt", ("Add", _VARIANCE, "epsilon")), "scale")
_CUBIC = ("Add", "x", ("Mul", 0.044715, ("Pow", "x", 3.0)))
_TANH = ("Tanh", ("Mul", 0.7978845608, _CUBIC))
_GATE = ("Add", 1.0, _TANH)
_RULES: list[tuple[Pattern, Callable[[Match], Fusion]]] = [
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
        if last not in unjoined or kind_of(last) not in ("Add", "Mul"):
            continue
        for match, build in (
            (match, build)
            for pattern, build in _RULES
            for match in matches(pattern, last.outputs[0], unjoined, _scalar)
        ):
            earlier = set(match.nodes[1:])
            is_closed = all(
                fuser.can_defer(node, last) and set(fuser.users[node.outputs[0]]) <= {*match.nodes}
                for node in earlier
            )
            if is_closed and (fusion := build(match)):
                inputs, kernel = fusion
                kernel = explained(precise("matmul", placed[last], kernel))
                fuser.join([*earlier, last], inputs, kernel)
                for node in match.nodes:
                    unjoined.pop(node, None)
                break
    fuser.finish()
