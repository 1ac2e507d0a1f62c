"""Padding, and moving blocks between space, depth and the batch."""

from __future__ import annotations

from functools import reduce

from dfgraph.backends.onnx.rows.checks import unless
from dfgraph.backends.onnx.rows.kit import (
    Node,
    OnnxBuilder,
    Term,
    Wire,
    formula,
    require,
    stack,
    translates,
)
from dfgraph.backends.onnx.rows.scattering import scatter_flat
from dfgraph.backends.onnx.rows.windows import channels_first, in_format


def _pads(paddings: Term) -> Term:
    return paddings.int64().transpose(1, 0).reshape(-1)


@formula("Pad", "PadV2")
def pad(node: Node, x: Term, paddings: Term, *value: Term) -> Term:
    paddings = unless(paddings < 0, paddings)  # ONNX would cut so much off.
    return x if x.dims == () else x.Pad(_pads(paddings), *value)


@formula("MirrorPad")
def mirror_pad(node: Node, x: Term, paddings: Term) -> Term:
    paddings = unless(paddings < 0, paddings)
    if node.spec.mode == "REFLECT":
        return x if x.dims == () else x.Pad(_pads(paddings), mode="reflect")
    for axis in range(paddings.wire.size(0) if x.dims is None else x.rank):
        amounts, size = paddings.int64().at(axis), x.length(axis)
        if amounts.value is None or amounts.value.any():
            at = (-amounts.at(0)).Range(size + amounts.at(1), 1)
            x = x.Gather(at.Max(-1 - at).Min(2 * size - 1 - at), axis=axis)
    return x


@formula("MirrorPadGrad")
def mirror_pad_grad(node: Node, g: Term, paddings: Term) -> Term:
    zeros = g.constant(0).Expand(g.shape() - paddings.int64().sum(1))
    return scatter_flat(zeros, mirror_pad(node, zeros.positions(), paddings), g, "add")


@translates("DepthToSpace", "SpaceToDepth")
def blocks(out: OnnxBuilder, node: Node, x: Wire) -> Wire:
    layout = node.spec.data_format
    require(len(layout) == 4, f"its data format is {layout}")
    result = out.add(node.type, channels_first(out, x, layout), blocksize=node.spec.block_size)
    return in_format(out, result, layout)


@formula("SpaceToBatchND")
def space_to_batch(node: Node, x: Term, block: Term, paddings: Term) -> Term:
    count, block = block.wire.size(0), block.int64()
    batch, rest, paddings = x.length(0), x.shape(count + 1), paddings.int64()
    sizes = (x.shape(1, count + 1) + paddings.at(0, 1) + paddings.at(1, 1)) / block
    padded = x.Pad(_pads(paddings), None, range(1, count + 1))
    cells = padded.reshape(batch, stack([sizes, block], 1).reshape(2 * count), x.count(count + 1))
    moved = cells.transpose(*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count + 2, 2))
    return moved.reshape(reduce(Term.__mul__, map(block.at, range(count)), batch), sizes, rest)


@formula("BatchToSpaceND")
def batch_to_space(node: Node, x: Term, block: Term, crops: Term) -> Term:
    count, block, crops = block.wire.size(0), block.int64(), crops.int64()
    batch = reduce(Term.__truediv__, map(block.at, range(count)), x.length(0))
    sizes = x.shape(1, count + 1)
    cells = x.reshape(block, batch, sizes, x.count(count + 1))
    pairs = [axis for i in range(count) for axis in (count + 1 + i, i)]
    whole = cells.transpose(count, *pairs, 2 * count + 1).reshape(
        batch, sizes * block, x.shape(count + 1)
    )
    return whole.Slice(crops.at(0, 1), sizes * block - crops.at(1, 1), range(1, count + 1))


@formula("SpaceToBatch", "BatchToSpace")
def square_blocks(node: Node, x: Term, margins: Term) -> Term:
    row = space_to_batch if node.type == "SpaceToBatch" else batch_to_space
    return row(node, x, x.vector([node.spec.block_size] * 2), margins)
