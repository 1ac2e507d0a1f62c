"""Ops that rearrange and join tensors."""

from __future__ import annotations

from itertools import accumulate

from dfgraph.backends.onnx.rows.kit import (
    Node,
    OnnxBuilder,
    Term,
    Wire,
    formula,
    formulas,
    require,
    stack,
    translates,
)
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


@formula("Squeeze")
def squeeze(node: Node, x: Term) -> Term:
    return x.Squeeze(node.spec.squeeze_dims) if node.spec.squeeze_dims else x.Squeeze()


@formula("Pack")
def pack(node: Node, *values: Term) -> Term:
    return stack(values, node.spec.axis)


@formula("Unpack")
def unpack(node: Node, x: Term) -> list[Term]:
    return [x.at(index, node.spec.axis) for index in range(node.spec.num)]


@formula("Split")
def split(node: Node, axis: Term, x: Term) -> list[Term]:
    count = node.spec.num_split
    return (
        x.many("Split", [None] * count, axis=axis.axis(), num_outputs=count) if count > 1 else [x]
    )


@formula("SplitV")
def split_v(node: Node, x: Term, sizes: Term, axis: Term) -> list[Term]:
    sizes = sizes.int64()
    if sizes.value is None or -1 in sizes.value:
        given = sizes.sum() if sizes.value is None else int(sizes.value.sum())
        sizes = (sizes < 0).Where(x.length(axis.axis()) - given - 1, sizes)
    return x.many("Split", [None] * node.spec.num_split, sizes, axis=axis.axis())


@formula("ConcatOffset")
def concat_offset(node: Node, axis: Term, *shapes: Term) -> list[Term]:
    rank = shapes[0].length(0)
    along = rank.counting().Equal(axis.int64() % rank).to(node.dtype)
    return list(accumulate([each * along for each in shapes[:-1]], initial=along * 0))


def _expand_dims(x: Term, axis: Term) -> Term:
    if axis.value is not None:
        return x.unsqueeze(axis.axis())
    shape = x.shape()  # ONNX Runtime's optimizer breaks an Unsqueeze whose axes vary.
    place = axis.int64() % (shape.length(0) + 1)
    return x.reshape(shape.cut(0, 0, place), 1, shape.cut(0, place))


formulas(
    BroadcastTo=lambda x, shape: x.expand(shape),
    ExpandDims=_expand_dims,
    Tile=lambda x, multiples: x if x.dims == () else x.Tile(multiples.int64()),
)


@formula("DataFormatDimMap")
def map_axes(node: Node, axes: Term) -> Term:
    return axes.constant(list(map(node.spec.dst_format.index, node.spec.src_format))).Gather(axes)


@formula("DataFormatVecPermute")
def permute_sizes(node: Node, x: Term) -> Term:
    absent = "" if x.wire.size(0) == len(node.spec.src_format) else "NC"
    source = [axis for axis in node.spec.src_format if axis not in absent]
    return x.Gather([source.index(axis) for axis in node.spec.dst_format if axis not in absent])
