"""Translating a region of a plan: nodes in order, with no control flow."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from dfgraph.backends.onnx import rows  # noqa: F401  (fills the table)
from dfgraph.backends.onnx.builder import OnnxBuilder
from dfgraph.backends.onnx.departures import departure
from dfgraph.backends.onnx.graph import OnnxGraph, Refusal, Wire, stored_dtype
from dfgraph.backends.onnx.table import stored_dims, translate
from dfgraph.core import dtypes
from dfgraph.runtime.ir import Value
from dfgraph.runtime.regions import Region
from dfgraph_proto.tensors import Array


def _total(out: OnnxBuilder, x: Wire) -> Wire:
    return out.add("ReduceSum", x, range(x.rank), keepdims=0)


def _image_means(out: OnnxBuilder, x: Wire) -> Wire:
    """Unlike a sum, this takes images in the layout that the engine's convolutions leave."""
    return out.add("GlobalAveragePool", out.transpose(x, [0, x.rank - 1, *range(1, x.rank - 1)]))


def _share(out: OnnxBuilder, x: Wire) -> Wire:
    axes = out.add("ReduceMin", out.shape(x), keepdims=0)
    return out.add("Reciprocal", out.cast(axes, dtypes.float32))


GUARDS: dict[str, Callable[[OnnxBuilder, Wire], Wire]] = {
    "Max": _total,
    "MaxPool": _image_means,
    "MaxPool3D": _total,
    "Mean": _share,
    "Min": _total,
    "ResizeBilinear": _total,
}
"""For rows that depart from TensorFlow: a function of the input that is finite unless they do."""


def translate_region(region: Region, weights: Mapping[Value, Array] = {}) -> OnnxGraph:
    """Return a graph with an input for each of the region's that is neither constant nor given.

    After the region's outputs come those of its guards.
    """
    out, guards = OnnxBuilder(), []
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
        wires |= translate(out, node, list(map(wire_of, node.inputs)))
        if node.type in GUARDS and departure(node):
            guards.append(GUARDS[node.type](out, wires[node.inputs[0]]))
    out.graph.outputs += [*map(wire_of, region.outputs), *guards]
    return out.graph
