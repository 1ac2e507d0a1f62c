"""Writing a graph for another version of ONNX's operator set than the one that rows use."""

from __future__ import annotations

from dfgraph.backends.onnx import engine, facts
from dfgraph.backends.onnx.builder import OnnxBuilder
from dfgraph.backends.onnx.cleaning.rewriting import Replacement, Rules, constant_ints, rewrite
from dfgraph.backends.onnx.graph import OPSET, OnnxGraph, OnnxNode
from dfgraph.backends.onnx.serializing import ML_OPS

OPSETS = range(13, 24)
_OLDER = Rules()


def check_opset(opset: int) -> None:
    if opset not in OPSETS:
        raise ValueError(f"--opset must be from {OPSETS[0]} to {OPSETS[-1]}, and is {opset}.")


def convert(graph: OnnxGraph, opset: int) -> None:
    """Rewrite a graph in place. Raises `ValueError`, with all the ops that the version lacks."""
    if opset >= OPSET:  # Later versions of the ops that rows use only take more types.
        return
    rewrite(graph, _OLDER, opset)
    if lacking := sorted({node.type for node in graph.walk() if not _exists(node, opset)}):
        raise ValueError(
            f"The model needs {', '.join(lacking)} in a form that opset {opset} lacks. "
            f"Use --opset {OPSET}."
        )


def _exists(node: OnnxNode, opset: int) -> bool:
    from onnx import defs

    if node.type in ML_OPS:
        return True
    if not defs.has(node.type, opset):
        return False
    schema, inputs = defs.get_schema(node.type, opset), list(node.inputs)
    while inputs and inputs[-1] is None:
        inputs.pop()
    if len(inputs) > schema.max_input or node.attrs.keys() - schema.attributes.keys():
        return False
    if opset < 14 and node.subgraphs() and any(each.is_sequence for each in node.outputs):
        return False  # A subgraph may need an Identity, which takes no sequences yet.
    if opset < 18 and node.attrs.get("reduction") in ("max", "min"):
        return False
    main = inputs[facts.main_position(node.type)] if inputs else None
    return not main or main.is_sequence or engine.has_kernel(node.type, main.dtype, opset)


@_OLDER.on(*facts.REDUCTIONS)
def axes_as_attribute(out: OnnxBuilder, node: OnnxNode) -> Replacement:
    if out.opset < 18 and node.type != "ReduceSum" and (axes := constant_ints(node, 1)):
        keepdims = node.attrs.get("keepdims")
        return out.add(node.type, node.inputs[0], axes=axes, keepdims=keepdims)
    return None


@_OLDER.on("Split")
def even_split(out: OnnxBuilder, node: OnnxNode) -> None:
    if out.opset < 18:
        node.attrs.pop("num_outputs", None)


@_OLDER.on("Reshape")
def no_zeros(out: OnnxBuilder, node: OnnxNode) -> None:
    """In opset 13 a size of 0 copies the input's. That differs only for empty tensors."""
    if out.opset < 14 and node.inputs[1].constant is None:
        node.attrs.pop("allowzero", None)


@_OLDER.on("Shape")
def whole_shape(out: OnnxBuilder, node: OnnxNode) -> Replacement:
    if out.opset < 15 and node.attrs:
        start, end = node.attrs.get("start", 0), node.attrs.get("end", 1 << 30)
        return out.add("Slice", out.add("Shape", *node.inputs), [start], [end])
    return None


@_OLDER.on("Pad")
def all_axes(out: OnnxBuilder, node: OnnxNode) -> Replacement:
    if out.opset >= 18 or not (axes := constant_ints(node, 3)) or node.inputs[0].dims is None:
        return None
    x, pads, value, _ = node.inputs
    places = {axis % x.rank: i for i, axis in enumerate(axes)}
    order = [
        side + places[i] if i in places else -1 for side in (0, len(axes)) for i in range(x.rank)
    ]
    amounts = out.add("Gather", out.add("Concat", pads, [0], axis=0), order)
    return out.add("Pad", x, amounts, value, **node.attrs)


@_OLDER.on("GridSample")
def older_modes(out: OnnxBuilder, node: OnnxNode) -> None:
    if (mode := node.attrs.get("mode")) in ("linear", "cubic"):
        node.attrs["mode"] = f"bi{mode}"


@_OLDER.on("DFT")
def axis_as_attribute(out: OnnxBuilder, node: OnnxNode) -> None:
    axes = constant_ints(node, 2) if node.inputs[2:] else [-2]
    if axes:
        node.inputs, node.attrs["axis"] = node.inputs[:2], axes[0]
