"""Which nodes a session gives to ONNX Runtime: those whose meaning it keeps, errors included."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from dfgraph.backends.onnx.departures import departure
from dfgraph.backends.onnx.graph import Refusal
from dfgraph.backends.onnx.translating import GUARDS, translate_region
from dfgraph.core import dtypes
from dfgraph.runtime.ir import PlanNode
from dfgraph.runtime.regions import Region

_TYPES = (dtypes.float32, dtypes.int32, dtypes.int64, dtypes.bool)
_SAFE_CONSTANT = 2.0**20  # The engine reorders scales and biases. Larger ones could cancel.

_ON_FLOATS = """Abs AddN AvgPool AvgPool3D BatchMatMul BatchMatMulV2 BatchMatMulV3
    BatchNormWithGlobalNormalization BiasAdd BiasAddV1 Conv2D Conv2DBackpropInput Conv3D
    DepthwiseConv2dNative Einsum Elu Erf Exp Floor FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3
    LRN LeakyRelu Log LogSoftmax MatMul Max MaxPool MaxPool3D Mean Min Pow RealDiv Reciprocal Relu
    Relu6 ResizeBilinear ResizeNearestNeighbor Rsqrt Selu Sigmoid Softmax Softplus Softsign Sqrt
    Square SquaredDifference Sum Tanh _FusedConv2D _FusedDepthwiseConv2dNative _FusedMatMul"""
_ON_ANY = """Add AddV2 BatchToSpaceND Cast ConcatV2 DepthToSpace Equal ExpandDims Fill Greater
    GreaterEqual Identity Less LessEqual LogicalAnd LogicalNot LogicalOr Maximum Minimum Mul Neg
    NotEqual OnesLike Pack Pad Reshape SelectV2 Shape SpaceToBatchND SpaceToDepth Split Squeeze
    StopGradient StridedSlice Sub Tile Transpose Unpack ZerosLike"""
_AFFINE = ("Add", "AddV2", "BiasAdd", "BiasAddV1", "Mul", "RealDiv", "Sub", "FusedBatchNorm")


def _gives_floats(node: PlanNode) -> bool:
    return node.outputs[0].dtype is dtypes.float32


def _multiplies_sizes(node: PlanNode) -> bool:
    """A product of int32 sizes is exact."""
    x = node.inputs[0]
    return x.dtype is dtypes.int32 and x.node is not None and x.node.type in ("GatherV2", "Shape")


def _has_constant_from(least: int) -> Callable[[PlanNode], bool]:
    def holds(node: PlanNode) -> bool:
        operand = node.inputs[1].constant
        return operand is not None and operand.dtype.kind == "i" and bool((operand >= least).all())

    return holds


def _stays_inside(node: PlanNode) -> bool:
    """Shape inference has checked a constant slice of known sizes."""
    x, begin, size = node.inputs
    if x.dims is None or begin.constant is None or size.constant is None:
        return False
    axes = zip(x.dims, begin.constant.flat, size.constant.flat, strict=False)
    return all(
        (start, count) == (0, -1) or (whole and 0 <= start <= start + max(count, 0) <= whole)
        for whole, start, count in axes
    )


def _keeps_meaning(node: PlanNode) -> bool:
    return node.type in GUARDS or departure(node) is None


ADMITTED: dict[str, Callable[[PlanNode], bool]] = {
    **dict.fromkeys(_ON_FLOATS.split(), lambda node: _gives_floats(node) and _keeps_meaning(node)),
    **dict.fromkeys(_ON_ANY.split(), _keeps_meaning),
    # What a float beyond the integers' range becomes is up to the processor.
    "Cast": lambda node: _gives_floats(node) or node.inputs[0].dtype is not dtypes.float32,
    "FloorDiv": _has_constant_from(1),
    "FloorMod": _has_constant_from(1),
    "GatherV2": _has_constant_from(0),
    "Prod": _multiplies_sizes,
    "Slice": _stays_inside,
}


def admits(node: PlanNode) -> bool:
    values = (*node.inputs, *node.outputs)
    if node.type not in ADMITTED or any(x.dtype not in _TYPES for x in values):
        return False
    if any(each.dims is None for each in (*node.inputs, node.outputs[0])):
        return False
    return ADMITTED[node.type](node) and not _has_extreme_constant(node) and _translates(node)


def _has_extreme_constant(node: PlanNode) -> bool:
    if not (node.type.startswith(_AFFINE) and _gives_floats(node)):
        return False
    constants = [each.constant for each in node.inputs if each.constant is not None]
    if node.type == "RealDiv" and node.inputs[1].constant is not None:
        constants.append(1 / constants[-1])
    return not all((np.abs(each) < _SAFE_CONSTANT).all() for each in constants)


def _translates(node: PlanNode) -> bool:
    try:
        translate_region(Region([node], list(dict.fromkeys(node.inputs)), node.outputs[:1]))
    except (Refusal, ValueError, IndexError):  # If the node is at fault, its kernel says how.
        return False
    return True
