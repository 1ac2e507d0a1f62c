"""Ops that rearrange and join tensors."""

from __future__ import annotations

from dfgraph.backends.onnx.rows.kit import Node, OnnxBuilder, Wire, require, translates
from dfgraph.core.dims import fully_known


@translates("Reshape")
def reshape(out: OnnxBuilder, node: Node, x: Wire, shape: Wire) -> Wire:
    if fully_known(sizes := node.outputs[0].dims) and 0 in sizes:  # ONNX has no -1 beside a 0.
        return out.reshape(x, sizes)
    require(shape.constant is None or not {0, -1} <= set(shape.constant.flat), "it is ambiguous")
    return out.reshape(x, out.unsqueeze(shape, 0) if shape.dims == () else shape)


@translates("Transpose")
def transpose(out: OnnxBuilder, node: Node, x: Wire, perm: Wire) -> Wire:
    axes = perm.known("the permutation")
    return out.transpose(x, [axis % len(axes) for axis in axes])


@translates("ConcatV2")
def concat_v2(out: OnnxBuilder, node: Node, *inputs: Wire) -> Wire:
    return concat(out, node, inputs[-1], *inputs[:-1])


@translates("Concat")
def concat(out: OnnxBuilder, node: Node, axis: Wire, *values: Wire) -> Wire:
    return out.add("Concat", *values, axis=axis.known("the axis"))
