"""Slots: variables that accompany another, under the names that TensorFlow's checkpoints use."""

from __future__ import annotations

from typing import Any

from dfgraph.core.dtypes import DTypeLike
from dfgraph.core.shapes import ShapeLike
from dfgraph.core.tensor import Tensor, TensorLike
from dfgraph.ops import array
from dfgraph.variables.initializers import Zeros
from dfgraph.variables.scopes import AUTO_REUSE, variable_scope
from dfgraph.variables.sharing import get_variable, no_regularizer
from dfgraph.variables.variable import Variable
from dfgraph_proto import SaveSliceInfoDef


def create_slot(
    primary: Variable | Tensor,
    initializer: Any,
    name: str,
    shape: ShapeLike = None,
    dtype: DTypeLike = None,
) -> Variable:
    """Create `<primary>/<name>` from a value or, with `shape` and `dtype`, from an initializer."""
    with (
        variable_scope(None, f"{primary.op.name}/{name}", [primary]) as scope,
        primary.graph.device_of(primary),
    ):
        # A scope that shares the model's variables must still be able to create their slots.
        scope.reuse = AUTO_REUSE if scope.reuse else scope.reuse
        scope.partitioner = None
        slot = get_variable(
            "",
            shape,
            dtype,
            initializer,
            no_regularizer,
            trainable=False,
            validate_shape=primary.shape.is_fully_defined(),
            use_resource=primary.is_resource if isinstance(primary, Variable) else None,
        )
    if isinstance(primary, Variable) and (place := primary.save_slice_info) and slot.shape.ndims:
        # TensorFlow cuts the name by length, even where an open variable scope changed its start.
        own_name, rank = slot.op.name[len(primary.op.name) + 1 :], slot.shape.ndims
        slot.save_slice_info = SaveSliceInfoDef(
            full_name=f"{place.full_name}/{own_name}",
            full_shape=place.full_shape[:rank],
            var_offset=place.var_offset[:rank],
            var_shape=place.var_shape[:rank],
        )
    return slot


def create_filled_slot(primary: Variable | Tensor, name: str, value: TensorLike = 0) -> Variable:
    """Create a slot of the shape and type of `primary`, with `value` in every element."""
    dtype = primary.dtype.base_dtype
    if primary.shape.is_fully_defined():
        zeros = Zeros()
        start = zeros if value == 0 else lambda shape, dtype: zeros(shape, dtype) + value
        return create_slot(primary, start, name, primary.shape, dtype)
    like = primary.initialized_value() if isinstance(primary, Variable) else primary
    return create_slot(primary, array.zeros(array.shape(like), dtype) + value, name)
