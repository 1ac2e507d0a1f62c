"""Translating whole graphs, with the branches and loops of version 1 control flow.

TensorFlow 1 has no blocks: a value is in a branch because it comes from one side of a `Switch`.
So each branch, condition and body is found by walking back from the values that it must give.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from dfgraph.backends.onnx import rows  # noqa: F401  (fills the table)
from dfgraph.backends.onnx.builder import OnnxBuilder
from dfgraph.backends.onnx.graph import Refusal, Wire
from dfgraph.backends.onnx.table import ROWS, translate
from dfgraph.core.tensor import Tensor
from dfgraph.runtime.ir import Value, prune


def translate_tensors(
    out: OnnxBuilder, given: Mapping[Tensor, Wire], wanted: Sequence[Tensor]
) -> list[Wire]:
    """Add what computes some tensors from others, and return their wires."""
    ir = prune(list(given), wanted, [])
    wires = dict(zip(ir.feeds, given.values(), strict=True))

    def wire_of(value: Value) -> Wire:
        if value not in wires:
            raise Refusal("one of its later outputs is used")
        return wires[value]

    for node in ir.nodes:
        if node.outputs or node.type in ROWS:
            try:
                wires |= translate(out, node, list(map(wire_of, node.inputs)))
            except Refusal as refusal:
                raise Refusal(f"{node.type} {refusal}") from None
    return list(map(wire_of, ir.fetches))
