"""`tf.manip`: an older home of some array ops."""

from __future__ import annotations

from dfgraph.ops.array.blocks import batch_to_space_nd, space_to_batch_nd
from dfgraph.ops.array.gathering import gather_nd, scatter_nd
from dfgraph.ops.array.joining import tile
from dfgraph.ops.array.reshaping import reshape
from dfgraph.ops.array.sequences import roll
from dfgraph.ops.array.slicing import reverse

__all__ = [
    "batch_to_space_nd",
    "gather_nd",
    "reshape",
    "reverse",
    "roll",
    "scatter_nd",
    "space_to_batch_nd",
    "tile",
]
