"""Nodes of known op types that TensorFlow imports but dfgraph cannot run.

Such a node is kept, like one of an unknown type, and fails only the runs that need it. The tables
say where TensorFlow takes more than an op's class does. Their keys are patterns of op types.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import Any

from dfgraph.core import dtypes
from dfgraph.core.attributes import REQUIRED, Attribute
from dfgraph.core.dtypes import COMPLEX, NUMERIC, QUANTIZED, SIGNED, DType
from dfgraph.core.registry import Op, OpSignature, Unsupported
from dfgraph_proto import NodeDef

# Further values of the attributes `T` and `dtype`.
_MORE_TYPES: Mapping[str, Collection[DType]] = {
    ".*Apply[A-Z].*|BatchNormWithGlobalNormalization.*|ClipByValue|SparseSparseMinimum"
    "|AddN|AccumulateNV2|ApproximateEqual|Sum|Prod|Mean|EuclideanNorm|Cum(sum|prod)|BiasAdd.*"
    "|(Unsorted)?Segment(Sum|Prod|Mean).*|Assign(Add|Sub)|.*Accumulator.*"
    "|Sparse(Add.*|TensorDenseAdd|DenseCwise.*|SliceGrad|ReduceSum.*)": NUMERIC | QUANTIZED,
    "(Truncate|Floor)Div|(Arg)?(Max|Min)": COMPLEX,
    "QuantizedInstanceNorm": QUANTIZED,
    "Reciprocal|Inv": SIGNED,
    "Tan|Asin|Acos|Atan": {dtypes.int32, dtypes.int64},
    "Conj|AsString": {dtypes.variant},
    "_FusedConv2D": {dtypes.int8, dtypes.qint8},
}
# Attributes, as `Op.name`, that TensorFlow leaves to the kernel. So it does all that are numbers.
_ANY_VALUE = re.compile(
    r"(Einsum|QuantizedConcat)\.T|Assign(Add|Sub)VariableOp\.dtype|TensorScatterUpdate\.Tindices"
    r"|.*\.(row_partition_types|set_operation|dct_method|noise|kernel_type|interpolation|fill_mode"
    r"|compression_type)|_FusedConv2D\.filter_format"
)
# Complaints of shape rules that TensorFlow makes only in a run. "" stands for all of them.
_LATE_COMPLAINTS = {
    "ConcatOffset|Unique(WithCounts|.*V2)|(Tanh|Sigmoid|Sqrt|Rsqrt|Reciprocal|Inv)Grad"
    "|MatrixBandPart|MatrixSetDiagV2|CholeskyGrad|AccumulateNV2|Segment(Sum|Prod|Max|Min|Mean)"
    "|(Lower|Upper)Bound|TensorListFromTensor|QueueDequeue(Many|UpTo).*|DecodePaddedRaw"
    "|DrawBoundingBoxesV2|EncodeJpegVariableQuality|Adjust(Hue|Saturation)|.*CandidateSampler"
    "|.*Conv.*BackpropInput.*|FractionalAvgPoolGrad|ExtractVolumePatches|FusedBatchNormGrad.*"
    "|(LSTM|GRU)BlockCell|BlockLSTM(V2)?|(Resource)?ScatterNd(Update|Add|Sub)"
    "|Sparse(Slice|Split|Reorder|Add|Softmax|TensorDenseAdd|(Reduce|Sparse|DenseCwise).*)": "",
    ".*": "must be one integer|at least one class|a window must have|must be 4 positive",
    "BroadcastTo|Tile|I?RFFT(2D|3D)?": "must not be negative",
    ".*Scatter.*": "coordinates are too many|(variable|indexed tensor) must be at least rank",
    "GatherV2": "batch_dims|not compatible",
    "SplitV": "the sizes must be rank|the number of sizes",
    "PadV2": "constant_values",
    "Transpose": "perm must be rank",
    "ConjugateTranspose": "axis -",
    "OneHot": "axis must be",
    "TopKV2": "k must be rank",
    "ReduceJoin": "repeat",
    "CombinedNonMaxSuppression": "output sizes",
    "SparseTensorDenseMatMul": "the numbers of indices|the lengths of each index",
    ".*FtrlV2": "lr_power",
}


def stored_attrs(signature: OpSignature, node: NodeDef) -> dict[str, Any]:
    """Return every attribute of a node, without asking whether the op takes those values."""
    attrs = {}
    for name, attribute in signature.attributes.items():
        attrs[name] = attribute.decode(node.attr[name]) if name in node.attr else attribute.default
        if attrs[name] is REQUIRED:
            raise ValueError(f"attribute {name!r} is missing")
    return attrs


def spec_of(cls: type[Op], node: NodeDef, producer: int) -> Op:
    """Like `cls.from_node_def`, but `Unsupported` for attributes that only TensorFlow takes."""
    try:
        return cls.from_node_def(node, producer)
    except (TypeError, ValueError) as error:
        attrs = stored_attrs(cls.signature, node)
        outside = [
            (attribute, value)
            for name, attribute in cls.signature.attributes.items()
            if attribute.allowed is not None
            for value in (attrs[name] if attribute.is_list else [attrs[name]])
            if value not in attribute.allowed
        ]
        if outside and all(_tensorflow_takes(node.op, *each) for each in outside):
            return Unsupported(cls.signature, attrs, str(error))
        raise


def _tensorflow_takes(op_type: str, attribute: Attribute, value: Any) -> bool:
    if isinstance(value, int) or _ANY_VALUE.fullmatch(f"{op_type}.{attribute.name}"):
        return True
    return attribute.name in ("T", "dtype") and any(
        value in more and re.fullmatch(types, op_type) for types, more in _MORE_TYPES.items()
    )


def fails_only_when_run(op_type: str, complaint: str) -> bool:
    """Whether TensorFlow imports a node of which the op's shape rule says this."""
    return any(
        re.fullmatch(types, op_type) and re.search(late, complaint)
        for types, late in _LATE_COMPLAINTS.items()
    )
