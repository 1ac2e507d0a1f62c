"""The `tf.sparse` namespace."""

from dfgraph.core.composites import SparseTensor
from dfgraph.ops.queues import SparseConditionalAccumulator
from dfgraph.ops.sparse import sparse_mask as mask
from dfgraph.ops.sparse.arithmetic import sparse_add as add
from dfgraph.ops.sparse.arithmetic import sparse_maximum as maximum
from dfgraph.ops.sparse.arithmetic import sparse_minimum as minimum
from dfgraph.ops.sparse.arithmetic import sparse_tensor_dense_matmul as matmul
from dfgraph.ops.sparse.arithmetic import sparse_tensor_dense_matmul as sparse_dense_matmul
from dfgraph.ops.sparse.dense import sparse_tensor_to_dense as to_dense
from dfgraph.ops.sparse.joining import sparse_concat as concat
from dfgraph.ops.sparse.joining import sparse_slice as slice
from dfgraph.ops.sparse.joining import sparse_split as split
from dfgraph.ops.sparse.layout import sparse_expand_dims as expand_dims
from dfgraph.ops.sparse.layout import sparse_eye as eye
from dfgraph.ops.sparse.layout import sparse_fill_empty_rows as fill_empty_rows
from dfgraph.ops.sparse.layout import sparse_from_dense as from_dense
from dfgraph.ops.sparse.layout import sparse_merge as merge
from dfgraph.ops.sparse.layout import sparse_reorder as reorder
from dfgraph.ops.sparse.layout import sparse_reset_shape as reset_shape
from dfgraph.ops.sparse.layout import sparse_reshape as reshape
from dfgraph.ops.sparse.layout import sparse_retain as retain
from dfgraph.ops.sparse.layout import sparse_to_indicator as to_indicator
from dfgraph.ops.sparse.layout import sparse_transpose as transpose
from dfgraph.ops.sparse.reductions import sparse_reduce_max as reduce_max
from dfgraph.ops.sparse.reductions import sparse_reduce_max_sparse as reduce_max_sparse
from dfgraph.ops.sparse.reductions import sparse_reduce_sum as reduce_sum
from dfgraph.ops.sparse.reductions import sparse_reduce_sum_sparse as reduce_sum_sparse
from dfgraph.ops.sparse.reductions import sparse_softmax as softmax
from dfgraph.ops.sparse.segments import sparse_segment_mean as segment_mean
from dfgraph.ops.sparse.segments import sparse_segment_sqrt_n as segment_sqrt_n
from dfgraph.ops.sparse.segments import sparse_segment_sum as segment_sum
from dfgraph.ops.sparse.tensors import sparse_placeholder as placeholder
from dfgraph.ops.strings.crosses import sparse_cross as cross
from dfgraph.ops.strings.crosses import sparse_cross_hashed as cross_hashed

__all__ = [
    "SparseConditionalAccumulator",
    "SparseTensor",
    "add",
    "concat",
    "cross",
    "cross_hashed",
    "expand_dims",
    "eye",
    "fill_empty_rows",
    "from_dense",
    "mask",
    "matmul",
    "maximum",
    "merge",
    "minimum",
    "placeholder",
    "reduce_max",
    "reduce_max_sparse",
    "reduce_sum",
    "reduce_sum_sparse",
    "reorder",
    "reset_shape",
    "reshape",
    "retain",
    "segment_mean",
    "segment_sqrt_n",
    "segment_sum",
    "slice",
    "softmax",
    "sparse_dense_matmul",
    "split",
    "to_dense",
    "to_indicator",
    "transpose",
]
