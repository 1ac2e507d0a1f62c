"""Giving compiled kernels to the float32 nodes of a plan graph."""

from __future__ import annotations

from dfgraph.backends.numba.layers import layer_kernel
from dfgraph.backends.numba.overrides import compiled_kernel
from dfgraph.core import dtypes
from dfgraph.core.registry import Kernel
from dfgraph.runtime.ir import PlanGraph, PlanNode
from dfgraph.runtime.passes.fusing import Fused
from dfgraph.runtime.passes.layer_kernels import FusedLayer
from dfgraph.runtime.passes.layers import is_linear


def lower(ir: PlanGraph, backend: str) -> None:
    for node in ir.nodes:
        if not node.backend and not node.is_constant and (kernel := _kernel_for(node)):
            node.kernel, node.backend = kernel, backend


def _kernel_for(node: PlanNode) -> Kernel | None:
    spec = node.spec
    if isinstance(spec, Fused):
        is_float32 = node.outputs[0].dtype is dtypes.float32
        return (
            layer_kernel(spec.layer, node.kernel)
            if spec.layer and node.kernel and is_float32
            else None
        )
    if getattr(spec, "T", None) is not dtypes.float32:
        return None
    if is_linear(node):
        return layer_kernel(FusedLayer(spec), spec.shared_kernel)
    return compiled_kernel(spec)
