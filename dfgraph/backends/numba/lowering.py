"""The passes of a compiled plan: the usual ones, with compiled kernels before NumPy's chains."""

from __future__ import annotations

from dfgraph.backends.numba.layers import layer_kernel
from dfgraph.backends.numba.overrides import compiled_kernel
from dfgraph.backends.numba.programs import fuse_rows
from dfgraph.core import dtypes
from dfgraph.runtime.ir import PlanGraph
from dfgraph.runtime.passes import BEFORE_CHAINS
from dfgraph.runtime.passes.chains import fuse_chains
from dfgraph.runtime.passes.fusing import Fused
from dfgraph.runtime.passes.layer_kernels import Layer
from dfgraph.runtime.passes.layers import is_linear


def compile_nodes(ir: PlanGraph) -> None:
    """Give compiled kernels to the float32 layers, and to the ops that have a variant."""
    for node in ir.nodes:
        spec = node.spec
        if isinstance(spec, Fused):
            if spec.layer and node.kernel and node.outputs[0].dtype is dtypes.float32:
                node.kernel = layer_kernel(spec.layer, node.kernel)
        elif not node.is_constant and getattr(spec, "T", None) is dtypes.float32:
            if is_linear(node):
                node.kernel = layer_kernel(Layer(spec), spec.shared_kernel)
            elif kernel := compiled_kernel(spec):
                node.kernel = kernel
                if spec.cost_per_element:  # It shares out its own work, so no chain should take it.
                    node.spec = Fused(None)


PASSES = (*BEFORE_CHAINS, compile_nodes, fuse_rows, fuse_chains)
