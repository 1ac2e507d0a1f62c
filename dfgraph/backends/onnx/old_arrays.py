"""The tensor arrays from before TensorFlow 1.0, whose flow starts as a constant."""

from __future__ import annotations

from dfgraph.core import dtypes
from dfgraph.ops.lists.array_ops import ArrayOp, TensorArrayV3
from dfgraph.runtime.ir import PlanGraph, PlanNode, Value

_MAKERS = ("TensorArray", "TensorArrayV2")
_CARRIERS = ("Enter", "Exit", "Identity", "Merge", "Switch")


def give_flows(ir: PlanGraph) -> None:
    """Make each such array give its first flow, as later ones do, so that it can be a sequence."""
    makers = {node for node in ir.nodes if node.type in _MAKERS}
    for node in makers:
        node.spec = TensorArrayV3.of(**node.spec.attrs)
        node.outputs.append(Value(node, dtypes.float32, ()))
    for node in ir.nodes if makers else ():
        if isinstance(node.spec, ArrayOp) and node.inputs[1:]:
            taker, position = _first_taker(node, 0)
            if (maker := taker.inputs[position].node) in makers:
                taker, position = _first_taker(node, -1)
                if (first := taker.inputs[position].node) and first.is_constant:
                    taker.inputs[position] = maker.outputs[1]


def _first_taker(node: PlanNode, position: int) -> tuple[PlanNode, int]:
    """Follow an input back through loops and branches, to the node that takes it from its maker."""
    while (earlier := node.inputs[position].node) and earlier.type.endswith(_CARRIERS):
        types = [each.node.type if each.node else "" for each in earlier.inputs]
        node, position = earlier, int(types[0].endswith("NextIteration"))
    return node, position
