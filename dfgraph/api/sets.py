"""The `tf.sets` namespace: the innermost rows of tensors as sets."""

from dfgraph.ops.sparse.sequences import set_difference, set_intersection, set_size, set_union
from dfgraph.ops.sparse.sequences import set_difference as difference
from dfgraph.ops.sparse.sequences import set_intersection as intersection
from dfgraph.ops.sparse.sequences import set_size as size
from dfgraph.ops.sparse.sequences import set_union as union

__all__ = [
    "difference",
    "intersection",
    "set_difference",
    "set_intersection",
    "set_size",
    "set_union",
    "size",
    "union",
]
