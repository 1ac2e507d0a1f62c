"""Ops on sparse tensors. `__all__` is what `tf` has at its top level."""

from dfgraph.ops.sparse.dense import sparse_tensor_to_dense, sparse_to_dense
from dfgraph.ops.sparse.tensors import sparse_placeholder

__all__ = ["sparse_placeholder", "sparse_tensor_to_dense", "sparse_to_dense"]
