"""Moving transposes towards the outputs, so that those around convolutions meet and cancel.

Each rule takes a node whose input is transposed, and puts the transpose after it.
"""

from __future__ import annotations

from dfgraph.backends.onnx import facts
from dfgraph.backends.onnx.builder import OnnxBuilder
from dfgraph.backends.onnx.cleaning.rewriting import Replacement, Rules, again, constant_ints
from dfgraph.backends.onnx.cleaning.sizes import first_element, size_of
from dfgraph.backends.onnx.graph import OnnxNode, Wire
from dfgraph.core import dims

RULES, SQUEEZES = Rules(), Rules()


def _source(x: Wire) -> tuple[Wire, list[int]]:
    """Return what a wire is the transpose of, and the permutation, which is empty if none is."""
    node = x.made_by("Transpose")
    return (node.inputs[0], node.attrs["perm"]) if node else (x, [])


def _puts_channels_last(perm: list[int]) -> bool:
    return len(perm) > 2 and perm == [0, *range(2, len(perm)), 1]


def _inverse(perm: list[int]) -> list[int]:
    return sorted(range(len(perm)), key=perm.__getitem__)


def _without(perm: list[int], axes: list[int]) -> list[int]:
    """Return the permutation that is left when some axes of its input are removed."""
    return _inverse(_inverse([each for each in perm if each not in axes]))


def _undone(out: OnnxBuilder, x: Wire, perm: list[int]) -> Wire:
    """Return what gives `x`, or broadcasts like it, when it is transposed by `perm`."""
    if x.dims == ():
        return x
    return out.transpose(out.unsqueeze(x, *range(len(perm) - x.rank)), _inverse(perm))


@RULES.on("Transpose")
def cancel(out: OnnxBuilder, node: OnnxNode) -> Replacement:
    return out.transpose(node.inputs[0], node.attrs["perm"])


@RULES.on(*facts.ELEMENTWISE, "Concat")
def elementwise(out: OnnxBuilder, node: OnnxNode) -> Replacement:
    given = [each for each in node.inputs if each]
    perms = [perm for _, perm in map(_source, given) if perm]
    if not perms or any(x.dims is None for x in given):
        return None
    perm = max(perms, key=lambda each: (len(each), _puts_channels_last(each)))
    if any(x.rank > len(perm) for x in given):
        return None
    # A new transpose is worth it only within a convolutional network.
    others = [x for x in given if x.constant is None and x.dims and _source(x)[1] != perm]
    if others and not _puts_channels_last(perm):
        return None
    changes = {"axis": perm[node.attrs["axis"]]} if node.type == "Concat" else {}
    inputs = [x and _undone(out, x, perm) for x in node.inputs]
    return out.transpose(again(out, node, *inputs, **changes), perm)


@RULES.on("Split")
def split(out: OnnxBuilder, node: OnnxNode) -> Replacement:
    x, perm = _source(node.inputs[0])
    if not _puts_channels_last(perm):
        return None
    attrs = node.attrs | {"axis": perm[node.attrs.get("axis", 0)]}
    pieces = out.add_many("Split", [None] * len(node.outputs), x, *node.inputs[1:], **attrs)
    return [out.transpose(each, perm) for each in pieces]


@RULES.on("Pad")
def pad(out: OnnxBuilder, node: OnnxNode) -> Replacement:
    x, perm = _source(node.inputs[0])
    _, pads, value, axes = node.first_inputs(4)
    if not perm or (axes and axes.constant is None):
        return None
    if axes:
        moved = [perm[axis] for axis in axes.known("the axes")]
        return out.transpose(again(out, node, x, pads, value, moved), perm)
    order = [side + axis for side in (0, len(perm)) for axis in _inverse(perm)]
    return out.transpose(again(out, node, x, _taken(out, pads, order), value), perm)


def _taken(out: OnnxBuilder, vector: Wire, order: list[int]) -> Wire:
    if vector.constant is None:
        return out.add("Gather", vector, order)
    return out.constant(vector.constant[order])


@RULES.on("Tile")
def tile(out: OnnxBuilder, node: OnnxNode) -> Replacement:
    x, perm = _source(node.inputs[0])
    if not perm:
        return None
    return out.transpose(out.add("Tile", x, _taken(out, node.inputs[1], _inverse(perm))), perm)


@RULES.on("Slice")
def slice_(out: OnnxBuilder, node: OnnxNode) -> Replacement:
    x, perm = _source(node.inputs[0])
    _, starts, ends, given, steps = node.first_inputs(5)
    axes = constant_ints(node, 3) if given else range((starts.dims and starts.dims[0]) or 0)
    if not (perm and axes):
        return None
    return out.transpose(out.add("Slice", x, starts, ends, [perm[i] for i in axes], steps), perm)


@RULES.on("Gather")
def gather(out: OnnxBuilder, node: OnnxNode) -> Replacement:
    (x, perm), indices = _source(node.inputs[0]), node.inputs[1]
    if not _puts_channels_last(perm) or indices.dims is None or indices.rank > 1:
        return None
    axis = perm[node.attrs.get("axis", 0)]
    result = out.add("Gather", x, indices, axis=axis)
    return out.transpose(result, perm if indices.rank else _without(perm, [axis]))


@RULES.on(*facts.REDUCTIONS, "Squeeze")
def reduction(out: OnnxBuilder, node: OnnxNode) -> Replacement:
    x, perm = _source(node.inputs[0])
    if not (perm and (axes := constant_ints(node, 1))):
        return None
    axes = sorted(perm[axis] for axis in axes)
    keeps_axes = node.type != "Squeeze" and node.attrs.get("keepdims", 1)
    return out.transpose(again(out, node, x, axes), perm if keeps_axes else _without(perm, axes))


@RULES.on("ArgMax", "ArgMin", "LogSoftmax", "Softmax")
def along_axis(out: OnnxBuilder, node: OnnxNode) -> Replacement:
    x, perm = _source(node.inputs[0])
    if not _puts_channels_last(perm):
        return None
    axis = perm[node.attrs.get("axis", 0 if node.type.startswith("Arg") else -1)]
    rest = perm if node.attrs.get("keepdims", 1) else _without(perm, [axis])
    return out.transpose(again(out, node, x, axis=axis), rest)


@RULES.on("Unsqueeze")
def unsqueeze(out: OnnxBuilder, node: OnnxNode) -> Replacement:
    """A convolution in one dimension is written as one in two, with an axis of size 1."""
    (x, perm), axes = _source(node.inputs[0]), constant_ints(node, 1)
    if not (_puts_channels_last(perm) and axes):
        return None
    rank = len(perm) + len(axes)
    axes = sorted(axis % rank for axis in axes)
    if 0 in axes or rank - 1 in axes:
        return None
    return out.transpose(out.unsqueeze(x, *[axis + 1 for axis in axes]), [0, *range(2, rank), 1])


@RULES.on("Reshape")
def reshape(out: OnnxBuilder, node: OnnxNode) -> Replacement:
    """One that keeps the batch and the channels works in either layout."""
    (x, perm), old, new = _source(node.inputs[0]), node.inputs[0].dims, node.outputs[0].dims
    if not (_puts_channels_last(perm) and old and new and old[-1]) or old[-1] != new[-1]:
        return None
    shape, counts = node.inputs[1], [dims.product(each[1:]) for each in (old, new)]
    is_same_batch = first_element(shape) == size_of(x, 0) or counts[0] == counts[1] is not None
    if len(new) < 2 or not is_same_batch or 0 in (constant_ints(node, 1) or [1])[1:]:
        return None
    perm = [0, *range(2, len(new)), 1]
    return out.transpose(again(out, node, x, _taken(out, shape, _inverse(perm))), perm)


@RULES.on("If")
def conditional(out: OnnxBuilder, node: OnnxNode) -> Replacement:
    """A batch norm that can also train is a conditional between two convolutions."""
    branches, perms = node.subgraphs(), []
    for position in range(len(node.outputs)):
        sources = [_source(each.outputs[position]) for each in branches]
        perm = sources[0][1] if sources[0][1] == sources[1][1] else []
        perms.append(perm)
        for branch, (x, _) in zip(branches, sources, strict=True) if perm else ():
            branch.outputs[position] = x
    if not any(perms):
        return None
    results = out.add_many("If", [x.dtype for x in node.outputs], *node.inputs, **node.attrs)
    for result, a, b in zip(results, *(each.outputs for each in branches), strict=True):
        result.dims, result.is_sequence = dims.relax(a.dims, b.dims), a.is_sequence
    return list(map(out.transpose, results, perms))


@SQUEEZES.on(*facts.ELEMENTWISE)
def squeeze_later(out: OnnxBuilder, node: OnnxNode) -> Replacement:
    """Let a bias and an activation come straight after a convolution in one dimension."""
    x, *others = node.inputs
    if not ((squeeze := x.made_by("Squeeze")) and x.uses == 1 and len(x.dims or ()) == 3):
        return None
    if (axes := constant_ints(squeeze, 1)) not in ([2], [3]) or node.outputs[0].dims != x.dims:
        return None
    if not all(each and each.constant is not None for each in others):
        return None
    others = [out.unsqueeze(c, *range(3 - c.rank), *axes) if c.rank else c for c in others]
    return out.add("Squeeze", again(out, node, squeeze.inputs[0], *others), axes)
