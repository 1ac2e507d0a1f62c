"""Translating a region of a plan: nodes in order, with no control flow."""

from __future__ import annotations

from dfgraph.backends.onnx import rows  # noqa: F401  (fills the table)
from dfgraph.backends.onnx.builder import OnnxBuilder
from dfgraph.backends.onnx.graph import OnnxGraph, Refusal, Wire, stored_dtype
from dfgraph.backends.onnx.table import stored_dims, translate
from dfgraph.runtime.ir import Value
from dfgraph.runtime.regions import Region


def translate_region(region: Region, out: OnnxBuilder | None = None) -> OnnxGraph:
    """Return a graph with an input for each of the region's that is not constant."""
    out = out or OnnxBuilder()
    wires: dict[Value, Wire] = {
        value: out.input(stored_dtype(value.dtype), stored_dims(value))
        if value.constant is None
        else out.constant(value.constant, value.dtype.base_dtype)
        for value in region.inputs
    }

    def wire_of(value: Value) -> Wire:
        if value not in wires:
            raise Refusal("one of its later outputs is used")
        return wires[value]

    for node in region.nodes:
        wires |= translate(out, node, list(map(wire_of, node.inputs)))
    out.graph.outputs += map(wire_of, region.outputs)
    return out.graph
