"""Merging a node into the one before it: biases, scales, padding and needless reshapes."""

from __future__ import annotations

import math

import numpy as np

from dfgraph.backends.onnx.builder import OnnxBuilder
from dfgraph.backends.onnx.cleaning.rewriting import (
    Replacement,
    Rules,
    again,
    constant_ints,
    operands,
)
from dfgraph.backends.onnx.cleaning.sizes import reversed_axes
from dfgraph.backends.onnx.graph import OnnxNode, Wire
from dfgraph.core import dtypes
from dfgraph_proto.tensors import Array

RULES = Rules()

# The ops that take weights and then a bias, and the axis of the channels in their output.
_LAYERS = {"Conv": 1, "ConvTranspose": 1, "Gemm": 1, "LayerNormalization": -1}
_MOST_SCALE = 2.0**20  # Beyond it, scaled terms could overflow where their sum would not.


def _only_user_of(x: Wire, *op_types: str) -> OnnxNode | None:
    return x.made_by(*op_types) if x.uses == 1 else None


def _by_channel(values: Wire, x: Wire, axis: int) -> Array | None:
    """Return a constant as a value for each channel of `x`, if that is how it broadcasts."""
    if values.constant is None or not x.dims or values.rank > x.rank or x.dims[axis] is None:
        return None
    size = ((1,) * x.rank + values.constant.shape)[-x.rank :][axis]
    if size != values.constant.size or size not in (1, x.dims[axis]):
        return None
    return np.broadcast_to(values.constant.ravel().astype(np.float64), x.size(axis))


def _scaled(out: OnnxBuilder, x: Wire, scale: Array, shift: Array) -> Wire | None:
    """Return the layer that makes `x`, with other weights so that it gives `x * scale + shift`."""
    layer = x.node
    assert layer is not None
    data, weights, bias = layer.first_inputs(3)
    if (bias and bias.constant is None) or layer.attrs.get("axis", -1) != -1:
        return None
    if (scale != 1).any():
        is_grouped = layer.type == "ConvTranspose" and layer.attrs.get("group", 1) > 1
        if weights.constant is None or is_grouped or not (abs(scale) < _MOST_SCALE).all():
            return None
        if x.dtype not in (dtypes.float32, dtypes.float64):
            return None
        later_axes = {"Conv": weights.rank - 1, "ConvTranspose": weights.rank - 2}
        spread = scale.reshape(-1, *[1] * later_axes.get(layer.type, 0))
        scaled = np.multiply(weights.constant, spread.astype(x.dtype.numpy), order="C")
        weights = out.constant(scaled, x.dtype, weights.name)
    total = shift + (bias.constant * scale if bias else 0)
    name, out.scope = f"{out.scope}/bias", layer.name
    return again(out, layer, data, weights, out.constant(total, x.dtype, name))


@RULES.on("Add", "Sub", "Mul", "Div")
@np.errstate(all="ignore")
def arithmetic(out: OnnxBuilder, node: OnnxNode) -> Replacement:
    for x, other in operands(node.outputs[0], node.type)[: 1 if node.type in ("Sub", "Div") else 2]:
        layer = _only_user_of(x, *_LAYERS)
        if layer and (values := _by_channel(other, x, _LAYERS[layer.type])) is not None:
            values = -values if node.type == "Sub" else 1 / values if node.type == "Div" else values
            if node.type in ("Add", "Sub"):
                return _scaled(out, x, np.ones_like(values), values)
            return _scaled(out, x, values, np.zeros_like(values))
    return None


@RULES.on("BatchNormalization")
@np.errstate(all="ignore")
def batch_norm(out: OnnxBuilder, node: OnnxNode) -> Replacement:
    x, *given = node.inputs
    if not _only_user_of(x, "Conv", "ConvTranspose") or any(v.constant is None for v in given):
        return None
    gamma, beta, mean, variance = (each.constant.astype(np.float64) for each in given)
    scale = gamma / np.sqrt(variance + node.attrs["epsilon"])
    return _scaled(out, x, scale, beta - mean * scale)


@RULES.on("Add")
def dense(out: OnnxBuilder, node: OnnxNode) -> Replacement:
    for x, bias in operands(node.outputs[0], "Add"):
        product = _only_user_of(x, "MatMul")
        if not product or any(len(each.dims or ()) != 2 for each in product.inputs):
            continue
        if x.dtype is dtypes.float32 and (values := _by_channel(bias, x, 1)) is not None:
            out.scope = product.name
            return out.add("Gemm", *product.inputs, out.constant(values, x.dtype, bias.name))
    return None


@RULES.on("MatMul")
def flattened(out: OnnxBuilder, node: OnnxNode) -> Replacement:
    """Reorder the weights of a dense layer, in place of the images that are flattened for it."""
    rows, weights = node.inputs
    flatten = _only_user_of(rows, "Reshape")
    if not (flatten and (transpose := flatten.inputs[0].made_by("Transpose"))):
        return None
    sizes, perm = flatten.inputs[0].dims, transpose.attrs["perm"]
    if weights.constant is None or perm[0] or None in sizes[1:] or weights.rank != 2:
        return None
    if len(rows.dims or ()) != 2 or math.prod(sizes[1:]) != weights.size(0):
        return None
    blocks = weights.constant.reshape(*sizes[1:], -1)
    moved = blocks.transpose(*np.argsort(perm[1:]), -1).reshape(weights.dims)
    rows = out.reshape(transpose.inputs[0], [-1, weights.size(0)])
    return out.add("MatMul", rows, out.constant(moved, weights.dtype, weights.name))


@RULES.on("Conv")
def padding(out: OnnxBuilder, node: OnnxNode) -> Replacement:
    transpose = node.inputs[0].made_by("Transpose")
    pad = (transpose or node).inputs[0].made_by("Pad")
    if not (pad and "pads" in node.attrs and (amounts := constant_ints(pad, 1))):
        return None
    x, _, value, axes = pad.first_inputs(4)
    if pad.attrs or axes or (value and value.number != 0) or min(amounts) < 0:
        return None
    perm = transpose.attrs["perm"] if transpose else range(len(amounts) // 2)
    before, after = np.reshape(amounts, (2, -1))[:, perm].tolist()
    if any(before[:2] + after[:2]):
        return None
    pads = np.add(node.attrs["pads"], before[2:] + after[2:]).tolist()
    return again(out, node, out.transpose(x, perm), *node.inputs[1:], pads=pads)


@RULES.on("Max")
def leaky_relu(out: OnnxBuilder, node: OnnxNode) -> Replacement:
    for x, scaled in operands(node.outputs[0], "Max"):
        for same, slope in operands(scaled, "Mul"):
            is_slope = slope.dims == () and 0 < (slope.number or 0) < 1
            if same is x and is_slope and x.dtype is dtypes.float32:
                return out.add("LeakyRelu", x, alpha=slope.number)
    return None


@RULES.on("Max", "Min")
def clip(out: OnnxBuilder, node: OnnxNode) -> Replacement:
    for inner, last in operands(node.outputs[0], node.type):
        for x, first in operands(inner, "Min" if node.type == "Max" else "Max"):
            low, high = (last, first) if node.type == "Max" else (first, last)
            if low.dims == high.dims == () and None not in (low.number, high.number):
                return out.add("Clip", x, low, high) if low.number <= high.number else None
    return None


@RULES.on("Transpose")
def only_ones_move(out: OnnxBuilder, node: OnnxNode) -> Replacement:
    (x,), perm, new = node.inputs, node.attrs["perm"], node.outputs[0].dims
    if not (x.dims and new) or new.count(None) > 1 or 0 in new:
        return None
    others = [axis for axis in perm if x.dims[axis] != 1]
    if others != sorted(others):
        return None
    return out.reshape(_before_reshapes(x), [size or -1 for size in new])


def _before_reshapes(x: Wire) -> Wire:
    while node := x.made_by("Reshape", "Squeeze", "Unsqueeze"):
        x = node.inputs[0]
    return x


@RULES.on("Reshape")
def reshapes(out: OnnxBuilder, node: OnnxNode) -> Replacement:
    x, shape = _before_reshapes(node.inputs[0]), constant_ints(node, 1)
    if shape is None or 0 in shape:
        return None
    is_same = x.dims == tuple([None if size < 0 else size for size in shape])
    return x if is_same else out.reshape(x, shape)


@RULES.on("Squeeze", "Unsqueeze")
def opposites(out: OnnxBuilder, node: OnnxNode) -> Replacement:
    before = node.inputs[0].made_by("Squeeze" if node.type == "Unsqueeze" else "Unsqueeze")
    axes = constant_ints(node, 1)
    return before.inputs[0] if before and axes and axes == constant_ints(before, 1) else None


@RULES.on("Slice")
def reversed_twice(out: OnnxBuilder, node: OnnxNode) -> Replacement:
    x, axes = node.inputs[0], reversed_axes(node.outputs[0])
    return x.node.inputs[0] if axes and axes == reversed_axes(x) else None
