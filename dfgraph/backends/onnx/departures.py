"""Where ONNX Runtime gives a row another meaning than TensorFlow gives its op.

An exported model lives with these. A session leaves such nodes to NumPy.
"""

from __future__ import annotations

from dfgraph.core import dtypes
from dfgraph.runtime.ir import PlanNode

_REASONS = {
    "it does not check its input": "CheckNumerics CheckNumericsV2 EnsureShape",
    "it does not print": "Print",
    "its random numbers are other ones": """Multinomial RandomShuffle RandomStandardNormal
        RandomUniform RandomUniformInt TruncatedNormal""",
    "it takes some indices that TensorFlow rejects, such as negative ones": """Bincount
        CropAndResize DenseBincount DynamicPartition DynamicStitch Gather GatherNd GatherTree
        GatherV2 InplaceAdd InplaceSub InplaceUpdate InvertPermutation ParallelDynamicStitch
        ReverseSequence ScatterNd ScatterNdNonAliasingAdd SegmentMax SegmentMaxV2 SegmentMean
        SegmentMin SegmentMinV2 SegmentProd SegmentProdV2 SegmentSum SegmentSumV2 Slice
        SparseSegmentMean SparseSegmentSqrtN SparseSegmentSum SparseSoftmaxCrossEntropyWithLogits
        SparseToDense TensorScatterAdd TensorScatterMax TensorScatterMin TensorScatterSub
        TensorScatterUpdate UnravelIndex UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd
        UnsortedSegmentSum""",
    "it gives NaN for a matrix that TensorFlow rejects": """BatchCholesky BatchMatrixInverse
        BatchMatrixSolve BatchMatrixSolveLs BatchMatrixTriangularSolve Cholesky MatrixInverse
        MatrixSolve MatrixSolveLs MatrixTriangularSolve""",
    "its tiny results are not accurate": "Erfc",
    "it treats NaN or infinity in another way": """ApproxTopK CTCGreedyDecoder Max MaxPool
        MaxPool3D MaxPoolV2 Min NonMaxSuppressionWithOverlaps RFFT RFFT2D RFFT3D RGBToHSV
        ResizeArea ResizeBilinear ScaleAndTranslate TopK TopKV2""",
}
DEPARTURES = {op_type: reason for reason, names in _REASONS.items() for op_type in names.split()}


def departure(node: PlanNode) -> str | None:
    """Return how a node's row may differ from its kernel by more than rounding, if it may."""
    dtype = node.outputs[0].dtype if node.outputs else None
    if node.type in ("Sum", "Prod", "Mean", "Pow") and dtype and dtype.is_integer:
        is_exact = node.type in ("Sum", "Mean") and dtype.size < dtypes.int64.size
        return None if is_exact else "it rounds integers beyond 2**53"
    if node.type == "Mean" and not _averages_something(node):
        return "the mean of nothing is 0, not NaN"
    if node.type == "Sigmoid" and dtype is dtypes.float64:
        return DEPARTURES["Erfc"]
    return DEPARTURES.get(node.type)


def _averages_something(node: PlanNode) -> bool:
    x, axes = node.inputs
    if x.dims is None or axes.constant is None:
        return False
    return all(x.dims[axis] is not None for axis in axes.constant.flat)
