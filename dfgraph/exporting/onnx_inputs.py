"""The inputs of an ONNX file: which there are, their ranks, and the place of their channels."""

from __future__ import annotations

import re
import shlex
import warnings

import numpy as np

from dfgraph.core import dims
from dfgraph.core.static import constant_int, constant_ints
from dfgraph.core.tensor import Operation, Tensor
from dfgraph.core.traversal import consumers_of, reachable
from dfgraph.exporting.preparing import Prepared
from dfgraph.transforms.editing import imported
from dfgraph_proto.nodes import copy_of
from dfgraph_proto.tensors import encode_shape

_LAYERS = ("Conv2D", "Conv3D", "DepthwiseConv2dNative", "MatMul")
_SCALINGS = ("Add", "AddV2", "Cast", "Identity", "Mul", "RealDiv", "Sub")
_SWITCHES = (("b", "train|learning_phase", "false"), ("f", "keep", "1"))
_RANKS = (1, 2, 3, 4, 5, 0)
_COMPARISONS = ("Equal", "SquaredDifference", "Sub")


def require_some(prepared: Prepared) -> None:
    """Refuse to take what fills a SavedModel's tables for the model, for want of a signature."""
    source = prepared.source
    is_guess = source.ends.declared is None and not source.options.outputs
    if is_guess and not prepared.inputs and source.stored and source.stored.is_saved_model:
        raise ValueError(
            "The SavedModel has no signature, and no likely output that takes an input. "
            "Name its outputs with --outputs, or save it again with a signature."
        )


def fix_defaults(prepared: Prepared) -> None:
    """Leave the inputs that nobody named at their defaults, so that training branches can go."""
    fed = prepared.source.by_tensor(prepared.source.options.feeds)
    keys = [key for key in prepared.optional if prepared.inputs[key] not in fed]
    fixed = {prepared.inputs.pop(key) for key in keys}
    for node in prepared.graph_def.node:
        if f"{node.name}:0" in fixed:
            node.op = "Identity"
            node.attr["T"].type = node.attr["dtype"].type
            del node.attr["dtype"], node.attr["shape"]


def mention_switches(prepared: Prepared) -> None:
    """Say which inputs only choose between training and inference, by their type and name."""
    for key, name in prepared.inputs.items():
        tensor = prepared.graph.get_tensor_by_name(name)
        is_lone = not tensor.dims and bool(tensor.consumers())
        for kind, pattern, value in _SWITCHES if is_lone else ():
            if tensor.dtype.numpy.kind == kind and re.search(pattern, key, re.IGNORECASE):
                warnings.warn(
                    f"The input {key!r} seems to be for training. For a file without it, which "
                    f"is simpler and faster, pass --bind {shlex.quote(f'{key}={value}')}.",
                    stacklevel=4,
                )


def choose_ranks(prepared: Prepared) -> set[str]:
    """Give a rank to each input that has none, as ONNX demands. Return the new scalars.

    Old GraphDefs cannot say that a placeholder is a scalar.
    """
    source, scalars = prepared.source, set()
    fed = source.by_tensor(source.options.feeds)
    nodes = {f"{node.name}:0": node for node in prepared.graph_def.node}
    ranked = [x for x in prepared.inputs.values() if _dims(prepared, x) is not None]
    has_data = any(_dims(prepared, name) for name in ranked)
    for key, name in prepared.inputs.items():
        if name in ranked or name not in nodes:
            continue
        graph = imported(copy_of(prepared.graph_def))
        tensor = graph.get_tensor_by_name(name)
        if tensor.dims is not None:
            continue
        likely = np.ndim(fed[name]) if name in fed else _likely_rank(tensor, has_data)
        for rank in dict.fromkeys([likely, *_RANKS]):
            nodes[name].attr["shape"].shape.CopyFrom(encode_shape((None,) * rank))
            if _is_valid(prepared):
                break
        else:
            raise ValueError(f"ONNX needs the rank of the input {key!r}. Give it with --shape.")
        has_data |= rank > 0
        scalars |= set() if rank else {name}
        if name not in fed:
            warnings.warn(
                f"ONNX needs the rank of the input {key!r}, which the model does not give, so its "
                f"shape is {dims.show((None,) * rank)}. For another, pass --shape.",
                stacklevel=4,
            )
    return scalars | {name for name, shape in prepared.shapes.items() if shape == ()}


def _dims(prepared: Prepared, name: str) -> dims.Dims:
    return prepared.shapes.get(name, prepared.source.ends.graph.get_tensor_by_name(name).dims)


def _is_valid(prepared: Prepared) -> bool:
    try:
        imported(copy_of(prepared.graph_def))
    except ValueError:
        return False
    return True


def _likely_rank(tensor: Tensor, has_data: bool) -> int:
    """Data is reshaped from rows, labels are like what they meet, and settings are scalars."""
    for user in tensor.consumers():
        if user.type == "Reshape" and user.inputs[0] is tensor:
            return 2
        if user.type in _COMPARISONS and (met := [x.dims for x in user.inputs if x.dims]):
            return len(met[0])
    return 0 if has_data or tensor.dtype.is_bool else 1


def declare_depths(prepared: Prepared) -> None:
    """Declare the last size of an input, if it is unknown and a layer's weights decide it."""
    nodes = {f"{node.name}:0": node for node in prepared.graph_def.node}
    for name in prepared.inputs.values():
        tensor = prepared.graph.get_tensor_by_name(name)
        if tensor.dims and tensor.dims[-1] is None and len(depths := _depths(tensor)) == 1:
            nodes[name].attr["shape"].shape.CopyFrom(encode_shape((*tensor.dims[:-1], *depths)))
            del prepared.graph


def _depths(tensor: Tensor) -> set[int]:
    def onward(x: Tensor) -> list[Tensor]:
        return [node.outputs[0] for node in x.consumers() if _keeps_depth(node, x)]

    found = set()
    for x in reachable([tensor], onward):
        for node in x.consumers():
            is_layer = node.type in _LAYERS and node.inputs[0] is x and node.inputs[1].dims
            changed = ("transpose_a", "transpose_b")
            if is_layer and not any(map(node.spec.attrs.get, changed)) and not _is_nchw(node):
                found.add((node.inputs[1].dims or ())[-2])
    return {each for each in found if each}


def _keeps_depth(node: Operation, x: Tensor) -> bool:
    if node.type.startswith(("BiasAdd", "FusedBatchNorm")):
        return node.inputs[0] is x and not _is_nchw(node)
    if node.type == "ExpandDims":
        return constant_int(node.inputs[1]) in range(len(x.dims or ()))
    return node.type in _SCALINGS and all(each is x or each.dims == () for each in node.inputs)


def _is_nchw(node: Operation) -> bool:
    return str(node.spec.attrs.get("data_format")).startswith("NC")


def channels_first(prepared: Prepared) -> dict[str, list[int]]:
    """Return the permutation for each input of images whose channels come last."""
    inputs = {key: prepared.graph.get_tensor_by_name(x) for key, x in prepared.inputs.items()}
    images = {
        key: x for key, x in inputs.items() if len(x.dims or ()) > 3 and key not in prepared.states
    }
    if not images:
        raise ValueError("--channels-first needs an input of rank 4 or more, and there is none.")
    ranks = {key: len(x.dims or ()) for key, x in images.items() if not _has_channels_first(x)}
    return {key: [0, rank - 1, *range(1, rank - 1)] for key, rank in ranks.items()}


def _has_channels_first(images: Tensor) -> bool:
    """Whether the first nodes that mind the layout take NCHW, or turn that into NHWC."""
    rank = len(images.dims or ())

    def verdict(node: Operation) -> bool | None:
        if node.type == "Transpose":
            return constant_ints(node.inputs[1]) == (0, *range(2, rank), 1)
        return _is_nchw(node) if "data_format" in node.spec.attrs else None

    def onward(node: Operation) -> list[Operation]:
        return [] if verdict(node) is not None else consumers_of(node)

    verdicts = {verdict(node) for node in reachable(images.consumers(), onward)}
    return verdicts - {None} == {True}
