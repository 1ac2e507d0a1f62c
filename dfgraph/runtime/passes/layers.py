"""Joining a convolution or matrix product with its batch norm, bias, shortcut and ReLU.

The nodes keep their order and their operands. A scale folded into the weights, or two biases added
up beforehand, would overflow or cancel for other inputs than the graph does.
"""

from __future__ import annotations

import numpy as np

from dfgraph.core import dims, dtypes
from dfgraph.core.channel_affine import ChannelAffine, Channels
from dfgraph.runtime.ir import PlanGraph, PlanNode, Value
from dfgraph.runtime.passes.fusing import Fuser
from dfgraph.runtime.passes.layer_kernels import Bounds, FusedLayer, layer_kernel
from dfgraph.runtime.passes.patterns import is_channels_last
from dfgraph.runtime.passes.simplify import drop_unused
from dfgraph.runtime.passes.weights import FixedWeights
from dfgraph_proto.tensors import Array

_LINEAR = frozenset({"Conv2D", "DepthwiseConv2dNative", "MatMul"})
_ADDS = frozenset({"Add", "AddV2", "BiasAdd", "BiasAddV1"})
_WIDE_FLOATS = (dtypes.float32, dtypes.float64)
_BOUNDS = {"Relu": (0.0, np.inf), "Relu6": (0.0, 6.0)}
_LEAST_PRODUCT_WEIGHTS = 1 << 13  # Below this, a joined node costs more to set up than it saves.
_NEAR_MEAN = 16  # Standard deviations. Scaling such a mean beforehand costs four bits at most.


def fuse_layers(ir: PlanGraph) -> None:
    """Apply what follows a product to each tile of it, while that is in cache."""
    heads = [node for node in ir.nodes if is_linear(node) and _can_head(node)]
    if not heads:
        return
    fuser = Fuser(ir)
    taken: set[PlanNode] = set()
    for head in heads:
        layer = _Growing(head)
        while (node := _next_node(fuser, layer.nodes[-1])) and node not in taken:
            if not layer.absorb(node):
                break
            layer.nodes.append(node)
        taken.update(layer.nodes)
        layer.install(fuser)
    fuser.finish()
    drop_unused(ir)


def is_linear(node: PlanNode) -> bool:
    return node.spec.signature.type in _LINEAR and is_channels_last(node)


def _can_head(node: PlanNode) -> bool:
    if node.is_constant or node.backend or node.outputs[0].dtype not in _WIDE_FLOATS:
        return False
    weights = node.inputs[1].dims
    if weights is None or None in weights or 0 in weights:
        return False
    return node.type != "MatMul" or (dims.product(weights) or 0) >= _LEAST_PRODUCT_WEIGHTS


def _next_node(fuser: Fuser, node: PlanNode) -> PlanNode | None:
    users = fuser.users.get(node.outputs[0], [])
    if len(users) != 1 or users[0].backend or not fuser.can_defer(node, users[0]):
        return None
    return None if fuser.gives_more_than_one(users[0]) else users[0]


class _Growing:
    """A head and the nodes after it, for as long as they fit the form of a `FusedLayer`."""

    def __init__(self, head: PlanNode) -> None:
        self.nodes = [head]
        self.head, self.source = head.spec, head.source
        self.x, self.weights = head.inputs
        self.rank = 2 if head.type == "MatMul" else 4
        shape = head.outputs[0].dims
        self.channels = shape[-1] if shape else None
        self.bias: Array | None = None
        self.scale: Array | None = None
        self.shift: Array | None = None
        self.addends: list[Value] = []
        self.bounds: Bounds | None = None

    def absorb(self, node: PlanNode) -> bool:
        """Take in a node that reads the layer's result, if it is of a kind that fits."""
        kind, result = node.type, self.nodes[-1].outputs[0]
        if self.bounds:
            return False
        if kind in _BOUNDS:
            self.bounds = _BOUNDS[kind]
            return True
        others = [value for value in node.inputs if value is not result]
        if self.channels is not None and all(value.constant is not None for value in others):
            channels = Channels(self.rank, -1, self.channels)
            if affine := node.spec.channel_affine(channels, *[x.constant for x in node.inputs]):
                return self._take(affine)
        if kind not in _ADDS or not is_channels_last(node):
            return False
        fits = others[0].dims in (result.dims, (self.channels,))
        if kind.startswith("BiasAdd"):
            fits = node.inputs[0] is result and others[0].dims == (self.channels,)
        self.addends += others if fits else []
        return fits

    def _take(self, affine: ChannelAffine) -> bool:
        """Put its parts in the layer's free places, unless that would reorder the arithmetic."""
        mean, divisor, scale, shift = affine
        if self.addends or self.shift is not None or (scale is not None and self.scale is not None):
            return False
        if divisor is not None:
            if mean is None or scale is None or shift is None:
                return False  # Only a batch norm's own kernel multiplies by the reciprocal.
            scale = scale / divisor
            moved = shift - mean * scale
            if (abs(mean) <= _NEAR_MEAN * divisor).all() and np.isfinite(moved).all():
                shift = moved
            elif self.bias is None:
                self.bias = -mean
            else:
                return False
        if scale is not None:
            self.scale, self.shift = scale, shift
        elif self.bias is None and self.scale is None:
            self.bias = shift
        else:
            self.shift = shift
        return True

    def install(self, fuser: Fuser) -> None:
        weights = self.weights.constant
        if weights is None and len(self.nodes) == 1:
            return
        inputs = [self.x, *([self.weights] if weights is None else []), *self.addends]
        fixed = None if weights is None else FixedWeights.of(self.head, weights)
        layer = FusedLayer(self.head, fixed, self.bias, self.scale, self.shift, self.bounds)
        fuser.join(self.nodes, inputs, layer_kernel(layer), layer)
        self.nodes[-1].source = self.source  # The head is the one that can fail.
