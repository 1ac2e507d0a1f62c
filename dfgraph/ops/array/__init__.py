"""Ops that shape, join, slice and index tensors. `__all__` is what `tf` has at its top level."""

from dfgraph.ops.array.filling import fill, one_hot, ones, ones_like, zeros, zeros_like
from dfgraph.ops.array.joining import concat, pack, split, stack, tile, unpack, unstack
from dfgraph.ops.array.measuring import broadcast_dynamic_shape, rank, shape, shape_n, size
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
from dfgraph.ops.array.selecting import boolean_mask, where, where_v2
from dfgraph.ops.array.strided import strided_slice

lin_space = linspace
newaxis = None

__all__ = [
    "boolean_mask",
    "broadcast_dynamic_shape",
    "broadcast_to",
    "concat",
    "expand_dims",
    "fill",
    "invert_permutation",
    "lin_space",
    "linspace",
    "matrix_transpose",
    "newaxis",
    "one_hot",
    "ones",
    "ones_like",
    "pack",
    "range",
    "rank",
    "reshape",
    "shape",
    "shape_n",
    "size",
    "split",
    "squeeze",
    "stack",
    "strided_slice",
    "tile",
    "transpose",
    "unpack",
    "unstack",
    "where",
    "where_v2",
    "zeros",
    "zeros_like",
]
