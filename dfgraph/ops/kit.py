"""All that the module of an op family needs from `dfgraph.core`, in one import."""

from dfgraph.core import dims, dtypes, errors
from dfgraph.core.attributes import Function, Literal, index_type, one_of, since_v2
from dfgraph.core.building import (
    apply,
    apply_op,
    convert_alike,
    convert_to_tensor,
    renamed_argument,
)
from dfgraph.core.default_graph import name_scope
from dfgraph.core.dims import Dim, Dims
from dfgraph.core.dtypes import DType, DTypeLike
from dfgraph.core.registry import Contents, Context, Kernel, Op, no_gradient, op
from dfgraph.core.shapes import ShapeLike
from dfgraph.core.static import (
    constant_dims,
    constant_int,
    constant_ints,
    constant_value,
    partial_ints,
)
from dfgraph.core.tensor import Operation, Tensor, TensorLike
from dfgraph_proto.tensors import Array

__all__ = [
    "Array",
    "Contents",
    "Context",
    "DType",
    "DTypeLike",
    "Dim",
    "Dims",
    "Function",
    "Kernel",
    "Literal",
    "Op",
    "Operation",
    "ShapeLike",
    "Tensor",
    "TensorLike",
    "apply",
    "apply_op",
    "constant_dims",
    "constant_int",
    "constant_ints",
    "constant_value",
    "convert_alike",
    "convert_to_tensor",
    "dims",
    "dtypes",
    "errors",
    "index_type",
    "name_scope",
    "no_gradient",
    "one_of",
    "op",
    "partial_ints",
    "renamed_argument",
    "since_v2",
]
