"""What scripts use around their graphs: switches for TensorFlow 1's behaviour, and conversions."""

from __future__ import annotations

from typing import Any

from dfgraph.core.composites import Composite
from dfgraph.core.dtypes import DTypeLike
from dfgraph.core.graph import Graph
from dfgraph.core.operators import Operand
from dfgraph.core.shapes import ShapeLike
from dfgraph.core.static import constant_value
from dfgraph.core.tensor import Tensor
from dfgraph.logging import get_logger
from dfgraph.ops.basic import constant
from dfgraph_proto import TensorProto
from dfgraph_proto.tensors import decode_tensor

__all__ = [
    "disable_control_flow_v2",
    "disable_eager_execution",
    "disable_resource_variables",
    "disable_tensor_equality",
    "disable_v2_behavior",
    "disable_v2_tensorshape",
    "executing_eagerly",
    "get_logger",
    "get_static_value",
    "is_tensor",
    "make_ndarray",
    "make_tensor_proto",
    "resource_variables_enabled",
]


def disable_v2_behavior() -> None:
    """Ask for graphs, sessions, ref variables and `Dimension`s, which are always in force."""


disable_control_flow_v2 = disable_v2_behavior
disable_eager_execution = disable_v2_behavior
disable_resource_variables = disable_v2_behavior
disable_tensor_equality = disable_v2_behavior
disable_v2_tensorshape = disable_v2_behavior


def executing_eagerly() -> bool:
    """Return False: operations run only in a session."""
    return False


def resource_variables_enabled() -> bool:
    """Return False: a variable is a resource only if it is made with `use_resource=True`."""
    return False


def is_tensor(x: object) -> bool:
    """Return whether `x` is a dense or sparse tensor, or a variable."""
    return isinstance(x, Operand | Composite)


def get_static_value(tensor: Any) -> Any:
    """Return the value of a tensor if it is known without a session, and otherwise None."""
    if isinstance(tensor, Tensor):
        return constant_value(tensor)
    return None if is_tensor(tensor) else tensor


def make_tensor_proto(
    values: Any, dtype: DTypeLike = None, shape: ShapeLike = None, verify_shape: bool = False
) -> TensorProto:
    """Return the message that `tf.constant` would store."""
    if isinstance(values, TensorProto):
        return values
    with Graph().as_default():
        return (
            constant(values, dtype, shape, verify_shape=verify_shape)
            .op.node_def.attr["value"]
            .tensor
        )


def make_ndarray(tensor: TensorProto) -> Any:
    """Return the values of a `TensorProto` as a new array."""
    return decode_tensor(tensor).copy()
