"""Which nodes a session gives to ONNX Runtime: those whose meaning it keeps, errors included."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from dfgraph.backends.onnx.departures import DEPARTURES
from dfgraph.backends.onnx.graph import Refusal
from dfgraph.backends.onnx.guards import GUARDS
from dfgraph.backends.onnx.rows.slicing import stays_inside
from dfgraph.backends.onnx.translating import translate_region
from dfgraph.core import dtypes
from dfgraph.ops.nn.channels import channel_axis
from dfgraph.runtime.ir import PlanNode
from dfgraph.runtime.regions import Region
from dfgraph_proto.limits import limits

Condition = Callable[[PlanNode], object]

_TYPES = (dtypes.float32, dtypes.int32, dtypes.int64, dtypes.bool)
_SAFE_CONSTANT = 2.0**20  # The engine reorders scales and biases. Larger ones could cancel.


def _in_floats(node: PlanNode) -> bool:
    return node.outputs[0].dtype is dtypes.float32


def _is_moderate(node: PlanNode) -> bool:
    constants = [each.constant for each in node.inputs if each.constant is not None]
    if node.type == "RealDiv" and node.inputs[1].constant is not None:
        constants.append(1 / constants[-1])
    # A lone zero would be left out or folded, either of which can change a zero's sign.
    are_safe = ((abs(x) < _SAFE_CONSTANT).all() and (x.ndim or x) for x in constants)
    return not _in_floats(node) or all(are_safe)


def _constant(position: int, least: float = -np.inf) -> Condition:
    """Rows do not check operands such as axes, so these must be known to be good."""

    def holds(node: PlanNode) -> object:
        operand = node.inputs[position].constant
        return operand is not None and operand.dtype.kind == "i" and (operand >= least).all()

    return holds


def _distinct_axes(node: PlanNode) -> bool:
    x, axes = node.inputs
    if axes.constant is None or not x.dims:
        return False
    return len({axis % len(x.dims) for axis in axes.constant.flat}) == axes.constant.size


def _known_channels(node: PlanNode) -> bool:
    """A bias would be broadcast to any number of channels, or they to it."""
    x, *vectors = (each.dims or () for each in node.inputs)
    size = x and x[channel_axis(node.spec.attrs.get("data_format", "NHWC"))]
    return size is not None and all(each == (size,) for each in vectors)


def _fills_vectors(node: PlanNode) -> bool:
    """The engine pads few output channels to many. For large windows, NumPy's bands are quicker."""
    height, width, depth, channels = (size or 1 for size in node.inputs[1].dims or ())
    return channels > 8 or height * width < 25 or depth < 8


def _known_images(node: PlanNode) -> bool:
    images = node.outputs[0].dims, node.inputs[2].dims
    return node.inputs[0].dims == (4,) and all(x and None not in x[1:] for x in images)


def _known_pieces(node: PlanNode) -> object:
    """Shape inference has checked that the axis divides, if it knew the size."""
    axis = node.inputs[0].constant if node.type == "Split" else node.spec.attrs["axis"]
    shape = node.inputs[-1].dims
    size = shape[axis] if shape and axis is not None else None
    return size and not size % len(node.outputs)


def _stays_inside(node: PlanNode) -> bool:
    x, begin, size = node.inputs
    return stays_inside(x.dims, begin.constant, size.constant)


def _of_sizes(node: PlanNode) -> bool:
    """Any other product of integers takes the engine a loop."""
    maker = node.inputs[0].node
    while maker and maker.type in ("GatherV2", "StridedSlice") and maker.inputs:
        maker = maker.inputs[0].node
    return maker is not None and maker.type == "Shape"


_CONDITIONS: dict[str, tuple[Condition, ...]] = {
    """BatchMatMul BatchMatMulV2 BatchMatMulV3 Conv3D DepthwiseConv2dNative Einsum MatMul
    AvgPool AvgPool3D LRN MaxPool MaxPool3D Abs AddN Elu Erf Exp Floor
    LeakyRelu Log LogSoftmax Pow Reciprocal Relu Relu6 Rsqrt Selu Sigmoid Softmax Softplus Softsign
    Sqrt Square SquaredDifference Tanh""": (_in_floats,),
    """ConcatV2 DepthToSpace Equal Greater GreaterEqual Identity Less LessEqual LogicalAnd
    LogicalNot LogicalOr Maximum Minimum Neg NotEqual Pack Reshape SelectV2 Shape SpaceToDepth
    Squeeze StopGradient Transpose ZerosLike""": (),
    "Add AddV2 Mul Sub": (_is_moderate,),
    "RealDiv FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3": (_in_floats, _is_moderate),
    "BatchNormWithGlobalNormalization BiasAdd BiasAddV1": (
        _in_floats,
        _is_moderate,
        _known_channels,
    ),
    "BatchToSpaceND SpaceToBatchND": (_constant(1, least=1), _constant(2, least=0)),
    # What a float beyond the integers' range becomes is up to the processor.
    "Cast": (lambda node: _in_floats(node) or node.inputs[0].dtype is not dtypes.float32,),
    "Conv2D": (_in_floats, _fills_vectors),
    "Conv2DBackpropInput": (_in_floats, _known_images),
    "ExpandDims": (_constant(1),),
    "FloorDiv FloorMod": (_constant(1, least=1),),
    "GatherV2": (_constant(1, least=0), lambda node: not node.spec.attrs["batch_dims"]),
    "Max Mean Min Sum": (_in_floats, _distinct_axes),
    "Pad Tile": (_constant(1, least=0),),
    "Prod": (_of_sizes, _distinct_axes),
    "ResizeBilinear ResizeNearestNeighbor": (_in_floats, lambda node: node.inputs[1].dims == (2,)),
    "Select": (lambda node: len({len(each.dims or ()) for each in node.inputs}) == 1,),
    "Slice": (_stays_inside,),
    "Split Unpack": (_known_pieces,),
    "StridedSlice": (_constant(3),),
}
ADMITTED = {each: tests for names, tests in _CONDITIONS.items() for each in names.split()}


def admits(node: PlanNode) -> bool:
    if node.type not in ADMITTED or any(x.dtype not in _TYPES for x in node.inputs + node.outputs):
        return False
    if any(each.dims is None for each in (*node.inputs, node.outputs[0])):
        return False
    if (
        math.prod(filter(None, node.outputs[0].dims or ())) * node.outputs[0].dtype.size
        > limits.tensor_bytes
    ):
        return False  # The engine does not know the limit.
    try:
        if not all(holds(node) for holds in ADMITTED[node.type]):
            return False
        translate_region(Region([node], list(dict.fromkeys(node.inputs)), node.outputs[:1]))
    except (Refusal, ValueError, IndexError):  # If the node is at fault, its kernel says how.
        return False
    return node.type in GUARDS or node.type not in DEPARTURES
