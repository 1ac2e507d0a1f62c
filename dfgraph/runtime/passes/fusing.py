"""What the passes that join several nodes into one have in common."""

from __future__ import annotations

from collections.abc import Sequence

from dfgraph.core.registry import Kernel, Op, OpSignature
from dfgraph.runtime.ir import PlanGraph, PlanNode, Value
from dfgraph.runtime.passes.layer_kernels import FusedLayer


class Fused(Op):
    """The spec of a node that does the work of several. No graph holds one."""

    signature = OpSignature("Fused", "", "output:float32", {})
    allocates_outputs = parallel = True

    def __init__(self, layer: FusedLayer | None) -> None:
        self.layer = layer


class Fuser:
    """Says which nodes may be joined, and joins them."""

    def __init__(self, ir: PlanGraph) -> None:
        self.ir = ir
        self.users = ir.users()
        self.awaited = ir.awaited()
        self.fetched = set(ir.fetches)
        self.absorbed: set[PlanNode] = set()
        self.after_update = ir.after_updates()

    def can_defer(self, node: PlanNode, until: PlanNode) -> bool:
        """Whether only its first output ties `node` down, so that it may run as part of `until`."""
        return not (
            node.control
            or node in self.awaited
            or node.outputs[0] in self.fetched
            or self.gives_more_than_one(node)
            # It would read its variables after an update that it does not wait for.
            or (node in self.after_update) != (until in self.after_update)
        )

    def gives_more_than_one(self, node: PlanNode) -> bool:
        return any(value in self.users or value in self.fetched for value in node.outputs[1:])

    def join(
        self,
        nodes: Sequence[PlanNode],
        inputs: Sequence[Value],
        kernel: Kernel,
        layer: FusedLayer | None = None,
    ) -> None:
        """Make the last of `nodes` do the work of all."""
        *earlier, last = nodes
        self.absorbed.update(earlier)
        last.spec, last.kernel = Fused(layer), kernel
        last.inputs, last.outputs = list(inputs), last.outputs[:1]

    def finish(self) -> None:
        self.ir.nodes = [node for node in self.ir.nodes if node not in self.absorbed]
