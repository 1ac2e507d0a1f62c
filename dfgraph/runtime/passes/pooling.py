"""Applying a ReLU's gradient before that of max pooling, where the array is smaller."""

from __future__ import annotations

from dfgraph.runtime.ir import PlanGraph, PlanNode
from dfgraph.runtime.passes.fusing import Fuser


def gate_pooled_gradients(ir: PlanGraph) -> None:
    """Only a window's largest element gets a gradient, and it is positive if the pooled one is."""
    gates = [node for node in ir.nodes if node.type == "ReluGrad" and _follows_pooling(node)]
    if not gates:
        return
    fuser = Fuser(ir)
    for gate in gates:
        between = gate.inputs[0]
        spread = between.node
        if spread and fuser.users[between] == [gate] and fuser.can_defer(spread, gate):
            x, pooled, g = spread.inputs
            # The two nodes keep their places, and trade their work.
            spread.spec, gate.spec = gate.spec, spread.spec
            spread.source, gate.source = gate.source, spread.source
            spread.inputs, gate.inputs, between.dims = [g, pooled], [x, pooled, between], g.dims


def _follows_pooling(gate: PlanNode) -> bool:
    """Whether this gates the gradient of a pooling of the ReLU's own output."""
    spread = gate.inputs[0].node if gate.inputs and not gate.backend else None
    if not (spread and spread.type == "MaxPoolGrad" and spread.inputs and not spread.backend):
        return False
    x, pooled, _ = spread.inputs
    pool = pooled.node
    return (
        pool is not None
        and pool.type == "MaxPool"
        and pool.inputs == [x] == gate.inputs[1:]
        and pool.spec.attrs == spread.spec.attrs
    )
