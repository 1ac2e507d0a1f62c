"""Moving a batch norm, or any other scaling by channel, into the weights before it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from dfgraph.core import dtypes
from dfgraph.core.importer import CONTROL, Edge
from dfgraph.transforms.editing import Editor, Node, type_attr
from dfgraph_proto import AttrValue, GraphDef
from dfgraph_proto.tensors import Array

_RANKS = {"MatMul": 2, "Conv2D": 4, "DepthwiseConv2dNative": 4, "Conv3D": 5}
_COMMUTING = ("Add", "AddV2", "Mul")
# Beyond these, scaled terms could leave the range of floats where their sum would not.
_LEAST_SCALE, _MOST_SCALE = 2.0**-100, 2.0**20


class _Layer(NamedTuple):
    """A product or convolution. `spread` is the shape of a value for each channel in `weights`."""

    weights: Array
    spread: tuple[int, ...]
    rank: int
    channels_first: bool

    def per_channel(self, value: Array) -> Array | None:
        """Return an operand of the layer's output as a vector, if only the channel varies."""
        shape = [1] * self.rank
        shape[1 if self.channels_first else -1] = channels = int(np.prod(self.spread))
        padded = [1] * (self.rank - value.ndim) + list(value.shape)
        if padded not in (shape, [1] * self.rank):
            return None
        return np.broadcast_to(value.ravel(), channels)


def fold_batch_norms(graph_def: GraphDef, keep: Iterable[str]) -> GraphDef:
    """Return the graph with inference batch norms merged into the layers before them.

    A batch norm is a fused op, or any run of sums and products with constants by channel. The
    layer is a `MatMul` or a convolution with constant weights, whose result nothing else uses.
    """
    graph = Editor(graph_def, keep)
    uses, nodes = graph.uses(), list(graph.sweep())
    consumer = {edge: node for node in nodes for edge in node.inputs}
    branching = {name for (name, index), count in uses.items() if index and count}
    for node in nodes:
        if (layer := _layer(graph, node)) is None:
            continue
        chain, scale, shift = [node], np.ones(()), np.zeros(())
        while uses[edge := (chain[-1].name, 0)] == 1 and edge in consumer:
            follower = consumer[edge]
            step = _affine(graph, follower, edge, layer)
            if step is None or uses[edge[0], CONTROL] or follower.name in branching:
                break
            if not (_is_moderate(step[0]) and _is_moderate(scale * step[0])):
                break
            chain.append(follower)
            scale, shift = scale * step[0], shift * step[0] + step[1]
        if scale.ndim and (len(chain) > 2 or (scale != 1).any()):
            _merge(graph, chain, layer, scale, shift)
    return graph.to_graph_def()


def _is_moderate(scale: Array) -> bool:
    sizes = np.abs(scale[scale != 0])
    return bool(((sizes >= _LEAST_SCALE) & (sizes <= _MOST_SCALE)).all())


def _layer(graph: Editor, node: Node) -> _Layer | None:
    if node.op not in _RANKS or node.spec is None:
        return None
    weights, attrs, rank = graph.constant(node.inputs[1]), node.spec.attrs, _RANKS[node.op]
    if weights is None or weights.ndim != rank or attrs["T"] not in (dtypes.float32, dtypes.double):
        return None
    if attrs.get("transpose_b"):
        return _Layer(weights, (len(weights), 1), rank, False)
    spread = weights.shape[-2:] if node.op == "DepthwiseConv2dNative" else weights.shape[-1:]
    return _Layer(weights, spread, rank, _channels_first(node))


def _channels_first(node: Node) -> bool:
    return bool(node.stored.attr.get("data_format", AttrValue()).s.startswith(b"NC"))


@np.errstate(all="ignore")
def _affine(graph: Editor, node: Node, edge: Edge, layer: _Layer) -> tuple[Array, Array] | None:
    """Return the scale and then the shift that `node` applies to each channel of `edge`."""
    if node.spec is None or (node.inputs[0] != edge and node.op not in _COMMUTING):
        return None
    found = [graph.constant(each) for each in node.inputs if each != edge]
    values = [each for each in found if each is not None and each.dtype.kind == "f"]
    if not values or len(values) != len(node.inputs) - 1:
        return None
    values, attrs = [each.astype(np.float64) for each in values], node.spec.attrs
    one, zero = np.ones(np.prod(layer.spread)), np.zeros(np.prod(layer.spread))
    if node.op in (*_COMMUTING, "Sub", "RealDiv"):
        if (value := layer.per_channel(values[0])) is None:
            return None
        steps = {"Mul": (value, zero), "RealDiv": (1 / value, zero), "Sub": (one, -value)}
        return steps.get(node.op, (one, value))
    if _channels_first(node) != layer.channels_first or any(x.shape != one.shape for x in values):
        return None
    if node.op == "BiasAdd":
        return one, values[0]
    if node.op.startswith("FusedBatchNorm") and len(values) == 4 and not attrs["is_training"]:
        gamma, beta, mean, variance = values
        scale = gamma / np.sqrt(variance + attrs["epsilon"])
    elif node.op == "BatchNormWithGlobalNormalization":
        mean, variance, beta, gamma = values
        gamma = gamma if attrs["scale_after_normalization"] else one
        scale = gamma / np.sqrt(variance + attrs["variance_epsilon"])
    else:
        return None
    return scale, beta - mean * scale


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
    layout = AttrValue(s=b"NCHW" if layer.channels_first else b"NHWC")
    addend = graph.add_constant(f"{last.name}/bias", bias, dtype, waits)
    last.become("BiasAdd", [product, addend], {"T": type_attr(dtype), "data_format": layout})
