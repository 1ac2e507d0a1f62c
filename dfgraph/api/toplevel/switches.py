"""What scripts use around their graphs: switches for TensorFlow 1's behaviour, and conversions."""

from __future__ import annotations

import platform
from typing import Any

import numpy as np

from dfgraph.api.logging import get_logger
from dfgraph.api.toplevel.specs import (
    IndexedSlicesSpec,
    SparseTensorSpec,
    TensorArraySpec,
    TensorSpec,
    TypeSpec,
)
from dfgraph.core import dtypes
from dfgraph.core.composites import Composite
from dfgraph.core.dtypes import QUANTIZED as QUANTIZED_DTYPES
from dfgraph.core.dtypes import DTypeLike
from dfgraph.core.graph import Graph
from dfgraph.core.operators import Operand
from dfgraph.core.shapes import ShapeLike, TensorShape
from dfgraph.core.static import constant_value
from dfgraph.core.tensor import Tensor
from dfgraph.core.version import VERSION
from dfgraph.ops.basic import constant
from dfgraph.variables.variable import Variable
from dfgraph_proto import TensorProto
from dfgraph_proto.tensors import decode_tensor, encode_listed

__all__ = [
    "COMPILER_VERSION",
    "CXX11_ABI_FLAG",
    "GIT_VERSION",
    "MONOLITHIC_BUILD",
    "QUANTIZED_DTYPES",
    "IndexedSlicesSpec",
    "SparseTensorSpec",
    "TensorArraySpec",
    "TensorSpec",
    "TypeSpec",
    "control_flow_v2_enabled",
    "disable_control_flow_v2",
    "disable_eager_execution",
    "disable_resource_variables",
    "disable_tensor_equality",
    "disable_v2_behavior",
    "disable_v2_tensorshape",
    "enable_resource_variables",
    "enable_tensor_equality",
    "enable_v2_tensorshape",
    "executing_eagerly",
    "get_logger",
    "get_static_value",
    "is_tensor",
    "make_ndarray",
    "make_tensor_proto",
    "resource_variables_enabled",
]

# Programs print these beside the version.
GIT_VERSION = f"dfgraph-{VERSION}"
COMPILER_VERSION = platform.python_compiler()
CXX11_ABI_FLAG = MONOLITHIC_BUILD = 0

# TensorFlow lists the values of these types, and its clients read them from there.
_LISTED = {dtypes.float16, dtypes.bfloat16, *dtypes.COMPLEX}


def disable_eager_execution() -> None:
    """Ask for graphs and sessions, which are always in force."""


disable_control_flow_v2 = disable_eager_execution


def enable_tensor_equality() -> None:
    """Change nothing: in TensorFlow too, `==` compares elements only in eager mode."""


disable_tensor_equality = enable_tensor_equality


def enable_v2_tensorshape() -> None:
    """Make the items of every `TensorShape` plain numbers, and None where they are unknown."""
    TensorShape.gives_ints = True


def disable_v2_tensorshape() -> None:
    """Make the items of every `TensorShape` `Dimension`s, as they are at first."""
    TensorShape.gives_ints = False


def enable_resource_variables() -> None:
    """Make new variables resources, in every graph, unless `use_resource=False` says otherwise."""
    Variable.resource_by_default = True


def disable_resource_variables() -> None:
    """Make new variables reference variables, as they are at first."""
    Variable.resource_by_default = False


def disable_v2_behavior() -> None:
    """Go back to reference variables and `Dimension`s."""
    disable_resource_variables()
    disable_v2_tensorshape()


def executing_eagerly() -> bool:
    """Return False: operations run only in a session."""
    return False


def control_flow_v2_enabled() -> bool:
    """Return False: `cond` and `while_loop` build `Switch` and `Merge` nodes."""
    return False


def resource_variables_enabled() -> bool:
    """Return whether new variables are resources by default."""
    return Variable.resource_by_default


def is_tensor(x: object) -> bool:
    """Return whether `x` is a dense or sparse tensor, or a variable."""
    return isinstance(x, Operand | Composite)


def get_static_value(tensor: Any, partial: bool = False) -> Any:
    """Return the value of a tensor if it is known without a session, and otherwise None.

    With `partial`, a stack of which some rows are known gives None for each of the others.
    """
    if isinstance(tensor, Tensor):
        if partial and tensor.op.type == "Pack" and constant_value(tensor) is None:
            rows = [get_static_value(each, partial) for each in tensor.op.inputs]
            return None if tensor.op.get_attr("axis") else np.fromiter(rows, object)
        if tensor.op.type == "Const":  # Shape inference passes over large ones.
            return make_ndarray(tensor.op.get_attr("value"))
        return constant_value(tensor)
    return None if is_tensor(tensor) else tensor


def make_tensor_proto(
    values: Any,
    dtype: DTypeLike = None,
    shape: ShapeLike = None,
    verify_shape: bool = False,
    allow_broadcast: bool = False,
) -> TensorProto:
    """Return the message that `tf.constant` would store. One value always fills a `shape`."""
    if isinstance(values, TensorProto):
        return values
    with Graph().as_default():
        tensor = constant(values, dtype, shape, verify_shape=verify_shape)
    message: TensorProto = tensor.op.get_attr("value")
    if message.tensor_content and tensor.dtype in _LISTED:
        flat = make_ndarray(message).ravel()
        message.ClearField("tensor_content")
        encode_listed(flat, message)
    return message


def make_ndarray(tensor: TensorProto) -> Any:
    """Return the values of a `TensorProto` as a new array."""
    return decode_tensor(tensor).copy()
