"""Ops on sparse and ragged tensors. `__all__` is what `tf` has at its top level."""

from dfgraph.ops.sparse import counting, ragged, ragged_variants  # noqa: F401
from dfgraph.ops.sparse.arithmetic import (
    sparse_add,
    sparse_maximum,
    sparse_minimum,
    sparse_tensor_dense_matmul,
)
from dfgraph.ops.sparse.dense import sparse_tensor_to_dense, sparse_to_dense
from dfgraph.ops.sparse.joining import sparse_concat, sparse_slice, sparse_split
from dfgraph.ops.sparse.layout import (
    sparse_fill_empty_rows,
    sparse_merge,
    sparse_reorder,
    sparse_reset_shape,
    sparse_reshape,
    sparse_retain,
    sparse_to_indicator,
    sparse_transpose,
)
from dfgraph.ops.sparse.reductions import (
    sparse_reduce_max,
    sparse_reduce_max_sparse,
    sparse_reduce_sum,
    sparse_reduce_sum_sparse,
    sparse_softmax,
)
from dfgraph.ops.sparse.segments import (
    sparse_segment_mean,
    sparse_segment_sqrt_n,
    sparse_segment_sum,
)
from dfgraph.ops.sparse.sequences import edit_distance
from dfgraph.ops.sparse.tensors import sparse_mask, sparse_placeholder

__all__ = [
    "edit_distance",
    "sparse_add",
    "sparse_concat",
    "sparse_fill_empty_rows",
    "sparse_mask",
    "sparse_maximum",
    "sparse_merge",
    "sparse_minimum",
    "sparse_placeholder",
    "sparse_reduce_max",
    "sparse_reduce_max_sparse",
    "sparse_reduce_sum",
    "sparse_reduce_sum_sparse",
    "sparse_reorder",
    "sparse_reset_shape",
    "sparse_reshape",
    "sparse_retain",
    "sparse_segment_mean",
    "sparse_segment_sqrt_n",
    "sparse_segment_sum",
    "sparse_slice",
    "sparse_softmax",
    "sparse_split",
    "sparse_tensor_dense_matmul",
    "sparse_tensor_to_dense",
    "sparse_to_dense",
    "sparse_to_indicator",
    "sparse_transpose",
]
