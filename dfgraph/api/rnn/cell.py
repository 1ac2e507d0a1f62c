"""`RNNCell`: one step of a recurrent network."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from dfgraph.api.layers.base import Layer, Scope
from dfgraph.core import nest
from dfgraph.core.building import convert_to_tensor
from dfgraph.core.default_graph import name_scope
from dfgraph.core.dtypes import DTypeLike
from dfgraph.core.shapes import TensorShape
from dfgraph.core.static import constant_int
from dfgraph.core.tensor import Tensor, TensorLike
from dfgraph.ops import array, math

Step = tuple[Any, Any]
"""A cell's output and its new state. Either may be nested."""


class RNNCell(Layer):
    """The base of cells. A subclass gives `state_size`, `output_size`, and `call` or `__call__`."""

    if TYPE_CHECKING:  # At run time a subclass is free to make these plain attributes.

        @property
        def state_size(self) -> Any: ...
        @property
        def output_size(self) -> Any: ...

    def __call__(self, inputs: Any, state: Any, scope: Scope = None) -> Step:  # type: ignore[override]
        step: Step = super().__call__(inputs, state, scope=scope)
        return step

    def zero_state(self, batch_size: TensorLike, dtype: DTypeLike) -> Any:
        """Return zeros for a batch, nested like `state_size`."""
        with name_scope(f"{type(self).__name__}ZeroState", values=[batch_size]):
            return batched_zeros(self.state_size, batch_size, dtype)

    def get_initial_state(
        self, inputs: TensorLike = None, batch_size: TensorLike = None, dtype: DTypeLike = None
    ) -> Any:
        """Return `zero_state`, for the batch size and type of `inputs` if they are given."""
        if inputs is not None:
            inputs = convert_to_tensor(inputs, name="inputs")
            given = None if batch_size is None else constant_int(convert_to_tensor(batch_size))
            batch_size = size_along(inputs, 0)
            if isinstance(batch_size, int) and given not in (None, batch_size):
                raise ValueError(f"batch_size is {given}, but the inputs have {batch_size} rows.")
            if dtype is not None and inputs.dtype != dtype:
                raise ValueError(f"dtype is {dtype!r}, but the inputs are {inputs.dtype!r}.")
            dtype = inputs.dtype
        if batch_size is None or dtype is None:
            raise ValueError("get_initial_state needs either inputs, or batch_size and dtype.")
        return self.zero_state(batch_size, dtype)


def check_cell(name: str, cell: object) -> None:
    """Raise unless `cell` behaves as an `RNNCell`. It need not be one."""
    if not (callable(cell) and hasattr(cell, "state_size") and hasattr(cell, "output_size")):
        raise TypeError(
            f"{name} must be an RNNCell: callable, with state_size and output_size. Got {cell!r}."
        )


def size_along(x: Tensor, axis: int) -> int | Tensor:
    """Return the size of an axis: as a number if it is known now."""
    size = None if x.dims is None else x.dims[axis]
    return array.shape(x)[axis] if size is None else size


def sizes_of(size: Any) -> list[Any]:
    """Return an item of `state_size` or `output_size`, a number or a shape, as a list."""
    return size.as_list() if isinstance(size, TensorShape) else [int(size)]


def batched_zeros(sizes: Any, batch_size: TensorLike, dtype: DTypeLike) -> Any:
    """Return zeros for a batch, nested like `sizes`."""
    count = math.to_int32(convert_to_tensor(batch_size))
    known = constant_int(count)

    def zeros(size: Any) -> Tensor:
        result = array.zeros([count if known is None else known, *sizes_of(size)], dtype)
        result.set_shape([known, *sizes_of(size)])
        return result

    return nest.map_structure(zeros, sizes)
