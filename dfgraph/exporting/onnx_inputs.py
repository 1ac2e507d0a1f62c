"""The inputs of an ONNX file: which there are, their ranks, and the place of their channels."""

from __future__ import annotations

import warnings

import numpy as np

from dfgraph.core import dims
from dfgraph.core.static import constant_ints
from dfgraph.core.tensor import Operation, Tensor
from dfgraph.core.traversal import reachable
from dfgraph.exporting.preparing import Prepared
from dfgraph.transforms.editing import imported
from dfgraph_proto.nodes import copy_of
from dfgraph_proto.tensors import encode_shape

_RANKS = (1, 2, 3, 4, 5, 0)
_COMPARISONS = ("Equal", "SquaredDifference", "Sub")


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


def channels_first(prepared: Prepared) -> dict[str, list[int]]:
    """Return, for each batch of images that has its channels last, the order that has them first."""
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
        layout = node.spec.attrs.get("data_format")
        return layout and layout.startswith("NC")

    def onward(node: Operation) -> list[Operation]:
        return [] if verdict(node) is not None else [x for y in node.outputs for x in y.consumers()]

    verdicts = {verdict(node) for node in reachable(images.consumers(), onward)}
    return verdicts - {None} == {True}
