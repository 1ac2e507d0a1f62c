"""Moving a batch norm, or any other scaling by channel, into the weights before it."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from dfgraph.core import dtypes
from dfgraph.core.channel_affine import Channels
from dfgraph.core.edges import CONTROL, Edge
from dfgraph.ops.nn.channels import channel_axis
from dfgraph.transforms.editing import Editor, Node, edited, type_attr
from dfgraph_proto import AttrValue, GraphDef
from dfgraph_proto.tensors import Array

_RANKS = {"MatMul": 2, "Conv2D": 4, "DepthwiseConv2dNative": 4, "Conv3D": 5}
# Beyond these, scaled terms could leave the range of floats where their sum would not.
_LEAST_SCALE, _MOST_SCALE = 2.0**-100, 2.0**20


class _Layer(NamedTuple):
    """A product or convolution. `spread` is the shape of a value for each channel in `weights`."""

    weights: Array
    spread: tuple[int, ...]
    channels: Channels


def fold_batch_norms(graph_def: GraphDef, keep: Iterable[str]) -> GraphDef:
    """Return the graph with inference batch norms merged into the layers before them.

    A batch norm is a fused op, or any run of sums and products with constants by channel. The
    layer is a `MatMul` or a convolution with constant weights, whose result nothing else uses.
    """
    return edited(graph_def, keep, fold_batch_norms_in)


def fold_batch_norms_in(graph: Editor) -> None:
    uses, nodes = graph.uses(), list(graph.sweep())
    consumer = {edge: node for node in nodes for edge in node.inputs}
    branching = {name for (name, index), count in uses.items() if index and count}
    for node in nodes:
        if (layer := _layer(graph, node)) is None:
            continue
        chain, scale, shift = [node], np.ones(()), np.zeros(())
        while uses[edge := (chain[-1].name, 0)] == 1 and edge in consumer:
            follower = consumer[edge]
            step = _affine(graph, follower, edge, layer.channels)
            if step is None or uses[edge[0], CONTROL] or follower.name in branching:
                break
            if not (_is_moderate(step[0]) and _is_moderate(scale * step[0])):
                break
            chain.append(follower)
            scale, shift = scale * step[0], shift * step[0] + step[1]
        if scale.ndim and (len(chain) > 2 or (scale != 1).any()):
            _merge(graph, chain, layer, scale, shift)


def _is_moderate(scale: Array) -> bool:
    sizes = np.abs(scale[scale != 0])
    return bool(((sizes >= _LEAST_SCALE) & (sizes <= _MOST_SCALE)).all())


def _layer(graph: Editor, node: Node) -> _Layer | None:
    if node.op not in _RANKS or node.spec is None or not node.is_pure:
        return None
    weights, attrs, rank = graph.constant(node.inputs[1]), node.spec.attrs, _RANKS[node.op]
    if weights is None or weights.ndim != rank or attrs["T"] not in (dtypes.float32, dtypes.double):
        return None
    spread = weights.shape[-2:] if node.op == "DepthwiseConv2dNative" else weights.shape[-1:]
    if attrs.get("transpose_b"):
        spread = (len(weights), 1)
    axis = channel_axis(attrs.get("data_format", "NHWC"))
    return _Layer(weights, spread, Channels(rank, axis, math.prod(spread)))


@np.errstate(all="ignore")
def _affine(
    graph: Editor, node: Node, edge: Edge, channels: Channels
) -> tuple[Array, Array] | None:
    """Return the scale and then the shift that `node` applies to each channel of `edge`."""
    inputs: list[Array | None] = []
    for each in node.inputs:
        value = graph.constant(each)
        if each != edge and (value is None or value.dtype.kind != "f"):
            return None
        inputs.append(None if value is None else value.astype(np.float64))
    if node.spec is None or (affine := node.spec.channel_affine(channels, *inputs)) is None:
        return None
    zero, one = np.zeros(channels.size), np.ones(channels.size)
    mean, divisor, scale, shift = (
        neutral if part is None else part
        for part, neutral in zip(affine, (zero, one, one, zero), strict=True)
    )
    scale = scale / divisor
    return scale, shift - mean * scale


@np.errstate(all="ignore")
def _merge(graph: Editor, chain: list[Node], layer: _Layer, scale: Array, shift: Array) -> None:
    """Make the last node of the chain a bias, after a copy of the first with scaled weights."""
    first, last = chain[0], chain[-1]
    weights = (layer.weights * scale.reshape(layer.spread)).astype(layer.weights.dtype)
    bias, dtype = shift.astype(weights.dtype), graph.dtype(first.inputs[1])
    # A weight that underflows may still count for a large input.
    least = np.minimum(np.abs(layer.weights), np.finfo(weights.dtype).tiny)
    underflows = (np.abs(weights) < least) & (scale.reshape(layer.spread) != 0)
    if underflows.any() or not (np.isfinite(weights).all() and np.isfinite(bias).all()):
        return
    sources = [graph.nodes[name] for node in chain for name, _ in node.inputs]
    constants = [each for each in sources if each.op == "Const"]
    # The constants' control inputs keep the new ones in the same branch or loop.
    waits = [name for each in (*chain, *constants) for name in each.controls]
    inputs = [first.inputs[0], graph.add_constant(f"{first.name}/weights", weights, dtype, waits)]
    product = graph.add(f"{first.name}/scaled", first.op, inputs, (), first.stored.attr)
    graph.nodes[product[0]].stored.device = first.stored.device
    layout = AttrValue(s=b"NCHW" if layer.channels.axis == 1 else b"NHWC")
    addend = graph.add_constant(f"{last.name}/bias", bias, dtype, waits)
    last.become("BiasAdd", [product, addend], {"T": type_attr(dtype), "data_format": layout})
