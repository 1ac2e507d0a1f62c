"""Translating a region of a plan: nodes in order, with no control flow."""

from __future__ import annotations

from collections.abc import Mapping

from dfgraph.backends.onnx import rows  # noqa: F401  (fills the table)
from dfgraph.backends.onnx.builder import OnnxBuilder
from dfgraph.backends.onnx.graph import OnnxGraph, Refusal, Wire, stored_dtype
from dfgraph.backends.onnx.guards import GUARDS
from dfgraph.backends.onnx.table import stored_dims, translate
from dfgraph.runtime.ir import Value
from dfgraph.runtime.regions import Region
from dfgraph_proto.tensors import Array


def translate_region(region: Region, weights: Mapping[Value, Array] = {}) -> OnnxGraph:
    """Return a graph with an input for each of the region's that is neither constant nor given.

    After the region's outputs come those of its guards.
    """
    out, guards = OnnxBuilder(), list[Wire]()
    known = {x: x.constant for x in region.inputs if x.constant is not None} | dict(weights)
    wires: dict[Value, Wire] = {
        value: out.constant(known[value], value.dtype.base_dtype)
        if value in known
        else out.input(stored_dtype(value.dtype), stored_dims(value))
        for value in region.inputs
    }

    def wire_of(value: Value) -> Wire:
        if value not in wires:
            raise Refusal("one of its later outputs is used")
        return wires[value]

    for node in region.nodes:
        wires |= translate(out, node, inputs := list(map(wire_of, node.inputs)))
        if guard := GUARDS.get(node.type):
            guards += guard(out, node, wires[node.outputs[0]], *inputs)
    out.graph.outputs += [*map(wire_of, region.outputs), *dict.fromkeys(guards)]
    return out.graph
