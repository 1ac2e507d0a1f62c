"""Ops that shape, join, slice and index tensors. `__all__` is what `tf` has at its top level."""

from __future__ import annotations

from dfgraph.ops.array.blocks import (
    batch_to_space,
    batch_to_space_nd,
    depth_to_space,
    required_space_to_batch_paddings,
    space_to_batch,
    space_to_batch_nd,
    space_to_depth,
)
from dfgraph.ops.array.diagonals import diag, diag_part
from dfgraph.ops.array.filling import fill, one_hot, ones, ones_like, zeros, zeros_like
from dfgraph.ops.array.gathering import (
    batch_gather,
    dynamic_partition,
    dynamic_stitch,
    gather,
    gather_nd,
    scatter_nd,
)
from dfgraph.ops.array.grids import meshgrid, unravel_index
from dfgraph.ops.array.hints import guarantee_const
from dfgraph.ops.array.joining import (
    concat,
    pack,
    parallel_stack,
    split,
    stack,
    tile,
    unpack,
    unstack,
)
from dfgraph.ops.array.measuring import (
    broadcast_dynamic_shape,
    broadcast_static_shape,
    rank,
    shape,
    shape_n,
    size,
)
from dfgraph.ops.array.padding import pad
from dfgraph.ops.array.ranges import linspace, range
from dfgraph.ops.array.reshaping import (
    broadcast_to,
    expand_dims,
    invert_permutation,
    matrix_transpose,
    reshape,
    squeeze,
    transpose,
)
from dfgraph.ops.array.scattering import (
    tensor_scatter_nd_add,
    tensor_scatter_nd_max,
    tensor_scatter_nd_min,
    tensor_scatter_nd_sub,
    tensor_scatter_nd_update,
)
from dfgraph.ops.array.selecting import boolean_mask, where, where_v2
from dfgraph.ops.array.sequences import repeat, reverse_sequence, roll, sequence_mask
from dfgraph.ops.array.sets import setdiff1d, unique, unique_with_counts
from dfgraph.ops.array.slicing import reverse, slice
from dfgraph.ops.array.strided import strided_slice

lin_space = linspace
newaxis = None
reverse_v2 = reverse
listdiff = setdiff1d
tensor_scatter_update = tensor_scatter_nd_update
tensor_scatter_add = tensor_scatter_nd_add
tensor_scatter_sub = tensor_scatter_nd_sub

__all__ = [
    "batch_gather",
    "batch_to_space",
    "batch_to_space_nd",
    "boolean_mask",
    "broadcast_dynamic_shape",
    "broadcast_static_shape",
    "broadcast_to",
    "concat",
    "depth_to_space",
    "diag",
    "diag_part",
    "dynamic_partition",
    "dynamic_stitch",
    "expand_dims",
    "fill",
    "gather",
    "gather_nd",
    "guarantee_const",
    "invert_permutation",
    "lin_space",
    "linspace",
    "listdiff",
    "matrix_transpose",
    "meshgrid",
    "newaxis",
    "one_hot",
    "ones",
    "ones_like",
    "pack",
    "pad",
    "parallel_stack",
    "range",
    "rank",
    "repeat",
    "required_space_to_batch_paddings",
    "reshape",
    "reverse",
    "reverse_sequence",
    "reverse_v2",
    "roll",
    "scatter_nd",
    "sequence_mask",
    "setdiff1d",
    "shape",
    "shape_n",
    "size",
    "slice",
    "space_to_batch",
    "space_to_batch_nd",
    "space_to_depth",
    "split",
    "squeeze",
    "stack",
    "strided_slice",
    "tensor_scatter_add",
    "tensor_scatter_nd_add",
    "tensor_scatter_nd_max",
    "tensor_scatter_nd_min",
    "tensor_scatter_nd_sub",
    "tensor_scatter_nd_update",
    "tensor_scatter_sub",
    "tensor_scatter_update",
    "tile",
    "transpose",
    "unique",
    "unique_with_counts",
    "unpack",
    "unravel_index",
    "unstack",
    "where",
    "where_v2",
    "zeros",
    "zeros_like",
]
